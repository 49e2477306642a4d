package run

import (
	"context"
	"slices"

	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/pool"
	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/internal/engine/template"
)

// phases is the work of a run, between loading the record and storing the outcome.
type phases struct {
	job   *job
	state *State
	list  *worklist
	lane  *pool.Client
	steps *stepper

	gatherer  *gatherer
	observer  *observer
	applier   *applier
	pruner    *pruner
	inspector *inspector
	changer   *changer
	records   *record.Store
}

func (p *phases) run(ctx context.Context) error {
	if p.job.readOnly {
		return p.inspect(ctx)
	}
	return p.reconcile(ctx)
}

// reconcile applies an order or carries out a purge, which is an order without templates.
// One object's failure is its outcome. An error is returned only if the run cannot go on.
func (p *phases) reconcile(ctx context.Context) error {
	if err := p.gather(ctx); err != nil {
		return err
	}
	if err := p.observer.observeAll(ctx, p.list); err != nil {
		p.applier.namespaces.dropNewCandidates()
		return err
	}
	p.changer.resume(ctx)
	if p.job.spec.ReportDrift {
		markNeeded(p.list.wanted, p.changer.hooks.items)
	}
	p.declareWork()
	if err := p.openRecord(ctx); err != nil {
		return err
	}
	p.pruner.pruneStale(ctx, p.changer.staleObjects())
	defer p.changer.runner.report(ctx)
	if p.job.isPurge() {
		return p.pruner.purgeAll(ctx, p.changer)
	}
	p.applier.applyAll(ctx, p.changer.beforeApply(ctx), p.changer)
	p.pruner.pruneAll(ctx, p.changer.block)
	if p.job.spec.Prune == inventory.PruneDespiteFailures && p.list.hasPruned() {
		p.applier.retryFailed(ctx) // An orphan may have had a port or an address that they need.
	}
	p.changer.afterApply(ctx)
	return nil
}

// inspect reports on the objects and writes none. It needs only the record, and no templates.
func (p *phases) inspect(ctx context.Context) error {
	p.list.wanted, p.list.orphans = p.gatherer.recordedItems()
	p.list.extent = whole
	p.changer.hooks.restore()
	if err := p.observer.observeAll(ctx, p.list); err != nil {
		return err
	}
	work := slices.DeleteFunc(p.list.all(), func(it *item) bool { return it.outcome.decided() || p.steps.reuseOutcome(it) })
	p.steps.runAll(ctx, work, p.inspector.step)
	p.changer.runner.refresh(ctx)
	p.changer.runner.report(ctx)
	return nil
}

// gather fills the worklist. A converged owner that a watch has woken needs only
// the objects that changed, so that one heal costs the same in a host of any size.
func (p *phases) gather(ctx context.Context) error {
	if p.job.cause == Woken && p.state.converged {
		if changed, ok := p.gatherer.changedItems(&p.state.byName); ok {
			*p.list = worklist{wanted: changed, extent: partial}
			return nil
		}
	}
	ordinary, hooks, err := p.templates(ctx)
	if err != nil {
		return err
	}
	if p.job.cause >= Resynced || p.hasRunningHook() { // A hook may install CRDs.
		if err := p.applier.waiter.discoverKinds(ctx, slices.Concat(ordinary, hooks)); err != nil {
			return err
		}
	}
	entries := entrySet(p.state.record.Entries())
	wanted := p.gatherer.wantedItems(ordinary, entries)
	located := p.changer.hooks.objects.gather(hooks, entries, p.job.isPurge())
	wanted = append(wanted, p.applier.namespaces.gather(p.namespaceUsers(wanted, located), entries, firstWave(ordinary))...)
	sortForApplying(wanted)
	p.list.wanted = wanted
	p.list.orphans = p.gatherer.orphanItems(entries)
	p.list.extent = whole
	p.changer.hooks.schedule(located)
	return nil
}

// templates returns the order's templates or, for a purge, the hooks that the record has for it.
func (p *phases) templates(ctx context.Context) (ordinary, hooks []*template.Template, err error) {
	switch {
	case !p.job.isPurge():
		ordinary, hooks = p.gatherer.splitTemplates()
	case !p.state.record.Change().Done:
		hooks, err = p.records.PurgeHooks(ctx, p.lane, p.state.record)
	}
	return ordinary, hooks, err
}

func (p *phases) hasRunningHook() bool {
	return slices.ContainsFunc(p.state.record.Change().Runs, func(run inventory.HookRun) bool { return run.State == inventory.HookRunning })
}

// namespaceUsers returns the wanted items, and one that names the namespace of each of an order's hooks.
func (p *phases) namespaceUsers(wanted []*item, hooks []plan.LocatedHook) []*item {
	if p.job.isPurge() {
		return wanted
	}
	users := slices.Clip(wanted)
	for _, hook := range hooks {
		users = append(users, &item{entry: inventory.Entry{Key: hook.Key}})
	}
	return users
}

// declareWork tells the pool how large the run is, and marks in the record the objects that are
// to change. If the run is killed, a status without templates then reports them as unfinished.
func (p *phases) declareWork() {
	decider, stored := p.applier.decider, p.state.record
	for _, it := range p.list.orphans {
		it.wasInterrupted = stored.IsDue(it.entry.Key)
	}
	workload := 0
	for _, it := range p.list.all() {
		if !it.outcome.decided() && decider.isDue(it) {
			stored.MarkDue(it.entry.Key)
		}
		if it.likelyNeedsWrite() {
			workload++
		}
	}
	p.lane.Expect(workload)
}

// openRecord saves a record that is not stored yet. An existing one is locked only by the first write.
func (p *phases) openRecord(ctx context.Context) error {
	journal := p.applier.journal
	if !journal.needsCreating() {
		return nil
	}
	if !p.job.isPurge() {
		return p.applier.namespaces.createRecord(ctx)
	}
	if !slices.ContainsFunc(p.list.orphans, func(it *item) bool { return hasMarksOf(it.Object, p.job.self()) }) {
		return nil // Most likely nothing is left to write.
	}
	return journal.createForPurge(ctx)
}
