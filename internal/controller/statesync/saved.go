package statesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/fleet/statestore"
)

// savedState is the copy in the member's namespace on the hub. The hub fills it before
// it creates a Delivery, and copies from it what the active member saves.
type savedState struct {
	store *statestore.Store
	// loaded is cleared when the store may be out of date.
	loaded atomic.Bool
}

func (s *savedState) invalidate() { s.loaded.Store(false) }

// refresh loads the store if it may be out of date.
func (s *savedState) refresh(ctx context.Context) error {
	if s.loaded.Load() {
		return nil
	}
	err := s.store.Load(ctx)
	s.loaded.Store(err == nil)
	return err
}

// get returns an entry. One that cannot be read is loaded again by the next refresh.
func (s *savedState) get(key state.Key) (statestore.Stored, error) {
	stored := s.store.Get(key)
	if stored.Err != nil {
		s.invalidate()
	}
	return stored, stored.Err
}

// put saves an entry, unless its content is saved already.
func (s *savedState) put(ctx context.Context, entry state.Entry, epoch int64) error {
	stored := s.store.Get(entry.Key)
	switch {
	case errors.Is(stored.Err, state.ErrNewer):
		return stored.Err
	case stored.SameContent(entry):
		return nil
	case entry.Size() > state.MaxValue:
		return tooLargeError(entry.Size())
	case stored.Epoch > epoch:
		return waitError{reason: "its state belongs to a later epoch"}
	}
	entry.Epoch = epoch
	if err := s.store.Put(ctx, entry); err != nil {
		s.invalidate()
		return fmt.Errorf("saving its state: %w", err)
	}
	return nil
}

// withManifests returns the entries of created objects, the most recently saved first.
func (s *savedState) withManifests() []state.Entry {
	var entries []state.Entry
	for _, stored := range s.store.All() {
		if stored.Object != nil {
			entries = append(entries, stored.Entry)
		}
	}
	slices.SortFunc(entries, func(a, b state.Entry) int { return cmp.Or(b.Saved.Compare(a.Saved), cmp.Compare(a.Purpose, b.Purpose)) })
	return entries
}

// uids returns the UIDs of the created objects that have been saved.
func (s *savedState) uids() map[types.UID]bool {
	uids := map[types.UID]bool{}
	for _, entry := range s.withManifests() {
		uids[entry.UID] = true
	}
	return uids
}

// createdObjects returns the manifests that a rule matches, except those with the given identities.
func (s *savedState) createdObjects(rules state.Rules, except map[state.Key]bool) []stateObject {
	var objects []stateObject
	taken := maps.Clone(except)
	for _, entry := range s.withManifests() {
		if taken[entry.Identity()] {
			continue
		}
		manifest := entry.Manifest()
		if rule := rules.ForCreated(manifest); rule != nil && rule.Key(manifest) == entry.Key {
			taken[entry.Identity()] = true
			objects = append(objects, stateObject{Unstructured: manifest, created: true, rule: rule})
		}
	}
	return objects
}

// firstError returns why an entry cannot be read, if any cannot.
func (s *savedState) firstError() error {
	all := s.store.All()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := all[name].Err; err != nil {
			s.invalidate()
			return err
		}
	}
	return nil
}

// objectsWithState returns the identities of the objects that have saved state, for any purpose.
func (s *savedState) objectsWithState() map[state.Key]bool {
	identities := map[state.Key]bool{}
	for _, stored := range s.store.All() {
		if stored.Value != nil {
			identities[stored.Identity()] = true
		}
	}
	return identities
}
