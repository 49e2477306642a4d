package run

import (
	"context"
	"slices"
	"time"

	"github.com/tplsync/tplsync/internal/engine/discovery"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/internal/engine/run/retry"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// definitionTimeout bounds the wait for the run's own CRDs to be served.
const definitionTimeout = 20 * time.Second

// liveWaiter is the waiter of a live run.
type liveWaiter struct {
	job      *job
	record   *record.Record
	list     *worklist
	kinds    *kindTracker
	observer *observer
}

// discoverKinds leaves the kinds of the order's own CRDs to awaitDefinitions.
func (w *liveWaiter) discoverKinds(ctx context.Context, templates []*template.Template) error {
	definitions := definitionsOf(templates)
	return w.kinds.refreshIf(ctx, templates, func(t *template.Template) bool {
		return !w.kinds.serves(t) && definitions[t.GroupVersionKind().GroupKind()] == nil
	})
}

// awaitDefinitions rediscovers until the cluster serves what the stage's CRDs now define.
func (w *liveWaiter) awaitDefinitions(ctx context.Context, stage []*item) bool {
	var changed []*item
	for _, it := range stage {
		if it.outcome.wrote() || w.isNewerThanDiscovery(it) {
			changed = append(changed, it)
		}
	}
	w.kinds.markRedefined(changed)
	changesKinds := slices.ContainsFunc(changed, func(it *item) bool {
		return it.template.Defines != nil || it.entry.GroupKind == mark.APIService
	})
	if !changesKinds {
		return len(changed) > 0
	}
	w.kinds.await(ctx, definitionTimeout, func(kinds *discovery.Kinds) bool {
		return !slices.ContainsFunc(changed, func(it *item) bool {
			return it.template.Defines != nil && !servesExactly(kinds, it.template.Defines)
		})
	})
	w.kinds.expectLag()
	for _, it := range w.list.all() {
		if !it.outcome.decided() && !mark.Builtin(it.entry.Group) {
			w.resolveAgain(it)
		}
	}
	return true
}

// isNewerThanDiscovery reports whether an order finds a CRD in place that the last discovery does not have.
func (w *liveWaiter) isNewerThanDiscovery(it *item) bool {
	inPlace := it.outcome.action.Done() && it.outcome.action != report.Kept
	return w.job.cause == Ordered && inPlace && it.template.Defines != nil && !servesExactly(w.kinds.current, it.template.Defines)
}

// resolveAgain gives an item the resource that the run's new discovery has for it.
func (w *liveWaiter) resolveAgain(it *item) {
	if !it.isWanted() {
		w.setResource(it, it.nearestResource(w.kinds.current))
		return
	}
	if !template.Addressable(it.entry.Key) {
		return
	}
	resource, served := w.kinds.current.Exact(it.template.GroupVersionKind())
	if served && !it.fitsScope(resource) {
		// The item's key was guessed, or came from an earlier CRD of that name. The next run has the right one.
		it.outcome = waitingf(report.ReasonUnknownKind, "its kind has only just appeared")
		return
	}
	if served && it.entry.Resource == "" {
		it.entry.Resource = resource.GVR.Resource
		w.record.Intend(it.entry)
	}
	w.setResource(it, resource)
}

func (w *liveWaiter) setResource(it *item, resource discovery.Resource) {
	if resource != it.resource {
		it.resource = resource
		it.Observed = plan.Observed{}
		it.watched = w.observer.wouldWatch(resource)
	}
}

// awaitDeletions lets discovery catch up with the CRDs and APIServices that are gone.
// An APIService that never answered would otherwise keep every Namespace from being checked.
func (w *liveWaiter) awaitDeletions(ctx context.Context, deleted []*item) []string {
	var apiGroups []string
	changesKinds := false
	for _, it := range deleted {
		if it.outcome.action != report.Pruned {
			continue
		}
		if it.stage == plan.Admission {
			w.kinds.expectLag()
		}
		switch it.entry.GroupKind {
		case mark.CRD:
			changesKinds = true
		case mark.APIService:
			changesKinds = true
			apiGroups = append(apiGroups, apiServiceGroup(it.entry.Name))
		}
	}
	if changesKinds {
		w.kinds.await(ctx, retry.ServerLag, func(kinds *discovery.Kinds) bool { return !slices.ContainsFunc(apiGroups, kinds.Failed) })
	}
	return nil
}

func (w *liveWaiter) waveBlock(wave []*item) outcome { return waveBlock(wave, w.job.self()) }

func (w *liveWaiter) healthBlock(wanted []*item) outcome { return healthBlock(wanted, w.job.self()) }

func (w *liveWaiter) firstNotHealthy(wanted []*item) *item {
	var first *item
	for _, it := range wanted {
		health := it.awaitedHealth(w.job.self())
		switch {
		case it.forgotten || isHealthy(health):
		case health == report.Unhealthy:
			return it
		case first == nil:
			first = it
		}
	}
	return first
}
