package statesync

import (
	"context"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

// isActive reports whether the member has the true state. Only then does it save.
func (w *objectWriter) isActive() bool {
	return w.role == v1alpha1.RoleRun || w.role == v1alpha1.RoleHold
}

// save stores a live object's state and Secrets if they have changed.
func (w *objectWriter) save(ctx context.Context, object *stateObject) error {
	if !w.isActive() || object.isBlank() {
		return nil
	}
	if object.GetDeletionTimestamp() != nil && object.rule.Value(object.Unstructured) == nil {
		return w.saveDeleted(ctx, object)
	}
	entry := w.entryFor(object, false)
	secrets, err := w.secretsToSave(ctx, object, entry)
	if err != nil {
		return err
	}
	return w.saved.put(ctx, entry.WithSecrets(secrets), w.epoch)
}

// saveDeleted stores the last state of an object. Its Secrets stay saved unless that state was cleared.
func (w *objectWriter) saveDeleted(ctx context.Context, object *stateObject) error {
	if !w.isActive() || object.isBlank() {
		return nil
	}
	entry := w.entryFor(object, true)
	if entry.Value == nil && entry.Previous != nil {
		entry = entry.WithSecrets(nil)
	}
	return w.saved.put(ctx, entry, w.epoch)
}

// entryFor returns an object's entry with its current state. A created object is made again
// from its manifest, unless it is deleted and has no resources.
func (w *objectWriter) entryFor(object *stateObject, deleted bool) state.Entry {
	key := object.rule.Key(object.Unstructured)
	entry := w.saved.store.Get(key).With(object.rule.Value(object.Unstructured))
	entry.Key = key
	if !object.created || deleted && entry.Value == nil {
		return entry.WithoutObject()
	}
	entry.Object = object.rule.Manifest(object.Unstructured)
	entry.UID = object.GetUID()
	entry.Held = object.isHeldCreated()
	return entry
}

// dropManifests keeps the created objects that have gone, or have another purpose now, from
// being made again. Their state stays.
func (w *objectWriter) dropManifests(ctx context.Context, seen snapshot, complete bool) error {
	if !w.isActive() {
		return nil
	}
	for _, entry := range obsoleteManifests(seen, w.saved.withManifests(), complete) {
		if err := w.saved.put(ctx, entry.WithoutObject(), w.epoch); err != nil {
			return err
		}
	}
	return nil
}
