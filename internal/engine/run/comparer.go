package run

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/internal/engine/fields"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/kube/objpath"
	"github.com/tplsync/tplsync/pkg/report"
)

// comparer reports the drift of an order that does not heal. It writes nothing.
type comparer struct {
	job      *job
	retainer retainer
	// missingKinds are those whose CRDs others have deleted.
	missingKinds []schema.GroupKind
}

// compare gives an item that has just been read its outcome.
func (c *comparer) compare(ctx context.Context, it *item) error {
	if upgradeSecretFingerprint(c.job, it) {
		return nil
	}
	drift, err := c.driftOf(ctx, it)
	switch {
	case err != nil:
		return err
	case len(drift) == 0:
		it.outcome = outcome{action: report.Unchanged}
	case it.Object != nil && it.Object.Terminating:
		it.outcome = leftDrifted(terminating(it.Object).message, drift)
	default:
		it.outcome = leftDrifted(describeDrift(drift), drift)
	}
	it.outcome.compared = true
	return nil
}

// driftOf returns the differences that a heal would undo. If there are none, it brings the item's entry up to date.
func (c *comparer) driftOf(ctx context.Context, it *item) ([]report.Drift, error) {
	live := it.Object
	if live == nil || live.Terminating {
		return wholeObjectRemoved(), nil
	}
	if live.Owner != c.job.self() || live.Unlabelled {
		return marksChanged(), nil
	}
	want := c.job.desired(it)
	retained, err := c.retainer.retain(ctx, it, want)
	if err != nil {
		return nil, err
	}
	c.job.marker.mark(want, it.entry.Key)
	found := c.job.compareFields(it, want, retained)

	drift := slices.Concat(found.Drift, found.Reordered)
	if len(drift) == 0 && !found.Lost && live.Fingerprint.Core != it.entry.Fingerprint.Core {
		drift = found.Differing // The editor has used the owner's field manager.
	}
	if it.template.Mode == template.Exact {
		for _, added := range c.job.unwantedAdditions(it, want) {
			drift = append(drift, added.Drift)
		}
	}
	if len(drift) > 0 {
		return drift, nil
	}

	it.entry.UID = live.UID
	// A field that an editor has changed back stays the editor's, so the new fingerprint would miss its next change.
	if !found.Lost {
		it.entry.Fingerprint = live.Fingerprint
		it.entry.Retains = len(retained) > 0
	}
	return nil, nil
}

// noteMissingKinds follows a stage with CRDs.
func (c *comparer) noteMissingKinds(stage []*item) {
	for _, it := range stage {
		if it.template.Defines != nil && it.Object == nil && it.outcome.isLeftDrifted() {
			c.missingKinds = append(c.missingKinds, it.template.Defines.Kind)
		}
	}
}

// wentWithItsKind reports whether an object's CRD is missing, and stays so.
func (c *comparer) wentWithItsKind(it *item) bool {
	return slices.Contains(c.missingKinds, it.entry.GroupKind)
}

// markNeeded marks the Namespaces and CRDs that changed templates and pending hooks need.
func markNeeded(wanted, hooks []*item) {
	namespaces := sets.New[mark.Key]()
	kinds := sets.New[schema.GroupKind]()
	need := func(it *item) {
		namespaces.Insert(namespaceKey(it.entry.Namespace))
		kinds.Insert(it.entry.GroupKind)
	}
	for _, it := range wanted {
		if it.isOpen() && it.templateChanged() {
			need(it)
		}
	}
	for _, it := range hooks {
		if it.isPendingHook() && it.hook.Phase != template.OnFailure {
			need(it)
		}
	}
	for _, it := range wanted {
		defines := it.template.Defines
		it.isNeeded = namespaces.Has(it.entry.Key) || defines != nil && kinds.Has(defines.Kind)
	}
}

// reportsDriftOf reports whether this run leaves an item's drift unhealed.
func (j *job) reportsDriftOf(it *item) bool {
	return j.spec.ReportDrift && !j.healsOnce && !it.memory.owesHeal
}

// stillOwesHeal reports whether a heal that was asked for has failed for an item, and may succeed later.
func (j *job) stillOwesHeal(it *item) bool {
	wasOwed := j.healsOnce || it.memory.owesHeal
	return wasOwed && it.outcome.action == report.Failed && it.outcome.transient
}

// compareFields compares an object that has just been read with what would be applied to it.
func (j *job) compareFields(it *item, want *unstructured.Unstructured, retained []objpath.Path) fields.Comparison {
	found := j.owned(it.live).Compare(want.Object, retained)
	if it.entry.Fingerprint.Order == it.Object.Fingerprint.Order {
		found.Reordered = nil // The server gave the lists this order when we applied them.
	}
	return found
}

// unwantedAdditions returns the fields that exact mode removes from an object that has just been read.
func (j *job) unwantedAdditions(it *item, want *unstructured.Unstructured) []fields.Addition {
	additions := j.owned(it.live).Additions(j.rules.For(want), observe.DriftingManagers(template.Exact))
	return slices.DeleteFunc(additions, func(added fields.Addition) bool {
		_, wanted := added.Path.Get(want.Object)
		return wanted
	})
}
