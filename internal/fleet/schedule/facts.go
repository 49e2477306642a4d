package schedule

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

// Facts are what a schedule is made from.
type Facts struct {
	// Seed breaks ties, so that not every Subscription prefers the same members.
	Seed   string
	Policy Policy
	// Members has those that admit the Subscription, sorted by name.
	Members []Member
	// Rebalance is the present request to rebalance, if there is one.
	Rebalance string
	Now       time.Time
}

// Member is a MemberCluster as a schedule sees it.
type Member struct {
	Name  string
	State State
	// Matches is set if the placement's selector matches it.
	Matches bool
	// Domain is its value of the label spreadBy, or "".
	Domain string
	// Weight is 0 unless the replicas are divided by weight.
	Weight int32
	// Room is nil if it has reported none.
	Room *Room
}

// State says whether a member may gain, keeps what it has, or loses it.
type State int

const (
	// Gone is the state of a member that is deleted, or no longer admits the Subscription.
	Gone State = iota
	// Ready members may gain anything.
	Ready
	// Unreachable members keep what they have. They get nothing that could go to a ready member instead.
	Unreachable
	// Cordoned members keep what they have, and gain nothing.
	Cordoned
	// Draining and Lost members lose what they have.
	Draining
	Lost
)

func (s State) mustLeave() bool { return s == Gone || s == Draining || s == Lost }

// FactsOf returns what a Subscription and the members that admit it say. The clusters must be
// sorted by name. No member is Lost: see FindOutage.
func FactsOf(sub *v1alpha1.Subscription, clusters []*v1alpha1.MemberCluster, now time.Time) Facts {
	placement := sub.Spec.Placement
	facts := Facts{
		Seed:      sub.Namespace + "/" + sub.Name,
		Policy:    PolicyOf(placement),
		Rebalance: sub.Annotations[v1alpha1.AnnotationRebalance],
		Now:       now,
	}
	selector := selectorOf(placement.ClusterSelector)
	weightOf := weigher(placement.Replicas)
	for _, cluster := range clusters {
		facts.Members = append(facts.Members, Member{
			Name:    cluster.Name,
			State:   stateOf(cluster),
			Matches: selector.Matches(labels.Set(cluster.Labels)),
			Domain:  cluster.Labels[placement.SpreadBy],
			Weight:  weightOf(cluster.Labels),
			Room:    roomOf(cluster.Status.Room),
		})
	}
	return facts
}

func stateOf(cluster *v1alpha1.MemberCluster) State {
	switch {
	case cluster.Spec.Drain:
		return Draining
	case cluster.Spec.Unschedulable:
		return Cordoned
	case meta.IsStatusConditionTrue(cluster.Status.Conditions, v1alpha1.ConditionReachable):
		return Ready
	}
	return Unreachable
}

func weigher(division *v1alpha1.ReplicaDivision) func(labels.Set) int32 {
	if division == nil || division.Divide != v1alpha1.DivideWeighted {
		return func(labels.Set) int32 { return 0 }
	}
	if len(division.Weights) == 0 {
		return func(labels.Set) int32 { return 1 }
	}
	var selectors []labels.Selector
	for i := range division.Weights {
		selectors = append(selectors, selectorOf(&division.Weights[i].ClusterSelector))
	}
	return func(set labels.Set) int32 {
		var highest int32
		for i, selector := range selectors {
			if selector.Matches(set) {
				highest = max(highest, division.Weights[i].Weight)
			}
		}
		return highest
	}
}

// selectorOf matches nothing for a selector that is not valid. The Subscription's check reports that.
func selectorOf(spec *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// WithoutEdits returns the facts as if the placement were still the one that a schedule follows.
func (f Facts) WithoutEdits(current Schedule) Facts {
	f.Policy = current.Policy
	f.Rebalance = current.Rebalance
	f.Members = slices.Clone(f.Members)
	for i := range f.Members {
		m := &f.Members[i]
		m.Matches = current.Has(m.Name)
		weight, isKnown := current.Weights[m.Name]
		if isKnown {
			m.Weight = weight
		}
	}
	return f
}

// member returns one that is Gone for a name that it does not know.
func (f Facts) member(name string) Member {
	i, found := slices.BinarySearchFunc(f.Members, name, func(m Member, name string) int { return cmp.Compare(m.Name, name) })
	if !found {
		return Member{Name: name}
	}
	return f.Members[i]
}

// Matches reports whether a member admits the Subscription, and its selector matches it.
func (f Facts) Matches(name string) bool { return f.member(name).Matches }

// lot orders the members differently for each Subscription and workload, but the same way each time.
func (f Facts) lot(workload share.Name, member string) uint64 {
	sum := sha256.Sum256([]byte(f.Seed + " " + workload.String() + " " + member))
	return binary.BigEndian.Uint64(sum[:])
}
