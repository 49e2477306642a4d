package statesync

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
)

// purgeStage says how far a removal has got with the delivered objects.
type purgeStage int

const (
	notPurged purgeStage = iota
	// purgeWaits while the finalizers of deleted objects run.
	purgeWaits
	purged
)

func (s snapshot) purgeStage() purgeStage {
	record, hasRecord := status.Source(s.host)
	isTerminating := func(object report.Object) bool { return object.Action == report.Terminating }
	switch {
	case s.removal != "" && !hasRecord:
		return purged
	case record.Purging && slices.ContainsFunc(s.host.Objects, isTerminating):
		return purgeWaits
	}
	return notPurged
}

// removeFinalizers is the only place where tplsync removes another controller's finalizer.
func (w *objectWriter) removeFinalizers(ctx context.Context, object *stateObject) error {
	// A created object that is being deleted would go at once, and a parent that is not held would replace it.
	parentIsDeleted := w.purge == purged || w.purge == purgeWaits && object.origin != ours
	if object.created && object.GetDeletionTimestamp() != nil && !parentIsDeleted {
		return nil
	}
	kept := slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return slices.Contains(object.rule.Finalizers, name) })
	if len(kept) == len(object.GetFinalizers()) {
		return nil
	}
	return w.patchMetadata(ctx, object, "removing its finalizers", metadata{"finalizers": kept})
}

// deleteRetired deletes a created object once the purge has removed whatever would create it again.
// An object whose owner stays on the member stays too, and stays held.
func (w *objectWriter) deleteRetired(ctx context.Context, object *stateObject) error {
	if !object.created || w.purge != purged {
		return nil
	}
	if object.GetDeletionTimestamp() != nil {
		return waitError{reason: fmt.Sprintf("is being deleted, and has the finalizers %v", object.GetFinalizers())}
	}
	switch object.origin {
	case ownerless, orphaned:
		if err := w.delete(ctx, object.Unstructured, "deleting it"); err != nil {
			return err
		}
		return waitError{reason: "is being deleted"}
	case ownerLeaving:
		return waitError{reason: "its owner has to go first", recheck: time.Second}
	default:
		return nil
	}
}
