package schedule

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

// This file compares a schedule with the shares in the members' Deliveries.

// Sent is what a member's Delivery says. Share is nil if it has none, or a removal.
type Sent struct {
	Share *v1alpha1.Share
	// Healthy is set if the member has acknowledged that Delivery as applied and healthy.
	Healthy bool
}

// Advance ends the move once it is done, and forgets the earlier workloads that no chosen member has.
func Advance(s Schedule, sentTo func(member string) Sent) Schedule {
	if len(s.Awaited(sentTo)) == 0 {
		s.Move = Move{Move: s.Move.Move}
	}
	if len(s.Earlier) == 0 {
		return s
	}
	inUse := sets.New[share.Workload]()
	for _, member := range slices.Concat(s.Members, s.Move.From) {
		for _, part := range partsOf(sentTo(member).Share) {
			inUse.Insert(share.Workload{Name: share.NameOf(part), Total: part.Total})
		}
	}
	s.Earlier = slices.DeleteFunc(slices.Clone(s.Earlier), func(w Workload) bool { return !inUse.Has(share.Workload{Name: w.Name, Total: w.Total}) })
	return s
}

// Awaited returns the members that gain by the move, and are not healthy with all of it yet.
func (s Schedule) Awaited(sentTo func(member string) Sent) []string {
	return slices.DeleteFunc(slices.Clone(s.Move.To), func(member string) bool {
		sent := sentTo(member)
		if sent.Share == nil || sent.Share.Vacate || !sent.Healthy {
			return false
		}
		return !slices.ContainsFunc(sent.Share.Workloads, func(part v1alpha1.WorkloadShare) bool {
			shares, _ := s.find(share.NameOf(part), part.Total)
			return part.Replicas < shares[member]
		})
	})
}

// ShareOf returns what a member is to run of the newest workloads. sent is its present share, or nil.
func (s Schedule) ShareOf(member string, sent *v1alpha1.Share) *v1alpha1.Share {
	result := &v1alpha1.Share{Divided: s.Policy.Divide != ""}
	for _, w := range s.Workloads {
		replicas := w.Shares[member]
		if s.Move.Holds(member) {
			replicas = max(replicas, replicasIn(sent, w.Name))
		}
		result.Workloads = append(result.Workloads, v1alpha1.WorkloadShare{
			Group: w.Group, Kind: w.Kind, Namespace: w.Namespace, Name: w.Name.Name, Replicas: replicas, Total: w.Total,
		})
	}
	return result
}

// Resized returns what a member is to run of the workloads and totals in a share. It is for a
// member that keeps its revision: a new total reaches it only with the revision that has it.
func (s Schedule) Resized(member string, sent *v1alpha1.Share) *v1alpha1.Share {
	result := sent.DeepCopy()
	for i := range result.Workloads {
		part := &result.Workloads[i]
		shares, found := s.find(share.NameOf(*part), part.Total)
		if found && (shares[member] > part.Replicas || !s.Move.Holds(member)) {
			part.Replicas = shares[member]
		}
	}
	return result
}

func replicasIn(sent *v1alpha1.Share, name share.Name) int32 {
	for _, part := range partsOf(sent) {
		if share.NameOf(part) == name {
			return part.Replicas
		}
	}
	return 0
}

func partsOf(sent *v1alpha1.Share) []v1alpha1.WorkloadShare {
	if sent == nil {
		return nil
	}
	return sent.Workloads
}
