package subscription

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/timeline"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/source"
	"github.com/tplsync/tplsync/internal/status"
)

// historyTimeout bounds the reading, the writing or the deleting of one entry's content.
const historyTimeout = 30 * time.Second

// historian compares an attempt's objects with the history, and stores those that differ.
// It is the same for every target.
type historian struct {
	server client.Client
	events eventWriter
}

// knownContent is the fingerprint of one entry. With it a commit that changes nothing needs no read.
type knownContent struct {
	entry       int64
	fingerprint history.Fingerprint
}

// change is a candidate that differs from the newest entry.
type change struct {
	candidate history.Candidate
	commit    source.Commit
	// counts is nil if the differences are not known.
	counts *v1alpha1.Changes
	// mayDelete is set if the change needs approval under the policy OnPrune.
	mayDelete bool
}

// needsComparison reports whether an order has yet to be compared with the history.
func needsComparison(sub *v1alpha1.Subscription, id orderID) bool {
	return timeline.Limit(sub.Spec) > 0 && sub.Status.ComparedInputs != id.key()
}

// isBaseline reports whether an order was applied while the Subscription kept no history.
func isBaseline(sub *v1alpha1.Subscription, id orderID) bool {
	s := sub.Status
	isApplied := s.ObservedGeneration == sub.Generation && meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionApplied)
	return len(s.History) == 0 && isApplied && s.AppliedRevision == id.Revision
}

// compare returns nil if a candidate is no change.
func (h historian) compare(ctx context.Context, sub *v1alpha1.Subscription, candidate history.Candidate, res *result) (*change, error) {
	fingerprint := candidate.Fingerprint()
	newest := history.Newest(sub.Status)
	if newest != nil && res.known.entry == newest.Number && !isChange(sub.Spec, res.known.fingerprint, fingerprint) {
		return nil, nil
	}

	var previous history.Content
	isKnown := sub.Status.AppliedRevision == "" // Nothing has been applied, so every object is new.
	if newest != nil {
		var err error
		previous, isKnown, err = h.readEntry(ctx, sub, newest.Number)
		if err != nil {
			return nil, err
		}
	}
	if newest != nil && isKnown {
		res.known = knownContent{entry: newest.Number, fingerprint: previous.Fingerprint()}
		if !isChange(sub.Spec, res.known.fingerprint, fingerprint) {
			return nil, nil
		}
		isKnown = len(previous.Views) > 0 && !mayDeleteMore(sub.Spec, res.known.fingerprint, fingerprint)
	}

	found := &change{candidate: candidate}
	// If the commit is applied already, the change comes from the spec or from values.
	if newest == nil || candidate.Revision.Name != sub.Status.AppliedRevision {
		found.commit = candidate.Revision.Commit(ctx)
	}
	if isKnown && len(candidate.Views) > 0 {
		found.candidate.Changes = history.Compare(previous, candidate.Content)
		found.counts = history.Count(found.candidate.Changes)
	}
	var err error
	found.mayDelete, err = h.mayDelete(ctx, sub, found)
	return found, err
}

// isChange reports whether a candidate deserves an entry.
func isChange(spec v1alpha1.SubscriptionSpec, previous, candidate history.Fingerprint) bool {
	isForced := candidate.RenderRequest != "" && candidate.RenderRequest != previous.RenderRequest
	if isForced || mayDeleteMore(spec, previous, candidate) {
		return true
	}
	// The hub's render of a chart has new random values each time. Those of the members have not.
	if spec.Placement != nil && candidate.SameChart(previous) {
		return false
	}
	runsHooks := candidate.HasHooks && candidate.Release != previous.Release
	return runsHooks || !candidate.SameObjects(previous)
}

// readEntry returns false if an entry is not kept, or its content is lost.
func (h historian) readEntry(ctx context.Context, sub *v1alpha1.Subscription, number int64) (history.Content, bool, error) {
	entry := history.Find(sub.Status, number)
	if entry == nil {
		return history.Content{}, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	content, err := history.Read(ctx, h.server, sub, *entry)
	if errors.Is(err, history.ErrUnreadable) {
		klog.FromContext(ctx).V(1).Info("Cannot compare with the history", "cause", err)
		return history.Content{}, false, nil
	}
	return content, err == nil, err
}

// record stores a change, which may be nil, and returns the finding for it. Objects that
// cannot be stored cause a warning, because they must not keep a fix from being applied.
func (h historian) record(ctx context.Context, sub *v1alpha1.Subscription, found *change, res *result) timeline.Finding {
	finding := timeline.Finding{After: timeline.NewestNumber(sub.Status), Inputs: res.wanted.key()}
	if found == nil {
		return finding
	}
	entry := &v1alpha1.HistoryEntry{
		Number:   finding.After + 1,
		Revision: res.wanted.Revision,
		Time:     metav1.Now().Rfc3339Copy(),
		Subject:  status.Clip(found.commit.Subject),
		Author:   status.Clip(found.commit.Author),
		Changes:  found.counts,
		Outcome:  v1alpha1.OutcomeProgressing,
	}
	if history.IsBaseline(*entry) && !isBaseline(sub, res.wanted) {
		entry.Number++ // Entry 1 would have been what this change replaces.
	}
	finding.Entry = entry
	res.known = knownContent{entry: entry.Number, fingerprint: found.candidate.Fingerprint()}

	var err error
	entry.Content, err = h.store(ctx, sub, found.candidate)
	if ctx.Err() != nil {
		return timeline.Finding{} // The change will not be submitted.
	}
	if err != nil {
		message := "No rollback can return to revision " + entry.Revision + ", because its objects were not stored: " + err.Error()
		klog.FromContext(ctx).Info(message)
		h.events.warn(ctx, sub, v1alpha1.ReasonHistoryFailed, message)
	}
	return finding
}

func (h historian) store(ctx context.Context, sub *v1alpha1.Subscription, candidate history.Candidate) (*v1alpha1.HistoryContent, error) {
	content, err := candidate.WithArchive(ctx, sub)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	return history.Write(ctx, h.server, sub, content)
}

// statusWritten announces the changes that have been applied, and deletes the content of dropped entries.
func (h historian) statusWritten(ctx context.Context, sub *v1alpha1.Subscription, before, after v1alpha1.SubscriptionStatus) {
	for _, message := range timeline.Applied(before, after) {
		klog.FromContext(ctx).Info(message)
		h.events.inform(ctx, sub, v1alpha1.ReasonApplied, message)
	}
	if timeline.RollbackEntry(after) > timeline.RollbackEntry(before) {
		klog.FromContext(ctx).Info("Rolling back", "cause", timeline.RolledBack(after).Message)
	}

	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	if err := history.DeleteDropped(ctx, h.server, sub.Namespace, before.History, after.History); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot delete an old entry of the history; a later one will replace it")
	}
}
