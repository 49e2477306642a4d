package statesync

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

// createdFacts say whose a created object is.
type createdFacts struct {
	// held is set if this host holds it.
	held bool
	// saved is set if this very object has an entry.
	saved  bool
	origin origin
}

// covers reports whether the host keeps the state of a created object that a rule matches.
func (s snapshot) covers(f createdFacts) bool {
	switch {
	case f.held:
		return true
	case f.origin == foreign:
		return false
	case f.saved || f.origin == ours:
		return true
	}
	// An object that nothing ties to the host is part of the workload only where that runs.
	// At a migration's target, it was there before.
	isActive := s.role == v1alpha1.RoleRun || s.role == v1alpha1.RoleHold
	return isActive && s.removal == "" && !f.origin.isLeaving()
}

// chooseCreated takes the created objects that are not the host's out of a snapshot. An object
// whose owners cannot be read is taken out too, and is added to found.
func (s *Syncer) chooseCreated(ctx context.Context, seen *snapshot, found *findings) {
	saved := s.saved.uids()
	seen.deleted = slices.DeleteFunc(seen.deleted, func(object stateObject) bool {
		isOthers := object.created && !object.isHeldCreated() && !saved[object.GetUID()]
		if isOthers {
			s.watcher.cache.forget(object)
		}
		return isOthers
	})

	s.watcher.owners.retain(ownerUIDs(seen.live))
	var covered []stateObject
	for _, object := range seen.live {
		isCovered, err := s.examine(ctx, *seen, &object, saved[object.GetUID()])
		found.addObject(object, err)
		if isCovered {
			covered = append(covered, object)
			continue
		}
		seen.others[object.GetUID()] = true
		if object.origin == foreign {
			seen.taken[object.GetUID()] = true
		}
	}
	seen.live = covered
}

// examine reports whether a live object is covered, and fills in what its owners say.
func (s *Syncer) examine(ctx context.Context, seen snapshot, object *stateObject, saved bool) (bool, error) {
	// The owners of a held object matter only for its deletion.
	if !object.created || object.isHeldCreated() && seen.purgeStage() == notPurged {
		return true, nil
	}
	var err error
	object.origin, err = s.watcher.owners.originOf(ctx, object)
	if err != nil {
		return false, err
	}
	// An object whose deletion begins during the hold stays held, because its state may have been restored elsewhere.
	object.pruned = !object.isHeldCreated() && object.isLeaving()
	return seen.covers(createdFacts{held: object.isHeldCreated(), saved: saved, origin: object.origin}), nil
}

func ownerUIDs(objects []stateObject) map[types.UID]bool {
	uids := map[types.UID]bool{}
	for _, object := range objects {
		for _, reference := range object.GetOwnerReferences() {
			uids[reference.UID] = true
		}
	}
	return uids
}

// obsoleteManifests returns the entries of the created objects that must not be made again.
// complete says that the snapshot is known to have every covered object.
func obsoleteManifests(s snapshot, entries []state.Entry, complete bool) []state.Entry {
	keys := map[state.Key]state.Key{}
	for _, object := range s.live {
		keys[state.IdentityOf(object.Unstructured)] = object.rule.Key(object.Unstructured)
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry state.Entry) bool {
		key, isLive := keys[entry.Identity()]
		hasOtherPurpose := isLive && key != entry.Key
		// One that went while it was held still has its resources, so it moves.
		wentBeforeHold := !isLive && complete && s.role == v1alpha1.RoleHold && !entry.Held
		return !hasOtherPurpose && !wentBeforeHold
	})
}
