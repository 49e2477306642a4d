package run

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/engine/discovery"
	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/engine/watch"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// item is one object during a run. Only one goroutine uses it at a time.
type item struct {
	// template is nil for an orphan, and in a read-only run.
	template *template.Template
	entry    inventory.Entry
	// resource is zero while the kind is not served.
	resource discovery.Resource
	stage    plan.Stage
	// hook is nil unless the item is a hook's run.
	hook *inventory.HookRun
	// isNew is set if the record did not have the entry, and forgotten once the entry is to be removed.
	isNew, forgotten bool
	// wasInterrupted is set for an orphan that an earlier run may have deleted without recording that.
	wasInterrupted bool
	// isNeeded is as plan.Wanted.Needed. It is set only if the order reports drift.
	isNeeded bool
	// assumedServed is set if a dry run has skipped writing the CRD that would serve the kind.
	assumedServed bool

	plan.Observed
	// live is the whole object, if this run has got it from the server.
	live *unstructured.Unstructured
	// watched is set if a change to the object wakes the owner.
	watched bool
	memory  memory
	// contents is nil until a Namespace or CRD has been checked.
	contents *containerContents
	// takeFrom is the owner from which the ConflictResolver hook allows taking the object.
	takeFrom mark.Hash

	// log is nil before the first step that writes.
	log *writeLog
	// lastWriteInDoubt is set if the last write failed, but may have been carried out.
	lastWriteInDoubt bool
	// inDoubt is set once that has happened to an apply.
	inDoubt  *inDoubtWrite
	warnings []string

	outcome outcome
	// reused is set if the outcome is an earlier run's.
	reused    bool
	reporting reporting
}

// reporting says whether an item's outcome has been stored and announced.
type reporting int

const (
	unreported reporting = iota
	reported
	// reopened was reported, and is being tried again.
	reopened
)

// writeLog is what the steps for one object have found and done. The outcome is made from it.
type writeLog struct {
	// before is the live object as first read. after is what it would become, in a dry run.
	before, after *unstructured.Unstructured
	reason        report.Reason
	// drift is what is known to have drifted. differences explain a heal if drift is empty.
	drift, differences []report.Drift
	// rewritten is set once a repair or exact mode has changed the content.
	rewritten bool
	// applied is set once an apply has succeeded, even one that changed nothing.
	applied bool
	// repairedVersion is the object's resourceVersion after a repair, and removed names the fields that it removed.
	repairedVersion, removed string
}

func (l *writeLog) foundDrift() []report.Drift {
	if len(l.drift) > 0 {
		return l.drift
	}
	return l.differences
}

// startLog returns the item's log, and starts it if this is the first step that writes.
func (it *item) startLog(reason report.Reason) *writeLog {
	if it.log == nil {
		it.log = &writeLog{reason: reason}
	}
	if it.log.before == nil {
		it.log.before = it.live
	}
	return it.log
}

// isOpen reports whether an item needs another step.
func (it *item) isOpen() bool { return !it.outcome.decided() && !it.forgotten }

// reopen has an item that was reported tried again.
func (it *item) reopen() {
	it.outcome = outcome{}
	it.Fresh = false
	it.reporting = reopened
}

func (it *item) isWanted() bool { return it.template != nil }

func (it *item) isSecret() bool { return it.entry.GroupKind == mark.Secret }

func (it *item) served() bool { return it.resource.GVR.Resource != "" }

// templateChanged reports whether the template is not the one that was last applied.
func (it *item) templateChanged() bool { return it.template.AppliedHash() != it.entry.Applied }

// likelyNeedsWrite is a guess for the pool. An object whose entry has a note has waited or
// failed before, and most likely will again, so a heal beside many such is still a small run.
func (it *item) likelyNeedsWrite() bool {
	if it.entry.Note != nil {
		return false
	}
	return !it.isWanted() || it.Object == nil || it.templateChanged()
}

func (it *item) target() kube.Target {
	return kube.Target{Resource: it.resource.GVR, Namespace: it.entry.Namespace, Name: it.entry.Name}
}

func (it *item) collection() kube.Target {
	return kube.Target{Resource: it.resource.GVR, Namespace: it.entry.Namespace}
}

func (it *item) scope() watch.Scope {
	return watch.Scope{Resource: it.resource.GVR, Namespace: it.entry.Namespace}
}

func (it *item) deletePhase() plan.DeletePhase {
	return plan.DeletePhaseOf(it.entry.GroupKind, it.entry.Wave)
}

// fitsScope reports whether a resource is namespaced just if the item is. A recreated CRD may change that.
func (it *item) fitsScope(resource discovery.Resource) bool {
	return resource.Namespaced == (it.entry.Namespace != "")
}

// nearestResource returns a resource that serves the item's object, in its own version if possible, or none.
func (it *item) nearestResource(kinds *discovery.Kinds) discovery.Resource {
	resource, _ := kinds.Nearest(it.entry.WithVersion(it.entry.Version))
	if !it.fitsScope(resource) {
		return discovery.Resource{}
	}
	return resource
}
