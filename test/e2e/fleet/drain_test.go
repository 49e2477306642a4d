package fleet

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// tplsyncAround runs a command that is to succeed, and calls then once a line of its output has the text.
func (n *tenant) tplsyncAround(text string, then func(), args ...string) string {
	n.t.Helper()
	cmd := n.command(args...)
	pipe, err := cmd.StdoutPipe()
	must(n.t, err)
	cmd.Stderr = cmd.Stdout
	must(n.t, cmd.Start())
	var output strings.Builder
	seen := false
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output.WriteString(lines.Text() + "\n")
		if !seen && strings.Contains(lines.Text(), text) {
			seen = true
			then()
		}
	}
	if err := cmd.Wait(); err != nil || !seen {
		n.t.Fatalf("tplsync %s: %v, want success after %q:\n%s", strings.Join(args, " "), err, text, &output)
	}
	return output.String()
}

func TestAMemberIsDrainedAndGetsItsShareBack(t *testing.T) {
	n := newTenant(t)
	a, b, c := n.push("a", shared.a), n.push("b", shared.b), n.push("c", shared.c)
	for _, m := range []*member{a, b, c} {
		m.reachable(true)
	}
	divide := func(more ...string) {
		n.subscribe("divided", append(more, n.everywhere("replicas: {divide: Weighted}"), inline(crew(6)))...)
	}
	single := inline(configMap("single", "1"), healthyClaim)
	divide()
	n.subscribe("single", "placement: {count: 1, clusterSelector: {matchLabels: {test: "+n.id+", name: a}}}", single)
	n.subscribe("plain", n.everywhere(), inline(configMap("plain", "1")))
	n.ready("single")
	n.subscribe("single", n.everywhere("count: 1"), single)
	n.ready("single")
	n.ready("divided", "summary: 3/3")
	n.ready("plain", "summary: 3/3")
	must(t, says(n.tplsync(0, "drain", a.name, "--dry-run"), "/divided: its share would move", "/single: its share would move", "/plain stays"))

	t.Log("a drain says what it waits for, and returns once the old copies have gone")
	b.setFits(2)
	output := n.tplsyncAround("/divided: Moving: ", func() {
		must(t, crewsAre("2", a))
		b.setFits(6)
	}, "drain", a.name)
	must(t, says(output, "/plain stays: it runs on every member", a.name+": drained"))
	must(t, errors.Join(crewsAre("0 3 3", a, b, c), a.has(texts{"plain": "1"})))
	must(t, says(n.tplsync(0, "members", a.name), ",drained"))
	n.ready("divided")
	must(t, says(n.tplsync(0, "status", "divided"), a.name+" crew=0/6", b.name+" crew=3/6", "Last move:", "Drained: from "+a.name))
	must(t, says(n.tplsync(0, "status", "single"), a.name+" vacated"))

	t.Log("only a rebalance moves it back, and that obeys a window")
	n.tplsync(0, "uncordon", a.name)
	divide(`windows: [{kind: Deny, from: "00:00", to: "24:00"}]`)
	must(t, says(n.tplsync(1, "rebalance", "divided"), v1alpha1.ReasonWindowClosed, "the rebalance follows"))
	must(t, crewsAre("0 3 3", a, b, c))
	divide()
	n.ready("divided", "reason: Rebalanced")
	must(t, says(n.tplsync(0, "rebalance", "divided"), "nothing has moved"))
	must(t, crewsAre("2 2 2", a, b, c))

	t.Log("a member that is out of reach is not waited for")
	mend := c.cut()
	c.reachable(false)
	must(t, says(n.tplsync(0, "drain", c.name), "its old copies go when it returns"))
	must(t, crewsAre("3 3 2", a, b, c))
	mend()
	n.eventually(func() error { return crewsAre("3 3 0", a, b, c) })
	n.tplsync(0, "uncordon", c.name)
	must(t, says(n.tplsync(0, "rebalance", "divided"), "moved from "+a.name+", "+b.name+" to "+c.name))
	must(t, crewsAre("2 2 2", a, b, c))
}
