package statesync

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

// missingOwner is an owner that a restored object had, and that does not exist on this member yet.
type missingOwner struct {
	warning string
	// recheck grows with the object's age, because nothing watches for the owner.
	recheck time.Duration
}

// link gives a restored object and its Secrets their owners back, as far as those exist.
func (w *objectWriter) link(ctx context.Context, object *stateObject) error {
	object.missingOwners = nil
	if object.created {
		if err := w.linkOne(ctx, object); err != nil {
			return err
		}
	}
	for _, name := range object.rule.SecretNames(object.Unstructured) {
		live, err := w.secrets.get(ctx, object.GetNamespace(), name)
		if err != nil {
			return err
		}
		if live == nil || !w.hasRestored(live) {
			continue
		}
		secret := &stateObject{Unstructured: live}
		if err := w.linkOne(ctx, secret); err != nil {
			return fmt.Errorf("its Secret %s: %w", name, err)
		}
		object.missingOwners = append(object.missingOwners, secret.missingOwners...)
	}
	return nil
}

func (w *objectWriter) linkOne(ctx context.Context, object *stateObject) error {
	if !object.has(state.AnnotationPendingOwners) {
		return nil
	}
	linked := object.DeepCopy()
	missing, err := w.resolveOwners(ctx, linked)
	if err != nil {
		return err
	}
	age := time.Since(object.GetCreationTimestamp().Time)
	for _, owner := range missing {
		object.missingOwners = append(object.missingOwners, missingOwner{
			warning: fmt.Sprintf("%s is restored, and waits for its owner %s %s", object.name(), owner.Kind, owner.Name),
			recheck: min(max(age/4, time.Second), 5*time.Minute),
		})
	}
	pending := state.Annotation(linked, state.AnnotationPendingOwners)
	if pending == state.Annotation(object.Unstructured, state.AnnotationPendingOwners) {
		return nil
	}
	annotations := map[string]any{state.AnnotationPendingOwners: pending}
	if pending == "" {
		annotations[state.AnnotationPendingOwners] = nil
	}
	return w.patchMetadata(ctx, object, "setting its owners", metadata{"ownerReferences": linked.GetOwnerReferences(), "annotations": annotations})
}

// resolveOwners turns the pending owners that exist into owner references, in place. It returns the others.
func (w *objectWriter) resolveOwners(ctx context.Context, object *unstructured.Unstructured) ([]metav1.OwnerReference, error) {
	var missing []metav1.OwnerReference
	references := object.GetOwnerReferences()
	for _, reference := range state.PendingOwners(object) {
		owner, err := w.owners.get(ctx, object.GetNamespace(), reference)
		if err != nil {
			return nil, err
		}
		found := orphaned
		if owner != nil {
			found, err = w.owners.originUnder(ctx, owner, maxOwnerDepth)
			if err != nil {
				return nil, err
			}
		}
		// The target of a migration may be abandoned, and an owner that is not the host's would then keep the object.
		mayOwn := found == ours || found == unmanaged && w.role == v1alpha1.RoleRun
		if !mayOwn {
			missing = append(missing, reference)
			continue
		}
		reference.UID = owner.UID
		references = append(references, reference)
	}
	object.SetOwnerReferences(references)
	state.SetPendingOwners(object, missing)
	return missing, nil
}
