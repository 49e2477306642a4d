package fleet

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

const campusRule = "{target: {kind: Campus}, path: .status.state, hold: {annotation: " + paused + ", quiet: 100ms}}"

func createdRule(kind string) string {
	return fmt.Sprintf(`{target: {kind: %s}, scope: Namespace, path: .status.state, purpose: .spec.purpose,
		secrets: [.spec.keyRef], hold: {annotation: %s, quiet: 100ms}, finalizers: [%s]}`, kind, paused, cleanup)
}

// startCampus is start for a workload whose Networks a controller creates. Only their Campus is delivered.
func (n *tenant) startCampus(rules string, members ...*member) workload {
	n.t.Helper()
	w := workload{tenant: n, cloud: newCloud(members...), members: members}
	runCampuses(members...)
	first := members[0]
	n.subscribe("infra", on(first), inline(configMap("a", "1"), campusOf("main", "one", "two")), "state: ["+rules+"]")
	w.ids = [2]string{first.runs("one"), first.runs("two")}
	w.keys = [2]string{first.key("one"), first.key("two")}
	n.settled(first, 2)
	return w
}

// hasCampus checks what a member that runs the workload has besides the state.
func (w workload) hasCampus(m *member) {
	w.t.Helper()
	must(w.t, equal("the keys are the first ones", [2]string{m.key("one"), m.key("two")} == w.keys, true))
	for _, name := range []string{"one", "two"} {
		network := m.network(name)
		m.isOwnedBy(network, m.campus("main"))
		must(w.t, equal("annotations", len(network.GetAnnotations()), 0))
	}
}

// The Campus has no rule here, so nothing holds its controller.
func TestCreatedObjectsMove(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.a), n.push("b", shared.b)
	w := n.startCampus(createdRule("Network"), a, b)
	must(t, equal("purpose", n.saved()["one"].Purpose, "main"))

	t.Log("a rule that matches nothing stops a migration before it starts")
	n.subscribe("infra", on(b), inline(configMap("a", "1"), campusOf("main", "one", "two")), "state: ["+createdRule("Network")+", "+createdRule("Pod")+"]")
	n.await("infra", v1alpha1.ReasonInvalidSpec, "state[1] matches no object")

	t.Log("a Secret that the destination has is not overwritten, and the Campus is not delivered meanwhile")
	b.apply(`{apiVersion: v1, kind: Secret, metadata: {name: one-key}, stringData: {key: other}}`)
	n.subscribe("infra", on(b), inline(configMap("a", "1"), campusOf("main", "one", "two")), "state: ["+createdRule("Network")+"]")
	n.await("infra", v1alpha1.ReasonStateFailed, "step: Restoring", "its Secret one-key exists here with other data")
	must(t, equal("there is no Campus", apierrors.IsNotFound(b.load(b.campus("main"))), true))

	t.Log("an object whose deletion begins during the hold destroys nothing")
	a.remove(a.network("two"))
	b.remove(&corev1.Secret{ObjectMeta: b.meta("one-key")})
	w.arrivesAt(b)
	w.hasCampus(b)
	a.goes(&corev1.Secret{ObjectMeta: a.meta("one-key")})

	t.Log("the controller can still change what it has applied")
	campus := b.campus("main")
	must(t, b.load(campus))
	must(t, b.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(b.networkOf(campus, "one", "spare")), campusManager))

	t.Log("a new key is saved without a change to its Network")
	w.keys[1] = secretValue + "-rotated"
	b.patch(&corev1.Secret{ObjectMeta: b.meta("two-key")}, `{"stringData": {"key": %q}}`, w.keys[1])
	n.eventually(func() error {
		saved := n.saved()["two"].SavedSecrets()["two-key"]
		return says(toYAML(saved), strings.TrimSpace(toYAML([]byte(w.keys[1]))))
	})

	t.Log("another Subscription's objects, and what its controller creates, stay as they are")
	n.subscribe("other", on(b), inline(campusOf("other", "theirs"), "{apiVersion: infra.example/v1, kind: Network, metadata: {name: delivered}}"))
	others := []*unstructured.Unstructured{b.network("theirs"), b.network("delivered")}
	versions := func() (text string) {
		for _, network := range others {
			b.runs(network.GetName())
			must(t, b.load(network))
			text += network.GetResourceVersion() + " "
		}
		return text
	}
	before := versions()
	w.sendTo(a)
	must(t, equal("step", n.settled(a, 3).State.Step, "")) // The state of the old purpose stays saved.
	must(t, equal("IDs", [2]string{a.runs("one"), a.runs("two")}, w.ids))
	w.hasCampus(a)
	must(t, errors.Join(
		equal("their versions", versions(), before),
		equal("one has left", apierrors.IsNotFound(b.load(b.network("one"))), true),
		equal("the ledger", w.cloud.String(), "[delivered one theirs two], made 4, destroyed 0, overlaps []")))

	t.Log("deleting the Subscription leaves the work to the garbage collector and the finalizers")
	n.remove(n.subscription("infra"))
	n.goes(n.subscription("infra"))
	must(t, equal("the ledger", w.cloud.String(), "[delivered theirs], made 4, destroyed 2, overlaps []"))
	last := n.saved()["two"]
	must(t, equal("bytes to restore", last.Size(), 0))
	must(t, equal("a key is on show", strings.Contains(n.Kubectl(t, "get", "events", "-n", n.namespace, "-o", "yaml"), secretValue), false))
}

