package statesync

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

const fieldOwner = client.FieldOwner("tplsync-state")

// objectWriter carries out a role for single objects. Each write to the member is
// guarded by the resourceVersion that was seen.
type objectWriter struct {
	cluster client.Client
	saved   *savedState
	owners  *ownerReader
	secrets *secretCache
	self    mark.Hash
	role    v1alpha1.Role
	epoch   int64
	purge   purgeStage
	// createdReady is set once every created object exists, with its state and its owners.
	createdReady bool
}

// action is a method of objectWriter.
type action func(*objectWriter, context.Context, *stateObject) error

// each acts on objects in parallel, and adds the errors to found. It returns the objects
// that had none, as they are afterwards.
func (w *objectWriter) each(ctx context.Context, objects []stateObject, act action, found *findings) []stateObject {
	errs := make([]error, len(objects))
	var group errgroup.Group
	group.SetLimit(objectsAtOnce)
	objects = slices.Clone(objects)
	for i := range objects {
		group.Go(func() error {
			errs[i] = panics.Catch(ctx, func() error { return act(w, ctx, &objects[i]) })
			return nil
		})
	}
	_ = group.Wait() // The errors are in errs.
	var done []stateObject
	for i, object := range objects {
		found.addObject(object, errs[i])
		if errs[i] == nil {
			done = append(done, object)
		}
	}
	return done
}

// prepare does for a held, created object what must come before any hold is lifted.
func (w *objectWriter) prepare(ctx context.Context, object *stateObject) error {
	if w.role != v1alpha1.RoleRun || !object.isHeldCreated() {
		return nil
	}
	if err := w.restore(ctx, object); err != nil {
		return err
	}
	return w.link(ctx, object)
}

// awaitCreated keeps an object held while its controller would not find all that it has created.
func (w *objectWriter) awaitCreated(_ context.Context, object *stateObject) error {
	if !w.createdReady && object.has(state.AnnotationHeld) {
		return waitError{reason: "stays held until the objects that controllers had created are restored"}
	}
	return nil
}

