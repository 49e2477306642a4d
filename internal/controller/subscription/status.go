package subscription

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/verdict"
	"github.com/tplsync/tplsync/pkg/report"
)

var (
	suspended = verdict.Wait(v1alpha1.ReasonSuspended, "suspended: nothing is fetched, applied or healed")
	overdue   = verdict.Wait(v1alpha1.ReasonProgressing, "still fetching, rendering or applying")
)

// statusOf tells of the last attempt and of what the synchronizer sees. It is
// pure, but for the time of a condition that changes.
func statusOf(sub *v1alpha1.Subscription, last outcome, state report.Status) v1alpha1.SubscriptionStatus {
	recorded, status := receiptOf(state), carriedOver(sub, last)
	status.Counts, status.Failures = verdict.Count(state.Objects), verdict.Failures(state.Objects)
	status.Warnings = verdict.Bounded(slices.Concat(recorded.Notes, verdict.Warnings(state.Objects)), verdict.MaxListed)

	applied := verdict.Applied(state)
	if applied.None() && sub.DeletionTimestamp == nil {
		status.AppliedRevision = recorded.Revision
		if last.wanted.Spec != recorded.Spec || status.AttemptedRevision != recorded.Revision {
			applied = last.hold
		}
	}
	setConditions(&status, sub, last.hold, applied, verdict.Healthy(state))
	return status
}

// carriedOver is the part of a status that does not depend on the objects.
func carriedOver(sub *v1alpha1.Subscription, last outcome) v1alpha1.SubscriptionStatus {
	return v1alpha1.SubscriptionStatus{
		ObservedGeneration: sub.Generation,
		Conditions:         slices.Clone(sub.Status.Conditions),
		AttemptedRevision:  cmp.Or(last.wanted.Revision, sub.Status.AttemptedRevision),
		AppliedRevision:    sub.Status.AppliedRevision,
		LastSyncRequest:    cmp.Or(last.goal.syncRequest, sub.Status.LastSyncRequest),
	}
}

func setConditions(status *v1alpha1.SubscriptionStatus, sub *v1alpha1.Subscription, attempt, applied, healthy hold) {
	if sub.DeletionTimestamp != nil {
		applied.Reason, applied.Message = v1alpha1.ReasonPurging, strings.TrimSuffix("purging: "+applied.Message, ": ")
		healthy, attempt = verdict.Wait(v1alpha1.ReasonPurging, "purging"), hold{}
	}
	ready := cmp.Or(attempt, applied, healthy)
	conditions := verdict.Conditions{List: &status.Conditions, Generation: sub.Generation}
	conditions.TrueUnless(v1alpha1.ConditionReady, ready, "applied and healthy at "+status.AppliedRevision)
	conditions.TrueUnless(v1alpha1.ConditionApplied, applied, "applied "+status.AppliedRevision)
	conditions.TrueUnless(v1alpha1.ConditionHealthy, healthy, "every object is healthy")
	conditions.PresentIf(v1alpha1.ConditionStalled, ready.Stalled, ready)
	conditions.PresentIf(v1alpha1.ConditionReconciling, !ready.None() && !ready.Stalled && ready.Reason != v1alpha1.ReasonSuspended, ready)
}