func TestCreatedObjectsSurviveFaults(t *testing.T) {
	n := newTenant(t)
	a, b := n.edge("a", shared.b), n.edge("b", shared.c)
	w := n.startCampus(createdRule("Network")+", "+campusRule, a, b)

	t.Log("each agent is killed after each write that keeps state")
	keeping := func(r apiproxy.Request) bool {
		return strings.Contains(r.URI, "fieldManager=tplsync-state") || r.Verb == "delete" && r.Resource == "networks"
	}
	saving := func(r apiproxy.Request) bool { return r.Resource == "secrets" }
	var stops []func() int
	for _, m := range []*member{a, b} {
		restart := func() {
			if err := m.agent.restart(); err != nil {
				t.Error(err)
			}
		}
		stops = append(stops, afterEachWrite(t, m.local.Proxy, keeping, restart), afterEachWrite(t, m.link.Proxy, saving, restart))
	}
	w.sendTo(b)
	w.arrivesAt(b)
	w.hasCampus(b)
	for _, stop := range stops {
		blows := stop()
		t.Logf("%d interruptions", blows)
		must(t, equal("there were interruptions", blows > 0, true))
	}

	t.Log("a wiped member")
	b.agent.kill()
	b.dropRecords()
	b.remove(b.campus("main"))
	for _, name := range []string{"one", "two"} {
		b.patch(b.network(name), `{"metadata": {"annotations": {%q: "true"}, "finalizers": null}}`, paused)
		b.remove(b.network(name))
		b.remove(&corev1.Secret{ObjectMeta: b.meta(name + "-key")})
	}
	must(t, b.agent.restart())
	b.runs("one")
	w.arrivesAt(b)
	w.hasCampus(b)

	t.Log("a migration that is called off leaves nothing on its target")
	unmute := a.link.Intercept(apiproxy.Like(apiproxy.Request{Resource: "deliveries", Subresource: "status"}), apiproxy.Hang())
	w.sendTo(a)
	a.holds("one", true)
	w.sendTo(b)
	n.await("infra", v1alpha1.ReasonMigrating, "step: Retiring")
	unmute.Remove()
	w.arrivesAt(b)

	t.Log("a forced migration, after which the old member returns")
	mend := b.cut()
	n.patch(n.subscription("infra"), `{"metadata": {"annotations": {%q: "1"}}, "spec": {"placement": {"cluster": %q}}}`, v1alpha1.AnnotationForceMigration, a.name)
	must(t, equal("IDs", [2]string{a.runs("one"), a.runs("two")}, w.ids))
	w.hasCampus(a)
	mend()
	must(t, equal("step", n.settled(a, 2).State.Step, ""))
	must(t, equal("one has left", apierrors.IsNotFound(b.load(b.network("one"))), true))
	must(t, says(w.cloud.String(), "[one two], made 2, destroyed 0"))
}

