package subscription

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/pkg/report"
)

const (
	// maxListed bounds the failures and the warnings, as the CRD does.
	maxListed = 20
	// maxMessage is also what an Event's note can hold.
	maxMessage = 1024
)

// statusOf tells of the last attempt and of what the synchronizer sees. It is
// pure, but for the time of a condition that changes.
func statusOf(sub *v1alpha1.Subscription, last outcome, state report.Status) v1alpha1.SubscriptionStatus {
	recorded := receiptOf(state)
	status := v1alpha1.SubscriptionStatus{
		ObservedGeneration: sub.Generation,
		Conditions:         slices.Clone(sub.Status.Conditions),
		AttemptedRevision:  cmp.Or(last.wanted.Revision, sub.Status.AttemptedRevision),
		AppliedRevision:    sub.Status.AppliedRevision,
		LastSyncRequest:    cmp.Or(last.goal.syncRequest, sub.Status.LastSyncRequest),
		Counts:             count(state.Objects),
		Failures:           failures(state.Objects),
		Warnings:           bounded(slices.Concat(recorded.Notes, warnings(state.Objects)), maxListed),
	}

	applied, healthy := appliedHold(state), healthyHold(state)
	switch {
	case sub.DeletionTimestamp != nil:
		applied = hold{v1alpha1.ReasonPurging, strings.TrimSuffix("purging: "+applied.message, ": "), applied.stalled}
		healthy, last.hold = hold{reason: v1alpha1.ReasonPurging, message: "purging"}, hold{}
	case applied.none():
		status.AppliedRevision = recorded.Revision
		if last.wanted.Spec != recorded.Spec || status.AttemptedRevision != recorded.Revision {
			applied = last.hold
		}
	}
	ready := cmp.Or(last.hold, applied, healthy)

	set := func(kind string, is metav1.ConditionStatus, h hold) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: kind, Status: is, Reason: h.reason, Message: clip(h.message), ObservedGeneration: sub.Generation,
		})
	}
	trueUnless := func(kind string, h hold, success string) {
		if h.none() {
			set(kind, metav1.ConditionTrue, hold{reason: v1alpha1.ReasonSucceeded, message: success})
		} else {
			set(kind, metav1.ConditionFalse, h)
		}
	}
	presentIf := func(kind string, present bool) {
		if present {
			set(kind, metav1.ConditionTrue, ready)
		} else {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
	trueUnless(v1alpha1.ConditionReady, ready, "applied and healthy at "+recorded.Revision)
	trueUnless(v1alpha1.ConditionApplied, applied, "applied "+recorded.Revision)
	trueUnless(v1alpha1.ConditionHealthy, healthy, "every object is healthy")
	presentIf(v1alpha1.ConditionStalled, ready.stalled)
	presentIf(v1alpha1.ConditionReconciling, !ready.none() && !ready.stalled && ready.reason != v1alpha1.ReasonSuspended)
	return status
}

var pending = hold{reason: v1alpha1.ReasonPending, message: "nothing has been applied yet"}

func appliedHold(state report.Status) hold {
	if len(state.Sources) == 0 {
		return pending
	}
	if queued(state) {
		return hold{reason: v1alpha1.ReasonProgressing, message: "an order is under way"}
	}
	if err := state.Sources[0].Err; err != nil {
		return holdFor(err)
	}
	if failed := ranked(state.Objects, lastingFailure, passingFailure); len(failed) > 0 {
		return hold{v1alpha1.ReasonApplyFailed, summary(failed, failed[0].Message), !failed[0].Passing}
	}
	if waiting := ranked(state.Objects, terminating, waiting); len(waiting) > 0 {
		return hold{reason: v1alpha1.ReasonProgressing, message: summary(waiting, waiting[0].Message)}
	}
	return hold{}
}

// queued reports whether the synchronizer has an order that state does not tell of yet.
func queued(state report.Status) bool { return len(state.Sources) > 0 && state.Sources[0].Queued }

func healthyHold(state report.Status) hold {
	// A first order under way and an unreadable record list no objects, which is not good health.
	if len(state.Sources) == 0 || len(state.Objects) == 0 && !state.Applied() {
		return pending
	}
	switch ill := ranked(state.Objects, unhealthy, progressing, unseen); {
	case len(ill) == 0:
		return hold{}
	case unhealthy(ill[0]):
		return hold{v1alpha1.ReasonUnhealthy, summary(ill, healthMessage(ill[0])), true}
	default:
		return hold{reason: v1alpha1.ReasonProgressing, message: summary(ill, healthMessage(ill[0]))}
	}
}

func lastingFailure(o report.Object) bool { return o.Action == report.Failed && !o.Passing }
func passingFailure(o report.Object) bool { return o.Action == report.Failed && o.Passing }
func terminating(o report.Object) bool    { return o.Action == report.Terminating }
func waiting(o report.Object) bool        { return o.Action == report.Waiting }
func unhealthy(o report.Object) bool      { return o.Health == report.Unhealthy }
func progressing(o report.Object) bool    { return o.Health == report.Progressing }
func unseen(o report.Object) bool         { return o.Health == report.Unknown }

// ranked returns the objects that pass any of the tests: first those that pass
// the first, and so on.
func ranked(objects []report.Object, tests ...func(report.Object) bool) []report.Object {
	ranks := make([][]report.Object, len(tests))
	for _, object := range objects {
		if i := slices.IndexFunc(tests, func(test func(report.Object) bool) bool { return test(object) }); i >= 0 {
			ranks[i] = append(ranks[i], object)
		}
	}
	return slices.Concat(ranks...)
}

func summary(objects []report.Object, message string) string {
	text := objects[0].String() + ": " + message
	if len(objects) > 1 {
		text += fmt.Sprintf(" (and %d more)", len(objects)-1)
	}
	return text
}

func healthMessage(o report.Object) string {
	return cmp.Or(o.HealthMessage, "its health is "+string(o.Health))
}

func count(objects []report.Object) (counts v1alpha1.Counts) {
	add := func(n *int32, counted bool) {
		if counted {
			*n++
		}
	}
	for _, o := range objects {
		wanted := o.Health != ""
		add(&counts.Objects, wanted)
		add(&counts.Applied, wanted && o.Action.Done())
		add(&counts.Healthy, o.Health == report.Healthy)
		add(&counts.Waiting, waiting(o) || terminating(o))
		add(&counts.Failed, o.Action == report.Failed)
	}
	return counts
}

var healthReasons = map[report.Health]string{
	report.Unhealthy:   v1alpha1.ReasonUnhealthy,
	report.Progressing: v1alpha1.ReasonProgressing,
}

func failures(objects []report.Object) (listed []v1alpha1.Failure) {
	worst := ranked(objects, lastingFailure, passingFailure, unhealthy, terminating, progressing, waiting, unseen)
	for _, o := range worst[:min(len(worst), maxListed)] {
		reason, message := string(o.Reason), o.Message
		if o.Action.Done() {
			reason, message = healthReasons[o.Health], healthMessage(o)
		}
		listed = append(listed, v1alpha1.Failure{
			APIVersion: clip(o.APIVersion), Kind: clip(o.Kind), Namespace: clip(o.Namespace), Name: clip(o.Name),
			Reason: cmp.Or(reason, "Unknown"), Message: clip(message),
		})
	}
	return listed
}

func warnings(objects []report.Object) (lines []string) {
	for _, o := range objects {
		if o.Action == report.Kept {
			lines = append(lines, o.String()+" is kept: "+o.Message)
		}
		for _, drift := range o.Drift {
			lines = append(lines, o.String()+": "+drift.String())
		}
		for _, warning := range o.Warnings {
			lines = append(lines, o.String()+": "+warning)
		}
	}
	return lines
}

// bounded returns at most limit lines, of which the last may count those left out.
func bounded(lines []string, limit int) (kept []string) {
	for i, line := range lines[:min(len(lines), limit)] {
		if i == limit-1 && len(lines) > limit {
			return append(kept, fmt.Sprintf("and %d more", len(lines)-i))
		}
		kept = append(kept, clip(line))
	}
	return kept
}

// clip makes text one short, printable line. Invalid UTF-8 would come back from
// the server changed, and so be written again and again.
func clip(text string) string {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, strings.Join(strings.Fields(text), " "))
	if len(text) > maxMessage {
		text = strings.ToValidUTF8(text[:maxMessage-3], "") + "..."
	}
	return text
}
