package plan

import (
	"fmt"
	"strings"
	"testing"
)

func TestPickBatch(t *testing.T) {
	for _, c := range []struct {
		name string
		// fleet has a letter for each member's phase, and a space between groups.
		fleet                      string
		maxConcurrent, maxFailures int
		want                       string
	}{
		{"no bound", "www", 0, 0, "[0 1 2]"},
		{"a bound", "www", 2, 0, "[0 1]"},
		{"one that is not healthy yet keeps its slot", "hpww", 2, 0, "[2]"},
		{"the first group goes alone", "w ww", 0, 0, "[0]"},
		{"the next waits for its health", "p ww", 0, 0, "[]"},
		{"and then goes", "h ww w", 0, 0, "[1 2]"},
		{"a failure halts its own group too", "fw w", 0, 0, "[]"},
		{"one that is tolerated frees its slot", "f ww", 1, 1, "[1]"},
		{"a failure in a later group halts as well", "w f", 0, 0, "[]"},
		{"those that are offline go last", "oww", 2, 0, "[1 2]"},
		{"but before the next group", "oh w", 0, 0, "[0]"},
		{"a soak delays the next group", "hs w", 0, 0, "[]"},
		{"but not its own, and takes no slot", "sw w", 1, 0, "[1]"},
		{"one that waits for a dependency delays only later groups", "bw w", 1, 0, "[1]"},
		{"a newcomer to an early group goes first", "hw pw", 0, 0, "[1]"},
	} {
		var members []rolloutMember
		for group, letters := range strings.Fields(c.fleet) {
			for _, letter := range letters {
				members = append(members, rolloutMember{group: group, phase: phase(strings.IndexRune("wophfbs", letter))})
			}
		}
		if batch := pickBatch(members, c.maxConcurrent, c.maxFailures); fmt.Sprint(batch) != c.want {
			t.Errorf("%s: got %v, want %s", c.name, batch, c.want)
		}
	}
}
