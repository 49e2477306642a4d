package statesync

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// objectCache has the objects of the kinds with state that are no other host's, as the watches
// report them. It is safe for concurrent use.
type objectCache struct {
	owner mark.Hash

	mu    sync.Mutex
	rules state.Rules
	// live is keyed by identity.
	live map[state.Key]stateObject
	// deleted has the last versions of deleted objects until they are saved, oldest first.
	deleted []stateObject
	// taken has the objects that were last seen as another host's, until their manifests are dropped.
	taken map[types.UID]bool
	// watchErrs has an entry for each scope whose watch is not up to date.
	watchErrs map[scope]error
}

func newObjectCache(owner mark.Hash) *objectCache {
	return &objectCache{owner: owner, live: map[state.Key]stateObject{}, taken: map[types.UID]bool{}, watchErrs: map[scope]error{}}
}

func (c *objectCache) setRules(rules state.Rules) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules = rules
}

// setError marks a scope as out of date until the next replace.
func (c *objectCache) setError(at scope, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchErrs[at] = err
}

// unservedScopes returns the scopes whose watch asks for a version that is not served.
func (c *objectCache) unservedScopes() []scope {
	c.mu.Lock()
	defer c.mu.Unlock()
	var scopes []scope
	for at, err := range c.watchErrs {
		if errors.Is(err, errUnservedVersion) {
			scopes = append(scopes, at)
		}
	}
	return scopes
}

// replace takes a complete list of a scope.
func (c *objectCache) replace(at scope, objects []unstructured.Unstructured) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.watchErrs, at)
	listed := map[state.Key]bool{}
	for _, object := range objects {
		listed[state.IdentityOf(&object)] = true
		c.updateLocked(&object, false)
	}
	for identity, object := range c.live {
		if scopeOf(identity) == at && !listed[identity] {
			c.updateLocked(object.Unstructured, true)
		}
	}
}

// update takes a watch event.
func (c *objectCache) update(object *unstructured.Unstructured, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.updateLocked(object, deleted)
}

func (c *objectCache) updateLocked(object *unstructured.Unstructured, deleted bool) {
	identity := state.IdentityOf(object)
	previous, known := c.live[identity]
	delete(c.live, identity)
	recreated := known && previous.GetUID() != object.GetUID()
	if recreated {
		c.deleted = append(c.deleted, previous)
	}
	current, isOthers := c.identify(object)
	if isOthers {
		c.taken[object.GetUID()] = true
		return
	}
	delete(c.taken, object.GetUID())
	current.changed = time.Now()
	if known && !recreated && sameState(ruleFor(c.rules, current), previous.Unstructured, object) {
		current.changed = previous.changed
	}
	if deleted {
		c.deleted = append(c.deleted, current)
	} else {
		c.live[identity] = current
	}
}

// identify tells delivered objects from created ones, and reports whether one is another host's.
func (c *objectCache) identify(object *unstructured.Unstructured) (identified stateObject, isOthers bool) {
	kind := object.GroupVersionKind().GroupKind()
	host := hostOf(object, kind, c.owner)
	identified = stateObject{Unstructured: object, created: stampedBy(object, kind, c.owner) == ""}
	return identified, host != "" && host != c.owner
}

// ruleFor returns the first rule that matches an object, or nil.
func ruleFor(rules state.Rules, object stateObject) *state.Rule {
	if object.created {
		return rules.ForCreated(object.Unstructured)
	}
	return rules.For(object.Unstructured)
}

// sameState reports whether two versions of an object agree in the hold and the state.
func sameState(rule *state.Rule, a, b *unstructured.Unstructured) bool {
	if rule == nil {
		return true
	}
	return rule.IsHeld(a) == rule.IsHeld(b) && bytes.Equal(rule.Value(a), rule.Value(b))
}

// fill copies the cache into a snapshot that has its rules and the host's status.
func (c *objectCache) fill(s *snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deleted = slices.DeleteFunc(c.deleted, func(object stateObject) bool { return ruleFor(s.rules, object) == nil })
	for _, object := range c.deleted {
		object.rule = ruleFor(s.rules, object)
		s.deleted = append(s.deleted, object)
	}
	s.present = map[state.Key]bool{}
	s.others = map[types.UID]bool{}
	s.taken = maps.Clone(c.taken)
	inOrder := s.inOrder()
	for identity, object := range c.live {
		s.present[identity] = !object.created
		object.rule = ruleFor(s.rules, object)
		switch {
		case object.rule == nil:
		case object.created && inOrder[identity]:
			// The synchronizer adopts it, or refuses it.
			s.others[object.GetUID()] = true
		default:
			object.pruned = !object.created && s.isPruned(object.Unstructured)
			s.live = append(s.live, object)
		}
	}
	// Of several errors the same one is reported each time, so that the status stays the same.
	for _, err := range c.watchErrs {
		if s.watchErr == nil || err.Error() < s.watchErr.Error() {
			s.watchErr = err
		}
	}
}

// forget drops a deleted object once its last state is saved.
func (c *objectCache) forget(saved stateObject) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deleted = slices.DeleteFunc(c.deleted, func(object stateObject) bool { return object.Unstructured == saved.Unstructured })
}

// forgetTaken drops other hosts' objects once no entry has their manifests.
func (c *objectCache) forgetTaken(uids map[types.UID]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.taken, func(uid types.UID, _ bool) bool { return uids[uid] })
}
