package fleet

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/controlplane"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// shows is a chart's template of a ConfigMap whose text is a template.
func shows(name, text string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata:\n  text: '%s'\n", name, text)
}

// life shows a release's facts. "random" changes with each render, and "kept" with none.
var life = texts{
	"release.yaml": shows("release", "{{ .Release.Name }} {{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Values.size }}"),
	"random.yaml":  shows("random", "{{ randAlphaNum 12 }}"),
	"kept.yaml":    shows("kept", `{{ dig "data" "text" (randAlphaNum 12) (lookup "v1" "ConfigMap" .Release.Namespace "kept") }}`),
}

// chartRepository has a chart in the directory "chart".
type chartRepository struct {
	*testsource.Git
	files texts
}

func newChartRepository(t *testing.T, templates texts) *chartRepository {
	t.Helper()
	r := &chartRepository{Git: testsource.NewGit(t, testsource.Options{}), files: texts{}}
	for name, text := range testsource.Chart("shop", "1.0.0", templates) {
		r.files["chart/"+name] = text
	}
	r.change(texts{"chart/values.yaml": "size: 1"})
	return r
}

// change commits files beside the others.
func (r *chartRepository) change(files texts) {
	maps.Copy(r.files, files)
	r.Commit(r.files)
}

func (r *chartRepository) source() string {
	return fmt.Sprintf("interval: 1s, source: {git: {url: %q, path: chart}}", r.URL)
}

// text returns that of a ConfigMap, or "" if there is none.
func (p place) text(name string) string {
	object := &corev1.ConfigMap{ObjectMeta: p.meta(name)}
	_ = p.load(object)
	return object.Data["text"]
}

func (p place) shows(name, want string) {
	p.t.Helper()
	p.eventually(func() error { return equal("the ConfigMap "+name, p.text(name), want) })
}

func (n *tenant) annotate(name, key, value string) {
	n.t.Helper()
	n.patch(n.subscription(name), `{"metadata": {"annotations": {%q: %q}}}`, key, value)
}

// syncNow returns once every member has applied the request.
func (n *tenant) syncNow(name, request string) {
	n.t.Helper()
	n.annotate(name, v1alpha1.AnnotationSyncNow, request)
	n.ready(name, "lastSyncRequest: "+request)
}

// commitElsewhere returns once every member has applied a commit that leaves the chart as it is.
func (n *tenant) commitElsewhere(name string, r *chartRepository) {
	n.t.Helper()
	before := n.ready(name).AppliedRevision
	r.change(texts{"README.md": before})
	n.eventually(func() error { return equal("the revision is new", n.ready(name).AppliedRevision != before, true) })
}

func (m *member) payloadOf(subscription string) payload.Content {
	m.t.Helper()
	d := m.delivery(subscription)
	must(m.t, m.tenant.load(d))
	content, err := payload.Read(m.t.Context(), m.tenant.Client, d)
	must(m.t, err)
	return content
}

func TestEachMemberHasItsOwnRelease(t *testing.T) {
	t.Parallel()
	setUp(t)
	n := newHub(t, testcluster.Private(t, controlplane.Options{})).tenant(t)
	pushed, edge := n.push("a", shared.b), n.edge("b", shared.c)
	both := []*member{pushed, edge}
	r := newChartRepository(t, life)
	n.subscribe("shop", n.everywhere(), r.source())
	n.ready("shop", "summary: 2/2")
	generated := func(name string) [2]string { return [2]string{pushed.text(name), edge.text(name)} }
	random, kept := generated("random"), generated("kept")
	must(t, equal("the members share a value", kept[0] == kept[1], false))

	t.Log("nothing is rendered for restarts, an unrelated commit, a request to sync or a patch")
	must(t, errors.Join(edge.agent.restart(), n.hub.manager.restart()))
	n.commitElsewhere("shop", r)
	n.syncNow("shop", "first")
	patches := `patches: [{target: {name: release}, clusterSelector: {matchLabels: {name: b}}, patch: 'metadata: {labels: {patched: "yes"}}'},
		{target: {name: absent}, clusterSelector: {matchLabels: {name: a}}, patch: 'data: {a: b}'}]`
	n.subscribe("shop", n.everywhere(), r.source(), patches)
	n.ready("shop", pushed.name+": patches[1]")
	must(t, errors.Join(equal("random", generated("random"), random), equal("release", generated("release"), [2]string{"shop 1 true 1", "shop 1 true 1"})))
	for _, m := range both {
		release := &corev1.ConfigMap{ObjectMeta: m.meta("release")}
		must(t, errors.Join(m.load(release), equal("patched", release.Labels["patched"] == "yes", m == edge)))
	}
	sent := edge.payloadOf("shop").Chart
	must(t, errors.Join(equal("another member's patch is withheld", sent.Patches[1] == nil, true), equal("files", len(sent.Files), len(life)+2)))

	t.Log("a change of the chart upgrades, and lookup keeps each member's value")
	r.change(texts{"chart/values.yaml": "size: 2"})
	for _, m := range both {
		m.shows("release", "shop 2 false 2")
	}
	n.ready("shop")
	must(t, errors.Join(equal("kept", generated("kept"), kept), equal("rendered again", generated("random") != random, true)))

	t.Log("a late member installs, and the filter prunes")
	late := n.push("c", shared.a)
	late.shows("release", "shop 1 true 2")
	n.subscribe("shop", n.everywhere(), r.source(), "filter: {exclude: [{name: random}]}")
	edge.reaches(texts{"kept": kept[1], "release": "shop 2 false 2"})
	pushed.reaches(texts{"kept": kept[0], "release": "shop 2 false 2"})
}

