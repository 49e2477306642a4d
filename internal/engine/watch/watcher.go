package watch

import (
	"context"
	"sync"
	"time"
	"unique"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/base/backoff"
	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/extension"
)

// relistBackoff and backoffReset are client-go's values for an informer.
var relistBackoff = backoff.Policy{First: 800 * time.Millisecond, Max: 30 * time.Second, Jitter: 1}

const (
	// backoffReset is how long a watch must last for earlier failures to be forgotten.
	backoffReset = 2 * time.Minute
	// refusalGrace is how long a watch that was once granted must be refused before it
	// counts as denied. An API server that is starting refuses everybody for a moment.
	refusalGrace = 30 * time.Second
)

// watcher lists and watches one scope, and keeps its View up to date.
type watcher struct {
	set   *Set
	scope Scope
	view  *View
	// granted is set once the server has granted a watch.
	granted bool
	// refusedSince is the time of the first refusal since the last grant, or zero.
	refusedSince time.Time
}

// start begins to watch a scope in the background.
func (s *Set) start(scope Scope) *View {
	ctx, stop := context.WithCancel(s.ctx)
	w := &watcher{set: s, scope: scope, view: &View{stop: stop, attempted: make(chan struct{})}}
	s.running.Go(func() { w.run(ctx) })
	return w.view
}

// run lists and watches until ctx ends or the scope is denied. It has its own loop around
// the reflector, because the reflector's loop only logs errors.
func (w *watcher) run(ctx context.Context) {
	log := klog.FromContext(ctx).WithValues("resource", w.scope.Resource, "namespace", w.scope.Namespace)
	log.V(3).Info("Watch started")
	defer log.V(3).Info("Watch stopped")
	markAttempted := sync.OnceFunc(func() { close(w.view.attempted) })
	defer markAttempted()
	reflector := w.newReflector(log, markAttempted)

	for failures := 1; ctx.Err() == nil; failures++ {
		started := time.Now()
		if err := reflector.ListAndWatchWithContext(ctx); err != nil {
			log.V(2).Info("Cannot watch", "cause", kube.Describe(err, false))
			if w.isDenied(err) {
				w.set.deny(w.scope, w.view)
				return
			}
			markAttempted()
		}
		if time.Since(started) > backoffReset {
			failures = 1
		}
		select {
		case <-time.After(relistBackoff.Pause(failures)):
		case <-ctx.Done():
		}
	}
}

func (w *watcher) newReflector(log klog.Logger, markAttempted func()) *cache.Reflector {
	requests := &cache.ListWatch{ListWithContextFunc: w.list, WatchFuncWithContext: w.watch}
	store := &store{
		view:    w.view,
		log:     log,
		observe: w.observe,
		changed: w.set.listener.Changed,
		edited:  w.set.listener.Edited,
		listed: func() {
			// An object that came and went before the list is in no event.
			w.set.reportMissed(w.scope)
			markAttempted()
		},
	}
	return cache.NewReflectorWithOptions(
		cache.ToListWatcherWithWatchListSemantics(requests, kube.NoStreamedLists{}),
		&unstructured.Unstructured{},
		store,
		cache.ReflectorOptions{Name: w.scope.Resource.String(), Logger: &log},
	)
}

// isDenied notes an error, and reports whether it is a refusal that is going to last.
func (w *watcher) isDenied(err error) bool {
	if !apierrors.IsForbidden(err) && !apierrors.IsMethodNotSupported(err) {
		return false
	}
	if w.refusedSince.IsZero() {
		w.refusedSince = time.Now()
	}
	return !w.granted || time.Since(w.refusedSince) > refusalGrace
}

func (w *watcher) selector() string { return extension.LabelSynchronizer + "=" + w.set.observer.ID }

// list ignores the reflector's options, which allow a stale list and ask for it whole.
// It reads the current state page by page, and keeps only what it observes of each object.
func (w *watcher) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	list := &metainternal.List{}
	target := kube.Target{Resource: w.scope.Resource, Namespace: w.scope.Namespace}
	options := kube.ListOptions{Selector: w.selector(), Version: list.SetResourceVersion}
	err := w.set.client.List(ctx, target, options, func(live *unstructured.Unstructured) bool {
		list.Items = append(list.Items, w.observe(live))
		return true
	})
	return list, err
}

func (w *watcher) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector = w.selector()
	events, err := w.set.dynamic.Resource(w.scope.Resource).Namespace(w.scope.Namespace).Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	w.granted = true
	w.refusedSince = time.Time{}
	return events, nil
}

func (w *watcher) observe(live *unstructured.Unstructured) *cachedObject {
	cached := &cachedObject{}
	cached.name.Namespace = unique.Make(live.GetNamespace()).Value()
	cached.name.Name = live.GetName()
	err := panics.Catch(w.set.ctx, func() error {
		cached.Object = *w.set.observer.Observe(live, "")
		return nil
	})
	if err != nil {
		cached.panicked = true
		cached.Object = observe.Object{
			UID:             live.GetUID(),
			ResourceVersion: live.GetResourceVersion(),
			Owner:           mark.Hash(live.GetLabels()[extension.LabelOwner]),
			Details:         &observe.Details{},
		}
	}
	return cached
}