// reconcile does what the role asks for one object, until an action fails or has to wait.
// An action that writes the object updates its argument.
func (w *objectWriter) reconcile(ctx context.Context, object *stateObject) error {
	role := w.role
	if role == v1alpha1.RoleHold && object.pruned {
		// The migration waits until a pruned object has gone, and a held one would never go.
		role = v1alpha1.RoleRun
	}
	actionsByRole := map[v1alpha1.Role][]func(context.Context, *stateObject) error{
		v1alpha1.RoleRun:     {w.awaitCreated, w.restore, w.link, w.resume, w.save},
		v1alpha1.RoleHold:    {w.hold, w.awaitCreated, w.restore, w.save, w.awaitQuiet},
		v1alpha1.RoleRestore: {w.hold, w.restore, w.link},
		v1alpha1.RoleRetire:  {w.hold, w.awaitQuiet, w.removeFinalizers, w.deleteRetired},
	}
	for _, act := range actionsByRole[role] {
		if err := act(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// restore gives a new object its saved state. At a migration's target it also replaces
// the state of an object that existed before.
func (w *objectWriter) restore(ctx context.Context, object *stateObject) error {
	isNew := object.isUnrestored()
	if !isNew && w.role != v1alpha1.RoleRestore {
		return nil
	}
	stored, err := w.saved.get(object.rule.Key(object.Unstructured))
	if err != nil {
		return err
	}
	if w.isOutdated(*object, stored.Entry) {
		return errors.New("is left from an earlier migration, and has since been changed or deleted on another member; delete it here")
	}
	// The entry of a created object that has gone says nothing about a new one of its name.
	if stored.Exists() && (!object.created || stored.Object != nil) {
		if err := w.restoreFrom(ctx, object, stored.Entry); err != nil {
			return err
		}
	}
	if !isNew {
		return nil
	}
	restored := metadata{"annotations": metadata{state.AnnotationUnrestored: nil}}
	// The fields go back to the controllers that had applied them. A creation would have taken them over.
	if manifest := stored.Manifest(); object.created && manifest != nil && len(manifest.GetManagedFields()) > 0 {
		restored["managedFields"] = manifest.GetManagedFields()
	}
	return w.patchMetadata(ctx, object, "marking it restored", restored)
}

func (w *objectWriter) restoreFrom(ctx context.Context, object *stateObject, saved state.Entry) error {
	if w.shouldRestore(*object, saved) {
		if err := w.writeState(ctx, object, saved.Value); err != nil {
			return err
		}
	}
	return w.restoreSecrets(ctx, object, saved)
}

// isMigrated reports whether the current migration has brought an entry.
func (w *objectWriter) isMigrated(saved state.Entry) bool {
	return w.role == v1alpha1.RoleRestore && saved.Epoch == w.epoch
}

// isOutdated reports whether a created object has stayed held since the workload left this
// member, and is not the one that the migration brings back.
func (w *objectWriter) isOutdated(object stateObject, saved state.Entry) bool {
	if !object.isHeldCreated() || object.isUnrestored() || !w.isMigrated(saved) {
		return false
	}
	heldNow := state.Annotation(object.Unstructured, state.AnnotationRestoredFor) == w.restoredMark()
	return !heldNow && !object.rule.HasManifest(object.Unstructured, saved)
}

// shouldRestore reports whether a saved entry replaces what the object has. State that this
// migration brought always does. Older state only fills an object that has none.
func (w *objectWriter) shouldRestore(object stateObject, saved state.Entry) bool {
	value := object.rule.Value(object.Unstructured)
	switch {
	case bytes.Equal(saved.Value, value):
		return false
	case w.isMigrated(saved):
		return true
	case saved.Value == nil:
		return false
	}
	return value == nil || object.isBlank()
}

func (w *objectWriter) writeState(ctx context.Context, object *stateObject, value []byte) error {
	updated := object.rule.WithValue(object.Unstructured, value)
	err := w.cluster.Status().Update(ctx, updated, fieldOwner)
	if apierrors.IsNotFound(err) { // The kind has no status subresource.
		err = w.cluster.Update(ctx, updated, fieldOwner)
	}
	if err != nil {
		return writeError("restoring its state", err)
	}
	if !bytes.Equal(object.rule.Value(updated), value) {
		return errors.New("the server did not keep its state as it was restored; does the kind's schema have the field?")
	}
	object.Unstructured = updated
	return nil
}

// hold pauses the object's controller. It does not leave that to the synchronizer, whose
// apply may be waiting for an earlier wave.
func (w *objectWriter) hold(ctx context.Context, object *stateObject) error {
	annotations := metadata{}
	if !object.rule.IsHeld(object.Unstructured) {
		object.changed = time.Now()
		annotations[object.rule.Hold.Annotation] = object.rule.Hold.Value
		annotations[state.AnnotationHeld] = "true"
	}
	if object.created && !object.isHeldCreated() {
		annotations[state.AnnotationHeldFor] = w.self
		if w.role == v1alpha1.RoleRestore {
			annotations[state.AnnotationRestoredFor] = w.restoredMark()
		}
	}
	if len(annotations) == 0 {
		return nil
	}
	return w.patchMetadata(ctx, object, "holding it", metadata{"annotations": annotations})
}

// resume removes a hold that tplsync has set.
func (w *objectWriter) resume(ctx context.Context, object *stateObject) error {
	annotations := metadata{}
	if object.isHeldByUs() {
		annotations[object.rule.Hold.Annotation] = nil
		annotations[state.AnnotationHeld] = nil
	}
	if object.isHeldCreated() {
		annotations[state.AnnotationHeldFor] = nil
		annotations[state.AnnotationRestoredFor] = nil
	}
	if len(annotations) == 0 {
		return nil
	}
	return w.patchMetadata(ctx, object, "removing its hold", metadata{"annotations": annotations})
}

// awaitQuiet waits until the held object's state has stopped changing.
func (w *objectWriter) awaitQuiet(_ context.Context, object *stateObject) error {
	quiet := object.rule.Quiet()
	if left := quiet - time.Since(object.changed); left > 0 {
		return waitError{reason: fmt.Sprintf("is held, and has to be quiet for %s", quiet), recheck: left}
	}
	return nil
}

func (w *objectWriter) delete(ctx context.Context, object *unstructured.Unstructured, doing string) error {
	guard := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	if err := w.cluster.Delete(ctx, object.DeepCopy(), guard); err != nil {
		return writeError(doing, err)
	}
	return nil
}

// metadata is part of a merge patch. A nil value removes its field.
type metadata map[string]any

func (w *objectWriter) patchMetadata(ctx context.Context, object *stateObject, doing string, fields metadata) error {
	fields["resourceVersion"] = object.GetResourceVersion()
	patch, err := json.Marshal(map[string]any{"metadata": fields})
	if err != nil {
		return err
	}
	patched := &unstructured.Unstructured{}
	patched.SetGroupVersionKind(object.GroupVersionKind())
	patched.SetNamespace(object.GetNamespace())
	patched.SetName(object.GetName())
	if err := w.cluster.Patch(ctx, patched, client.RawPatch(types.MergePatchType, patch), fieldOwner); err != nil {
		return writeError(doing, err)
	}
	object.Unstructured = patched
	return nil
}

// writeError turns a lost race into a wait, because the watch will report the other write.
func writeError(doing string, err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errChanged
	}
	return fmt.Errorf("%s: %w", doing, fleet.Redact(err))
}
