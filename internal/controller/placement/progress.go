package placement

import (
	"cmp"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/status"
)

// Progress is what decides whether a change has succeeded. It leaves out the members that are
// unreachable: an edge that is offline says nothing about a change, and must not roll it back.
// The exception is one that has halted a rollout by going silent after it took the change.
type Progress struct {
	// OfOrder is about the order. OfDeliveries is about what each member has been sent.
	OfOrder, OfDeliveries Readiness
}

// Readiness sums up some members. It leaves out those that have failed within rollout.maxFailures.
type Readiness struct {
	// Known is not set if there is no such member.
	Known bool
	// Applied and Healthy say why the members are not.
	Applied, Healthy status.NotReady
	// Failed is set if too many members have failed, and Overdue if the deadline has made one of them fail.
	Failed, Overdue bool
}

func progressOf(result stepResult, summary Summary) Progress {
	s := result.snapshot
	var ofOrder, ofDeliveries readinessSum
	for _, c := range result.plan.Changes {
		m := c.Member
		if plan.HasFailedOverWithChange(s, m) {
			ofOrder.add(m, status.NotReady{}, m.Unreachable(), true)
		}
		if !m.Selected || !m.Unreachable().IsZero() && !wentSilent(s, m) {
			continue
		}
		notHealthy := m.Condition(v1alpha1.ConditionHealthy)
		hasHadItsTurn := !m.IsOutdated() || !m.Problem.IsZero()
		ofOrder.add(m, c.NotApplied(), notHealthy, hasHadItsTurn && plan.HasFailed(s, m, c.NotApplied(), notHealthy))
		if m.HasLiveDelivery() {
			notApplied := m.Condition(v1alpha1.ConditionApplied)
			ofDeliveries.add(m, notApplied, notHealthy, plan.HasFailed(s, m, notApplied, notHealthy))
		}
	}
	tolerated := 0
	if rollout := s.Subscription.Spec.Placement.Rollout; rollout != nil {
		tolerated = int(rollout.MaxFailures)
	}
	progress := Progress{OfOrder: ofOrder.result(tolerated), OfDeliveries: ofDeliveries.result(tolerated)}
	isHalted := result.plan.Waiting.Reason == v1alpha1.ReasonRolloutHalted
	if isHalted && !progress.OfOrder.Failed && cmp.Or(progress.OfDeliveries.Applied, progress.OfDeliveries.Healthy).IsZero() {
		progress.OfOrder.Known = false // The other members wait only for some that are unreachable.
	}
	if result.plan.AwaitedGroup > 0 || result.plan.Waiting.Reason == v1alpha1.ReasonProgressing {
		// The rollout goes on, even if all members of its later groups are unreachable.
		progress.OfOrder.Applied = cmp.Or(progress.OfOrder.Applied, result.plan.Waiting)
	}
	if cmp.Or(summary.Applied, summary.Healthy).IsZero() {
		progress.OfOrder.Known = true // With clustersFrom, it may be right to have no member.
	}
	if s.Schedule != nil && s.Unresolved.Reason == v1alpha1.ReasonDivisionFailed {
		progress.OfOrder = Readiness{Known: true, Applied: s.Unresolved, Failed: true}
	}
	return progress
}

// wentSilent reports whether an unreachable member has taken a rollout's change, and was not healthy with it.
func wentSilent(s *plan.Snapshot, m *plan.Member) bool {
	isInRollout := s.Subscription.Spec.Placement.Rollout != nil && !s.Rollback
	return isInRollout && !m.IsOutdated() && m.Acknowledged(v1alpha1.ConditionReceived).IsZero() && !m.IsFinished()
}

type readinessSum struct {
	failed, others memberSum
	overdue        bool
}

type memberSum struct {
	count                  int
	notApplied, notHealthy worstCause
}

func (r *readinessSum) add(m *plan.Member, notApplied, notHealthy status.NotReady, hasFailed bool) {
	sum := &r.others
	if hasFailed {
		sum = &r.failed
		r.overdue = r.overdue || m.Overdue
	}
	sum.count++
	sum.notApplied.add(m, notApplied)
	sum.notHealthy.add(m, notHealthy)
}

func (r *readinessSum) result(tolerated int) Readiness {
	if r.failed.count > tolerated || r.failed.count > 0 && r.others.count == 0 {
		return Readiness{Known: true, Applied: r.failed.notApplied.result(), Healthy: r.failed.notHealthy.result(), Failed: true, Overdue: r.overdue}
	}
	return Readiness{Known: r.others.count > 0, Applied: r.others.notApplied.result(), Healthy: r.others.notHealthy.result()}
}
