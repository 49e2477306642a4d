package statesync

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
)

// snapshot is what one step knows of the member.
type snapshot struct {
	role v1alpha1.Role
	// removal is empty unless the Delivery is a removal.
	removal v1alpha1.DeletionPolicy
	rules   state.Rules
	// host is the synchronizer's status.
	host report.Status

	// live and deleted have the objects that a rule matches. deleted has those whose
	// last state is not saved yet, oldest first.
	live, deleted []stateObject
	// present has the identity of every delivered object, even if no rule matches it.
	present map[state.Key]bool
	// others has the created objects that a rule matches, and that are not the host's.
	others map[types.UID]bool
	// taken has the objects that another host has delivered or holds, and those that descend from one.
	taken map[types.UID]bool
	// watchErr says why the snapshot may be incomplete.
	watchErr error
}

// stateObject is an object with state, as it was last seen.
type stateObject struct {
	*unstructured.Unstructured
	// changed is when its hold or its state was last seen to change.
	changed time.Time

	// created is set if no host has delivered the object.
	created bool

	// The other fields are set only in a snapshot.
	rule *state.Rule
	// pruned is set if the object is being deleted and is no longer in the order, or if the
	// deletion of a created object began before its hold.
	pruned        bool
	origin        origin
	missingOwners []missingOwner
}

func (o stateObject) name() report.Object {
	return report.Object{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (o stateObject) has(annotation string) bool {
	return state.Annotation(o.Unstructured, annotation) != ""
}

func (o stateObject) isUnrestored() bool { return o.has(state.AnnotationUnrestored) }

// isBlank reports whether a new object has no state of its own. While it is still held,
// any value is a schema's default, or its controller's note that it is paused.
func (o stateObject) isBlank() bool {
	if !o.isUnrestored() {
		return false
	}
	return o.rule.Value(o.Unstructured) == nil || o.rule.IsHeld(o.Unstructured)
}

// isHeldCreated reports whether the host holds a created object. A snapshot has none that another host holds.
func (o stateObject) isHeldCreated() bool { return o.created && o.has(state.AnnotationHeldFor) }

// isHeldByUs reports whether an object has a hold that the role Run lifts.
func (o stateObject) isHeldByUs() bool {
	return o.has(state.AnnotationHeld) && !o.has(state.AnnotationHeldByTemplate)
}

// isLeaving reports whether a created object is being deleted, or will be garbage-collected.
func (o stateObject) isLeaving() bool {
	return o.GetDeletionTimestamp() != nil || o.origin.isLeaving()
}

// reportedIdentity is identityOf for an object in the synchronizer's status.
func reportedIdentity(object report.Object) state.Key {
	kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
	return state.Key{Group: kind.Group, Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name}
}

// isPruned reports whether an object is being deleted and is no longer in the order.
func (s snapshot) isPruned(object *unstructured.Unstructured) bool {
	if object.GetDeletionTimestamp() == nil {
		return false
	}
	return !slices.ContainsFunc(s.host.Objects, func(reported report.Object) bool {
		return status.Wanted(reported) && reportedIdentity(reported) == state.IdentityOf(object)
	})
}

// inOrder returns the identities of the objects in the synchronizer's status.
func (s snapshot) inOrder() map[state.Key]bool {
	identities := map[state.Key]bool{}
	for _, object := range s.host.Objects {
		identities[reportedIdentity(object)] = true
	}
	return identities
}

// needsCreatedObjects reports whether the saved objects that controllers had created must exist
// now. They must before any object is let go, because its controller might create them again.
func (s snapshot) needsCreatedObjects() bool {
	record, hasRecord := status.Source(s.host)
	if !hasRecord || record.Purging || s.role == v1alpha1.RoleRetire || !s.rules.CoverCreated() {
		return false
	}
	return s.role == v1alpha1.RoleRestore || slices.ContainsFunc(s.live, func(o stateObject) bool {
		return o.isUnrestored() || s.role == v1alpha1.RoleRun && o.isHeldByUs()
	})
}

// precedesIrreversibleStep reports whether finishing the role lets the hub restore the
// workload elsewhere, or lets the member start to purge it.
func (s snapshot) precedesIrreversibleStep() bool {
	if s.role == v1alpha1.RoleRetire {
		record, hasRecord := status.Source(s.host)
		return hasRecord && !record.Purging
	}
	return s.role == v1alpha1.RoleHold
}

// checkCompleteness returns a wait for each object that should be in the snapshot and is
// not, and for each that should have gone. hasState is keyed by identity.
func checkCompleteness(s snapshot, hasState map[state.Key]bool) []waitError {
	var waits []waitError
	isPurged := s.purgeStage() == purged
	wait := func(object report.Object, reason string) {
		waits = append(waits, waitError{reason: object.String() + ": " + reason})
	}
	for _, object := range s.host.Objects {
		identity := reportedIdentity(object)
		if !status.Wanted(object) || !s.rules.MayMatch(identity.Group, identity.Kind) || s.present[identity] {
			continue
		}
		switch {
		case isOwned(object):
			wait(object, "has not been seen yet")
		// An object of a later wave is restored afterwards: its wave may need the held objects to be healthy.
		case s.role == v1alpha1.RoleRestore && object.Reason != report.ReasonWave && hasState[identity]:
			wait(object, "has to exist to be restored")
		}
	}
	for _, object := range s.live {
		switch {
		case isPurged && object.created:
			// Only garbage collection deletes it, unless the member is retired.
			if s.role != v1alpha1.RoleRetire && s.removal == v1alpha1.DeletionDelete && object.isLeaving() {
				wait(object.name(), "is being deleted with its owner")
			}
		case isPurged:
			wait(object.name(), "its last state has not been seen yet")
		// Retiring would remove its finalizer before its controller has cleaned up.
		case s.role == v1alpha1.RoleHold && object.pruned && object.created:
			wait(object.name(), "is being deleted, and has to go first")
		case s.role == v1alpha1.RoleHold && object.pruned:
			wait(object.name(), "was pruned, and has to go first")
		}
	}
	return waits
}

// isOwned reports whether the synchronizer knows that an object exists and is the host's.
func isOwned(object report.Object) bool {
	foreign := object.Action == report.Shared || object.Reason == report.ReasonNotOwned || object.Reason == report.ReasonConflict
	return object.Health != report.Unknown && !foreign
}
