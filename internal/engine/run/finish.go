package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/pkg/report"
)

// finish updates the owner's state after a live run, and returns where the owner stands.
func (r *run) finish(ctx context.Context, err error) Outcome {
	state, spec := r.state, r.loaded.spec
	out := Outcome{Templates: r.loaded.templates, Restored: r.loaded.restored, Kinds: r.kinds.current}
	if r.list.extent != partial {
		state.byName = nil
	}
	err = causeIfStopped(ctx, err)
	if errors.Is(err, errPostponed) {
		state.converged = false
		out.Postponed = true
		return out
	}
	r.updateHistory(err)

	facts := r.facts(err)
	concluded := conclude(facts)
	out.Over = facts.ending == endedOver
	out.Results = state.history.results
	out.Source = sourceStatus(state, spec, out.Over)
	out.Pending = concluded.pending
	out.Paused = concluded.paused
	out.Overtaken = err == nil && r.isOvertaken()
	out.RetryAt = earliest(state.history.retry.next(concluded.retry, r.request.Cause, time.Now()), nextHeal(r.list.wanted))
	out.Covered = concluded.converged && len(state.memories) == 0 // An object that no watch has seen has a memory.
	r.updatePurgeLog(out.Over)

	state.converged = concluded.converged
	if state.converged {
		state.record.Compact()
	}
	switch facts.ending {
	case endedFailed:
		out.Source.Err = newRunError(err, state.history.wrote)
		state.dropRecord()
		if ctx.Err() == nil {
			r.engine.Metrics.Failures.WithLabelValues("Run").Inc()
			klog.FromContext(ctx).Error(err, "The run failed")
		}
	case endedObserveOnly:
		out.Source.Err = &report.RunError{Err: errObserveOnly, Lasting: true, Wrote: state.history.wrote}
	case endedOver:
		if r.request.Watches != nil {
			r.request.Watches.Use(state.Owner.Hash, nil)
		}
	}
	return out
}

func (r *run) updateHistory(err error) {
	history := &r.state.history
	if err == nil || r.journal.wasLocked() {
		r.state.markOrderSaved()
	}
	if err == nil && r.state.owesHeal() {
		r.state.order.owesHeal = false
	}
	if r.journal.wrote.Load() {
		history.wrote = true
	}
	if errors.Is(err, record.ErrLockExpired) {
		history.expiries++
	} else {
		history.expiries = 0
	}

	// A run that stopped before it could write must not replace the results of one that did more.
	stoppedEarly := !r.completed && !r.journal.wasLocked() && history.results != nil
	switch {
	case r.list.extent == notGathered || stoppedEarly:
	case r.list.extent == partial:
		history.results = history.results.Update(r.results())
	default:
		history.results = history.results.Merge(r.results())
		r.state.rememberRemainder(r.loaded.spec)
	}
}

// facts collects the input of conclude.
func (r *run) facts(err error) runFacts {
	f := runFacts{
		cause:       r.request.Cause,
		err:         err,
		locked:      r.journal.wasLocked(),
		closeFailed: r.journal.closeFailed,
		expiries:    r.state.history.expiries,
		suspends:    r.request.Suspend != nil,
		watching:    r.request.Watches != nil,
	}
	switch {
	case err != nil:
		f.ending = endedFailed
	case r.state.isOver(r.loaded.spec):
		f.ending = endedOver
	case r.state.role == observeOnly:
		f.ending = endedObserveOnly
	case r.loaded.spec.Suspended:
		f.ending = endedSuspended
	default:
		f.ending = endedNormally
		f.outlook = outlookOf(r.list.reported(), r.loaded.spec.Prune, r.request.CallerWaits || r.list.awaitsHealth, r.kinds.serves)
		f.outlook.inPlace = f.outlook.inPlace && !r.list.awaitsHealth
	}
	return f
}

// isOvertaken reports whether the run has followed another process's order, or has found that one purged the owner.
func (r *run) isOvertaken() bool {
	own, gathered := r.state.order, r.list.extent != notGathered
	switch {
	case own == nil:
		return false
	case r.loaded.fromRemainder && gathered:
		return slices.ContainsFunc(r.list.orphans, func(it *item) bool { return purgedOtherwise(it, r.loaded.spec.Purge) })
	case own.spec.Purge != "" && !r.state.record.Exists():
		// Only the purge that deleted the record knows what became of the objects that were left.
		return !gathered && !r.state.history.results.Done()
	default:
		return !r.loaded.spec.SameOrder(own.spec)
	}
}

// purgedOtherwise reports whether another process's purge has done to an orphan what this purge would not have.
func purgedOtherwise(it *item, purge inventory.Purge) bool {
	if purge == inventory.PurgeRelease {
		return it.outcome.action == report.Pruned
	}
	if it.outcome.action != report.Released || it.outcome.reason != report.ReasonNotOwned {
		return false
	}
	live := it.Object
	protected := it.entry.Release || live.Release || live.Owner != "" || len(live.Claims) > 0
	return live.UID == it.entry.UID && !protected
}

func (r *run) updatePurgeLog(over bool) {
	state, isPurge := r.state, r.loaded.spec.Purge != ""
	// A repeat that found nothing to do must not extend the time for which the purge is remembered.
	didWork := state.purge != (purgeProgress{}) || r.list.extent != notGathered
	switch {
	case !over && !isPurge:
		r.engine.Purges.forget(state.Owner.Host)
	case over && isPurge && didWork:
		everySource := state.order == nil || state.order.purge.EverySource
		r.engine.Purges.add(state.Owner, everySource, state.purge.leftovers)
	}
}
