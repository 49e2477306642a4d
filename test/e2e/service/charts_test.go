package service

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/internal/testing/testsource"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// chartRepository is a Git repository with a chart in the directory "chart".
type chartRepository struct {
	*testsource.Git
	content files
}

func newChartRepository(t *testing.T, templates files) *chartRepository {
	t.Helper()
	r := &chartRepository{Git: testsource.NewGit(t, testsource.Options{}), content: files{}}
	for name, text := range testsource.Chart("shop", "1.0.0", templates) {
		r.content["chart/"+name] = text
	}
	r.Commit(r.content)
	return r
}

// change commits these files beside the others, and returns the commit.
func (r *chartRepository) change(changed files) string {
	maps.Copy(r.content, changed)
	return r.Commit(r.content)
}

func (r *chartRepository) source() string { return git(r.URL, "path: chart") }

// lifeCycleTemplates show each render in "random", its facts in "release", and each run of the hooks in the UID of "hook".
func lifeCycleTemplates() files {
	return files{
		"random.yaml":  manifest("random", "{{ randAlphaNum 12 }}"),
		"release.yaml": manifest("release", "{{ .Release.Revision }} {{ if .Release.IsInstall }}install{{ end }}{{ if .Release.IsUpgrade }}upgrade{{ end }}"),
		"hook.yaml":    configMap("hook", "1", `annotations: {helm.sh/hook: "pre-install,pre-upgrade"}`),
	}
}

// releaseTrace is what a chart with lifeCycleTemplates has left in the cluster.
type releaseTrace struct{ release, random, hook string }

func (n *tenant) trace() releaseTrace {
	n.t.Helper()
	return releaseTrace{release: n.text("release"), random: n.text("random"), hook: string(read(n, "hook", &corev1.ConfigMap{}).UID)}
}

func (n *tenant) text(configMap string) string {
	n.t.Helper()
	return read(n, configMap, &corev1.ConfigMap{}).Data["text"]
}

// upgraded waits until "shop" is ready at a revision, and checks that it was rendered and ran its hook.
func (n *tenant) upgraded(before releaseTrace, revision int) releaseTrace {
	n.t.Helper()
	n.eventually(func() error { return equal("release", n.text("release"), fmt.Sprint(revision, " upgrade")) })
	n.ready("shop")
	after := n.trace()
	if after.random == before.random || after.hook == before.hook {
		n.t.Fatalf("got %+v after %+v, want a new render and a new hook", after, before)
	}
	return after
}

// awaitPolls waits until a repository has answered some more requests.
func (n *tenant) awaitPolls(repository *testsource.Git, count int) {
	n.t.Helper()
	want := repository.Requests() + count
	n.eventually(func() error { return equal("polled", repository.Requests() >= want, true) })
}

func (n *tenant) stopManager() {
	n.t.Helper()
	must(n.t, n.manager.Terminate(n.t.Context()))
	n.manager.audit(n.t, n.namespace)
}

// thingCRD defines the kind Thing in a group.
func thingCRD(group string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.%s}, spec: {group: %[1]s,
  names: {kind: Thing, plural: things}, scope: Namespaced, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, group)
}

