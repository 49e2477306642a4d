// Package schedule decides which members have a Subscription with placement.count or
// placement.replicas, and how many replicas each one runs. It is pure.
//
// A Schedule is the state that the fleet is to reach, and each one follows from the one before:
// Update follows the spec and the source, and Evict takes shares from members that are lost or
// drained. Neither moves anything without a cause. Both record a Move, and ShareOf leaves the old
// copies in place until Advance has seen the new ones healthy.
package schedule

import (
	"maps"
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

// Schedule is stored on the hub. The zero value has chosen no member. No function changes one that it is given.
type Schedule struct {
	// Members are the chosen ones, sorted.
	Members []string `json:"members,omitempty"`
	// Lost has the members that have failed over and are still unreachable, sorted.
	Lost      []string   `json:"lost,omitempty"`
	Workloads []Workload `json:"workloads,omitempty"`
	Move      Move       `json:"move,omitzero"`

	// Policy and Weights are those that the members and the shares follow. A change of them is a cause to move.
	Policy  Policy           `json:"policy"`
	Weights map[string]int32 `json:"weights,omitempty"`
	// Source is the caller's name for the objects that Workloads were found in.
	Source string `json:"source,omitempty"`
	// Notes say which of those objects are not divided.
	Notes []string `json:"notes,omitempty"`
	// Rebalance is the last request to rebalance that has been acted on.
	Rebalance string `json:"rebalance,omitempty"`
}

// Policy is what a placement asks for.
type Policy struct {
	// Count is 0 for all matching members.
	Count    int32  `json:"count,omitempty"`
	SpreadBy string `json:"spreadBy,omitempty"`
	// Divide is empty if each member runs all replicas.
	Divide v1alpha1.DivisionMethod `json:"divide,omitempty"`
}

// PolicyOf returns the zero value for a placement that needs no schedule.
func PolicyOf(placement *v1alpha1.Placement) Policy {
	policy := Policy{Count: placement.Count, SpreadBy: placement.SpreadBy}
	if placement.Replicas != nil {
		policy.Divide = placement.Replicas.Divide
	}
	return policy
}

// IsZero reports whether every matching member gets everything.
func (p Policy) IsZero() bool { return p == Policy{} }

// Workload is a workload with its shares, which add up to its total.
type Workload struct {
	share.Workload
	// Shares has the members that run at least one replica.
	Shares map[string]int32 `json:"shares,omitempty"`
}

// Has reports whether a member is chosen.
func (s Schedule) Has(member string) bool {
	_, found := slices.BinarySearch(s.Members, member)
	return found
}

// HasLost reports whether a member has failed over, and has not returned.
func (s Schedule) HasLost(member string) bool {
	_, found := slices.BinarySearch(s.Lost, member)
	return found
}

// Runs reports whether a member has anything that a failover or a drain would move.
func (s Schedule) Runs(member string) bool {
	if s.Policy.Divide == "" {
		return s.Has(member)
	}
	return slices.ContainsFunc(s.Workloads, func(w Workload) bool { return w.Shares[member] > 0 })
}

// PlainWorkloads returns the workloads without their shares.
func (s Schedule) PlainWorkloads() []share.Workload {
	var workloads []share.Workload
	for _, w := range s.Workloads {
		workloads = append(workloads, w.Workload)
	}
	return workloads
}

// sharesOf returns nil for a workload that is new.
func (s Schedule) sharesOf(name share.Name) map[string]int32 {
	i := slices.IndexFunc(s.Workloads, func(w Workload) bool { return w.Name == name })
	if i < 0 {
		return nil
	}
	return s.Workloads[i].Shares
}

// FromDeliveries returns the schedule that the members follow, for a Subscription that has stored none.
func FromDeliveries(deliveries map[string]v1alpha1.DeliverySpec, facts Facts) Schedule {
	s := Schedule{Policy: facts.Policy, Weights: map[string]int32{}}
	s.Policy.Divide = ""
	for _, member := range slices.Sorted(maps.Keys(deliveries)) {
		spec := deliveries[member]
		if spec.Remove != "" || spec.Share != nil && spec.Share.Vacate {
			continue
		}
		s.Members = append(s.Members, member)
		s.Weights[member] = facts.member(member).Weight
		if spec.Share != nil && spec.Share.Divided {
			s.Policy.Divide = facts.Policy.Divide
			s.addShares(member, spec.Share.Workloads)
		}
	}
	return s
}

func (s *Schedule) addShares(member string, shares []v1alpha1.WorkloadShare) {
	for _, sent := range shares {
		name := share.NameOf(sent)
		if s.sharesOf(name) == nil {
			s.Workloads = append(s.Workloads, Workload{Workload: share.Workload{Name: name, Total: sent.Total}, Shares: map[string]int32{}})
		}
		if sent.Replicas > 0 {
			s.sharesOf(name)[member] = sent.Replicas
		}
	}
}
