package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func randomFacts(random *rand.Rand) Facts {
	policies := []Policy{weighted, byCapacity, {Count: 2}, {Count: 3, SpreadBy: "zone"}, {Count: 2, Divide: v1alpha1.DivideWeighted}, {Count: 3, Divide: v1alpha1.DivideCapacity}}
	sizes := make([]int32, 2+random.IntN(5))
	for i := range sizes {
		sizes[i] = random.Int32N(40)
	}
	facts := newFacts(policies[random.IntN(len(policies))], sizes...)
	for i := range facts.Members {
		if facts.Policy.SpreadBy != "" {
			facts.Members[i].Domain = fmt.Sprint(random.IntN(3))
		}
	}
	return facts
}

// disturb changes one fact or one total. It returns false if that is no cause for anything to move.
func disturb(random *rand.Rand, facts *Facts, totals []int32) (isCause bool) {
	m := &facts.Members[random.IntN(len(facts.Members))]
	switch random.IntN(8) {
	case 0:
		m.Matches = !m.Matches
	case 1:
		facts.Rebalance += "x"
	case 2:
		m.State = []State{Draining, Lost}[random.IntN(2)]
	case 3, 4:
		m.State = Ready
	case 5:
		if m.State == Ready {
			m.State = []State{Unreachable, Cordoned}[random.IntN(2)]
		}
		return false
	case 6:
		m.Room = &Room{MilliCPU: 1000 * random.Int64N(40), Pods: 1000}
		return false
	default:
		totals[random.IntN(len(totals))] = random.Int32N(20)
		return false
	}
	return true
}

func TestEverySequenceOfEventsKeepsTheRules(t *testing.T) {
	moves := 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		facts := randomFacts(random)
		totals := []int32{random.Int32N(20), random.Int32N(20)}
		current, lastErr := decide(Schedule{}, facts, totals...)
		for step := range 30 {
			before := string(current.json())
			isCause := disturb(random, &facts, totals)
			next, err := decide(current, facts, totals...)
			check := func(holds bool, rule string) {
				if !holds {
					t.Fatalf("seed %d, step %d: %s: from %s to %s with %+v (%v)", seed, step, rule, describe(current), describe(next), facts, err)
				}
			}
			check(string(current.json()) == before, "the earlier schedule stays as it is")
			check(facts.Policy.Count == 0 || len(next.Members) <= int(facts.Policy.Count), "at most count are chosen")
			isQuiet := !isCause && lastErr == nil
			check(!isQuiet || slices.Equal(next.Members, current.Members) && next.Move.Number == current.Move.Number, "nothing moves without a cause")
			for i, w := range next.Workloads {
				check(sum(w.Shares) == w.Total && (err != nil || w.Total == totals[i]), "the shares add up to the total")
				earlier := current.sharesOf(w.Workload)
				for _, m := range facts.Members {
					gain := w.Shares[m.Name] - earlier[m.Name]
					check(next.Has(m.Name) || w.Shares[m.Name] == 0, "only chosen members have replicas")
					check(gain <= 0 || m.State == Ready || m.State == Unreachable, "a cordoned, draining or lost member gains nothing")
					check(err != nil || !m.State.mustLeave() || w.Shares[m.Name] == 0, "a draining or lost member keeps nothing")
					check(!isQuiet || w.Total < sum(earlier) || gain >= 0, "a larger total takes no replica")
					check(!isQuiet || w.Total > sum(earlier) || gain <= 0, "a smaller total adds no replica")
				}
			}
			if err == nil {
				again, _ := decide(next, facts, totals...)
				check(describe(again) == describe(next) && again.Move.Number == next.Move.Number, "the same facts move nothing more")
			}
			moves += int(next.Move.Number - current.Move.Number)
			current, lastErr = next, err
		}
	}
	if moves < 300 {
		t.Errorf("only %d moves were tried", moves)
	}
}

// The members become healthy at random moments, and further moves begin meanwhile.
func TestNoMoveLowersTheHealthyReplicasAndEachOneEnds(t *testing.T) {
	const total = 12
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 2))
		facts := newFacts(weighted, 1+random.Int32N(3), 1+random.Int32N(3), 1+random.Int32N(3), 1)
		current, _ := decide(Schedule{}, facts, total)
		sent := map[string]*v1alpha1.Share{}
		healthy := map[string]int32{}
		wanted := func(member string) int32 { return sent[member].Workloads[0].Replicas }
		sentTo := func(member string) Sent { return Sent{Share: sent[member], Healthy: healthy[member] == wanted(member)} }
		for _, member := range current.Members {
			sent[member] = current.ShareOf(member, nil)
			healthy[member] = wanted(member)
		}
		for step := range 60 {
			isSettling := step >= 50
			m := &facts.Members[random.IntN(len(facts.Members))]
			switch event := random.IntN(8); {
			case isSettling:
			case event == 0:
				m.State = Draining
			case event == 1:
				m.State = Ready
			case event == 2:
				facts.Rebalance += "x"
			}
			current, _ = decide(current, facts, total)
			current = Advance(current, sentTo)
			for _, member := range current.Members {
				sent[member] = current.ShareOf(member, sent[member])
				healthy[member] = min(healthy[member], wanted(member))
			}
			if sum(healthy) < total {
				t.Fatalf("seed %d, step %d: only %v are healthy, with %s and %+v", seed, step, healthy, describe(current), current.Move)
			}
			for _, member := range current.Members {
				if isSettling || random.IntN(3) == 0 {
					healthy[member] = wanted(member)
				}
			}
		}
		if sum(healthy) != total || len(current.Move.From) > 0 {
			t.Fatalf("seed %d: it has ended with %v and %+v", seed, healthy, current.Move)
		}
	}
}

func TestTheSharesFollowTheWeightsWhateverTheEarlierTotal(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		facts := newFacts(weighted, 1+random.Int32N(50), 1+random.Int32N(50), 1+random.Int32N(50))
		total := random.Int32N(200)
		stepwise, _ := decide(Schedule{}, facts, random.Int32N(200))
		stepwise, _ = decide(stepwise, facts, total)
		direct, _ := decide(Schedule{}, facts, total)
		if describe(stepwise) != describe(direct) {
			t.Fatalf("seed %d: %s by way of another total, and %s directly", seed, describe(stepwise), describe(direct))
		}
		shares := direct.Workloads[0].Shares
		for _, a := range facts.Members {
			for _, b := range facts.Members {
				// Under Webster's method, no member's next replica has a higher priority than another's last.
				if shares[b.Name] > 0 && a.Weight*(2*shares[b.Name]-1) > b.Weight*(2*shares[a.Name]+1) {
					t.Fatalf("seed %d: %s has too few beside %s: %s", seed, a.Name, b.Name, describe(direct))
				}
			}
		}
	}
}
