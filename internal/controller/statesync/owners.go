package statesync

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/extension"
)

// maxOwnerDepth ends the walk along owner references, which may form a cycle.
const maxOwnerDepth = 8

// origin says where an object's owner references lead. Of several owners, the highest origin counts.
type origin int

const (
	// ownerless objects have no owner reference.
	ownerless origin = iota
	// orphaned objects have lost their owner.
	orphaned
	// ownerLeaving objects have an owner that is being deleted, or that will be garbage-collected.
	ownerLeaving
	// unmanaged objects descend from one that belongs to no host.
	unmanaged
	// ours descend from an object that the host has delivered, or holds.
	ours
	// foreign objects descend from another host's.
	foreign
)

// isLeaving reports whether the garbage collector is going to delete the object.
func (o origin) isLeaving() bool { return o == orphaned || o == ownerLeaving }

// stampedBy returns the host that has delivered an object, or "". Labels and annotations
// that a controller has copied from another object do not count.
func stampedBy(object metav1.Object, kind schema.GroupKind, self mark.Hash) mark.Hash {
	stamp := object.GetAnnotations()[extension.AnnotationStamp]
	if stamp == "" {
		return ""
	}
	key := mark.Key{GroupKind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
	return mark.StampedBy(object, key, stamp, self, mark.Hash(object.GetLabels()[extension.LabelOwner]))
}

// hostOf returns the host that has delivered an object or holds it, or "".
func hostOf(object metav1.Object, kind schema.GroupKind, self mark.Hash) mark.Hash {
	if host := stampedBy(object, kind, self); host != "" {
		return host
	}
	return mark.Hash(object.GetAnnotations()[state.AnnotationHeldFor])
}

// ownerReader follows owner references. It is safe for concurrent use.
type ownerReader struct {
	cluster client.Reader
	self    mark.Hash

	mu sync.Mutex
	// origins has what each owner makes of its dependents, by the owner's UID.
	origins map[types.UID]origin
}

// retain forgets all owners but these.
func (r *ownerReader) retain(owners map[types.UID]bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	retained := map[types.UID]origin{}
	for uid := range owners {
		if found, known := r.origins[uid]; known {
			retained[uid] = found
		}
	}
	r.origins = retained
}

// originOf reads each owner once, until it is forgotten.
func (r *ownerReader) originOf(ctx context.Context, object metav1.Object) (origin, error) {
	return r.walk(ctx, object, maxOwnerDepth)
}

func (r *ownerReader) walk(ctx context.Context, object metav1.Object, depth int) (origin, error) {
	highest := ownerless
	for _, reference := range object.GetOwnerReferences() {
		found, err := r.follow(ctx, object.GetNamespace(), reference, depth)
		if err != nil {
			return ownerless, err
		}
		highest = max(highest, found)
	}
	return highest, nil
}

func (r *ownerReader) follow(ctx context.Context, namespace string, reference metav1.OwnerReference, depth int) (origin, error) {
	r.mu.Lock()
	found, known := r.origins[reference.UID]
	r.mu.Unlock()
	if known {
		return found, nil
	}
	owner, err := r.get(ctx, namespace, reference)
	if err != nil {
		return ownerless, err
	}
	found = orphaned
	if owner != nil && owner.UID == reference.UID {
		found, err = r.originUnder(ctx, owner, depth)
		if err != nil {
			return ownerless, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.origins[reference.UID] = found
	return found, nil
}

// originUnder returns the origin of an owner's dependents.
func (r *ownerReader) originUnder(ctx context.Context, owner *metav1.PartialObjectMetadata, depth int) (origin, error) {
	host := hostOf(owner, owner.GroupVersionKind().GroupKind(), r.self)
	found := ours
	switch {
	case host != "" && host != r.self:
		return foreign, nil
	case host == "" && depth == 0:
		found = unmanaged
	case host == "":
		var err error
		found, err = r.walk(ctx, owner, depth-1)
		if err != nil || found == foreign {
			return found, err
		}
	}
	switch {
	case owner.DeletionTimestamp != nil || found.isLeaving():
		return ownerLeaving, nil
	case found == ownerless:
		return unmanaged, nil
	}
	return found, nil
}

// get returns the object that has a reference's kind and name, or nil if there is none.
func (r *ownerReader) get(ctx context.Context, namespace string, reference metav1.OwnerReference) (*metav1.PartialObjectMetadata, error) {
	kind := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
	owner := &metav1.PartialObjectMetadata{}
	owner.SetGroupVersionKind(kind)
	err := r.cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: reference.Name}, owner)
	if isUnserved(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading its owner %s %s: %w", reference.Kind, reference.Name, fleet.Redact(err))
	}
	owner.SetGroupVersionKind(kind)
	return owner, nil
}
