package schedule

import (
	"cmp"
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

// candidate is a member that may be chosen.
type candidate struct {
	Member
	// rank is the first thing that counts. A lower one is better.
	rank int
	// stays is set for a chosen member, which wins against an equal one.
	stays bool
	// size is its weight, or its room for the workload that fits worst.
	size int64
	lot  uint64
}

// The ranks of candidates.
const (
	mustStay = iota
	available
	lastResort
	aboutToLeave
)

// chooser picks members for one schedule.
type chooser struct {
	facts     Facts
	policy    Policy
	workloads []share.Workload
}

// choose returns the members that the policy asks for. Those of current stay while they match,
// unless there are too many, spreadBy has changed, or afresh is set.
func (c chooser) choose(current Schedule, afresh bool) []string {
	var kept, others []Member
	for _, m := range c.facts.Members {
		switch {
		case !m.Matches:
		case c.policy.Count == 0 || current.Has(m.Name):
			kept = append(kept, m)
		case m.State == Ready || m.State == Unreachable:
			others = append(others, m)
		}
	}
	count := int(c.policy.Count)
	isValid := len(kept) <= count && c.policy.SpreadBy == current.Policy.SpreadBy
	if count == 0 || isValid && !afresh {
		return namesOf(c.add(kept, c.candidates(others, count-len(kept)), count))
	}

	if len(kept) > count && !afresh {
		others = nil // A smaller count is no cause to choose a new member.
	}
	candidates := c.candidates(slices.Concat(kept, others), count)
	for i, m := range kept {
		candidates[i].stays = !afresh
		switch {
		case m.State.mustLeave():
			candidates[i].rank = aboutToLeave
		case afresh && m.State == Cordoned:
			candidates[i].rank = mustStay
		case !afresh && len(kept) <= count:
			candidates[i].rank = available // Only the spread has changed.
		}
	}
	return namesOf(c.add(nil, candidates, count))
}

// replace returns the members with each leaving one replaced, as far as ready members are left.
// One that is gone is dropped in any case.
func (c chooser) replace(current Schedule) []string {
	var staying, leaving, others []Member
	for _, m := range c.facts.Members {
		switch {
		case current.Has(m.Name) && m.State.mustLeave():
			leaving = append(leaving, m)
		case current.Has(m.Name):
			staying = append(staying, m)
		case m.Matches && m.State == Ready:
			others = append(others, m)
		}
	}
	count := len(current.Members)
	chosen := c.add(staying, c.candidates(others, count-len(staying)), count)
	unreplaced := min(count-len(chosen), len(leaving))
	return namesOf(append(chosen, leaving[:unreplaced]...))
}

// candidates returns none if none is needed, which is the usual case.
func (c chooser) candidates(members []Member, needed int) []candidate {
	if needed <= 0 {
		return nil
	}
	candidates := make([]candidate, len(members))
	for i, m := range members {
		candidates[i] = candidate{Member: m, rank: available, size: c.sizeOf(m), lot: c.facts.lot(share.Name{}, m.Name)}
		if m.State != Ready {
			candidates[i].rank = lastResort
		}
	}
	return candidates
}

func (c chooser) sizeOf(m Member) int64 {
	if c.policy.Divide != v1alpha1.DivideCapacity || m.Room == nil {
		return int64(m.Weight)
	}
	size := m.Room.Pods
	for _, workload := range c.workloads {
		size = min(size, m.Room.fits(workload.Requests))
	}
	return size
}

// add chooses the best candidate until there are count members, or no candidate is left.
func (c chooser) add(chosen []Member, candidates []candidate, count int) []Member {
	inDomain := map[string]int{}
	for _, m := range chosen {
		inDomain[m.Domain]++
	}
	better := func(a, b candidate) int {
		return cmp.Or(
			cmp.Compare(a.rank, b.rank),
			trueFirst(a.Domain != "", b.Domain != ""),
			cmp.Compare(inDomain[a.Domain], inDomain[b.Domain]),
			trueFirst(a.stays, b.stays),
			cmp.Compare(b.size, a.size),
			cmp.Compare(a.lot, b.lot),
		)
	}
	for len(chosen) < count && len(candidates) > 0 {
		best := slices.MinFunc(candidates, better)
		candidates = slices.DeleteFunc(candidates, func(other candidate) bool { return other.Name == best.Name })
		chosen = append(chosen, best.Member)
		inDomain[best.Domain]++
	}
	return chosen
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func namesOf(members []Member) []string {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return names
}
