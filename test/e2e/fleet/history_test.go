package fleet

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

const oneNetwork = "{apiVersion: infra.example/v1, kind: Network, metadata: {name: net}, spec: {purpose: main}}"

func stateOf(kind, path string) string {
	return fmt.Sprintf("state: [{target: {kind: %s}, path: %s, hold: {annotation: %s, quiet: 100ms}, finalizers: [%s]}]", kind, path, paused, cleanup)
}

func TestADefaultIsNotTakenForState(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	m.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: disks.infra.example}, spec: {
		group: infra.example, names: {kind: Disk, plural: disks}, scope: Namespaced, versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
		schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true, default: {phase: Pending}}}}}}]}}`)
	disk := func() *unstructured.Unstructured {
		disk := m.network("disk")
		disk.SetKind("Disk")
		return disk
	}
	m.Kubectl(t, "wait", "--for=condition=Established", "crd/disks.infra.example")
	n.subscribe("infra", on(m), inline("{apiVersion: infra.example/v1, kind: Disk, metadata: {name: disk}}"), stateOf("Disk", ".status"))
	n.settled(m, 1)
	must(t, setState(t.Context(), m.Client, disk(), `{"id": "1"}`))
	n.savedAs("disk", `{"phase":"Pending","state":{"id":"1"}}`, `{"phase":"Pending"}`)

	m.remove(disk())
	again := disk()
	m.eventually(func() error { return errors.Join(m.load(again), equal("held", isHeld(again), false)) })
	must(t, equal("ID", idOf(again), "1"))
}

func TestAnOldCopyDoesNotReplaceTheStateOfWhatIsAdopted(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	spec := []string{on(m), inline(oneNetwork), stateOf("Network", ".status.state"), "adopt: true", "deletionPolicy: Release"}
	n.subscribe("infra", spec...)
	n.settled(m, 0)
	m.setState("net", `{"id": "old"}`)
	n.settled(m, 1)
	n.remove(n.subscription("infra"))
	n.goes(n.subscription("infra"))

	m.setState("net", `{"id": "new"}`)
	n.subscribe("infra", spec...)
	n.settled(m, 1)
	network := m.network("net")
	must(t, m.load(network))
	must(t, equal("ID", idOf(network), "new"))
	n.savedAs("net", `{"id":"new"}`, `{"id":"old"}`)
}

func TestReleaseHoldsBeforeTheFirstAcknowledgement(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	newCloud(m)
	m.apply("%s", oneNetwork)
	id := m.runs("net")
	unmute := m.mute()
	n.subscribe("infra", on(m), inline(oneNetwork), stateOf("Network", ".status.state"), "adopt: true", "deletionPolicy: Release")
	m.holds("net", true)
	n.remove(n.subscription("infra"))
	m.eventually(func() error {
		d := m.delivery("infra")
		return errors.Join(n.load(d), equal("removing", d.Spec.Remove != "", true))
	})
	unmute()
	n.goes(n.subscription("infra"))
	must(t, m.load(m.network("net")))
	must(t, equal("ID", m.runs("net"), id))
}

func TestAMigrationLetsAPrunedObjectFinish(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.c), n.push("b", shared.b)
	n.provision(a, "100ms", "one", "two")
	n.settled(a, 0)
	a.patch(a.network("two"), `{"metadata": {"finalizers": [%q]}}`, cleanup)
	n.provision(a, "100ms", "one")
	n.await("infra", v1alpha1.ReasonProgressing, "two", cleanup)

	n.provision(b, "100ms", "one")
	n.await("infra", v1alpha1.ReasonMigrating, "was pruned")
	newCloud(a, b) // Only now does its controller get round to it.
	n.settled(b, 1)
}

func TestAMendedRevisionReachesASourceThatRefusedItsOrder(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.c), n.push("b", shared.b)
	w := n.start("100ms", a, b)
	n.provision(a, "100ms", "one", "two", "two, labels: {twice: named}")
	n.await("infra", v1alpha1.ReasonRenderFailed, "order refused")
	w.sendTo(b)
	n.await("infra", v1alpha1.ReasonRenderFailed, "step: Holding")
	n.provision(b, "100ms", "one", "two")
	w.arrivesAt(b)
}
