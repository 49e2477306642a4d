package run

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/engine/run/retry"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/pkg/report"
)

const (
	// maxRounds bounds the steps for one object in one run.
	maxRounds = 32
	// conflictPause, times the round, lets a controller finish a burst of writes to an object.
	conflictPause = 2 * time.Millisecond
)

// step does the next thing for an item. If it returns nil and sets
// no outcome, it has changed what is known, and is called again.
type step func(context.Context, *item) error

// stepper takes items through their steps until they have an outcome, and reports that.
type stepper struct {
	job      *job
	account  *account
	kinds    *kindTracker
	writer   writer
	reporter reporter
	workers  workers
	// retryAll is set once the run has done something after which any failed object may succeed.
	retryAll bool
}

// runAll is run for several items in parallel.
func (s *stepper) runAll(ctx context.Context, items []*item, step step) {
	s.workers.each(ctx, items, func(ctx context.Context, it *item) { s.run(ctx, it, step) })
}

// run gives an item its outcome and reports it, unless the run is stopped first.
func (s *stepper) run(ctx context.Context, it *item, step step) {
	if !it.outcome.decided() && s.reuseForbidden(ctx, it) {
		s.finish(ctx, it)
		return
	}
	if !s.repeat(ctx, it, step) {
		return
	}
	inspected := s.job.readOnly && it.Fresh
	if inspected || it.outcome.compared || it.outcome.action == report.Failed || it.outcome.action == report.Kept {
		it.cacheOutcome()
	}
	s.finish(ctx, it)
}

// repeat calls step while the item is open. After a failed precondition it reads
// the object first. It returns false if the run was stopped.
func (s *stepper) repeat(ctx context.Context, it *item, step step) bool {
	var err error
	for round := 0; it.isOpen(); round++ {
		if round == maxRounds {
			if ctx.Err() != nil {
				return false
			}
			it.outcome = failedf(report.ReasonUnavailable, "the object kept changing while it was written").asTransient()
			break
		}
		started := time.Now()
		if kube.IsGuardFailure(err) {
			retry.Sleep(ctx, time.Duration(round-1)*conflictPause)
			err = s.writer.read(ctx, it)
		} else {
			err = step(ctx, it)
		}
		switch {
		case err == nil || kube.IsGuardFailure(err):
		case panics.Is(err):
			s.workers.abort(err)
			return false
		case ctx.Err() != nil:
			return false
		case s.kinds.mayBeLag(it, err, started):
			round-- // Time bounds these tries.
			retry.Sleep(ctx, retry.LagPause)
		case kube.IsUnserved(err) && s.kinds.followMove(ctx, it, started):
		default:
			it.outcome = failedBy(err, it)
		}
	}
	return true
}

// reuseOutcome gives an item its cached outcome, unless something calls for another try.
func (s *stepper) reuseOutcome(it *item) bool {
	cached := it.cachedOutcome()
	if cached == nil || s.needsAnotherTry(it, cached) {
		return false
	}
	it.outcome = *cached
	it.reused = true
	return true
}

func (s *stepper) needsAnotherTry(it *item, cached *outcome) bool {
	cause := s.job.cause
	if cached.transient && cause >= Retried {
		return true
	}
	if s.job.readOnly {
		return cause == Resynced && !it.watched
	}
	if cached.compared && s.job.reportsDriftOf(it) && !it.templateChanged() && !it.isNeeded {
		return cause == Ordered || cause == Resynced && !it.watched
	}
	return cause >= Rediscovered || s.retryAll || cached.reason == report.ReasonDrifted
}

// reuseForbidden gives an item its cached outcome if the right that it failed for is still
// denied. That saves the read before a write, and the apply that turns out to be a creation.
func (s *stepper) reuseForbidden(ctx context.Context, it *item) bool {
	verb := it.memory.deniedVerb
	it.memory.deniedVerb = ""
	if verb == "" || s.job.cause == Ordered {
		return false
	}
	cached := it.cachedOutcome()
	if cached == nil || cached.reason != report.ReasonForbidden || s.account.checkRight(ctx, it, verb) == nil {
		return false
	}
	it.outcome = *cached
	it.reused = true
	return true
}

// finish completes an item's outcome from its log, and reports it once.
func (s *stepper) finish(ctx context.Context, it *item) {
	if it.reporting == reported {
		return
	}
	defer func() { it.reporting = reported }() // The outcome stands even if the Progress callback panics.
	it.dropOutdatedMemory()
	it.memory.owesHeal = s.job.stillOwesHeal(it)
	if log := it.log; log != nil {
		if log.rewritten && !log.applied && it.outcome.action == report.Unchanged {
			// The object changed between the rewrite and the apply, and needed no apply by then.
			it.outcome = outcome{action: report.Updated, reason: log.reason}
		}
		if log.reason == report.ReasonHealed {
			it.noteHeal(time.Now())
		}
	}
	s.reporter.report(ctx, it)
}

// workers runs a function for many items in parallel.
type workers struct {
	limit int
	// abort stops the run.
	abort context.CancelCauseFunc
}

// each calls do for the items. After a panic it starts no more calls, and stops the run once the
// others have returned. One of them may be taking the record's lock, which the run must then release.
func (w workers) each(ctx context.Context, items []*item, do func(context.Context, *item)) {
	var next atomic.Int64
	group, open := errgroup.WithContext(ctx)
	work := func() error {
		for open.Err() == nil {
			i := int(next.Add(1)) - 1
			if i >= len(items) {
				break
			}
			do(ctx, items[i])
		}
		return nil
	}
	for range min(len(items), w.limit) {
		group.Go(panics.Guard(ctx, work))
	}
	if err := group.Wait(); err != nil {
		w.abort(err)
	}
}
