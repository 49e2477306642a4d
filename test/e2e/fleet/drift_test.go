package fleet

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func TestAMemberReportsDriftUntilASyncHealsIt(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	source := func(b string) string { return inline(configMap("a", "1"), configMap("b", b)) }
	n.subscribe("shop", on(m), source("1"))
	n.ready("shop")
	n.subscribe("shop", on(m), source("1"), "suspend: true")
	n.eventually(func() error {
		delivery := m.delivery("shop")
		if err := n.load(delivery); err != nil {
			return err
		}
		return equal("suspended", delivery.Spec.Suspend && delivery.Status.ObservedGeneration == delivery.Generation, true)
	})
	m.remove(&corev1.ConfigMap{ObjectMeta: m.meta("a")})
	n.await("shop", v1alpha1.ReasonSuspended, "drifted: 1")

	n.subscribe("shop", on(m), source("2"), "drift: Report")
	n.ready("shop", "drifted: 1", m.name+": ConfigMap")
	must(t, m.has(texts{"b": "2"}))

	n.syncNow("shop", "heal")
	m.reaches(texts{"a": "1", "b": "2"})
}
