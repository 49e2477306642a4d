package statesync

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// unservedRetry is the pause before a kind that is not served is listed again.
const unservedRetry = 5 * time.Second

// watcher keeps an objectCache up to date. The synchronizer's own watches cannot do that:
// they keep only fingerprints, and do not run as the Subscription's account.
type watcher struct {
	account string
	cluster client.WithWatch
	cache   *objectCache
	kinds   *kindFinder
	owners  *ownerReader
	secrets *secretCache
	wake    func()
	watches *runner.Group[scope]
	// queries says how each scope is watched.
	queries map[scope]query
}

// query is how a scope is listed.
type query struct {
	version string
	// withCreated also lists the objects that lack the host's label.
	withCreated bool
}

// scope is what one watch covers.
type scope struct {
	kind      schema.GroupKind
	namespace string
}

func scopeOf(key state.Key) scope {
	return scope{kind: schema.GroupKind{Group: key.Group, Kind: key.Kind}, namespace: key.Namespace}
}

func newWatcher(ctx context.Context, options Options, account string) (*watcher, error) {
	config := rest.CopyConfig(options.Cluster)
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if account != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(options.Host.Namespace, account)}
	}
	cluster, err := client.NewWithWatch(config, client.Options{})
	if err != nil {
		return nil, err
	}
	bounded := rest.CopyConfig(config)
	bounded.Timeout = discoveryTimeout
	apis, err := discovery.NewDiscoveryClientForConfig(bounded)
	if err != nil {
		return nil, err
	}
	owner := mark.NewOwner(fleet.SynchronizerID(options.Member), options.Host, "")
	return &watcher{
		account: account,
		cluster: cluster,
		cache:   newObjectCache(owner.Hash),
		wake:    options.Wake,
		watches: runner.NewGroup[scope](ctx),
		queries: map[scope]query{},
		kinds:   &kindFinder{discovery: apis, found: map[kindTarget][]schema.GroupVersionKind{}},
		owners:  &ownerReader{cluster: cluster, self: owner.Hash, origins: map[types.UID]origin{}},
		secrets: newSecretCache(ctx, cluster, options.Wake),
	}, nil
}

func (w *watcher) stop() {
	w.watches.Shutdown()
	w.secrets.watches.Shutdown()
}

// ensureWatches starts the watches that the objects and the rules need. It stops only those
// whose kind has gone, because an object's last state arrives after the object has left the order.
// It returns an error for each rule whose created objects cannot be watched.
func (w *watcher) ensureWatches(ctx context.Context, s snapshot, targetNamespace string) []error {
	w.cache.setRules(s.rules)
	wanted := map[scope]query{}
	for _, object := range s.host.Objects {
		at := scopeOf(reportedIdentity(object))
		unserved := object.Reason == report.ReasonUnknownKind || object.Reason == report.ReasonUnservedVersion
		if _, done := wanted[at]; !done && !unserved && s.rules.MayMatch(at.kind.Group, at.kind.Kind) {
			wanted[at] = query{version: schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).Version}
		}
	}
	// Another version of such a kind may be served now.
	unserved := w.cache.unservedScopes()
	if len(unserved) > 0 {
		clear(w.kinds.found)
	}
	var errs []error
	for i := range s.rules {
		if !s.rules[i].CoversCreated() {
			continue
		}
		kinds, err := w.kinds.find(&s.rules[i])
		if err != nil {
			errs = append(errs, fmt.Errorf("state[%d]: %w", i, err))
		}
		for _, kind := range kinds {
			at := scope{kind: kind.GroupKind(), namespace: targetNamespace}
			wanted[at] = query{version: cmp.Or(wanted[at].version, kind.Version), withCreated: true}
		}
	}
	for _, at := range unserved {
		if _, isWanted := wanted[at]; !isWanted {
			w.drop(at)
		}
	}
	for at, q := range wanted {
		if w.queries[at] != q {
			w.start(ctx, at, q)
		}
	}
	return errs
}

