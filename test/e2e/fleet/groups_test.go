package fleet

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// gauge is a ConfigMap that is not healthy while its annotation "bad", which a test sets, is its text.
func gauge(name, text string) string {
	return configMap(name, text, `annotations: {tplsync.io/health: "object.metadata.annotations[?'bad'].orValue('') != object.data.text"}`)
}

func (m *member) setBad(name, text string) {
	m.t.Helper()
	m.patch(&corev1.ConfigMap{ObjectMeta: m.meta(name)}, `{"metadata": {"annotations": {"bad": %q}}}`, text)
}

func TestEachGroupSoaksAndIsApprovedAndAHaltRollsBack(t *testing.T) {
	n := newTenant(t)
	a, b, c := n.push("a", shared.a), n.push("b", shared.b), n.push("c", shared.c)
	const groups = "groups: [{matchLabels: {name: none}}, {matchLabels: {name: a}}, {matchLabels: {name: b}}]"
	have := func(onA, onB, onC string) error {
		return errors.Join(a.has(texts{"app": onA}), b.has(texts{"app": onB}), c.has(texts{"app": onC}))
	}
	n.subscribe("shop", n.everywhere(), inline(gauge("app", "1")))
	n.ready("shop", "summary: 3/3")

	subscribe := func(soak string) {
		n.subscribe("shop", n.everywhere("rollout: {approveGroups: true, soak: "+soak+", "+groups+"}"), inline(gauge("app", "2")), "approval: Manual")
	}
	approve := func(parts ...string) {
		n.annotate("shop", v1alpha1.AnnotationApprove, n.await("shop", v1alpha1.ReasonAwaitingApproval, parts...).PendingApproval.ID)
	}
	subscribe("1h")
	approve()
	n.await("shop", v1alpha1.ReasonProgressing, "the rollout soaks: "+a.name)
	subscribe("1s")
	n.await("shop", v1alpha1.ReasonAwaitingApproval, "group: 3")
	must(t, have("2", "1", "1"))
	must(t, says(n.tplsync(0, "status", "shop"), "group 3 waits for approval"))
	third := n.await("shop", v1alpha1.ReasonAwaitingApproval, "group: 3").PendingApproval.ID
	must(t, says(n.tplsync(0, "approve", "shop", third), "approving group 3", "group 4 waits for approval"))
	must(t, have("2", "2", "1"))
	approve("group: 4")
	n.ready("shop")
	must(t, have("2", "2", "2"))

	t.Log("the deadline is each member's own, so a longer soak does not use it up")
	b.setBad("app", "3")
	n.subscribe("shop", n.everywhere("rollout: {soak: 11s, "+groups+"}"), inline(gauge("app", "3")), "progressDeadline: 10s", "onFailure: Rollback")
	n.hasHistory("shop", "4 Healthy to 2, 3 Failed, 2 Healthy, 1 Healthy")
	n.await("shop", v1alpha1.ReasonRolledBack, "not healthy after 10s: "+b.name)
	untouched := c.delivery("shop")
	must(t, errors.Join(have("2", "2", "2"), n.load(untouched), equal("the last group's Delivery", untouched.Generation, 2)))
}

func TestADependencyHoldsOnEachMemberByItself(t *testing.T) {
	n := newTenant(t)
	quick, slow := n.push("a", shared.b), n.push("b", shared.c)
	n.subscribe("base", n.everywhere(), inline(gauge("base", "1")))
	n.ready("base", "summary: 2/2")
	slow.setBad("base", "2")
	n.subscribe("base", n.everywhere(), inline(gauge("base", "2")))
	n.subscribe("app", n.everywhere(), inline(configMap("app", "1")), "dependsOn: [{name: base}]")
	n.await("app", v1alpha1.ReasonDependencyNotReady, "summary: 1/2", slow.name+": waiting for Subscription base, which is not ready there")
	must(t, errors.Join(quick.has(texts{"base": "2", "app": "1"}), slow.has(texts{"base": "2"})))
	slow.setBad("base", "none")
	n.ready("app", "summary: 2/2")
}
