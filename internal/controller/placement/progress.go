package placement

import (
	"cmp"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/status"
)

// Progress is what decides whether a change has succeeded. It leaves out the members that are
// unreachable: an edge that is offline says nothing about a change, and must not roll it back.
type Progress struct {
	// OfOrder is about the order. OfDeliveries is about what each member has been sent.
	OfOrder, OfDeliveries Readiness
}

// Readiness sums up some members.
type Readiness struct {
	// Known is not set if there is no such member.
	Known bool
	// Applied and Healthy say why the members are not.
	Applied, Healthy status.NotReady
}

func progressOf(result stepResult, summary Summary) Progress {
	var ofOrder, ofDeliveries readinessSum
	for _, c := range result.plan.Changes {
		m := c.Member
		if !m.Selected || !m.Unreachable().IsZero() {
			continue
		}
		notHealthy := m.Condition(v1alpha1.ConditionHealthy)
		ofOrder.add(m, c.NotApplied(), notHealthy)
		if m.HasLiveDelivery() {
			ofDeliveries.add(m, m.Condition(v1alpha1.ConditionApplied), notHealthy)
		}
	}
	progress := Progress{OfOrder: ofOrder.result(), OfDeliveries: ofDeliveries.result()}
	isHalted := result.plan.Waiting.Reason == v1alpha1.ReasonRolloutHalted
	if isHalted && cmp.Or(progress.OfDeliveries.Applied, progress.OfDeliveries.Healthy).IsZero() {
		progress.OfOrder.Known = false // The other members wait only for some that are unreachable.
	}
	if cmp.Or(summary.Applied, summary.Healthy).IsZero() {
		progress.OfOrder.Known = true // With clustersFrom, it may be right to have no member.
	}
	return progress
}

type readinessSum struct {
	known                  bool
	notApplied, notHealthy worstCause
}

func (r *readinessSum) add(m *plan.Member, notApplied, notHealthy status.NotReady) {
	r.known = true
	r.notApplied.add(m, notApplied)
	r.notHealthy.add(m, notHealthy)
}

func (r *readinessSum) result() Readiness {
	return Readiness{Known: r.known, Applied: r.notApplied.result(), Healthy: r.notHealthy.result()}
}