func TestAMembersLookupHasTheAccountsRightsAndShowsNoSecret(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	vault := newPlace(t, m.Cluster, n.namespace+"-vault")
	vault.apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s}}`, secretValue)
	r := newChartRepository(t, texts{"a.yaml": fmt.Sprintf(`{{ fail (print "found " ((lookup "v1" "Secret" %q "db").data.password | b64dec)) }}`, vault.namespace)})
	n.subscribe("shop", on(m), r.source())
	n.await("shop", v1alpha1.ReasonReadFailed, m.name, "type: Stalled")

	m.Grant(t, m.user, vault.namespace, testcluster.Everything)
	n.await("shop", v1alpha1.ReasonRenderFailed, m.name)
	d := m.delivery("shop")
	must(t, errors.Join(n.load(d), equal("the Delivery shows the Secret", strings.Contains(toYAML(d), secretValue), false)))
}

func TestAMembersRefusalShowsNoValueOfValuesFrom(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	n.apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {values.yaml: "word: %s"}}`, secretValue)
	r := newChartRepository(t, texts{"a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {a: "{{ .Values.word }}!"}}}`})
	n.subscribe("shop", on(m), r.source(), "valuesFrom: [{kind: Secret, name: db}]")
	n.await("shop", v1alpha1.ReasonApplyFailed, "***!")
	d := m.delivery("shop")
	must(t, errors.Join(n.load(d), equal("the Delivery shows the Secret", strings.Contains(toYAML(d), secretValue), false)))
}

func TestValuesAndChartOptionsReachAMember(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	r := newChartRepository(t, texts{"a.yaml": shows("a", "{{ .Release.Name }} {{ .Release.Revision }} {{ .Values.size }} {{ .Values.b }} {{ .Values.c }}")})
	r.change(texts{"prod.yaml": "{size: file, b: file, c: file}"})
	const values = `{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: "{b: %s, c: from}"}}`
	n.apply(values, "first")
	n.subscribe("shop", on(m), r.source(),
		"valuesFiles: [../prod.yaml], valuesFrom: [{kind: Secret, name: values}], values: {c: spec}, chart: {releaseName: store}")
	m.shows("a", "store 1 file first spec")

	n.apply(values, "second")
	m.shows("a", "store 2 file second spec")
	r.change(texts{"prod.yaml": "{size: new}"})
	m.shows("a", "store 3 new second spec")
}

func TestAMembersHelmReleaseIsContinued(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	templates := maps.Clone(life)
	templates["dropped.yaml"] = shows("dropped", "1")
	installed := testsource.NewChartRepository(t, testsource.Options{})
	installed.Publish(testsource.Chart("shop", "0.9.0", templates))
	helm := exec.CommandContext(t.Context(), testcluster.HelmPath(t), "install", "shop", "shop", "--repo", installed.URL, "-n", m.namespace)
	helm.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + m.Kubeconfig}
	if output, err := helm.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	kept, uid := m.text("kept"), m.uidOf("kept")

	r := newChartRepository(t, life)
	r.change(texts{"chart/templates/install.yaml": hookPod("install", "helm.sh/hook: pre-install")})
	n.subscribe("shop", on(m), r.source(), "adopt: true")
	n.ready("shop")
	must(t, errors.Join(m.has(texts{"release": "shop 2 false 1", "kept": kept, "random": m.text("random")}), equal("UID", m.uidOf("kept"), uid)))
}

