package fleet

import (
	"errors"
	"testing"
)

func TestWhyWorksOnAMember(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	n.subscribe("shop", on(m), inline(configMap("a", "1")))
	n.ready("shop")

	onMember := []string{"why", "cm/a", "--kubeconfig", m.Kubeconfig}
	alone := n.tplsync(0, onMember...)
	withHub := n.tplsync(0, append(onMember, "--hub-kubeconfig", n.Kubeconfig)...)
	must(t, errors.Join(
		says(alone, "Subscription "+n.namespace+"/shop on the hub, for the member "+m.name, "inline@", "--hub-context"),
		says(withHub, "spec.source.inline[0]", "Last change: #1"),
	))
}