// The objects have no owner here, and need a CRD and a namespace that only the order brings.
// Their kind's name ends like that of a list.
func TestCreatedObjectsGetTheirPrerequisitesFirst(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.a), n.push("b", shared.b)
	target, group := n.namespace+"-target", n.id+".example"
	for _, m := range []*member{a, b} {
		m.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
			subjects: [{kind: ServiceAccount, name: default, namespace: %[1]s}]}`, n.namespace)
	}
	version := "v1"
	serveVersion := func() {
		const schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
		crd := fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: disks.%s}, spec: {
			group: %[1]s, names: {kind: DiskList, listKind: DiskListList, plural: disks}, scope: Namespaced, versions: [
			{name: v1, served: %[3]t, storage: true, %[2]s}, {name: v2, served: %[4]t, storage: false, %[2]s}]}}`,
			group, schema, version == "v1", version == "v2")
		n.subscribe("infra", on(a), "targetNamespace: "+target, "state: ["+createdRule("DiskList, group: "+group)+"]",
			inline(crd, configMap("operator", "1"), configMap("installed", "1", "annotations: {helm.sh/hook: post-install}")))
	}
	serveVersion()
	n.settled(a, 0)
	disk := func(name string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": group + "/" + version, "kind": "DiskList", "metadata": map[string]any{"namespace": target, "name": name},
		}}
	}
	for _, name := range []string{"kept", "dropped"} {
		created := disk(name)
		created.Object["status"] = map[string]any{"state": secretValue + name}
		a.eventually(func() error { return a.Client.Create(t.Context(), created) })
	}
	n.settled(a, 2)
	a.remove(disk("dropped"))

	t.Log("an object that another host has taken is not made again")
	taken := disk("taken")
	must(t, a.Client.Create(t.Context(), taken))
	hasManifest := func(want bool) {
		n.eventually(func() error { return equal("its manifest is saved", n.saved()["taken"].Object != nil, want) })
	}
	hasManifest(true)
	a.patch(taken, `{"metadata": {"annotations": {"tplsync.io/held-for": "another"}}}`)
	hasManifest(false)
	a.remove(taken)

	t.Log("the objects are still found when the CRD serves another version")
	old := disk("kept")
	version = "v2"
	serveVersion()
	a.eventually(func() error {
		return errors.Join(a.load(disk("kept")), equal("v1 has gone", apierrors.IsNotFound(a.load(old)), true))
	})

	n.patch(n.subscription("infra"), `{"spec": {"placement": {"cluster": %q}}}`, b.name)
	must(t, equal("step", n.settled(b, 2).State.Step, ""))
	kept := disk("kept")
	there := b.place
	there.namespace = target
	there.reaches(texts{"operator": "1", "installed": "1"})
	must(t, errors.Join(b.load(kept), says(toYAML(kept.Object["status"]), secretValue+"kept"),
		equal("held", isHeld(kept), false),
		equal("what had gone stays away", apierrors.IsNotFound(b.load(disk("dropped"))), true),
		equal("it has left", apierrors.IsNotFound(a.load(disk("kept"))), true)))

	var writes []string
	for _, r := range b.link.Requests().Writes() {
		if r.Resource == "disks" || r.Name == "operator" {
			writes = append(writes, r.Resource)
		}
	}
	must(t, says(strings.Join(writes, " "), "disks disks disks configmaps")) // Created, restored, and marked as restored.
}
