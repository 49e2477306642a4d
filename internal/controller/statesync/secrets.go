package statesync

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

// secretsToSave returns the Secrets that a live object names. saved is its entry so far.
func (w *objectWriter) secretsToSave(ctx context.Context, object *stateObject, saved state.Entry) ([]*unstructured.Unstructured, error) {
	var secrets []*unstructured.Unstructured
	for _, name := range object.rule.SecretNames(object.Unstructured) {
		secret, err := w.secrets.get(ctx, object.GetNamespace(), name)
		if err != nil {
			return nil, err
		}
		// The saved copy may be the only one. A migration takes only what exists.
		if secret == nil && w.role != v1alpha1.RoleHold {
			secret = saved.SavedSecrets()[name]
		}
		if secret != nil && w.isPortable(secret) {
			secrets = append(secrets, secret)
		}
	}
	return secrets, nil
}

// isPortable is false for a Secret that a host delivers, and for a token that only this member accepts.
func (w *objectWriter) isPortable(secret *unstructured.Unstructured) bool {
	isToken := secret.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
	return !isToken && stampedBy(secret, secretKind.GroupKind(), w.self) == ""
}

// restoreSecrets creates the saved Secrets that an object names once it has its state.
func (w *objectWriter) restoreSecrets(ctx context.Context, object *stateObject, saved state.Entry) error {
	secrets := saved.SavedSecrets()
	for _, name := range object.rule.SecretNames(object.Unstructured) {
		if secret := secrets[name]; secret != nil && w.isPortable(secret) {
			if err := w.restoreSecret(ctx, secret, w.isMigrated(saved)); err != nil {
				return err
			}
		}
	}
	return nil
}

// secretAction is what a restore does about one Secret.
type secretAction int

const (
	keepSecret secretAction = iota
	createSecret
	replaceSecret
	refuseSecret
)

// secretFacts compare a saved Secret with the one of the same name on the member.
type secretFacts struct {
	exists, sameData bool
	// migrated is set if a migration has brought the saved Secret, which is then the newer one.
	migrated bool
	// delivered is set if a host has delivered the member's Secret.
	delivered bool
	// restoredNow and restoredEarlier say whether this host has created it, in this epoch or in another.
	restoredNow, restoredEarlier bool
	// orphaned is set if the garbage collector is about to delete it.
	orphaned bool
}

func (f secretFacts) action() secretAction {
	switch {
	case !f.exists:
		return createSecret
	case f.orphaned && !f.delivered:
		return replaceSecret
	case f.sameData || f.restoredNow || !f.migrated:
		return keepSecret
	case f.restoredEarlier && !f.delivered:
		return replaceSecret
	}
	return refuseSecret
}

func (w *objectWriter) restoreSecret(ctx context.Context, saved *unstructured.Unstructured, migrated bool) error {
	live, err := readSecret(ctx, w.cluster, client.ObjectKeyFromObject(saved))
	if err != nil {
		return err
	}
	facts := secretFacts{exists: live != nil, migrated: migrated}
	if facts.exists {
		found, err := w.owners.originOf(ctx, live)
		if err != nil {
			return fmt.Errorf("its Secret %s: %w", saved.GetName(), err)
		}
		facts.orphaned = found == orphaned
		facts.sameData = live.Object["type"] == saved.Object["type"] && reflect.DeepEqual(live.Object["data"], saved.Object["data"])
		facts.delivered = stampedBy(live, secretKind.GroupKind(), w.self) != ""
		facts.restoredNow = state.Annotation(live, state.AnnotationRestoredFor) == w.restoredMark()
		facts.restoredEarlier = w.hasRestored(live) && !facts.restoredNow
	}
	switch facts.action() {
	case keepSecret:
		return nil
	case refuseSecret:
		return fmt.Errorf("its Secret %s exists here with other data; delete it to have the saved one restored", saved.GetName())
	case replaceSecret:
		// An update would fail for an immutable Secret, or for another type.
		if err := w.delete(ctx, live, "replacing its Secret "+saved.GetName()); err != nil {
			return err
		}
	case createSecret:
	}
	return w.createSecret(ctx, saved)
}

func (w *objectWriter) createSecret(ctx context.Context, saved *unstructured.Unstructured) error {
	secret := saved.DeepCopy()
	if _, err := w.resolveOwners(ctx, secret); err != nil {
		return fmt.Errorf("its Secret %s: %w", saved.GetName(), err)
	}
	if err := unstructured.SetNestedField(secret.Object, w.restoredMark(), "metadata", "annotations", state.AnnotationRestoredFor); err != nil {
		return err
	}
	err := w.cluster.Create(ctx, secret, fieldOwner)
	if apierrors.IsAlreadyExists(err) {
		return errChanged // Another object may name the same Secret.
	}
	if err != nil {
		return writeError("restoring its Secret "+saved.GetName(), err)
	}
	// The cache may remember that it did not exist.
	w.secrets.drop(func(key client.ObjectKey) bool { return key == client.ObjectKeyFromObject(saved) })
	return nil
}

func (w *objectWriter) restoredMark() string { return fmt.Sprintf("%s/%d", w.self, w.epoch) }

// hasRestored reports whether this host has created a Secret.
func (w *objectWriter) hasRestored(secret *unstructured.Unstructured) bool {
	return strings.HasPrefix(state.Annotation(secret, state.AnnotationRestoredFor), string(w.self)+"/")
}
