package collector

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/fleet/feedback"
)

// objectCache has the live objects that the rules match, as the watches report them. It is
// safe for concurrent use.
type objectCache struct {
	rules feedback.Rules
	// wake is called for the first change after each fill.
	wake func()

	mu       sync.Mutex
	listings map[feedback.Scope]*listing
	hasWoken bool
}

// listing is what is known of one scope. It is pending while it has neither objects nor an error.
type listing struct {
	// objects is keyed by name. An object is replaced, and never changed.
	objects   map[string]*unstructured.Unstructured
	readError string
}

func (c *objectCache) add(at feedback.Scope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listings[at] = &listing{}
}

func (c *objectCache) remove(at feedback.Scope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listings, at)
}

// replace takes a complete list of a scope.
func (c *objectCache) replace(at feedback.Scope, items []unstructured.Unstructured) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous := c.listings[at].objects
	objects := map[string]*unstructured.Unstructured{}
	for _, item := range items {
		known := previous[item.GetName()]
		switch {
		case known != nil && known.GetResourceVersion() == item.GetResourceVersion():
			objects[item.GetName()] = known
		case c.rules.Match(&item):
			item.SetManagedFields(nil)
			objects[item.GetName()] = &item
		}
	}
	c.listings[at] = &listing{objects: objects}
	c.changedLocked()
}

// update takes a watch event.
func (c *objectCache) update(at feedback.Scope, object *unstructured.Unstructured, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects := c.listings[at].objects
	switch {
	case !deleted && c.rules.Match(object):
		object.SetManagedFields(nil)
		objects[object.GetName()] = object
	case objects[object.GetName()] != nil:
		delete(objects, object.GetName())
	default:
		return
	}
	c.changedLocked()
}

// fail drops a scope's objects until the next replace.
func (c *objectCache) fail(at feedback.Scope, readError string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listings[at] = &listing{readError: readError}
	c.changedLocked()
}

func (c *objectCache) changedLocked() {
	if !c.hasWoken {
		c.hasWoken = true
		c.wake()
	}
}

// fill adds what is known to each object. It returns false while any scope is pending.
func (c *objectCache) fill(objects []feedback.Object) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hasWoken = false
	for _, listed := range c.listings {
		if listed.objects == nil && listed.readError == "" {
			return false
		}
	}
	for i, object := range objects {
		if listed, ok := c.listings[object.Scope]; ok {
			objects[i].Live = listed.objects[object.Name]
			objects[i].ReadError = listed.readError
		}
	}
	return true
}
