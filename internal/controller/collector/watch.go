package collector

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/feedback"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/extension"
)

const (
	// firstListWait is how long an acknowledgement waits for new watches, so that one write has both.
	firstListWait = 2 * time.Second
	// outageGrace is how long the last values stay while a scope cannot be read. If the whole
	// member is down, the watches end before that, and the hub keeps what it was last told.
	outageGrace = time.Minute
)

// watcher keeps an objectCache up to date. The synchronizer's own watches cannot do that:
// they keep only fingerprints, and do not run as the Subscription's account.
type watcher struct {
	rules   feedback.Rules
	cluster client.WithWatch
	owner   mark.Hash
	cache   *objectCache
	watches *runner.Group[feedback.Scope]
	watched sets.Set[feedback.Scope]
}

func newWatcher(ctx context.Context, options Options, s settings) (*watcher, error) {
	config := rest.CopyConfig(options.Cluster)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if s.account != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(options.Host.Namespace, s.account)}
	}
	cluster, err := client.NewWithWatch(config, client.Options{})
	if err != nil {
		return nil, err
	}
	rules := feedback.Parse(s.rules, s.targetNamespace)
	return &watcher{
		rules:   rules,
		cluster: cluster,
		owner:   mark.NewOwner(fleet.SynchronizerID(options.Member), options.Host, "").Hash,
		cache:   &objectCache{rules: rules, wake: options.Wake, listings: map[feedback.Scope]*listing{}},
		watches: runner.NewGroup[feedback.Scope](ctx),
	}, nil
}

// ensureWatches watches exactly these scopes. It waits a short while for the first answers.
func (w *watcher) ensureWatches(ctx context.Context, scopes sets.Set[feedback.Scope]) {
	for at := range w.watched.Difference(scopes) {
		w.watches.Stop(at)
		w.cache.remove(at)
	}
	var attempts []<-chan struct{}
	for at := range scopes.Difference(w.watched) {
		attempts = append(attempts, w.start(at))
	}
	w.watched = scopes

	ctx, cancel := context.WithTimeout(ctx, firstListWait)
	defer cancel()
	for _, attempted := range attempts {
		select {
		case <-attempted:
		case <-ctx.Done():
		}
	}
}

// start returns a channel that is closed once the watch has opened, or failed to.
func (w *watcher) start(at feedback.Scope) <-chan struct{} {
	attempted := make(chan struct{})
	s := &scopeWatch{watcher: w, at: at, markAttempted: sync.OnceFunc(func() { close(attempted) })}
	w.cache.add(at)
	w.watches.Go(at, func(ctx context.Context) { runner.New().Run(ctx, s.step) })
	return attempted
}

// scopeWatch is the loop for one scope.
type scopeWatch struct {
	watcher       *watcher
	at            feedback.Scope
	markAttempted func()
	// failingSince is zero if the last watch has opened.
	failingSince time.Time
}

// step lists and watches the scope once.
func (s *scopeWatch) step(ctx context.Context) (time.Duration, error) {
	defer s.markAttempted()
	cache := s.watcher.cache
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(s.at.Kind.GroupVersion().WithKind(s.at.Kind.Kind + "List")) // The kind itself may end in List.
	if s.failingSince.IsZero() {
		s.failingSince = time.Now()
	}

	// The list counts only once the watch is open. Otherwise the values would come and go with
	// each attempt of an account that may list and not watch.
	cluster := notifyingClient{WithWatch: s.watcher.cluster, opened: func() {
		s.failingSince = time.Time{}
		cache.replace(s.at, list.Items)
		list.Items = nil
		s.markAttempted()
	}}
	changed := func(object *unstructured.Unstructured, deleted bool) { cache.update(s.at, object, deleted) }
	owned := client.MatchingLabels{extension.LabelOwner: string(s.watcher.owner)}
	again, err := runner.Follow(ctx, cluster, list, func() {}, changed, client.InNamespace(s.at.Namespace), owned)
	if err == nil || ctx.Err() != nil {
		return again, err
	}

	switch {
	case apierrors.IsForbidden(err):
		cache.fail(s.at, "feedback needs list and watch: "+kube.Describe(err, false))
	case !s.failingSince.IsZero() && time.Since(s.failingSince) > outageGrace:
		cache.fail(s.at, "it cannot be read: "+kube.Describe(err, false))
	}
	return again, fmt.Errorf("following %s for feedback: %w", s.at.Kind.GroupKind(), err)
}

// notifyingClient calls opened for each watch that the server accepts.
type notifyingClient struct {
	client.WithWatch
	opened func()
}

func (c notifyingClient) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	events, err := c.WithWatch.Watch(ctx, list, options...)
	if err == nil {
		c.opened()
	}
	return events, err
}
