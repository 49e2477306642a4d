package run

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/engine/fields"
	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// inspector compares objects with their entries in a read-only run, which has no templates.
type inspector struct {
	job      *job
	record   *record.Record
	observer *observer
	retainer retainer
}

// step gives an item its outcome, or reads its object first.
func (i *inspector) step(ctx context.Context, it *item) error {
	entry, live := &it.entry, it.Object
	if live != nil && entry.Fingerprint.Order == 0 {
		entry.Fingerprint.Order = live.Fingerprint.Order // An old record lacks it, and no template is there to tell.
	}
	unfinished := waitingf(report.ReasonInterrupted, "no run has finished with it")
	intact := i.isIntact(it)
	switch {
	case hasMarksOf(live, i.job.self()) && live.Terminating && !entry.RunsOnce:
		it.outcome = terminating(live)
		if i.job.spec.ReportDrift && it.shouldExist() {
			it.outcome = leftDrifted(it.outcome.message, wholeObjectRemoved())
		}
	case !intact && !it.Fresh && it.served() && entry.UID != "" && !entry.Finished:
		return i.observer.read(ctx, it)
	case entry.Orphan && live == nil && it.Fresh:
		it.outcome = outcome{action: report.Pruned}
	case i.record.IsDue(entry.Key):
		it.outcome = unfinished
	case entry.Note != nil && entry.Note.Action != report.Terminating && entry.Note.Reason != report.ReasonFight:
		it.outcome = outcome{action: entry.Note.Action, reason: entry.Note.Reason, message: entry.Note.Message}
		if it.outcome.waitsFor(report.ReasonHook) {
			it.outcome.drift = it.unhealedDrift()
		}
	case entry.Orphan || entry.UID == "":
		it.outcome = unfinished
	case !it.served():
		it.outcome = waitingf(report.ReasonUnknownKind, "its kind is not served")
	case live == nil && entry.RunsOnce:
		it.outcome = outcome{action: report.Unchanged, reason: report.ReasonFinished, message: "the Job has run and gone"}
	case intact && entry.Claimed:
		it.outcome = sharedWith("another host")
	case intact:
		it.outcome = outcome{action: report.Unchanged}
	default:
		return i.compare(ctx, it)
	}
	return nil
}

// isIntact reports whether an object is as its entry describes it.
func (i *inspector) isIntact(it *item) bool {
	live := it.Object
	if !hasMarksOf(live, i.job.self()) {
		return false
	}
	lostLabels := live.Unlabelled && !it.entry.Claimed
	return live.UID == it.entry.UID && live.Fingerprint == it.entry.Fingerprint && !lostLabels
}

// compare is the step for an object that has just been read, and differs from its entry.
func (i *inspector) compare(ctx context.Context, it *item) error {
	if upgradeSecretFingerprint(i.job, it) {
		return nil
	}
	if it.isOnlyReordered() {
		it.outcome = i.drifted("the entries of a list are in another order", []report.Drift{{Change: report.Changed}})
		return nil
	}
	drift, err := i.driftOf(ctx, it)
	switch {
	case err != nil:
		return err
	case drift == nil:
		it.outcome = outcome{action: report.Unchanged}
	default:
		it.outcome = i.drifted(describeDrift(drift), drift)
	}
	return nil
}

// drifted returns the outcome of an object that has drifted. It waits for a heal, unless the order only reports drift.
func (i *inspector) drifted(message string, drift []report.Drift) outcome {
	if i.job.spec.ReportDrift {
		return leftDrifted(message, drift)
	}
	return outcome{action: report.Waiting, reason: report.ReasonDrifted, message: message, drift: drift}
}

// driftOf returns the differences that a heal would undo, or nil if there are none.
func (i *inspector) driftOf(ctx context.Context, it *item) ([]report.Drift, error) {
	if it.live == nil {
		return wholeObjectRemoved(), nil
	}
	isOwned := it.Object.Owner == i.job.self()
	lostStamp := !isOwned && !it.entry.Claimed
	lostLabels := isOwned && it.Object.Unlabelled
	if lostStamp || lostLabels {
		return marksChanged(), nil
	}
	if it.entry.Implicit || isCreateOnly(it.live) {
		return nil, nil
	}
	drift, err := i.driftFromMemo(ctx, it)
	if err != nil {
		return nil, err
	}
	if it.Object.Fingerprint.Core == it.entry.Fingerprint.Core && it.Object.UID == it.entry.UID {
		if drift == nil {
			return nil, nil
		}
		return append(drift, it.Object.Added...), nil
	}
	drift = append(drift, i.editedFields(it)...)
	if drift == nil {
		drift = []report.Drift{{Change: report.Changed}}
	}
	return drift, nil
}

// driftFromMemo compares the fields that the cluster may control, for which the entry's memo has the template's values.
func (i *inspector) driftFromMemo(ctx context.Context, it *item) ([]report.Drift, error) {
	want := it.live.DeepCopy()
	recalled := it.entry.Memo.Recall(want.Object)
	retained, err := i.retainer.retain(ctx, it, want)
	if err != nil {
		return nil, err
	}
	var drift []report.Drift
	for _, d := range i.job.owned(it.live).Compare(want.Object, retained).Drift {
		if slices.Contains(recalled, d.Path) {
			drift = append(drift, d)
		}
	}
	return drift, nil
}

// editedFields returns the fields of other managers, kubectl's if it has any. Without
// a template, a field that an editor has changed cannot be told from one that it has added.
func (i *inspector) editedFields(it *item) []report.Drift {
	owned, rules := i.job.owned(it.live), i.job.rules.For(it.live)
	edits := owned.Additions(rules, fields.IsKubectl)
	if len(edits) == 0 {
		edits = owned.Additions(rules, func(string) bool { return !it.entry.Claimed })
	}
	var drift []report.Drift
	for _, edit := range edits {
		edit.Drift.Change = report.Changed
		drift = append(drift, edit.Drift)
	}
	return drift
}

// isOnlyReordered reports whether an object that has just been read has the applied values, but a list in another order.
func (it *item) isOnlyReordered() bool {
	if it.live == nil || it.Object.UID != it.entry.UID || isCreateOnly(it.live) {
		return false
	}
	stored, live := it.entry.Fingerprint, it.Object.Fingerprint
	return stored.Core == live.Core && stored.Order != live.Order
}

func isCreateOnly(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[extension.AnnotationMode] == string(template.CreateOnly)
}
