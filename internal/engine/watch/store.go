package watch

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// store takes a reflector's lists and events. It puts each into a View, and then reports what
// has changed. Only the reflector's goroutine calls it.
type store struct {
	view    *View
	log     klog.Logger
	observe func(*unstructured.Unstructured) *cachedObject
	changed func(Change)
	edited  func(owner mark.Hash, name string)
	// listed is called after each list.
	listed func()
}

var _ interface {
	cache.ReflectorStore
	cache.ReflectorBookmarkStore
} = (*store)(nil)

func (s *store) Add(object any) error { return s.Update(object) }

func (s *store) Update(object any) error {
	after := s.observe(object.(*unstructured.Unstructured))
	before := s.view.put(after)
	s.report(before, after)
	s.logProgress()
	return nil
}

// Delete reports the state in the event, not the cached one: a Job may fail and go in one step.
func (s *store) Delete(object any) error {
	final := s.observe(object.(*unstructured.Unstructured))
	s.view.remove(final)
	s.report(final, nil)
	s.logProgress()
	return nil
}

// Replace takes the items of watcher.list, which has observed them already.
func (s *store) Replace(items []any, version string) error {
	current := make(map[types.NamespacedName]*cachedObject, len(items))
	for _, item := range items {
		object := item.(*cachedObject)
		current[object.name] = object
	}
	previous := s.view.replace(current, version)
	for name, before := range previous {
		if current[name] == nil {
			s.report(before, nil)
		}
	}
	for name, after := range current {
		s.report(previous[name], after)
	}
	s.listed()
	s.logProgress()
	return nil
}

func (s *store) Bookmark(version string) error {
	s.view.setVersion(version)
	return nil
}

// Resync is never called, because the reflector has no resync period.
func (s *store) Resync() error { return nil }

// report passes a change on, unless it can alter no decision and no status. One of the states may be nil.
func (s *store) report(before, after *cachedObject) {
	var change Change
	if before != nil {
		change.Name = before.name.Name
		change.Before = &before.Object
	}
	if after != nil {
		change.Name = after.name.Name
		change.After = &after.Object
	}
	panicked := after != nil && after.panicked
	switch {
	case panicked || !observe.Same(change.Before, change.After):
		s.changed(change)
	case before.Edits != after.Edits:
		s.edited(after.Owner, change.Name)
	}
}

// logProgress follows the reports of a list or an event. The end-to-end tests read the
// line to learn that a watch has caught up.
func (s *store) logProgress() {
	log := s.log.V(5)
	if log.Enabled() {
		version, objects := s.view.progress()
		log.Info("Watch cache updated", "resourceVersion", version, "objects", objects)
	}
}
