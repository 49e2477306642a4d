package schedule

import (
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

// Update returns the schedule for the placement and the workloads as they are now. If the replicas
// cannot all be placed, it returns current and says why. It leaves lost and draining members to Evict.
func Update(current Schedule, facts Facts, workloads []share.Workload) (Schedule, error) {
	isRebalance := facts.Rebalance != "" && facts.Rebalance != current.Rebalance
	next := current
	next.Policy = facts.Policy
	next.Members = chooser{facts: facts, policy: facts.Policy, workloads: workloads}.choose(current, isRebalance)
	next.Selectors = facts.Selectors
	next.Workloads = nil
	next.Earlier = nil
	next.Weights = nil
	if isRebalance {
		next.Rebalance = facts.Rebalance
	}

	if next.Policy.Divide != "" {
		afresh := isRebalance || hasNewWeights(current, next, facts)
		keeps := func(m Member) bool { return !afresh || m.State != Ready }
		d := newDivider(facts, next)
		for _, w := range workloads {
			shares, err := d.divide(w, current.sharesOf(w), keeps)
			if err != nil {
				return current, err
			}
			next.Workloads = append(next.Workloads, Workload{Workload: w, Shares: shares})
		}
		next.Earlier = earlierWorkloads(current, next, facts, keeps)
		next.Weights = weightsAfter(current, next, facts)
	}

	reason := v1alpha1.ReasonPlacementChanged
	if isRebalance {
		reason = v1alpha1.ReasonRebalanced
	}
	next.Move = moveBetween(current, next, reason, facts)
	return next, nil
}

// earlierWorkloads returns those of current that next lacks.
func earlierWorkloads(current, next Schedule, facts Facts, keeps func(Member) bool) []Workload {
	earlier := slices.DeleteFunc(current.allWorkloads(), func(w Workload) bool {
		_, isCurrent := next.find(w.Name, w.Total)
		return isCurrent
	})
	return divideEarlier(earlier, newDivider(facts, next), keeps)
}

// divideEarlier leaves a workload as it is if it cannot be divided. One that few members still
// run must stop neither a failover nor the revision that replaces it.
func divideEarlier(earlier []Workload, d *divider, keeps func(Member) bool) []Workload {
	earlier = slices.Clone(earlier)
	for i, w := range earlier {
		if shares, err := d.divide(w.Workload, w.Shares, keeps); err == nil {
			earlier[i].Shares = shares
		}
	}
	return earlier
}

// hasNewWeights reports whether the division has a cause to start afresh: another method, another
// weight, or another member. Room changes all the time, so by capacity only a larger count is such a cause.
func hasNewWeights(current, next Schedule, facts Facts) bool {
	if next.Policy.Divide != current.Policy.Divide {
		return true
	}
	if next.Policy.Divide == v1alpha1.DivideCapacity {
		return next.Policy.Count > current.Policy.Count && current.Policy.Count > 0
	}
	return slices.ContainsFunc(next.Members, func(name string) bool {
		m := facts.member(name)
		weight, isKnown := current.Weights[name]
		return m.State == Ready && (!isKnown || weight != m.Weight)
	})
}

// weightsAfter does not note a new weight of a member that is out of reach, so that it is a cause when that returns.
func weightsAfter(current, next Schedule, facts Facts) map[string]int32 {
	weights := map[string]int32{}
	for _, name := range next.Members {
		m := facts.member(name)
		earlier, isKnown := current.Weights[name]
		isAway := m.State == Unreachable || m.State == Lost
		switch {
		case isKnown && m.State != Ready:
			weights[name] = earlier
		case !isAway || next.Runs(name):
			weights[name] = m.Weight
		}
	}
	return weights
}

// Evict returns the schedule without a share for any member that is lost, draining or gone. It keeps
// the policy and the totals of current. The error says what has to stay where it is.
func Evict(current Schedule, facts Facts) (Schedule, error) {
	next := current
	if current.Policy.Count > 0 {
		next.Members = chooser{facts: facts, policy: current.Policy, workloads: current.PlainWorkloads()}.replace(current)
		next.Weights = withNewcomers(current, next, facts)
	}
	next, err := evictReplicas(next, facts)
	if err != nil {
		next = current
	}

	next.Lost = nil
	for _, m := range facts.Members {
		wasChosen := current.Has(m.Name) || current.HasLost(m.Name)
		if m.State == Lost && wasChosen && !next.Runs(m.Name) {
			next.Lost = append(next.Lost, m.Name)
		}
	}
	next.Move = moveBetween(current, next, "", facts)

	stuck := slices.IndexFunc(next.Members, func(name string) bool { return facts.member(name).State.mustLeave() && next.Runs(name) })
	if stuck < 0 {
		return next, nil
	}
	if err == nil {
		err = failure.Transientf(v1alpha1.ReasonNoMembers, "no other member can take its place; %s", whoMayTake)
	}
	m := facts.member(next.Members[stuck])
	return next, failure.Transientf(failure.ReasonOf(err), "%s %s, but its share cannot move: %w", m.Name, stateWords[m.State], err)
}

func evictReplicas(s Schedule, facts Facts) (Schedule, error) {
	stays := func(m Member) bool { return !m.State.mustLeave() }
	d := newDivider(facts, s)
	s.Workloads = slices.Clone(s.Workloads)
	for i, w := range s.Workloads {
		shares, err := d.divide(w.Workload, w.Shares, stays)
		if err != nil {
			return Schedule{}, err
		}
		s.Workloads[i].Shares = shares
	}
	s.Earlier = divideEarlier(s.Earlier, newDivider(facts, s), stays)
	return s, nil
}

// withNewcomers adds the weights of the members that take others' places, which are no cause to divide afresh.
func withNewcomers(current, next Schedule, facts Facts) map[string]int32 {
	if next.Policy.Divide == "" {
		return nil
	}
	weights := map[string]int32{}
	for _, name := range next.Members {
		if weight, isKnown := current.Weights[name]; isKnown {
			weights[name] = weight
		} else if !current.Has(name) {
			weights[name] = facts.member(name).Weight
		}
	}
	return weights
}
