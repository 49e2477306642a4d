package run

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/engine/fields"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/run/diff"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/kube/objpath"
	"github.com/tplsync/tplsync/pkg/report"
)

// updater creates, updates and marks the objects of templates.
type updater struct {
	job      *job
	requests *requester
	writer   writer
	retainer retainer
	repairer *repairer
}

// create makes an object that is missing.
func (u *updater) create(ctx context.Context, it *item, reason report.Reason, createNamespace namespaceCreator) error {
	entry := &it.entry
	entry.Claimed = false
	want := u.job.desiredWithMarks(it)
	answer, err := u.writer.create(ctx, it, want, createNamespace)
	if err != nil {
		u.noteIfInDoubt(it, createdOutcome(it, reason))
		if entry.Recreating && kube.IsQuotaExceeded(err) {
			return failedBy(err, it).asTransient().asError() // The quota may still count the deleted object.
		}
		return err
	}
	it.outcome = createdOutcome(it, reason)
	log := it.startLog(reason)
	if reason == report.ReasonHealed && !entry.Recreating {
		log.before = nil
		log.drift = wholeObjectRemoved()
	}
	entry.Adopted = false
	entry.Finished = false
	entry.Failed = false
	log.applied = true
	u.writer.applied(it, want, answer, false)
	return nil
}

func createdOutcome(it *item, reason report.Reason) outcome {
	created := outcome{action: report.Created, reason: reason}
	if it.log != nil {
		created.reason = it.log.reason
	}
	switch {
	case it.entry.Recreating:
		created.action = report.Recreated
	case reason == report.ReasonHealed:
		created.reason = reason
	case reason == report.ReasonMissingNamespace:
		created.message = "created because objects need it"
	}
	return created
}

// update applies a template to an object that exists.
func (u *updater) update(ctx context.Context, it *item, decision plan.Decision) error {
	if u.writer.needsLive(it) {
		return u.writer.read(ctx, it)
	}
	if upgradeSecretFingerprint(u.job, it) {
		return nil
	}
	log := it.startLog(decision.Reason)
	takeover := ownFields
	if decision.Step == plan.Adopt {
		takeover = installersFields
		log.reason = decision.Reason
		it.memory.tookOver = true
	}
	want, retained, err := u.prepare(ctx, it, takeover)
	if err != nil {
		return err
	}
	if decision.Reason == report.ReasonHealed && log.drift == nil {
		if !u.findDrift(it, want, retained, decision.Step) {
			it.entry.Fingerprint = it.Object.Fingerprint
			it.entry.Retains = len(retained) > 0
			it.outcome = outcome{action: report.Unchanged}
			return nil
		}
	}
	if it.template.Mode == template.Exact && it.live != nil {
		if err := u.removeAdditions(ctx, it, want); err != nil {
			return err
		}
	}

	sentFor := it.Object.ResourceVersion
	answer, err := u.writer.update(ctx, it, want)
	if err != nil {
		u.noteIfInDoubt(it, outcome{action: report.Updated, reason: log.reason})
		return u.repairer.repair(ctx, it, want, err)
	}
	it.outcome = u.updatedOutcome(it, sentFor, answer)
	log.applied = true
	u.writer.applied(it, want, answer, len(retained) > 0)
	return nil
}

// prepare returns what to apply, and the paths at which that has the live object's values.
func (u *updater) prepare(ctx context.Context, it *item, takeover takeover) (want *unstructured.Unstructured, retained []objpath.Path, err error) {
	if it.live == nil {
		return u.job.desiredWithMarks(it), nil, nil
	}
	if err := takeFieldOwnership(ctx, u.writer, u.job, it, takeover); err != nil {
		return nil, nil, err
	}
	want = u.job.desired(it)
	retained, err = u.retainer.retain(ctx, it, want)
	if err != nil {
		return nil, nil, err
	}
	u.job.marker.mark(want, it.entry.Key)
	return want, retained, nil
}

// findDrift puts what a heal will change into the item's log. It returns
// false if only fields have changed that the cluster controls, so that no heal is needed.
func (u *updater) findDrift(it *item, want *unstructured.Unstructured, retained []objpath.Path, step plan.Step) bool {
	found := u.job.compareFields(it, want, retained)
	stored, live := it.entry.Fingerprint, it.Object.Fingerprint
	differs := found.Lost || len(found.Differing) > 0
	ruledDrift := stored.Ruled != live.Ruled && differs
	if step == plan.CheckRetained && !ruledDrift && len(found.Reordered) == 0 {
		return false
	}
	it.log.drift = slices.Concat(found.Drift, found.Reordered)
	it.log.differences = found.Differing
	return true
}

// updatedOutcome returns the outcome of an apply that was sent for one resourceVersion, and has succeeded.
func (u *updater) updatedOutcome(it *item, sentFor string, answer *unstructured.Unstructured) outcome {
	log := it.log
	updated := outcome{action: report.Updated, reason: log.reason}
	if log.repairedVersion != "" && log.reason == "" {
		updated.reason = report.ReasonRepaired
		updated.message = kube.OneLine(cmp.Or(log.removed, "what the template has emptied") + " stood in the way of the apply, and was removed first")
	}
	switch {
	case log.before == nil && answer.GetResourceVersion() == sentFor:
		return outcome{action: report.Unchanged}
	case log.before == nil || !diff.SameContent(log.before, answer):
		return updated
	case !it.templateChanged() || u.job.owned(log.before).SameApply(u.job.owned(answer)):
		return outcome{action: report.Unchanged}
	default:
		// A run that has not read the object reports this as an update, so every run and every plan does.
		updated.message = "no value changes, only the API version or which fields are the host's"
		return updated
	}
}

// removeAdditions removes the fields that others have added, for a template in exact mode.
func (u *updater) removeAdditions(ctx context.Context, it *item, want *unstructured.Unstructured) error {
	additions := u.job.unwantedAdditions(it, want)
	if len(additions) == 0 {
		return nil
	}
	next := it.live.DeepCopy()
	for _, added := range slices.Backward(additions) {
		added.Path.Delete(next.Object)
		it.log.drift = append(it.log.drift, added.Drift)
	}
	// The same write applies the template, because an added field may have replaced one that the object needs.
	if err := u.requests.rewrite(ctx, it, u.job.owned(next).Merge(want.Object)); err != nil {
		return err
	}
	return takeFieldOwnership(ctx, u.writer, u.job, it, ownFields)
}

// markOnly puts the owner's marks on an object, and leaves its content alone.
func (u *updater) markOnly(ctx context.Context, it *item, reason report.Reason) error {
	log := it.startLog(reason)
	if err := u.requests.patchMetadata(ctx, it, u.job.marker.ownPatch(it.entry.Key)); err != nil {
		return err
	}
	if reason == report.ReasonHealed {
		log.drift = marksChanged()
	}
	log.after = it.live
	it.memory.tookOver = true
	it.outcome = outcome{action: report.Updated, reason: reason}
	it.entry.UID = it.Object.UID
	it.entry.Applied = it.template.AppliedHash()
	it.entry.Claimed = false
	it.entry.Retains = true
	return nil
}

// restoreEmptiedMaps undoes in an answer what an apply does to a custom resource's map
// that the template has emptied: it turns that into a null. It reports whether there was one.
func restoreEmptiedMaps(it *item, answer, want *unstructured.Unstructured) bool {
	return !mark.Builtin(it.entry.Group) && fields.RestoreEmptied(answer.Object, want.Object)
}
