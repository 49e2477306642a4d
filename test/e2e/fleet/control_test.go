package fleet

import (
	"strings"
	"testing"
)

func TestTheCommandsWaitForTheMembers(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	n.subscribe("shop", on(m), inline(configMap("a", "1")))
	n.ready("shop")
	n.subscribe("shop", on(m), inline(configMap("a", "2")))
	n.tplsync(0, "sync", "shop")
	must(t, m.has(texts{"a": "2"}))
	diff := n.tplsync(0, "history", "shop", "--diff", "2")
	must(t, equal("the diff shows the change:\n"+diff, strings.Contains(diff, `+  text: "2"`), true))

	n.tplsync(0, "rollback", "shop")
	must(t, m.has(texts{"a": "1"}))
	n.tplsync(0, "suspend", "shop")
	n.tplsync(0, "resume", "shop")
	must(t, m.has(texts{"a": "2"}))
}