// drop ends the watch of a kind that has gone with its objects.
func (w *watcher) drop(at scope) {
	w.watches.Stop(at)
	delete(w.queries, at)
	w.cache.replace(at, nil)
}

// start replaces a scope's watch, and waits until its first list has succeeded or failed.
func (w *watcher) start(ctx context.Context, at scope, q query) {
	w.watches.Stop(at)
	w.queries[at] = q
	w.cache.setError(at, waitError{reason: "the objects with state have not been listed yet"})
	attempted := make(chan struct{})
	markAttempted := sync.OnceFunc(func() { close(attempted) })
	notify := func() {
		markAttempted()
		w.wake()
	}
	w.watches.Go(at, func(ctx context.Context) {
		runner.New().Run(ctx, func(ctx context.Context) (time.Duration, error) { return w.watch(ctx, at, q, notify) })
	})
	select {
	case <-attempted:
	case <-ctx.Done():
	}
}

// watch lists and watches a scope once. It calls notify after each change to the cache.
func (w *watcher) watch(ctx context.Context, at scope, q query, notify func()) (time.Duration, error) {
	list, options := w.list(at, q)
	listed := func() {
		w.cache.replace(at, list.Items)
		list.Items = nil
		notify()
	}
	changed := func(object *unstructured.Unstructured, deleted bool) {
		w.cache.update(object, deleted)
		notify()
	}
	again, err := runner.Follow(ctx, w.cluster, list, listed, changed, options...)
	if err == nil || ctx.Err() != nil {
		return again, err
	}
	if isUnserved(err) && q.withCreated {
		// Only discovery can tell whether the kind has gone, or just this version.
		w.cache.setError(at, fmt.Errorf("following %s: %w", at.kind, errUnservedVersion))
		notify()
		return unservedRetry, nil
	}
	if isUnserved(err) {
		listed() // The kind is gone, so its objects are too.
		return unservedRetry, nil
	}
	err = fmt.Errorf("following %s: %w", at.kind, fleet.Redact(err))
	w.cache.setError(at, err)
	notify()
	return again, err
}

// verify lists the objects again, and returns a waitError if the snapshot is out of date.
func (w *watcher) verify(ctx context.Context, s snapshot) error {
	outOfDate := waitError{reason: "an object has just changed", recheck: time.Second}
	unconfirmed := map[state.Key]stateObject{}
	for _, object := range s.live {
		unconfirmed[state.IdentityOf(object.Unstructured)] = object
	}
	for at, q := range w.queries {
		list, options := w.list(at, q)
		err := w.cluster.List(ctx, list, options...)
		if isUnserved(err) && q.withCreated {
			return fmt.Errorf("listing %s: %w", at.kind, errUnservedVersion)
		}
		if err != nil && !isUnserved(err) {
			return fmt.Errorf("listing %s: %w", at.kind, fleet.Redact(err))
		}
		for _, object := range list.Items {
			identified, isOthers := w.cache.identify(&object)
			rule := ruleFor(s.rules, identified)
			if rule == nil || isOthers || s.others[object.GetUID()] {
				continue
			}
			cached, known := unconfirmed[state.IdentityOf(&object)]
			if !known || cached.GetUID() != object.GetUID() || !sameState(rule, cached.Unstructured, &object) {
				return outOfDate
			}
			delete(unconfirmed, state.IdentityOf(&object))
		}
	}
	if len(unconfirmed) > 0 {
		return outOfDate
	}
	return nil
}

func (w *watcher) list(at scope, q query) (*unstructured.UnstructuredList, []client.ListOption) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: at.kind.Group, Version: q.version, Kind: at.kind.Kind + "List"})
	if q.withCreated {
		return list, []client.ListOption{client.InNamespace(at.namespace)}
	}
	owned := client.MatchingLabels{extension.LabelOwner: string(w.cache.owner)}
	return list, []client.ListOption{client.InNamespace(at.namespace), owned}
}

func isUnserved(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
