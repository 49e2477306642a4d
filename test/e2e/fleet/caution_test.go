package fleet

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

const healthyAtOnce = `annotations: {tplsync.io/health: "true"}`

func TestAMoveWithABrokenPatchPurgesNothing(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.b), n.push("b", shared.c)
	n.subscribe("shop", on(a), inline(configMap("a", "1")))
	n.ready("shop")
	n.subscribe("shop", on(b), inline(configMap("a", "1")), `patches: [{target: {name: a}, patch: '[{"op": "remove", "path": "/nothing"}]'}]`)
	must(t, equal("removing", n.await("shop", v1alpha1.ReasonPatchFailed).Members.Removing, 0))
	must(t, a.has(texts{"a": "1"}))

	t.Log("nor does the Subscription go while a Delivery is out of reach")
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.delivery("shop").Namespace}}
	n.patch(home, `{"metadata": {"ownerReferences": null}}`)
	a.reachable(false, "does not own it")
	n.remove(n.subscription("shop"))
	n.await("shop", v1alpha1.ReasonPurging, "does not own it")
	n.patch(home, `{"metadata": {"ownerReferences": [{"apiVersion": "tplsync.io/v1alpha1", "kind": "MemberCluster", "name": %q, "uid": %q, "controller": true}]}}`,
		a.name, a.reachable(false).UID)
	n.goes(n.subscription("shop"))
	must(t, a.has(texts{}))
}

func TestAnErrorKeepsAnObjectThatAnotherUses(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.b), n.push("b", shared.c)
	const where = `placement: {clustersFrom: object.metadata.labels.site, dependencies: true}`
	pod := fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {site: %s}, %s},
		spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: a}}]}]}}`, b.name, healthyAtOnce)
	n.subscribe("shop", where, inline(pod, configMap("a", "1", "labels: {site: "+a.name+"}")))
	n.ready("shop", "summary: 2/2")
	n.subscribe("shop", where, inline(pod, configMap("a", "2")))
	n.ready("shop", "summary: 2/2")
	must(t, errors.Join(a.has(texts{"a": "1"}), b.has(texts{"a": "2"})))
}

func TestAClaimOutlivesThePodThatBroughtIt(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.c)
	n.apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, healthyAtOnce)
	n.subscribe("pods", "source: {objects: [{apiVersion: v1, kind: Pod, selector: {}}]}", "placement: {clustersFrom: object.spec.nodeName, dependencies: true}")
	var claims [2]corev1.PersistentVolumeClaim
	for i := range claims {
		n.apply(`{apiVersion: v1, kind: Pod, metadata: {name: db, %s},
			spec: {nodeName: %s, containers: [{name: db, image: db}], volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}}`, healthyAtOnce, m.name)
		n.ready("pods", "summary: 1/1")
		n.remove(&corev1.Pod{ObjectMeta: n.meta("db")})
		n.goes(m.delivery("pods"))
		n.ready("pods", "summary: 0/0")
		claims[i].ObjectMeta = m.meta("data")
		must(t, errors.Join(m.load(&claims[i]), equal("deleted", claims[i].DeletionTimestamp != nil, false)))
	}
	must(t, equal("UID", claims[1].UID, claims[0].UID))
}

func TestARuleThatMatchesNothingStopsAMigration(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.c), n.push("b", shared.b)
	c := newCloud(a, b)
	n.subscribe("infra", on(a), inline(oneNetwork), stateOf("network", ".status.state"))
	id := a.runs("net")
	n.ready("infra", "state[0] matches no object")
	must(t, says(n.tplsync(2, "migrate", "infra", "--to", b.name), "the hub has no state"))
	n.subscribe("infra", on(b), inline(oneNetwork), stateOf("network", ".status.state"))
	n.await("infra", v1alpha1.ReasonInvalidSpec, "mend or remove that rule", "state: cluster: "+a.name)

	n.subscribe("infra", on(b), inline(oneNetwork), stateOf("Network", ".status.state"))
	n.settled(b, 1)
	must(t, errors.Join(equal("ID", b.runs("net"), id), equal("the ledger", c.String(), "[net], made 1, destroyed 0, overlaps []")))
}

func TestWhatWasJustAdoptedIsHandedOn(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.c), n.push("b", shared.b)
	c := newCloud(a, b)
	a.apply("%s", oneNetwork)
	id, unmute := a.runs("net"), a.mute()
	n.subscribe("infra", on(a), inline(oneNetwork), stateOf("Network", ".status.state"), "adopt: true")
	a.holds("net", true)
	n.subscribe("infra", on(b), inline(oneNetwork), stateOf("Network", ".status.state"), "adopt: true")
	n.await("infra", v1alpha1.ReasonPending, "epoch: 1")
	unmute()
	n.settled(b, 1)
	must(t, errors.Join(equal("ID", b.runs("net"), id), equal("the ledger", c.String(), "[net], made 1, destroyed 0, overlaps []")))
}
