package run

import (
	"errors"
	"fmt"
	"strings"
	"unique"

	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/engine/run/results"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// undecided is the action of an item that has no outcome yet.
const undecided report.Action = ""

// outcome is what came of one object in one run. The zero value is undecided.
type outcome struct {
	action  report.Action
	reason  report.Reason
	message string
	// transient is set for a failure or a wait that may end without help.
	transient bool
	// compared is set if the outcome is that of the step plan.Compare.
	compared bool
	// drift is how the object differs, if it is not healed. If nil, the additions that were observed are reported.
	drift []report.Drift
}

func (o outcome) decided() bool { return o.action != undecided }

func (o outcome) wrote() bool { return results.IsWrite(o.action) }

// succeeded reports whether the object is dealt with: it has not failed, and waits for nothing.
func (o outcome) succeeded() bool { return o.decided() && o.action.Done() }

func (o outcome) failedForGood() bool { return o.action == report.Failed && !o.transient }

func (o outcome) waitsFor(reason report.Reason) bool {
	return o.action == report.Waiting && o.reason == reason
}

// waitsForHealth reports whether the object waits for other objects to be healthy, or for a hook.
func (o outcome) waitsForHealth(prune inventory.Prune) bool {
	if o.reason == report.ReasonPruneBlocked {
		return prune == inventory.PruneAfterHealthy
	}
	return o.reason == report.ReasonWave || o.reason == report.ReasonHook
}

// mayEndByItself reports whether the object may still finish without a new order.
func (o outcome) mayEndByItself() bool {
	return o.transient || o.action == report.Terminating ||
		o.waitsFor(report.ReasonUnknownKind) || o.waitsFor(report.ReasonFight) || o.waitsFor(report.ReasonHeld)
}

func (o outcome) asTransient() outcome {
	o.transient = true
	return o
}

func waitingf(reason report.Reason, format string, args ...any) outcome {
	return outcome{action: report.Waiting, reason: reason, message: fmt.Sprintf(format, args...)}
}

func failedf(reason report.Reason, format string, args ...any) outcome {
	return outcome{action: report.Failed, reason: reason, message: kube.OneLine(fmt.Sprintf(format, args...))}
}

// failedBy returns the outcome of an item whose request has failed.
func failedBy(err error, it *item) outcome {
	if known, ok := errors.AsType[*outcomeError](err); ok {
		return known.outcome
	}
	reason, transient := kube.Classify(err)
	return outcome{action: report.Failed, reason: reason, message: kube.Describe(err, it.isSecret()), transient: transient}
}

func terminating(object *observe.Object) outcome {
	message := "it is being deleted"
	if len(object.Finalizers) > 0 {
		message = kube.OneLine(message + ", and waits for the finalizer " + strings.Join(object.Finalizers, ", "))
	}
	return outcome{action: report.Terminating, reason: report.ReasonFinalizer, message: message}
}

func wholeObjectRemoved() []report.Drift { return []report.Drift{{Change: report.Removed}} }

func marksChanged() []report.Drift {
	return []report.Drift{{Path: ".metadata", Change: report.Changed}}
}

// leftDrifted is the outcome of an object whose drift is only reported. It is done, so it blocks nothing.
func leftDrifted(message string, drift []report.Drift) outcome {
	return outcome{action: report.Unchanged, reason: report.ReasonDrifted, message: message, drift: drift}
}

func (o outcome) isLeftDrifted() bool {
	return o.action == report.Unchanged && o.reason == report.ReasonDrifted
}

// isLeftMissing is as report.Object.LeftMissing.
func (it *item) isLeftMissing(self mark.Hash) bool {
	return it.outcome.isLeftDrifted() && (!hasMarksOf(it.Object, self) || it.Object.Terminating)
}

func sharedWith(owner string) outcome {
	return outcome{action: report.Shared, reason: report.ReasonClaimed, message: kube.OneLine(owner + " owns it, and wants the same")}
}

// outcomeError is an error that says which outcome it is to have.
type outcomeError struct{ outcome outcome }

func (e *outcomeError) Error() string { return e.outcome.message }

func (o outcome) asError() error { return &outcomeError{outcome: o} }

// health returns an item's health and its message. It is empty for an object that is not wanted.
func (it *item) health(self mark.Hash) (report.Health, string) {
	switch {
	case it.hook != nil:
		return it.hookHealth()
	case it.entry.Orphan || it.outcome.reason == report.ReasonIgnored:
		return "", ""
	case it.outcome.reason == report.ReasonFinished && it.entry.Failed:
		return report.Unhealthy, "the Job failed"
	case it.outcome.reason == report.ReasonFinished:
		return report.Healthy, ""
	case hasMarksOf(it.Object, self) && !it.isLeftMissing(self):
		return it.Object.Health, kube.OneLine(it.Object.HealthMessage)
	default:
		return report.Unknown, ""
	}
}

// awaitedHealth returns the health that waves, prunes and hooks wait for. It is empty if they do not wait for the item.
func (it *item) awaitedHealth(self mark.Hash) report.Health {
	if it.isLeftMissing(self) {
		return ""
	}
	health, _ := it.health(self)
	return health
}

// result returns an item as callers see it.
func (it *item) result(owner mark.Owner) report.Object {
	o := it.outcome
	if !o.decided() {
		o = waitingf(report.ReasonInterrupted, "the run ended first")
	}
	result := identify(&it.entry, owner.Source)
	result.Action = o.action
	result.Reason = o.reason
	result.Message = o.message
	result.Passing = o.transient && o.action == report.Failed
	result.Warnings = it.warnings
	result.Health, result.HealthMessage = it.health(owner.Hash)
	switch {
	case len(o.drift) > 0:
		result.Drift = o.drift
	case o.drift == nil && !it.entry.Orphan && it.Object != nil && it.Object.Owner == owner.Hash:
		result.Drift = it.Object.Added
	}
	if it.hook != nil {
		completeHookResult(&result, it.hook)
	}
	return result
}

// identify returns a result that only names an entry's object.
func identify(entry *inventory.Entry, source string) report.Object {
	apiVersion := entry.Version
	if entry.Group != "" {
		apiVersion = unique.Make(entry.Group + "/" + entry.Version).Value() // Results are kept for long.
	}
	return report.Object{APIVersion: apiVersion, Kind: entry.Kind, Namespace: entry.Namespace, Name: entry.Name, Source: source}
}