func TestAMemberUpgradesForAnAPIThatItsChartAskedAbout(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.c)
	group := n.id + ".example"
	r := newChartRepository(t, texts{"a.yaml": shows("a", `{{ .Release.Revision }} {{ .Capabilities.APIVersions.Has "`+group+`/v1" }}`)})
	n.subscribe("shop", on(m), r.source())
	n.ready("shop")
	n.subscribe("shop", on(m), r.source(), `windows: [{kind: Deny, from: "00:00", to: "24:00"}]`)
	n.ready("shop")

	m.installGroup(group)
	n.await("shop", v1alpha1.ReasonWindowClosed)
	must(t, m.has(texts{"a": "1 false"}))
	n.subscribe("shop", on(m), r.source())
	n.ready("shop")
	must(t, m.has(texts{"a": "2 true"}))
}

func TestAFailedRenderHaltsARolloutAndAMove(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.b), n.push("b", shared.c)
	a.reachable(true)
	b.reachable(true)
	r := newChartRepository(t, texts{"a.yaml": shows("a", `{{ if lookup "v1" "ConfigMap" .Release.Namespace "veto" }}{{ fail "vetoed" }}{{ end }}1`)})
	must(t, a.try(configMap("veto", "1")))
	n.subscribe("shop", n.everywhere("rollout: {maxConcurrent: 1}"), r.source())
	n.await("shop", v1alpha1.ReasonRolloutHalted, "halted at "+a.name, "vetoed", "type: Stalled")
	must(t, b.has(texts{}))

	n.subscribe("shop", on(b), r.source())
	n.ready("shop")
	n.subscribe("shop", on(a), r.source())
	n.await("shop", v1alpha1.ReasonRenderFailed, a.name, "vetoed")
	n.awaitHubStep("shop")
	d := b.delivery("shop")
	must(t, errors.Join(n.load(d), equal("remove", d.Spec.Remove, "")))

	a.remove(&corev1.ConfigMap{ObjectMeta: a.meta("veto")})
	a.reaches(texts{"a": "1"})
	b.reaches(texts{})
}

func TestAChartsPayloadIsReadOnce(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	r := newChartRepository(t, life)
	n.subscribe("shop", on(m), r.source())
	n.ready("shop")

	earlier := len(n.work())
	r.change(texts{"chart/values.yaml": "size: 2"})
	m.shows("release", "shop 2 false 2")
	n.ready("shop")
	reads := n.work()[earlier:].Where(apiproxy.Like(apiproxy.Request{Verb: "get", Resource: "secrets", Namespace: m.delivery("shop").Namespace}))
	must(t, equal("reads of a payload", len(reads), 1))
}

func TestAChartWithStateMigrates(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.b), n.push("b", shared.c)
	cloud := newCloud(a, b)
	r := newChartRepository(t, texts{"net.yaml": "{apiVersion: infra.example/v1, kind: Network, metadata: {name: one}, spec: {purpose: main}}"})
	rule := fmt.Sprintf(`{target: {group: infra.example, kind: Network}, path: .status.state, hold: {annotation: %s, quiet: 200ms}, finalizers: [%s]}`, paused, cleanup)
	const mistyped = `{target: {kind: Netwrk}, path: .status.state, hold: {annotation: a.example/b}}`
	n.subscribe("infra", on(a), r.source(), "state: ["+rule+", "+mistyped+"]")
	id := a.runs("one")
	n.ready("infra", "state[1] matches no object")

	n.subscribe("infra", on(b), r.source(), "state: ["+rule+", "+mistyped+"]")
	n.await("infra", v1alpha1.ReasonInvalidSpec, "before migrating")
	n.subscribe("infra", on(b), r.source(), "state: ["+rule+"]")
	must(t, equal("ID", b.runs("one"), id))
	a.goes(a.network("one"))
	must(t, says(cloud.String(), "made 1, destroyed 0"))
}

func TestARoutedChartKeepsItsRandomValues(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	r := newChartRepository(t, life)
	r.change(texts{"extra/kustomization.yaml": "{kind: Component, resources: [../extra.yaml]}", "extra.yaml": shows("extra", "1")})
	n.subscribe("shop", fmt.Sprintf(`placement: {clustersFrom: "'%s'"}`, m.name), r.source(), "kustomize: {components: [../extra]}")
	n.ready("shop", "with clustersFrom the hub renders the chart")
	random := m.text("random")

	n.commitElsewhere("shop", r)
	n.syncNow("shop", "first")
	must(t, equal("random", m.text("random"), random))
	r.change(texts{"chart/values.yaml": "size: 2"})
	m.shows("release", "shop 1 true 2")
	r.change(texts{"extra.yaml": shows("extra", "2")})
	m.shows("extra", "2")
}
