package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/cli/subrender"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/pkg/report"
)

// compare works out an outcome from two lists of objects, and asks the cluster about none of them.
func (e evaluator) compare(ctx context.Context, q question, basis Basis) *outcome {
	o := e.newOutcome(q, basis)
	var to subrender.Target
	if q.node.spec().Spec.Placement == nil {
		to.Cluster = cmp.Or(q.rights.account, e.options.Cluster)
	}
	o.last, o.err = e.baseline(ctx, q, to)
	o.secrets = append(o.secrets, o.last.secrets...)
	if basis == BaseRevision && q.target.gets && isBroken(o.err) {
		o.notes = append(o.notes, "every object counts as new and no prune is shown, because the base revision does not render: "+o.err.Error())
		o.err = nil
	}
	if o.err != nil && basis == BaseRevision {
		o.err = fmt.Errorf("the base revision: %w", o.err)
	}
	if o.err != nil {
		return o
	}
	if isVacated(q.target.share) {
		o.err = o.compareVacating()
		return o
	}
	if !q.target.gets {
		o.noteScalingDown()
		o.entries = removalEntries(o.last.objects, q, o.secrets)
		return o
	}

	to.Release = func(context.Context) (release.Stored, error) {
		stored := o.last.release
		stored.Host = q.node.key
		return stored, nil
	}
	build, err := o.build(ctx, to)
	if err != nil {
		o.err = err
		return o
	}
	wanted, err := o.shared(build)
	if err != nil {
		o.err = err
		return o
	}
	o.entries = differences(o.last.objects, wanted, q.node.sub.Spec.Prune, o.secrets)
	if startsChange(o.last.undivided, build) {
		o.entries = append(o.entries, hookEntries(build.Objects, operationOf(q))...)
	}
	if q.node.sub.Status.Rollback != nil {
		o.note("the adopted objects that the rollback has kept are pruned unless this wants them, which is not shown")
	}
	if build.Release != nil && build.Release.Action == release.Upgrade && to.Cluster == nil {
		o.notes = append(o.notes, "the chart's lookups find nothing here, so values that it generates only once are shown as changed")
	}
	return o
}

// isBroken reports whether an error lies in a revision's own files. The change may be the fix, so it must not fail for that.
func isBroken(err error) bool {
	switch failure.ReasonOf(err) {
	case v1alpha1.ReasonRenderFailed, v1alpha1.ReasonPatchFailed, v1alpha1.ReasonSubstitutionFailed, v1alpha1.ReasonPathNotFound:
		return failure.ClassOf(err) != failure.Transient
	default:
		return false
	}
}

// differences has an entry for each object that is no hook, the wanted ones first.
func differences(before, after []*unstructured.Unstructured, prune v1alpha1.PrunePolicy, secrets []string) []*entry {
	before = filter(before, isOrdinary)
	after = filter(after, isOrdinary)
	oldContent := history.Content{Views: []history.View{{Objects: before}}, Secrets: secrets}
	newContent := history.Content{Views: []history.View{{Objects: after}}}

	var entries []*entry
	wanted := map[mark.Key]*entry{}
	for _, object := range after {
		e := entryFor(object, report.Unchanged)
		wanted[e.key()] = e
		entries = append(entries, e)
	}
	for _, difference := range history.Diff(oldContent, newContent) {
		found := newEntry(difference.Object)
		e := wanted[found.key()]
		switch {
		case e == nil:
			entries = append(entries, leaving(found, difference.Before, prune))
		case found.Action == report.Updated && mark.Mode(e.template.GetLabels(), e.template.GetAnnotations()) == "create-only":
		default:
			e.Action = found.Action
			e.before = difference.Before
			e.after = difference.After
		}
	}
	return entries
}

func isOrdinary(object *unstructured.Unstructured) bool {
	return !mark.IsHook(object.GetAnnotations()) && !mark.IsArgoSkip(object.GetAnnotations())
}

func entryFor(template *unstructured.Unstructured, action report.Action) *entry {
	k := keyOf(template)
	object := Object{APIVersion: template.GetAPIVersion(), Kind: k.Kind, Namespace: k.Namespace, Name: k.Name, Action: action}
	return &entry{Object: object, template: template}
}

// leaving completes the entry of an object that is no longer wanted. It is Kept if it has a keep mark.
func leaving(e *entry, before *unstructured.Unstructured, prune v1alpha1.PrunePolicy) *entry {
	e.isLeaving = true
	e.before = before
	switch kind := e.key().GroupKind; {
	case prune == v1alpha1.PruneNever:
		e.Action = report.Kept
		e.Reason = report.ReasonPolicy
	case e.Action == report.Kept:
		e.Action = report.Released
		e.Reason = report.ReasonPolicy
	case kind == mark.Namespace || kind == mark.CRD:
		e.Message = "unless it still holds other objects"
	}
	return e
}

// removalEntries is for a cluster that loses the whole Subscription.
func removalEntries(objects []*unstructured.Unstructured, q question, secrets []string) []*entry {
	entries := differences(objects, nil, v1alpha1.PruneAfterSuccess, secrets)
	if q.releasesAll() {
		for _, e := range entries {
			e.Action = report.Released
			e.Reason = report.ReasonPolicy
			e.Message = ""
		}
		return entries
	}
	if q.skipsDeleteHooks() {
		return entries
	}
	return append(entries, hookEntries(objects, purge)...)
}

// startsChange reports whether the hooks run: when a chart is rendered anew, or else when any template changes.
func startsChange(before []*unstructured.Unstructured, after subrender.Build) bool {
	if after.Release != nil {
		return after.Release.Action != release.Keep
	}
	fingerprint := func(objects []*unstructured.Unstructured) history.Fingerprint {
		view := history.View{Objects: slices.Clone(objects)}
		for i, object := range objects {
			view.Objects[i] = mark.WithoutRules(object)
		}
		return history.Content{Views: []history.View{view}}.Fingerprint()
	}
	return !fingerprint(before).SameObjects(fingerprint(after.Objects))
}
