package room

import (
	"context"
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/base/backoff"
)

const (
	pageSize    = 250
	pageTimeout = 30 * time.Second
	// steadyAfter is how long a watch must have lasted for the back-off to start again.
	steadyAfter = time.Minute
)

var (
	retry = backoff.Policy{First: time.Second, Max: time.Minute, Jitter: 0.2}
	// pageSlots bounds the pages in memory when a manager connects to all of its members at once.
	pageSlots = make(chan struct{}, 32)
	idSeed    = maphash.MakeSeed()
)

// objectID is a hash of an object's UID, which would take more memory than all else that is kept.
type objectID uint64

func idOf(object metav1.Object) objectID {
	return objectID(maphash.String(idSeed, string(object.GetUID())))
}

// mirror keeps a small Item for each Object of one resource. An informer would keep each
// object's name, and all the objects of a list at once.
type mirror[Object metav1.Object, Item any] struct {
	resource string
	server   *cache.ListWatch
	// reduce returns false for an object that does not count.
	reduce func(Object) (Item, bool)
	// tried is closed when the first list has succeeded or failed.
	tried     chan struct{}
	markTried func()
	// version is where the next watch starts. It is empty if a list must come first. Only run uses it.
	version string

	mu    sync.Mutex
	items map[objectID]Item
	// problem says why items cannot be used.
	problem error
}

func newMirror[Object metav1.Object, Item any](client rest.Interface, resource, fieldSelector string, reduce func(Object) (Item, bool)) *mirror[Object, Item] {
	selectFields := func(options *metav1.ListOptions) { options.FieldSelector = fieldSelector }
	tried := make(chan struct{})
	return &mirror[Object, Item]{
		resource:  resource,
		server:    cache.NewFilteredListWatchFromClient(client, resource, metav1.NamespaceAll, selectFields),
		reduce:    reduce,
		tried:     tried,
		markTried: sync.OnceFunc(func() { close(tried) }),
		problem:   ErrNotCounted,
	}
}

// run lists once, and again only if the server no longer has the events since.
func (m *mirror[Object, Item]) run(ctx context.Context) {
	m.version = ""
	for attempts := 1; ; attempts++ {
		started := time.Now()
		err := m.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			m.version = ""
		} else if err != nil {
			m.noteFailure(ctx, err)
		}
		if time.Since(started) > steadyAfter {
			attempts = 1
		}
		select {
		case <-time.After(retry.Pause(attempts)):
		case <-ctx.Done():
			return
		}
	}
}

// follow returns when one watch has ended.
func (m *mirror[Object, Item]) follow(ctx context.Context) error {
	if m.version == "" {
		if err := m.list(ctx); err != nil {
			return err
		}
	}
	events, err := m.server.WatchWithContext(ctx, metav1.ListOptions{ResourceVersion: m.version, AllowWatchBookmarks: true})
	if err != nil {
		return err
	}
	defer events.Stop()
	m.setProblem(nil)
	for event := range events.ResultChan() {
		object, ok := event.Object.(Object)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		m.version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			m.update(object, event.Type == watch.Deleted)
		}
	}
	return nil
}

func (m *mirror[Object, Item]) update(object Object, deleted bool) {
	item, counts := m.reduce(object)
	m.mu.Lock()
	defer m.mu.Unlock()
	if counts && !deleted {
		m.items[idOf(object)] = item
	} else {
		delete(m.items, idOf(object))
	}
}

func (m *mirror[Object, Item]) list(ctx context.Context) error {
	items := map[objectID]Item{}
	var page metav1.ListMeta
	for more := true; more; more = page.Continue != "" {
		var err error
		page, err = m.listPage(ctx, page.Continue, items)
		if err != nil {
			return err
		}
	}
	m.version = page.ResourceVersion
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = items
	return nil
}

// listPage adds one page to items.
func (m *mirror[Object, Item]) listPage(ctx context.Context, token string, items map[objectID]Item) (metav1.ListMeta, error) {
	select {
	case pageSlots <- struct{}{}:
		defer func() { <-pageSlots }()
	case <-ctx.Done():
		return metav1.ListMeta{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	list, err := m.server.ListWithContext(ctx, metav1.ListOptions{Limit: pageSize, Continue: token})
	if err != nil {
		return metav1.ListMeta{}, err
	}
	page, err := meta.ListAccessor(list)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	err = meta.EachListItem(list, func(listed runtime.Object) error {
		object, ok := listed.(Object)
		if !ok {
			return fmt.Errorf("the list has a %T", listed)
		}
		if item, counts := m.reduce(object); counts {
			items[idOf(object)] = item
		}
		return nil
	})
	return metav1.ListMeta{ResourceVersion: page.GetResourceVersion(), Continue: page.GetContinue()}, err
}

// noteFailure keeps the items in use through an error that may pass, if there are any.
func (m *mirror[Object, Item]) noteFailure(ctx context.Context, err error) {
	klog.FromContext(ctx).V(1).Info("Cannot follow the cluster's room", "resource", m.resource, "err", err)
	if apierrors.IsForbidden(err) {
		m.setProblem(fmt.Errorf("its account may not list and watch %s", m.resource))
	} else if m.items == nil {
		m.setProblem(fmt.Errorf("its %s cannot be listed: %w", m.resource, err))
	}
}

func (m *mirror[Object, Item]) setProblem(problem error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problem = problem
	m.markTried()
}
