package run

import (
	"context"
	"slices"

	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/pool"
	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/internal/engine/run/search"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// loader gets an owner's record, and works out which order a run is to follow.
type loader struct {
	engine  *Engine
	mode    mode
	state   *State
	request *Request
	lane    *pool.Client
}

// loaded is the order that a run follows.
type loaded struct {
	spec      inventory.Spec
	templates []*template.Template
	// restored is set if the templates were read from the record.
	restored bool
	// fromRemainder is set if a purge's record has gone, and the run uses a copy of it.
	fromRemainder bool
}

// load leaves the record in the state. It fills in what it has found out even if it fails.
func (l loader) load(ctx context.Context, into *loaded) error {
	state := l.state
	if state.record == nil {
		if err := l.reload(ctx, into); err != nil {
			return err
		}
	}
	into.spec = l.spec()
	if into.spec.Purge != "" && !state.record.Exists() && state.role != recordDeleted {
		state.role = active
		if err := l.rebuildRecord(ctx, into); err != nil {
			return err
		}
	}
	if state.role != observeOnly && !state.isOver(into.spec) {
		if state.hasUnsavedOrder() {
			l.recordOrder(into)
		}
		state.record.SetSpec(into.spec)
	}
	if state.record.Exists() || state.record.Len() > 0 {
		state.rememberRemainder(into.spec)
	}
	state.memoriesOf = into.spec
	return nil
}

// recordOrder puts into the record what a new order or purge has besides its spec.
func (l loader) recordOrder(loaded *loaded) {
	stored, order := l.state.record, l.state.order
	last := stored.Spec()
	if order.spec.Purge != "" && (order.purge.SkipHooks || neverStarted(stored)) {
		stored.SetPurgeHooks(nil)
	}
	change := plan.Submission{
		Last:       stored.Change(),
		Recorded:   stored.Exists(),
		SameOrder:  last.SameOrder(order.spec),
		AfterPurge: last.Purge != "",
		ID:         order.change.ID,
		Operation:  order.change.Operation,
		Retry:      order.change.Retry,
	}.Change()
	stored.SetChange(change)
	stored.SetAttachment(order.attachment)
	stored.SetOrigins(order.origins)
	if order.spec.Purge == "" && !change.IsLegacy() {
		stored.SetPurgeHooks(template.PurgeHooks(loaded.templates))
	}
}

// neverStarted reports whether an owner's install was refused, or has created nothing. Its purge
// runs no hooks, because they would act on an application that is somebody else's.
func neverStarted(stored *record.Record) bool {
	change := stored.Change()
	if !change.Uninstalled || stored.Spec().Purge != "" {
		return false
	}
	hookHasStarted := slices.ContainsFunc(change.Runs, func(run inventory.HookRun) bool { return run.State != inventory.HookPending })
	started := hookHasStarted && change.Operation == template.Install // A takeover begins with its first ordinary object.
	// Until the pre-apply hooks have passed, an ordinary object is written only for a hook's sake.
	beforeObjects := !change.Applying && slices.ContainsFunc(change.Runs, func(run inventory.HookRun) bool { return run.Phase == template.PreApply })
	for _, entry := range stored.Entries() {
		if note := entry.Note; note != nil && (note.Reason == report.ReasonNotOwned || note.Reason == report.ReasonConflict) {
			return true
		}
		isOrdinary := entry.Hook == "" && !plan.IsContainer(entry.Key)
		if isOrdinary && entry.UID != "" && !beforeObjects {
			started = true
		}
	}
	return !started
}

func (l loader) reload(ctx context.Context, into *loaded) error {
	state, records := l.state, l.engine.Records
	state.memories = state.memories.failuresOnly()
	state.converged = false
	if l.request.Unrecorded {
		state.record = record.New(state.Owner) // If there is one after all, saving fails and the run starts over.
		return nil
	}
	stored, templates, err := l.mode.loadRecord(ctx, records, l.lane, state.Owner)
	if err != nil {
		return err
	}
	state.record = stored
	if !stored.Spec().SameOrder(state.memoriesOf) {
		state.memories = nil
	}
	switch {
	case state.hasUnsavedOrder(): // It replaces the stored one.
	case stored.HasTemplates() && !records.OmitTemplates:
		into.templates = templates
		into.restored = true
		state.role = active
	case state.order != nil && stored.Spec().SameOrder(state.order.spec):
		state.role = active
	default:
		state.role = observeOnly
	}
	return nil
}

// spec returns the spec to follow, with the request's changes to it.
func (l loader) spec() inventory.Spec {
	spec := l.state.specToFollow()
	if len(l.request.Staying) > 0 {
		spec.Siblings = slices.DeleteFunc(slices.Clone(spec.Siblings), func(sibling mark.Hash) bool {
			return slices.Contains(l.request.Staying, sibling)
		})
	}
	if l.request.Suspend != nil && l.state.role != observeOnly {
		spec.Suspended = *l.request.Suspend
	}
	return spec
}

// rebuildRecord fills the empty record of a purge from memory or, for a new purge, from a search.
func (l loader) rebuildRecord(ctx context.Context, into *loaded) error {
	state := l.state
	var entries []*inventory.Entry
	switch {
	case state.purge.remainder != nil:
		entries = state.purge.remainder.entries
		into.fromRemainder = true
	case state.hasUnsavedOrder() && !l.engine.Purges.coversOwner(state.Owner, state.order.purge):
		found, err := l.search(ctx, into.spec)
		if err != nil {
			return err
		}
		entries = found
	}
	for _, entry := range entries {
		state.record.Intend(*entry)
	}
	return nil
}

// search returns the objects that the purge is to deal with, and keeps the others as leftovers.
func (l loader) search(ctx context.Context, spec inventory.Spec) ([]*inventory.Entry, error) {
	kinds, err := l.engine.Kinds.Since(ctx, l.request.Since)
	if err != nil {
		return nil, err
	}
	query := search.Query{Owner: l.state.Owner, Marker: l.engine.Hooks.Marker, Siblings: spec.Siblings}
	found, err := query.Run(ctx, l.engine.Client.Through(l.lane), kinds)
	if err != nil {
		return nil, err
	}
	toPurge, left := splitFindings(found, l.state.Owner.Source, l.state.order.purge)
	l.state.purge.leftovers = &left
	if len(toPurge)+len(left.Objects)+len(left.Warnings) > 0 {
		klog.FromContext(ctx).Info("Searched for the objects of a host that has no record",
			"toPurge", len(toPurge), "kept", len(left.Objects), "warnings", left.Warnings)
	}
	return toPurge, nil
}