func TestAReleaseIsUpgradedOnlyWhenItsChartOrValuesChange(t *testing.T) {
	n := sharedService(t).tenant(t, testcluster.Everything)
	templates := lifeCycleTemplates()
	templates["extra.yaml"] = manifest("extra", "1")
	repository := newChartRepository(t, templates)
	repository.change(files{"chart/.helmignore": "notes/"})
	n.subscribe("shop", repository.source(), "values: {size: 1}")
	n.ready("shop")
	installed := n.trace()
	must(t, equal("release", installed.release, "1 install"))

	n.ready("shop", repository.change(files{"README.md": "unrelated", "chart/notes/todo": "ignored"}))
	n.syncNow("shop")
	must(t, equal("after a commit and a sync", n.trace(), installed))

	n.stopManager()
	n.manager = n.start(t)
	n.syncNow("shop")
	n.subscribe("shop", repository.source(), "values: {size: 1}", "recreate: true", "chart: {wait: false, skipSchemaValidation: true}")
	n.ready("shop")
	must(t, equal("after a restart and new options", n.trace(), installed))
	must(t, equal("writes", n.requests().Writes().Where(apiproxy.Like(apiproxy.Request{Resource: "configmaps"})).String(), ""))

	n.subscribe("shop", repository.source(), "values: {size: 1}", "filter: {exclude: [{name: extra}]}")
	n.gone("extra", &corev1.ConfigMap{})
	n.subscribe("shop", repository.source(), "values: {size: 1}", `patches: [{target: {name: extra}, patch: "data: {text: patched}"}]`)
	n.ready("shop")
	must(t, equal("the patched object", n.text("extra"), "patched"))
	must(t, equal("after a filter and a patch", n.trace(), installed))

	n.subscribe("shop", repository.source(), "values: {size: 2}")
	second := n.upgraded(installed, 2)
	n.stopManager()
	repository.change(files{"chart/values.yaml": "unused: true"})
	n.manager = n.start(t)
	n.upgraded(second, 3)
}

func TestAGeneratedPasswordSurvivesAnUpgrade(t *testing.T) {
	n := newTenant(t)
	repository := newChartRepository(t, files{
		"level.yaml": manifest("level", "{{ .Values.level }}"),
		"secret.yaml": `{{ $old := lookup "v1" "Secret" .Release.Namespace "db" }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ dig "data" "password" (randAlphaNum 12 | b64enc) $old }}`,
	})
	password := func() string { return string(read(n, "db", &corev1.Secret{}).Data["password"]) }
	n.subscribe("shop", repository.source(), "values: {level: 1}")
	n.ready("shop")
	first := password()

	n.subscribe("shop", repository.source(), "values: {level: 2}")
	n.ready("shop")
	n.holds(files{"level": "2"})
	must(t, equal("password", password(), first))
}

func TestARenderThatIsNotSubmittedKeepsTheRevision(t *testing.T) {
	n := newTenant(t)
	repository := newChartRepository(t, lifeCycleTemplates())
	n.subscribe("shop", repository.source())
	n.ready("shop")
	installed := n.trace()

	n.subscribe("shop", repository.source(), "values: {size: 1}", "dependsOn: [{name: missing}]")
	n.await("shop", v1alpha1.ReasonDependencyNotReady)
	n.subscribe("shop", repository.source(), "values: {size: 2}", `patches: [{target: {name: random}, patch: '[{"op": "remove", "path": "/none"}]'}]`)
	n.await("shop", v1alpha1.ReasonPatchFailed)
	n.subscribe("shop", repository.source(), "values: {size: 3}")
	n.upgraded(installed, 2)
}

func TestAnotherReleaseNameIsAnInstall(t *testing.T) {
	n := newTenant(t)
	repository := newChartRepository(t, files{
		"a.yaml":    manifest("{{ .Release.Name }}", "{{ .Release.Revision }} {{ .Release.IsInstall }}"),
		"seed.yaml": strings.Replace(manifest("seed", "{{ .Release.Name }}"), "data:\n  text", "  annotations: {helm.sh/hook: pre-install}\ndata:\n  text", 1),
	})
	n.subscribe("shop", repository.source(), "chart: {releaseName: first}")
	n.ready("shop")
	n.holds(files{"first": "1 true", "seed": "first"})
	n.subscribe("shop", repository.source(), "chart: {releaseName: second}")
	n.reaches(files{"second": "1 true", "seed": "second"})
}

