package run

import (
	"context"
	"math"

	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/pkg/report"
)

// applier takes a run's templates through their waves and stages, and hands each to the step that plan chooses.
type applier struct {
	job     *job
	list    *worklist
	kinds   *kindTracker
	journal *journal
	decider *decider
	steps   *stepper
	waiter  waiter

	updater    *updater
	comparer   *comparer
	claimer    *claimer
	namespaces *namespacer
}

// waveHooks are the hooks that run with the ordinary objects.
type waveHooks interface {
	runWaves(ctx context.Context, last int64, block outcome) outcome
	hasWavesLeft() bool
}

// applyAll goes through the templates wave by wave, and stage by stage. If block is decided, changed templates get it instead.
func (a *applier) applyAll(ctx context.Context, block outcome, hooks waveHooks) {
	var previous []*item
	for wave := range groups(a.list.wanted, byWave) {
		if !block.decided() {
			block = a.waiter.waveBlock(previous)
		}
		number := int64(wave[0].entry.Wave)
		block = hooks.runWaves(ctx, number-1, block)
		for stage := range groups(wave, byStage) {
			a.applyStage(ctx, stage, block)
			a.afterStage(ctx, stage)
		}
		block = hooks.runWaves(ctx, number, block)
		previous = wave
	}
	if !block.decided() && hooks.hasWavesLeft() {
		block = a.waiter.waveBlock(previous)
	}
	hooks.runWaves(ctx, math.MaxInt32, block)
	a.namespaces.resolveCandidates(ctx)
}

// retryFailed gives the failed templates another try.
func (a *applier) retryFailed(ctx context.Context) {
	a.steps.retryAll = true
	var failed []*item
	for _, it := range a.list.wanted {
		if it.outcome.action == report.Failed {
			it.reopen()
			failed = append(failed, it)
		}
	}
	for stage := range groups(failed, byStage) {
		a.applyStage(ctx, stage, outcome{})
	}
	a.namespaces.resolveCandidates(ctx)
}

// applyStage applies one stage in parallel. If block is decided, changed templates get it instead.
func (a *applier) applyStage(ctx context.Context, stage []*item, block outcome) {
	var work []*item
	for _, it := range stage {
		if ctx.Err() != nil {
			return
		}
		if a.decideLocally(it, block) {
			a.steps.finish(ctx, it)
		} else {
			work = append(work, it)
		}
	}
	a.steps.runAll(ctx, work, a.step)
}

func (a *applier) afterStage(ctx context.Context, stage []*item) {
	switch stage[0].stage {
	case plan.Definitions:
		a.comparer.noteMissingKinds(stage)
		if a.waiter.awaitDefinitions(ctx, stage) {
			a.steps.retryAll = true // A new Namespace or CRD may be what a failed object lacked.
		}
	case plan.Admission:
		a.waiter.awaitDefinitions(ctx, stage)
	}
}

// decideLocally gives a template its outcome if that needs no request, as it does not for most. It reports whether it did.
func (a *applier) decideLocally(it *item, block outcome) bool {
	if !it.outcome.decided() {
		it.outcome = templateProblem(it)
	}
	switch {
	case it.outcome.decided():
	case block.decided() && it.templateChanged(): // What was applied before is still healed.
		it.outcome = it.blocked(block)
	case a.comparer.wentWithItsKind(it):
		it.outcome = leftDrifted("it was deleted with its CustomResourceDefinition", wholeObjectRemoved())
	case it.served():
		fillListOrder(a.job, it)
		return a.decider.settle(it, a.decider.facts(it).Decide()) || a.steps.reuseOutcome(it) || it.delayHeal(a.job)
	case it.assumedServed:
		return false
	default:
		it.outcome = unservedOutcome(it.template.GroupVersionKind(), a.list.wanted, a.kinds.current, a.job.spec.RequireKinds)
	}
	return true
}

// templateProblem returns the failure of a template that no request could apply, or undecided.
func templateProblem(it *item) outcome {
	switch {
	case it.template.Problem != "":
		return failedf(report.ReasonInvalid, "%s", it.template.Problem)
	case it.entry.UID == "" && template.CheckNamespace(it.entry.Key) != nil:
		return failedf(report.ReasonInvalid, "%v", template.CheckNamespace(it.entry.Key))
	default:
		return outcome{}
	}
}

// apply takes one template through its steps, outside of its stage.
func (a *applier) apply(ctx context.Context, it *item) { a.steps.run(ctx, it, a.step) }

// step does the next thing for a template.
func (a *applier) step(ctx context.Context, it *item) error {
	if !it.served() {
		return a.previewUnserved(ctx, it)
	}
	facts := a.decider.facts(it)
	facts.NeedsLive = a.decider.needsLive(it)
	decision := facts.Decide()
	if decision.Reason == report.ReasonAdopted {
		it.entry.Adopted = true
	}
	switch decision.Step {
	case plan.Read:
		if a.list.extent == partial && facts.ExpectsApply() {
			return a.readAndLock(ctx, it)
		}
		return a.steps.writer.read(ctx, it)
	case plan.Create:
		return a.updater.create(ctx, it, decision.Reason, a.namespaces.create)
	case plan.Apply, plan.CheckRetained, plan.Adopt:
		return a.updater.update(ctx, it, decision)
	case plan.Compare:
		return a.comparer.compare(ctx, it)
	case plan.Mark:
		return a.updater.markOnly(ctx, it, decision.Reason)
	case plan.Claim:
		return a.claimer.claim(ctx, it)
	case plan.Recreate:
		return a.updater.repairer.recreateIfValid(ctx, it, decision.Reason)
	default:
		a.decider.settle(it, decision)
		return nil
	}
}

// readAndLock reads an object whose drift a watch has just shown, and takes the record's lock
// meanwhile, which makes the heal faster. The lock is needless only if the edit was undone since.
func (a *applier) readAndLock(ctx context.Context, it *item) error {
	locked := make(chan error, 1)
	go func() { locked <- panics.Catch(ctx, func() error { return a.journal.commitIntent(ctx) }) }()
	readErr := panics.Catch(ctx, func() error { return a.steps.writer.read(ctx, it) })
	if err := <-locked; err != nil {
		return err
	}
	return readErr
}
