package statesync

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
)

// Result says how far a member has carried out its role.
type Result struct {
	// NotReady is what the role still waits for.
	NotReady status.NotReady
	Failures []v1alpha1.Failure
	Warnings []string
	// MayPurge is set once every object is ready to be removed.
	MayPurge bool
	// Again and Err are the results for a runner.Step.
	Again time.Duration
	Err   error
}

// waitError says that something is not done yet. It is not a failure.
type waitError struct {
	reason string
	// recheck is how soon to look again, or 0 if a watch event will end the wait.
	recheck time.Duration
}

func (w waitError) Error() string { return w.reason }

// errChanged is a lost race. Usually a watch reports the other write.
var errChanged = waitError{reason: "has just changed", recheck: time.Second}

// failed is the result of a step that could not begin.
func failed(err error) Result {
	return Result{NotReady: status.Stalled(v1alpha1.ReasonStateFailed, err.Error()), Err: err}
}

// tooLargeError is the size in bytes of a state that cannot be saved. It is not retried.
type tooLargeError int

func (size tooLargeError) Error() string {
	return fmt.Sprintf("its state takes %d KiB, and at most %d can be saved; the last good copy stays", (size+1023)>>10, state.MaxValue>>10)
}

// isFinal reports whether work that ended with err need not be repeated.
func isFinal(err error) bool {
	_, tooLarge := errors.AsType[tooLargeError](err)
	return err == nil || tooLarge
}

// findings collects the waits and failures of one step.
type findings struct {
	waits    []string
	warnings []string
	failures []v1alpha1.Failure
	// errs are the failures that are retried.
	errs        []error
	again       time.Duration
	blocksPurge bool
}

// add records a wait, or an error that is retried. It ignores nil.
func (f *findings) add(err error) {
	if err == nil {
		return
	}
	f.blocksPurge = true
	if wait, ok := errors.AsType[waitError](err); ok {
		f.waits = append(f.waits, err.Error())
		f.again = runner.Soonest(f.again, wait.recheck)
		return
	}
	f.errs = append(f.errs, err)
}

// addObject records how the work on one object ended.
func (f *findings) addObject(object stateObject, err error) {
	for _, owner := range object.missingOwners {
		f.warnings = append(f.warnings, owner.warning)
		f.again = runner.Soonest(f.again, owner.recheck)
	}
	if !isFinal(err) {
		f.add(fmt.Errorf("%s: %w", object.name(), err))
	}
	if _, waits := errors.AsType[waitError](err); err == nil || waits {
		return
	}
	f.failures = append(f.failures, v1alpha1.Failure{
		APIVersion: object.GetAPIVersion(),
		Kind:       object.GetKind(),
		Namespace:  object.GetNamespace(),
		Name:       object.GetName(),
		Reason:     v1alpha1.ReasonStateFailed,
		Message:    status.Clip(err.Error()),
	})
}

// result sorts the findings, so that the same findings never cause a new acknowledgement.
func (f *findings) result() Result {
	slices.Sort(f.waits)
	slices.Sort(f.warnings)
	slices.SortFunc(f.failures, func(a, b v1alpha1.Failure) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	r := Result{Failures: f.failures, Warnings: slices.Compact(f.warnings), MayPurge: !f.blocksPurge, Again: f.again, Err: errors.Join(f.errs...)}
	switch {
	case len(f.failures) > 0:
		first := f.failures[0]
		name := report.Object{Kind: first.Kind, Namespace: first.Namespace, Name: first.Name}
		r.NotReady = status.Stalled(v1alpha1.ReasonStateFailed, name.String()+": "+first.Message).AndMore(len(f.failures) - 1)
	case r.Err != nil:
		r.NotReady = status.Stalled(v1alpha1.ReasonStateFailed, r.Err.Error())
	case len(f.waits) > 0:
		r.NotReady = status.Progressing(v1alpha1.ReasonProgressing, f.waits[0]).AndMore(len(f.waits) - 1)
	}
	return r
}
