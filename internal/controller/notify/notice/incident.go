package notice

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// gracePeriod is how long a failure that may end without help must last before it is told.
const gracePeriod = 2 * time.Minute

// scope is what the reason of a Ready condition finds fault with.
type scope int

const (
	// noFailure is a Subscription that works, or waits as it was asked to.
	noFailure scope = iota
	// ofSetup is the spec, a Secret or a server, and so no revision in particular.
	ofSetup
	// ofRevision is the newest revision, which gives no objects.
	ofRevision
	// ofObjects is the objects of the last change.
	ofObjects
)

func scopeOf(cause status.NotReady) scope {
	switch cause.Reason {
	case v1alpha1.ReasonRolledBack, v1alpha1.ReasonAwaitingApproval:
		return noFailure // These have notices of their own.
	case v1alpha1.ReasonRenderFailed, v1alpha1.ReasonPatchFailed, v1alpha1.ReasonPathNotFound, v1alpha1.ReasonEmpty,
		v1alpha1.ReasonDecryptionFailed, v1alpha1.ReasonSubstitutionFailed, v1alpha1.ReasonVerificationFailed,
		v1alpha1.ReasonSourceTooLarge, v1alpha1.ReasonSourceCorrupt, v1alpha1.ReasonUnplaced, v1alpha1.ReasonDivisionFailed:
		return ofRevision
	case v1alpha1.ReasonApplyFailed, v1alpha1.ReasonHookFailed, v1alpha1.ReasonUnhealthy,
		v1alpha1.ReasonProgressDeadlineExceeded, v1alpha1.ReasonRolloutHalted:
		return ofObjects
	case v1alpha1.ReasonSourceUnreachable, v1alpha1.ReasonReadFailed, v1alpha1.ReasonUnreachable,
		v1alpha1.ReasonDeliveryFailed, v1alpha1.ReasonPayloadDamaged, v1alpha1.ReasonInsufficientRoom, v1alpha1.ReasonFailoverHeld:
		return ofSetup
	}
	if cause.Stalled {
		return ofSetup
	}
	return noFailure
}

// NextIncident returns the incident for a Subscription's next status. If a failure
// is still in its grace period, due is when to call again. attempt is why the source could not be
// read or rendered, which the Ready condition does not give as its reason during a rollback.
//
// An incident changes only when there is news: its first failure, or the failure of another revision or change.
func NextIncident(sub *v1alpha1.Subscription, before, next v1alpha1.SubscriptionStatus, attempt status.NotReady, now time.Time) (incident *v1alpha1.Incident, due time.Time) {
	if len(sub.Spec.Notify) == 0 || sub.DeletionTimestamp != nil || isReady(next) {
		return nil, time.Time{}
	}
	open := v1alpha1.Incident{Since: metav1.NewTime(now).Rfc3339Copy()}
	if before.Incident != nil {
		open = *before.Incident
	}
	// An automatic rollback may replace a change in the very status in which it fails.
	for _, entry := range next.History {
		hasJustFailed := entry.Outcome == v1alpha1.OutcomeFailed && entryOf(before, entry.Number).Outcome != v1alpha1.OutcomeFailed
		if hasJustFailed {
			cause := status.Stalled(cmp.Or(entry.Reason, v1alpha1.ReasonApplyFailed), entry.Message)
			return new(withFailure(open, cause, entry.Revision, entry.Number)), time.Time{}
		}
	}

	cause := status.Read(next.Conditions, v1alpha1.ConditionReady, status.Pending)
	if cause.Reason == v1alpha1.ReasonRolledBack && scopeOf(attempt) != noFailure {
		cause = attempt
	}
	if scopeOf(cause) == noFailure {
		// Retries show as progress between failures, and must not restart the grace period.
		if open.Reason != "" || cause.Reason == v1alpha1.ReasonProgressing {
			return before.Incident, time.Time{}
		}
		return nil, time.Time{}
	}
	revision, entry := blame(cause, next)
	if scopeOf(cause) == ofObjects && entry.Outcome == v1alpha1.OutcomeProgressing {
		if sub.Spec.ProgressDeadline != nil {
			return before.Incident, time.Time{} // The deadline decides.
		}
		cause.Stalled = false // The entry would have failed, if the cause were its own.
	}
	graceEnds := open.Since.Add(gracePeriod)
	if entry.Time.After(open.Since.Time) {
		graceEnds = entry.Time.Add(gracePeriod)
	}
	if !cause.Stalled && now.Before(graceEnds) {
		return &open, graceEnds
	}
	return new(withFailure(open, cause, revision, entry.Number)), time.Time{}
}

// blame returns the revision and the entry that have failed, as far as a cause shows.
func blame(cause status.NotReady, current v1alpha1.SubscriptionStatus) (revision string, entry v1alpha1.HistoryEntry) {
	last := newest(current)
	switch {
	case scopeOf(cause) == ofSetup:
		return "", v1alpha1.HistoryEntry{}
	case last.Revision == current.AttemptedRevision:
		return last.Revision, last
	case scopeOf(cause) == ofObjects && last.Number != 0:
		// Later commits that change no object are not at fault.
		return last.Revision, last
	default:
		return current.AttemptedRevision, v1alpha1.HistoryEntry{}
	}
}

// withFailure adds a failure to an incident, unless the receivers know of it already.
func withFailure(incident v1alpha1.Incident, cause status.NotReady, revision string, entry int64) v1alpha1.Incident {
	var isNews bool
	switch {
	case entry != 0:
		isNews = entry != incident.ToldEntry
		incident.ToldEntry = entry
	case revision != "":
		isNews = revision != incident.ToldRevision
		incident.ToldRevision = revision
	default:
		isNews = incident.Reason == ""
	}
	if isNews {
		incident.Reason = cause.Reason
		incident.Message = cause.Message
		incident.Revision = revision
	}
	return incident
}
