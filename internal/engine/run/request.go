package run

import (
	"context"
	"time"

	"github.com/tplsync/tplsync/internal/engine/discovery"
	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/run/results"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/engine/watch"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// Cause is why a run starts. A run with a greater cause does all that one with a lesser does.
type Cause int

const (
	// NoCause means that no run is due.
	NoCause Cause = iota
	// Woken follows a watch event. A failed object is tried again only if it has changed.
	Woken
	// Retried also tries the objects with transient failures again.
	Retried
	// Rediscovered follows a change to the cluster's kinds, and tries every failed object again.
	Rediscovered
	// Resynced also reads the objects that no watch covers.
	Resynced
	// Ordered is the first run of an order or a purge.
	Ordered
)

// Request is what a run is to do.
type Request struct {
	Cause Cause
	// Since is when the request was made. A discovery from before then may be stale.
	Since time.Time
	// Templates are the owner's, from the registry.
	Templates []*template.Template
	// Spec is set if the cause is Ordered. In a purge, its account is used only if there is no record.
	Spec       inventory.Spec
	Purge      PurgeOptions
	Change     ChangeOptions
	Attachment []byte
	Origins    map[string]string
	Secrets    []string
	Inherited  []Inherited
	// HealOnce has an order that only reports drift heal what its first run finds.
	HealOnce bool
	// Staying are the host's other owners that have had an order since a purge began.
	// The purge stops waiting for their objects.
	Staying []mark.Hash
	// Suspend, if set, suspends or resumes the owner.
	Suspend *bool

	// Reload is set if the stored record may have changed.
	Reload bool
	// Unrecorded is set if there is likely no record, which saves reading it.
	Unrecorded bool
	// Watches is nil for a run that is to list what it needs.
	Watches *watch.Set
	// Changed is what the watches have reported since the last run.
	Changed ChangedObjects
	// WaitCtx, if set, postpones a run that is not Ordered if it ends while the run waits for a new watch.
	WaitCtx context.Context
	// CallerWaits is set while a caller waits for more than this run.
	CallerWaits bool
}

// PurgeOptions are the options of a purge that are not stored in the record.
type PurgeOptions struct {
	// Privileged acts with the synchronizer's own rights.
	Privileged bool
	// DeleteUnrecorded allows deleting the objects that a search finds.
	DeleteUnrecorded bool
	// EverySource is set if the purge is of the whole host.
	EverySource bool
	// SkipHooks removes the purge's hooks from the record.
	SkipHooks bool
}

// ChangeOptions say which change an order or a purge is part of. They are as in plan.Submission.
type ChangeOptions struct {
	ID        string
	Operation template.Operation
	Retry     bool
}

func (o PurgeOptions) mayDeleteUnrecorded() bool { return o.DeleteUnrecorded || o.Privileged }

// Outcome is where the owner stands after a run.
type Outcome struct {
	// Source has the error of the run as a whole, a *report.RunError.
	Source  report.Source
	Results results.List
	// Restored is set if Templates were read from the record, and replace the registry's.
	Restored  bool
	Templates []*template.Template
	// Kinds is the discovery that the run used last.
	Kinds *discovery.Kinds
	// RetryAt, unless zero, is when to run again.
	RetryAt time.Time

	// Pending is set if something unfinished may finish without a new order.
	Pending bool
	// Paused is set if the run stopped only because its lock expired, and no other process took it.
	Paused bool
	// Overtaken is set if another process has replaced or purged the last order of this one.
	Overtaken bool
	// Covered is set if every object is in place, and a watch would report any change to it.
	Covered bool
	// Over is set if the owner has nothing left, not even a record.
	Over bool
	// Postponed is set if the request's WaitCtx ended first. The run has no results then.
	Postponed bool
}

func sourceStatus(state *State, spec inventory.Spec, over bool) report.Source {
	return report.Source{
		Name:      state.Owner.Source,
		Revision:  spec.Revision,
		Purging:   spec.Purge != "" && !over,
		Suspended: spec.Suspended,
		Installed: state.record != nil && state.record.Installed(),

		ReportsDrift: spec.ReportDrift,
	}
}
