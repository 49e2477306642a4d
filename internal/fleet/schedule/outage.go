package schedule

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// minTogether is how far apart members can be found unreachable that were cut off at one moment.
// Their heartbeats expire at different times.
const minTogether = 90 * time.Second

// Contact is the hub's contact with one member.
type Contact struct {
	Member string
	// LostAt is when it became unreachable. It is zero if it is reachable.
	LostAt time.Time
	// WasSeen is set if the hub has ever reached it. Any other member says nothing about the hub's sight.
	WasSeen bool
}

// Outage says which members are due to fail over.
type Outage struct {
	Due sets.Set[string]
	// Suspect has the members that were lost together with more than half of the fleet. The
	// fault is likely the hub's, so they never become due.
	Suspect sets.Set[string]
	// Next is when another member becomes due, or zero.
	Next time.Time
	// since has the time from which each other unreachable member counts.
	since map[string]time.Time
}

// FindOutage judges a fleet. previous is its last result, or the zero value. No time before started
// counts, nor any while a member was suspect, since the hub could not have seen the member return.
func FindOutage(contacts []Contact, after time.Duration, previous Outage, started, now time.Time) Outage {
	outage := Outage{Due: sets.New[string](), Suspect: lostTogether(contacts, max(after, minTogether)), since: map[string]time.Time{}}
	for _, c := range contacts {
		if c.LostAt.IsZero() || outage.Suspect.Has(c.Member) {
			continue
		}
		since := slices.MaxFunc([]time.Time{c.LostAt, started, previous.since[c.Member]}, time.Time.Compare)
		if previous.Suspect.Has(c.Member) {
			since = now
		}
		outage.since[c.Member] = since
		due := since.Add(after)
		if !now.Before(due) {
			outage.Due.Insert(c.Member)
		} else if outage.Next.IsZero() || due.Before(outage.Next) {
			outage.Next = due
		}
	}
	return outage
}

// lostTogether returns the members of each period in which the hub lost several, and more than half
// of those that it had in sight.
func lostTogether(contacts []Contact, period time.Duration) sets.Set[string] {
	seen := slices.DeleteFunc(slices.Clone(contacts), func(c Contact) bool { return !c.WasSeen })
	fleet := len(seen)
	lost := slices.DeleteFunc(seen, func(c Contact) bool { return c.LostAt.IsZero() })
	slices.SortFunc(lost, func(a, b Contact) int { return a.LostAt.Compare(b.LostAt) })

	together := sets.New[string]()
	end, added := 0, 0
	for first := range lost {
		for end < len(lost) && lost[end].LostAt.Sub(lost[first].LostAt) <= period {
			end++
		}
		inSight := fleet - first
		if several := end - first; several < 2 || 2*several <= inSight {
			continue
		}
		for added = max(added, first); added < end; added++ {
			together.Insert(lost[added].Member)
		}
	}
	return together
}
