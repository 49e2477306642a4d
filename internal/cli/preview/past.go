package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/subrender"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// baseline is what a cluster was last given. The zero value is nothing.
type baseline struct {
	// objects have their namespace filled in.
	objects []*unstructured.Unstructured
	// undivided has them with all replicas, since another share runs no hook.
	undivided []*unstructured.Unstructured
	secrets   []string
	// release has the state of a chart. With it an unchanged chart keeps its random values, as it does in the manager.
	release release.Stored
}

// past finds the earlier revisions of one Subscription, each once. It is safe for concurrent use.
type past struct {
	// fromHistory and fromSource take the name of a revision that was delivered, or "" for the newest.
	fromHistory, fromSource func(revision string) (*subrender.Resolved, error)
}

// pastOf makes no request yet. takesBase says whether the base revision stands for the Subscription's own.
func (e evaluator) pastOf(ctx context.Context, n *node, takesBase bool) *past {
	was := n.was
	renderer := sync.OnceValues(func() (*subrender.Renderer, error) {
		rights, err := e.hub.ownRights(ctx, was)
		return e.before.As(rights.account), err
	})
	return &past{
		fromHistory: memoize(func(revision string) (*subrender.Resolved, error) {
			entry := entryOf(was.Status, revision)
			if entry == nil {
				return nil, errors.New("it has no history")
			}
			content, err := history.Read(ctx, e.hub.client, was, *entry)
			if err != nil {
				return nil, err
			}
			before, err := renderer()
			if err != nil {
				return nil, err
			}
			return before.Restore(ctx, was, content)
		}),
		fromSource: memoize(func(revision string) (*subrender.Resolved, error) {
			at := pipeline.Substitute{Ref: revision}
			if e.hub == nil && takesBase {
				at = e.change.base
			}
			before, err := renderer()
			if err != nil {
				return nil, err
			}
			return before.Resolve(ctx, was, at, nil)
		}),
	}
}

// entryOf returns the newest entry of a revision, or else the newest: a commit that changes no object has none.
func entryOf(status v1alpha1.SubscriptionStatus, revision string) *v1alpha1.HistoryEntry {
	i := slices.IndexFunc(status.History, func(entry v1alpha1.HistoryEntry) bool { return entry.Revision == revision })
	if i < 0 {
		return history.Newest(status)
	}
	return &status.History[i]
}

func memoize[T any](find func(string) (T, error)) func(string) (T, error) {
	var found sync.Map
	return func(name string) (T, error) {
		once, _ := found.LoadOrStore(name, sync.OnceValues(func() (T, error) { return find(name) }))
		return once.(func() (T, error))()
	}
}

// baseline returns what a cluster has, with its share.
func (e evaluator) baseline(ctx context.Context, q question, to subrender.Target) (baseline, error) {
	last, err := e.lastSent(ctx, q, to)
	if err != nil {
		return baseline{}, err
	}
	last.undivided = last.objects
	last.objects, _, err = q.withShare(last.objects, q.target.shareBefore)
	if isVacated(q.target.shareBefore) {
		last.undivided = last.objects
	}
	return last, err
}

// lastSent returns the best account of what a cluster was sent that the caller can get: the member's
// payload, the Subscription's history, or else the source at the revision that was applied.
func (e evaluator) lastSent(ctx context.Context, q question, to subrender.Target) (baseline, error) {
	if !q.target.had {
		return baseline{}, nil
	}
	if e.hub == nil {
		return rebuild(ctx, q, to, q.past.fromSource, "")
	}

	delivered := ""
	applied := q.node.was.Status.AppliedRevision
	if delivery := q.target.delivery; delivery != nil {
		delivered = delivery.Spec.Revision
		applied = delivered
		if last, err := e.fromPayload(ctx, q); err == nil {
			return last, nil
		}
	}
	if applied == "" && len(q.node.was.Status.History) == 0 {
		return baseline{}, nil
	}
	last, historyErr := rebuild(ctx, q, to, q.past.fromHistory, delivered)
	if historyErr == nil {
		return last, nil
	}
	last, sourceErr := rebuild(ctx, q, to, q.past.fromSource, applied)
	if sourceErr != nil {
		return baseline{}, fmt.Errorf("the last delivery is not known: %w, and its revision cannot be rendered again: %w", historyErr, sourceErr)
	}
	return last, nil
}

func (e evaluator) fromPayload(ctx context.Context, q question) (baseline, error) {
	delivery := q.target.delivery
	if delivery.Spec.Payload.Chart {
		return baseline{}, errors.New("the member renders the chart itself")
	}
	content, err := payload.Read(ctx, e.hub.client, delivery)
	if err != nil {
		return baseline{}, err
	}
	delivered := &v1alpha1.Subscription{Spec: v1alpha1.SubscriptionSpec{TargetNamespace: delivery.Spec.TargetNamespace}}
	objects, err := e.before.WithNamespaces(delivered, content.Templates)
	return baseline{objects: objects, secrets: content.Secrets}, err
}

// rebuild renders an earlier revision. A chart is rendered as an upgrade, like the one that follows it.
func rebuild(ctx context.Context, q question, to subrender.Target, find func(string) (*subrender.Resolved, error), revision string) (baseline, error) {
	earlier, err := find(revision)
	if err != nil {
		return baseline{}, err
	}
	stored := release.Stored{Host: q.node.key, Installed: true}
	to.Member = q.target.memberBefore
	to.Selector = q.target.selector
	to.Release = func(context.Context) (release.Stored, error) { return stored, nil }
	build, err := earlier.Build(ctx, to)
	if err != nil {
		return baseline{}, err
	}
	last := baseline{objects: build.Objects, secrets: build.Secrets, release: stored}
	if build.Release != nil {
		var order synchronizer.Order
		build.Release.Configure(&order)
		last.release.State = order.Attachment
	}
	return last, nil
}
