package run

import (
	"context"

	"github.com/tplsync/tplsync/internal/engine/pool"
)

// assemble builds the parts of a run whose record is loaded. It makes no request.
func (r *run) assemble(lane *pool.Client, abort context.CancelCauseFunc) *phases {
	engine, state, list, kinds, journal := r.engine, r.state, &r.list, &r.kinds, &r.journal
	job := &job{
		owner:           state.Owner,
		spec:            r.loaded.spec,
		cause:           r.request.Cause,
		since:           r.request.Since,
		readOnly:        state.role == observeOnly || r.loaded.spec.Suspended,
		operation:       state.record.Change().Operation,
		healsOnce:       state.owesHeal(),
		recordNamespace: engine.Records.Namespace,
		rules:           engine.Observer.Rules,
		marker:          marker{owner: state.Owner, hook: engine.Hooks.Marker},
		mask:            r.mask,
	}
	journal.job = job
	journal.record = state.record
	journal.abort = abort

	account := newAccount(engine.Client.Through(lane), job)
	observer := &observer{job: job, account: account, summarizer: engine.Observer, watches: r.request.Watches, waitCtx: r.request.WaitCtx, abort: abort}
	effects := r.mode.effects(parts{
		engine: engine, state: state, lane: lane, templates: r.loaded.templates,
		job: job, list: list, kinds: kinds, journal: journal, account: account, observer: observer,
	})
	writer, requests := effects.writer, effects.requests

	steps := &stepper{
		job: job, account: account, kinds: kinds, writer: writer, reporter: effects.reporter,
		workers: workers{limit: engine.Pool.MaxPerClient(), abort: abort},
	}
	gatherer := &gatherer{
		record: state.record, kinds: kinds, filter: engine.Hooks.Kinds, templates: r.loaded.templates,
		memories: state.memories, changed: r.request.Changed,
	}
	decider := newDecider(job, r.loaded.templates, r.request.Changed.deletedUnhealthy)
	retainer := retainer{job: job, client: account.client}
	repairer := &repairer{job: job, decider: decider, kinds: kinds, requests: requests, writer: writer}
	applier := &applier{
		job: job, list: list, kinds: kinds, decider: decider, steps: steps, waiter: effects.waiter, journal: journal,
		updater:  &updater{job: job, requests: requests, writer: writer, retainer: retainer, repairer: repairer},
		comparer: &comparer{job: job, retainer: retainer},
		claimer:  &claimer{job: job, requests: requests, writer: writer, retainer: retainer, resolver: effects.conflicts},
	}
	applier.namespaces = &namespacer{
		job: job, list: list, gatherer: gatherer, journal: journal, observer: observer, applier: applier,
		candidates: map[string]*item{}, inDoubt: map[string]bool{},
	}
	containers := newContainerChecker(job, list, kinds, observer)
	pruner := &pruner{
		job: job, list: list, steps: steps, waiter: effects.waiter, journal: journal, history: &state.history,
		remover: &remover{
			job: job, kinds: kinds, observer: observer, writer: writer, containers: containers,
			gate: &pruneGate{job: job, list: list, hook: effects.pruneGate, abort: abort},
		},
	}
	objects := &hookObjects{list: list, record: state.record, gatherer: gatherer}
	hooks := &hookSet{job: job, list: list, record: state.record, objects: objects}
	hookSteps := &hookStepper{job: job, set: hooks, steps: steps, applier: applier, completions: r.request.Changed.completions, history: &state.history}
	changer := &changer{
		job: job, list: list, hooks: hooks, applier: applier, waiter: effects.waiter,
		runner:    &hookRunner{set: hooks, stepper: hookSteps, starter: effects.starter, waiter: effects.waiter},
		preflight: &preflight{job: job, list: list, hooks: hooks, stepper: hookSteps, applier: applier},
	}

	return &phases{
		changer: changer, records: engine.Records,
		job: job, state: state, list: list, lane: lane, steps: steps,
		gatherer: gatherer, observer: observer, applier: applier, pruner: pruner,
		inspector: &inspector{job: job, record: state.record, observer: observer, retainer: retainer},
	}
}
