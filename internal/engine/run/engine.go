package run

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/engine/discovery"
	"github.com/tplsync/tplsync/internal/engine/metrics"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/engine/pool"
	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/internal/engine/run/results"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// Engine is what all runs share.
type Engine struct {
	Client   kube.Client
	Kinds    *discovery.Cache
	Records  *record.Store
	Pool     *pool.Pool
	Observer *observe.Observer
	Hooks    extension.Hooks
	Metrics  *metrics.Set
	// Progress may be nil.
	Progress ProgressFunc

	// Purges remembers the purges that have just finished.
	Purges PurgeLog
}

// ProgressFunc is told of an object's result, and of how many objects have theirs.
type ProgressFunc func(host types.NamespacedName, object report.Object, done, total int)

// maxRestarts bounds how often a run starts over because another process has changed or locked the record.
const maxRestarts = 10

// Run makes one run for an owner. A panic fails the run, and not the process.
func (e *Engine) Run(ctx context.Context, state *State, request Request) Outcome {
	var outcome Outcome
	err := panics.Catch(ctx, func() error {
		state.begin(request)
		r, err := e.runWithRestarts(ctx, state, request)
		outcome = r.finish(ctx, err)
		return nil
	})
	if err != nil {
		return e.newRun(liveMode{}, state, request).finish(ctx, err)
	}
	return outcome
}

func (e *Engine) runWithRestarts(ctx context.Context, state *State, request Request) (*run, error) {
	r := e.newRun(liveMode{}, state, request)
	err := r.execute(ctx)
	for range maxRestarts {
		if !isContended(err) || r.journal.wasLocked() {
			break
		}
		state.record = nil
		request.Unrecorded = false
		previous := r.loaded
		r = e.newRun(liveMode{}, state, request)
		r.loaded.templates = previous.templates
		r.loaded.restored = previous.restored
		err = r.execute(ctx)
		if errors.Is(err, record.ErrLocked) && state.record == nil {
			break // Loading has waited for a whole lease already.
		}
	}
	return r, err
}

// isContended reports whether another process is at work on the same record.
func isContended(err error) bool {
	return errors.Is(err, record.ErrChanged) || errors.Is(err, record.ErrLocked)
}

// Preview says what an order or a purge would do. It writes nothing.
func (e *Engine) Preview(ctx context.Context, owner mark.Owner, request Request) (report.Plan, error) {
	request.Cause = Ordered
	state := &State{Owner: owner}
	state.begin(request)
	r := e.newRun(dryMode{}, state, request)
	plan := report.Plan{Result: report.Result{Host: owner.Host}}
	err := panics.Catch(ctx, func() error {
		err := r.execute(ctx)
		plan.Objects = r.results()
		plan.Diffs = r.diffs()
		return err
	})
	if err != nil {
		return plan, newRunError(causeIfStopped(ctx, err), false)
	}
	if left := state.purge.leftovers; left != nil {
		plan.Objects = append(plan.Objects, left.Objects...)
		plan.Warnings = left.Warnings
	}
	return plan, nil
}

// Inspect says where an owner stands, from its record and its objects. It writes nothing,
// and sets only Source, Results and Over.
func (e *Engine) Inspect(ctx context.Context, owner mark.Owner) Outcome {
	state := &State{Owner: owner}
	r := e.newRun(dryMode{}, state, Request{Cause: Resynced})
	var outcome Outcome
	err := panics.Catch(ctx, func() error {
		err := r.execute(ctx)
		outcome.Results = results.New(r.results())
		return err
	})
	outcome.Over = err == nil && state.isOver(r.loaded.spec)
	outcome.Source = sourceStatus(state, r.loaded.spec, outcome.Over)
	if err != nil {
		outcome.Source.Err = newRunError(causeIfStopped(ctx, err), false)
	}
	return outcome
}