func TestAReleaseIsUpgradedWhenAnAPIThatItAskedAboutChanges(t *testing.T) {
	const others = 8
	n := sharedService(t).tenant(t, testcluster.Everything)
	group := n.namespace + ".example"
	asks := func(name, group string) string {
		return manifest(name, "{{ .Capabilities.APIVersions.Has `"+group+"/v1` }}")
	}
	discoveries := func() int {
		return len(n.manager.proxy.Requests().Where(func(r apiproxy.Request) bool { return strings.HasPrefix(r.URI, "/version") }))
	}
	templates := lifeCycleTemplates()
	repository := newChartRepository(t, templates)
	n.subscribe("shop", repository.source())
	n.settled("shop")
	installed := n.trace()
	n.manager.proxy.Reset()
	n.awaitPolls(repository.Git, 4)
	must(t, equal("requests for a chart that asked nothing", n.requests().String(), ""))
	must(t, equal("discoveries", discoveries(), 0))

	repository.change(files{"chart/templates/asks.yaml": asks("served", group)})
	second := n.upgraded(installed, 2)
	unaffected := newChartRepository(t, files{"a.yaml": asks("{{ .Release.Name }}", "never.example") + "  random: x{{ randAlphaNum 12 }}"})
	for i := range others {
		n.subscribe(fmt.Sprint("other", i), unaffected.source())
	}
	for i := range others {
		n.ready(fmt.Sprint("other", i))
	}
	n.manager.proxy.Reset()
	before := repository.Requests()
	n.awaitPolls(repository.Git, 6)
	// Discovery is at most half an interval old, and all the Subscriptions share it.
	if polls := repository.Requests() - before; discoveries() > 4*polls {
		t.Errorf("%d discoveries during %d polls of each of %d charts", discoveries(), polls, others+1)
	}

	n.apply(thingCRD(group))
	third := n.upgraded(second, 3)
	must(t, equal("served", n.text("served"), "true"))
	n.stopManager()
	must(t, equal("writes for the other charts", n.requests().Writes().Where(func(r apiproxy.Request) bool { return strings.HasPrefix(r.Name, "other") }).String(), ""))
	must(t, n.Client.Delete(t.Context(), &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "things." + group}}))
	n.manager = n.start(t)
	n.upgraded(third, 4)

	// Later tests count the manager's requests.
	must(t, n.Client.DeleteAllOf(t.Context(), &v1alpha1.Subscription{}, client.InNamespace(n.namespace)))
	n.reaches(files{})
}

func TestDependenciesAreDownloadedOnlyForARender(t *testing.T) {
	n := newTenant(t)
	charts := testsource.NewChartRepository(t, testsource.Options{})
	charts.Publish(testsource.Chart("cache", "1.0.0", files{"a.yaml": manifest("cache", "1")}))
	repository := newChartRepository(t, lifeCycleTemplates())
	repository.change(files{
		"chart/Chart.yaml": fmt.Sprintf(`{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [
  {name: cache, version: 1.0.0, repository: %q}, {name: db, version: 1.0.0, repository: "file://../db"}]}`, charts.URL),
		"db/Chart.yaml":       "{apiVersion: v2, name: db, version: 1.0.0}",
		"db/templates/a.yaml": manifest("db", "1"),
	})
	n.subscribe("shop", repository.source())
	n.ready("shop")
	installed := n.trace()
	must(t, equal("the downloaded chart's object", n.text("cache"), "1"))

	requests := charts.Requests()
	n.ready("shop", repository.change(files{"README.md": "unrelated"}))
	n.syncNow("shop")
	must(t, equal("requests for the dependency", charts.Requests(), requests))

	repository.change(files{"db/templates/a.yaml": manifest("db", "2")})
	n.upgraded(installed, 2)
	repository.change(files{"db/templates/a.yaml": ""})
	n.await("shop", v1alpha1.ReasonRenderFailed, "db/templates/a.yaml", "had content")
	must(t, equal("the local chart's object", n.text("db"), "2"))
}

func TestTheChartsCRDPolicy(t *testing.T) {
	n := newTenant(t)
	n.Grant(t, n.user, "", allow("customresourcedefinitions", "*"), allow("things", "*"))
	name := "things." + n.namespace + ".example"
	repository := newChartRepository(t, lifeCycleTemplates())
	repository.change(files{"chart/crds/thing.yaml": thingCRD(n.namespace + ".example")})

	n.subscribe("shop", repository.source(), "chart: {crds: Skip}")
	n.ready("shop")
	installed := n.trace()
	n.gone(name, &apiextensionsv1.CustomResourceDefinition{})

	n.subscribe("shop", repository.source(), "chart: {crds: Keep}")
	n.ready("shop")
	must(t, equal("after a new policy", n.trace(), installed))
	n.unsubscribe("shop")
	n.gone("shop", &v1alpha1.Subscription{})
	must(t, equal("deleted", read(n, name, &apiextensionsv1.CustomResourceDefinition{}).DeletionTimestamp, nil))
}

