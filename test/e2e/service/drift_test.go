package service

import (
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func TestDriftIsReportedUntilASyncOrThePolicyHealsIt(t *testing.T) {
	n := newTenant(t)
	source := func(b string) string { return inline(configMap("a", "1"), configMap("b", b)) }
	reports := func(name string) {
		n.eventually(func() error {
			return containsAll(toYAML(n.get("shop").Status), "drifted: 1", "/"+name+": .data.text changed by")
		})
	}
	n.subscribe("shop", source("1"))
	n.ready("shop")

	t.Log("an edit from a suspension survives resuming with the policy Report")
	n.subscribe("shop", source("1"), "suspend: true")
	n.await("shop", v1alpha1.ReasonSuspended)
	n.edit("a", "mine")
	reports("a")
	n.subscribe("shop", source("2"), "drift: Report")
	n.ready("shop")
	reports("a")
	n.holds(files{"a": "mine", "b": "2"})

	n.syncNow("shop")
	n.reaches(files{"a": "1", "b": "2"})
	n.edit("b", "mine")
	reports("b")
	n.ready("shop")

	n.subscribe("shop", source("2"), "drift: Heal")
	n.reaches(files{"a": "1", "b": "2"})
}
