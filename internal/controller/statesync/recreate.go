package statesync

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/kube"
)

// Recreate's errors for an object that needs part of the order.
var (
	ErrNoKind      = errors.New("the member does not serve its kind")
	ErrNoNamespace = errors.New("its namespace does not exist")
)

// Recreate makes the saved objects that controllers had created, held and with their state. It
// is for a member that does not have the order yet, so that nothing can create them first.
// templates are the order's. The Result is zero once every object exists.
func (s *Syncer) Recreate(ctx context.Context, d *v1alpha1.Delivery, templates []client.Object) Result {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	rules, err := s.connect(d)
	if err != nil {
		return failed(err)
	}
	s.saved.invalidate()
	if err := s.loadSaved(ctx, *d.Spec.State); err != nil {
		return failed(err)
	}
	// An entry that cannot be read may be a created object's.
	if err := s.saved.firstError(); err != nil {
		return failed(err)
	}
	s.watcher.owners.retain(nil)
	delivered := map[state.Key]bool{}
	for _, template := range templates {
		kind := template.GetObjectKind().GroupVersionKind()
		identity := state.Key{Group: kind.Group, Kind: kind.Kind, Namespace: template.GetNamespace(), Name: template.GetName()}
		if identity.Namespace == "" {
			identity.Namespace = d.Spec.TargetNamespace
		}
		delivered[identity] = true
	}
	var found findings
	s.newWriter(d).each(ctx, s.saved.createdObjects(rules, delivered), (*objectWriter).recreate, &found)
	return found.result()
}

// recreateMissing is Recreate for a member that has the order. It reports whether no saved
// object is missing from the snapshot, so that holds may be lifted.
func (s *Syncer) recreateMissing(ctx context.Context, seen snapshot, writer *objectWriter, found *findings) bool {
	if !seen.needsCreatedObjects() {
		return true
	}
	present := seen.inOrder()
	for _, object := range seen.live {
		present[state.IdentityOf(object.Unstructured)] = true
	}
	awaitWatch := func(w *objectWriter, ctx context.Context, object *stateObject) error {
		if err := w.recreate(ctx, object); err != nil || !w.holds(object.Unstructured) {
			return err
		}
		return waitError{reason: "has not been seen yet"}
	}
	missing := s.saved.createdObjects(seen.rules, present)
	return len(writer.each(ctx, missing, awaitWatch, found)) == len(missing)
}

// recreate takes a saved manifest, and replaces it with the object on the member.
func (w *objectWriter) recreate(ctx context.Context, object *stateObject) error {
	stored, err := w.saved.get(object.rule.Key(object.Unstructured))
	if err != nil {
		return err
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	err = w.cluster.Get(ctx, client.ObjectKeyFromObject(object), live)
	switch {
	case isUnserved(err):
		err = w.create(ctx, object)
	case err != nil:
		err = fmt.Errorf("reading it: %w", fleet.Redact(err))
	default:
		object.Unstructured = live
		if !w.holds(live) && w.isMigrated(stored.Entry) {
			err = w.takeOver(ctx, object, stored.Entry)
		}
	}
	if err != nil || !w.holds(object.Unstructured) {
		return err
	}
	return w.restore(ctx, object)
}

// holds reports whether this host holds a created object.
func (w *objectWriter) holds(object *unstructured.Unstructured) bool {
	return state.Annotation(object, state.AnnotationHeldFor) == string(w.self)
}

func (w *objectWriter) create(ctx context.Context, object *stateObject) error {
	created := object.rule.Unrestored(object.Unstructured, w.self)
	if err := unstructured.SetNestedField(created.Object, w.restoredMark(), "metadata", "annotations", state.AnnotationRestoredFor); err != nil {
		return err
	}
	err := w.cluster.Create(ctx, created, fieldOwner)
	switch {
	case kube.IsNamespaceMissing(err, object.GetNamespace()):
		return ErrNoNamespace
	case isUnserved(err):
		return ErrNoKind
	case apierrors.IsAlreadyExists(err):
		return errChanged
	case err != nil:
		return writeError("creating it", err)
	}
	object.Unstructured = created
	return nil
}

// takeOver holds an object that a migration's target already has, if it stands for the same resources.
func (w *objectWriter) takeOver(ctx context.Context, object *stateObject, saved state.Entry) error {
	found, err := w.owners.originOf(ctx, object)
	if err != nil {
		return err
	}
	switch {
	case found == foreign || hostOf(object, object.GroupVersionKind().GroupKind(), w.self) != "":
		return errors.New("exists here, and belongs to another host")
	case found.isLeaving() || object.GetDeletionTimestamp() != nil:
		return waitError{reason: "exists here, and has to go first", recheck: time.Second}
	case saved.Value == nil || !bytes.Equal(object.rule.Value(object.Unstructured), saved.Value):
		return errors.New("exists here without the saved state; delete it to have the saved one restored")
	}
	return w.hold(ctx, object)
}