func TestAChartWithNoStoredReleaseCountsAsInstalled(t *testing.T) {
	n := sharedService(t).tenant(t, testcluster.Everything)
	repository := newChartRepository(t, lifeCycleTemplates())
	n.stopManager()
	n.subscribe("shop", repository.source())
	n.recordWithoutRelease("shop", repository.change(files{"README.md": "1"}), configMap("random", "old"), configMap("release", "1 install"), configMap("hook", "1"))
	existing := n.trace()

	n.manager = n.start(t)
	n.ready("shop")
	n.ready("shop", repository.change(files{"README.md": "2"}))
	n.syncNow("shop")
	n.subscribe("shop", repository.source(), "prune: AfterHealthy")
	n.ready("shop")
	n.subscribe("shop", repository.source(), `patches: [{target: {name: none}, patch: "data: {}"}]`)
	n.ready("shop", repository.change(files{"README.md": "3"}))
	must(t, equal("writes", n.requests().Writes().Where(apiproxy.Like(apiproxy.Request{Resource: "configmaps"})).String(), ""))

	repository.change(files{"chart/values.yaml": "size: 1"})
	n.upgraded(existing, 2)
}

func TestAChartWithNoStoredReleaseSurvivesEditsWhileTheManagerIsDown(t *testing.T) {
	const patch = `patches: [{target: {name: none}, patch: "data: {}"}]`
	n := sharedService(t).tenant(t, testcluster.Everything)
	repository := newChartRepository(t, lifeCycleTemplates())
	n.stopManager()
	n.subscribe("shop", repository.source(), patch)
	n.recordWithoutRelease("shop", repository.change(files{"README.md": "1"}), configMap("random", "old"), configMap("release", "1 install"), configMap("hook", "1"))
	existing := n.trace()

	n.subscribe("shop", repository.source(), patch, "prune: AfterHealthy")
	n.manager = n.start(t)
	n.ready("shop")
	must(t, equal("after the first start", n.trace(), existing))

	n.stopManager()
	n.subscribe("shop", repository.source(), patch, "prune: Never", "recreate: true")
	n.manager = n.start(t)
	n.ready("shop")
	must(t, equal("after a restart", n.trace(), existing))

	// The objects from before the patch are lost, so another patch needs a render.
	n.subscribe("shop", repository.source(), `patches: [{target: {name: other}, patch: "data: {}"}]`)
	n.upgraded(existing, 2)
	n.ready("shop")
	warnings := fmt.Sprint(n.get("shop").Status.Warnings)
	must(t, equal(warnings, strings.Contains(warnings, "the release was upgraded"), true))
}

// recordWithoutRelease applies objects for a Subscription as a manager did that stored no releases.
func (n *tenant) recordWithoutRelease(name, commit string, objects ...string) {
	n.t.Helper()
	order := synchronizer.Order{
		Host:           synchronizer.Host{Namespace: n.namespace, Name: name},
		Revision:       fmt.Sprintf(`{"revision":"main@sha1:%s","spec":%q}`, commit, pipeline.InputsOf(n.get(name)).Digest()),
		ServiceAccount: "default",
	}
	for _, object := range objects {
		order.Templates = append(order.Templates, n.parse(object))
	}
	engine, err := synchronizer.New(n.Config(), synchronizer.Options{ID: "manager", Namespace: config.Namespace})
	must(n.t, err)
	ctx, stop := context.WithCancel(n.t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- engine.Start(ctx) }()
	_, err = engine.Submit(ctx, order)
	must(n.t, err)
	stop()
	must(n.t, <-stopped)
}
