package subscription

import (
	"context"
	"errors"
	"time"

	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/timeline"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/status"
)

// This file has the parts of a rollback that are the same for every target.

var rollbackEnds = status.Progressing(v1alpha1.ReasonProgressing, "the rollback has ended, and the source is applied again")

// answerRequests begins or ends a rollback if a person has asked for that, and reports whether
// one has. It only writes the status, so it does not wait for an attempt whose source hangs.
func (r *reconciler) answerRequests(ctx context.Context, sub *v1alpha1.Subscription, t *tracker, written v1alpha1.SubscriptionStatus) (bool, error) {
	next := *sub.Status.DeepCopy()
	var refusal error
	if request := timeline.Request(sub); request != "" {
		refusal = timeline.Answer(&next, request, time.Now())
	} else if !timeline.RetryIfAsked(&next, sub) {
		return false, nil
	}

	timeline.Trim(&next, timeline.Limit(sub.Spec))
	if timeline.RollbackEntry(next) != timeline.RollbackEntry(sub.Status) {
		healthy := status.Read(next.Conditions, v1alpha1.ConditionHealthy, status.Pending)
		setConditions(&next, sub, status.NotReady{}, rollbackEnds, healthy)
	}
	if err := r.writeStatus(ctx, sub, t, written, next); err != nil {
		return true, err
	}
	if refusal != nil {
		klog.FromContext(ctx).Info("Refused a rollback", "cause", refusal.Error())
		r.events.warn(ctx, sub, v1alpha1.ReasonRollbackFailed, refusal.Error())
	}
	return true, nil
}

// restored is the earlier revision that a rollback applies.
type restored struct {
	// sub has the earlier inputs, and the present rights and policies.
	sub      *v1alpha1.Subscription
	revision pipeline.Revision
	// changes is nil if they are known already, or cannot be known.
	changes *v1alpha1.Changes
}

// rollbackOrder returns the ID of the order of the rollback that is in force.
func rollbackOrder(req request, wanted orderID) orderID {
	entry := history.Newest(req.sub.Status)
	return orderID{Revision: entry.Revision, Spec: wanted.Spec, Render: wanted.Render, Rollback: entry.Number}
}

// restore reads the revision of the rollback that is in force. It needs no source.
func (h historian) restore(ctx context.Context, sub *v1alpha1.Subscription, sources *pipeline.Pipeline) (restored, error) {
	entry := *history.Newest(sub.Status)
	reading, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	content, err := history.Read(reading, h.server, sub, entry)
	if errors.Is(err, history.ErrUnreadable) {
		return restored{}, failure.Stalledf(v1alpha1.ReasonRollbackFailed, "%w", err)
	}
	if err != nil {
		return restored{}, err
	}

	earlier := restored{sub: sub.DeepCopy()}
	earlier.sub.Spec = pipeline.WithObjectInputs(earlier.sub.Spec, content.Spec)
	if content.Archive.Inline != nil {
		earlier.sub.Spec.Source.Inline = content.Archive.Inline
	}
	if asksForApproval(sub.Spec) && content.Spec.Prune == v1alpha1.PruneNever {
		earlier.sub.Spec.Prune = v1alpha1.PruneNever // Lifting that may be waiting for approval.
	}
	earlier.revision, err = sources.FromArchive(ctx, earlier.sub, content.Archive)
	if err != nil {
		return restored{}, err
	}

	if entry.Changes != nil {
		return earlier, nil
	}
	previous, found, err := h.readEntry(ctx, sub, entry.Number-1)
	if found && len(previous.Views) > 0 && len(content.Views) > 0 {
		content.Spec = earlier.sub.Spec // Today's prune policy applies.
		earlier.changes = history.Count(history.CompareRollback(previous, content))
	}
	return earlier, err
}

// defersSource leaves the source to the next attempt, and reports whether it has. The status of a
// rollback then need not wait for a source that hangs. The answer to a sync has to include the source.
func defersSource(req request) bool {
	if req.forcesSync() {
		return false
	}
	req.markStale()
	return true
}

// rollbackFailure explains why a rollback's order could not be made.
func rollbackFailure(err error) status.NotReady {
	cause := status.For(err)
	cause.Reason = v1alpha1.ReasonRollbackFailed
	return cause
}

// renderFunc renders what the source gives now.
type renderFunc func() (history.Candidate, error)

// checkRollback compares what the source gives now with what was rolled back, and notes the answer in res.
func (h historian) checkRollback(ctx context.Context, sub *v1alpha1.Subscription, render renderFunc, res *result) error {
	ends, err := h.differsFromRolledBack(ctx, sub, render)
	if err != nil {
		return err
	}
	res.finding.After = timeline.NewestNumber(sub.Status)
	res.finding.Inputs = res.wanted.key()
	res.finding.DuringRollback = true
	res.finding.EndsRollback = ends
	if ends {
		res.notReady = rollbackEnds
	}
	return nil
}

func (h historian) differsFromRolledBack(ctx context.Context, sub *v1alpha1.Subscription, render renderFunc) (bool, error) {
	candidate, err := render()
	if err != nil {
		return false, err
	}
	rolledBack, isKnown, err := h.readEntry(ctx, sub, sub.Status.Rollback.From)
	if err != nil {
		return false, err
	}
	if !isKnown {
		// With nothing to compare with, any change since the rollback began ends it.
		return sub.Status.ComparedInputs != "", nil
	}
	before, now := rolledBack.Fingerprint(), candidate.Fingerprint()
	if now.SameObjects(before) || now.SameChart(before) {
		return false, nil
	}
	if candidate.ChartInputs == "" {
		return true, nil
	}
	// A new password is no fix, and must not bring the bad revision back.
	again, err := render()
	return !history.SameButForGenerated(rolledBack, candidate.Content, again.Content), err
}
