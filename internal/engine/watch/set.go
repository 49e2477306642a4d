// Package watch lists and watches each kind in use, filtered by the synchronizer's
// label and with the synchronizer's own rights. It caches what package observe makes
// of each object, not the object itself. It writes nothing.
package watch

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// Scope is a resource in one namespace, or in all.
type Scope struct {
	Resource  schema.GroupVersionResource
	Namespace string
}

// Change is a watch event that may matter to a decision or a status. Before is
// nil for an object that appeared, and After for one that was deleted or lost its label.
type Change struct {
	Name          string
	Before, After *observe.Object
}

// Listener is told what the watches see. Its functions must not block.
type Listener struct {
	Changed func(Change)
	// Edited is called instead if only the fields of other managers than the owner have changed.
	Edited func(owner mark.Hash, name string)
	// Missed is called if any of an owner's objects may have changed without an event.
	Missed func(owner mark.Hash)
}

// Set is the watches of one synchronizer. It watches a kind across the
// cluster if it may, and otherwise in each namespace that is in use.
type Set struct {
	ctx      context.Context
	client   kube.Client
	dynamic  dynamic.Interface
	observer *observe.Observer
	listener Listener
	running  sync.WaitGroup

	mu    sync.Mutex
	users map[mark.Hash][]Scope
	kinds map[schema.GroupVersionResource]*kind
}

type kind struct {
	// users counts the owners that use the kind in each namespace.
	users map[string]int
	// views is by namespace, with "" for the whole cluster. A denied view stays until Retry, so that it is not started again.
	views map[string]*View
}

// New returns a set whose watches stop when ctx ends.
func New(ctx context.Context, client kube.Client, observer *observe.Observer, listener Listener) (*Set, error) {
	dynamicClient, err := dynamic.NewForConfigAndClient(client.Config, client.HTTP)
	return &Set{
		ctx: ctx, client: client, dynamic: dynamicClient, observer: observer, listener: listener,
		users: map[mark.Hash][]Scope{}, kinds: map[schema.GroupVersionResource]*kind{},
	}, err
}

// Wait returns once every watch has stopped.
func (s *Set) Wait() { s.running.Wait() }

// Use replaces the scopes that an owner needs watched. Watches start and stop to match.
func (s *Set) Use(owner mark.Hash, scopes []Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.users[owner]
	if slices.Equal(before, scopes) {
		return
	}
	for _, scope := range scopes {
		if s.kinds[scope.Resource] == nil {
			s.kinds[scope.Resource] = &kind{users: map[string]int{}, views: map[string]*View{}}
		}
		s.kinds[scope.Resource].users[scope.Namespace]++
		s.view(scope)
	}
	for _, scope := range before {
		s.release(scope)
	}
	s.users[owner] = scopes
	if len(scopes) == 0 {
		delete(s.users, owner)
	}
}

func (s *Set) release(scope Scope) {
	k := s.kinds[scope.Resource]
	k.users[scope.Namespace]--
	if k.users[scope.Namespace] > 0 {
		return
	}
	delete(k.users, scope.Namespace)
	k.drop(scope.Namespace)
	if len(k.users) == 0 {
		k.drop("")
		delete(s.kinds, scope.Resource)
	}
}

func (k *kind) drop(namespace string) {
	if view := k.views[namespace]; view != nil {
		view.stop()
		delete(k.views, namespace)
	}
}

// view returns the view that covers a scope, and starts it if needed: the cluster-wide one
// or, if that is denied, the namespace's. It returns nil if both are. The caller holds mu.
func (s *Set) view(scope Scope) *View {
	k := s.kinds[scope.Resource]
	if k == nil || k.users[scope.Namespace] == 0 {
		return nil
	}
	for _, namespace := range []string{"", scope.Namespace} {
		if k.views[namespace] == nil {
			k.views[namespace] = s.start(Scope{Resource: scope.Resource, Namespace: namespace})
		}
		if !k.views[namespace].denied.Load() {
			return k.views[namespace]
		}
	}
	return nil
}

// deny marks a view as denied, and starts the views that can replace it.
func (s *Set) deny(scope Scope, view *View) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view.stop()
	view.denied.Store(true)
	if k := s.kinds[scope.Resource]; k != nil && s.ctx.Err() == nil {
		for namespace := range k.users {
			s.view(Scope{Resource: scope.Resource, Namespace: namespace})
		}
	}
}

// reportMissed calls Listener.Missed for each owner that relies on a scope.
func (s *Set) reportMissed(scope Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for owner, used := range s.users {
		if slices.ContainsFunc(used, func(u Scope) bool { return u == scope || scope == Scope{Resource: u.Resource} }) {
			s.listener.Missed(owner)
		}
	}
}

// Retry tries again to watch what no watch covers, since rights may have been granted.
// It reports whether there was any such scope.
func (s *Set) Retry() (denied bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for resource, k := range s.kinds {
		for namespace := range k.users {
			if view := k.views[namespace]; view != nil && view.denied.Load() {
				k.drop(namespace)
				s.view(Scope{Resource: resource, Namespace: namespace})
				denied = true
			}
		}
	}
	return denied
}

// View returns the synced view of a scope in use, or nil. It waits for the
// watch's first list until ctx ends.
func (s *Set) View(ctx context.Context, scope Scope) *View {
	for {
		s.mu.Lock()
		view := s.view(scope)
		s.mu.Unlock()
		if view == nil {
			return nil
		}
		select {
		case <-view.attempted:
		case <-ctx.Done():
		}
		if view.denied.Load() {
			continue
		}
		if view.synced() {
			return view
		}
		return nil
	}
}
