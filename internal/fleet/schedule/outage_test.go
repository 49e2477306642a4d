package schedule

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

// contacts has the members a, b, c and so on, with the minute at which each was lost, or 0.
func contacts(lostAt ...int) []Contact {
	var all []Contact
	for i, at := range lostAt {
		c := Contact{Member: string(rune('a' + i)), WasSeen: true}
		if at > 0 {
			c.LostAt = minute(at)
		}
		all = append(all, c)
	}
	return all
}

func TestFindOutage(t *testing.T) {
	neverSeen := contacts(90, 90, 90, 0)
	neverSeen[1].WasSeen = false
	neverSeen[2].WasSeen = false
	for _, c := range []struct {
		name         string
		contacts     []Contact
		started      int
		due, suspect string
		next         time.Time
	}{
		{name: "one of three", contacts: contacts(95, 0, 0), due: "a"},
		{name: "not for long enough", contacts: contacts(96, 0, 0), next: minute(101)},
		{name: "the hub has only just started", contacts: contacts(10, 0, 0), started: 98, next: minute(103)},
		{name: "the only other member", contacts: contacts(90, 0), due: "a"},
		{name: "two of three", contacts: contacts(90, 91, 0), suspect: "ab"},
		{name: "half", contacts: contacts(90, 90, 0, 0), due: "ab"},
		{name: "one after the other", contacts: contacts(10, 90, 0), due: "ab"},
		{name: "most of those that were left", contacts: contacts(10, 30, 90, 90, 0), due: "ab", suspect: "cd"},
		{name: "a later loss frees no suspect", contacts: contacts(50, 50, 50, 90, 0), due: "d", suspect: "abc"},
		{name: "members that have never called", contacts: neverSeen, due: "abc"},
	} {
		got := FindOutage(c.contacts, 5*time.Minute, Outage{}, minute(c.started), minute(100))
		if strings.Join(sets.List(got.Due), "") != c.due || strings.Join(sets.List(got.Suspect), "") != c.suspect || !got.Next.Equal(c.next) {
			t.Errorf("%s: got %+v", c.name, got)
		}
	}
}

// After an outage of the hub, the members come back one by one, in any order.
func TestNoMemberIsDueThatReturnsSoonAfterTheOthers(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 4))
		lostAt := make([]int, 3+random.IntN(8))
		for i := range lostAt {
			lostAt[i] = 10 + random.IntN(2)
		}
		outage := FindOutage(contacts(lostAt...), 5*time.Minute, Outage{}, epoch, minute(100))
		order := random.Perm(len(lostAt))
		for step, i := range order[1:] {
			lostAt[i] = 0
			outage = FindOutage(contacts(lostAt...), 5*time.Minute, outage, epoch, minute(100).Add(time.Duration(step)*20*time.Second))
			if outage.Due.Len() > 0 {
				t.Fatalf("seed %d: %v are due", seed, sets.List(outage.Due))
			}
		}
		if outage = FindOutage(contacts(lostAt...), 5*time.Minute, outage, epoch, minute(110)); outage.Due.Len() != 1 {
			t.Fatalf("seed %d: the member that stays away is not due", seed)
		}
	}
}
