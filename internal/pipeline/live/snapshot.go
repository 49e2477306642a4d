// Package live turns the live objects that a Subscription's source.objects selects
// into templates. It reads the cluster only through the Lister that it is given.
package live

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/pipeline/route"
	"github.com/tplsync/tplsync/internal/render/transform"
)

// Lister lists the objects that a query matches and whose names are wanted.
type Lister interface {
	List(ctx context.Context, query v1alpha1.ObjectsSource, wanted func(name string) bool) ([]unstructured.Unstructured, error)
}

// Snapshot is a copy of live objects at one moment.
type Snapshot struct {
	// Templates are the filtered copies of the selected objects, and then those of their dependencies.
	Templates []*unstructured.Unstructured
	// Notes name the dependencies that do not exist.
	Notes []string
	// Versions changes whenever an original, or the members that it names, does.
	Versions []string

	// originals has every object that was read, even if the filter dropped its copy.
	// The key is the identity of the copy, which has no namespace.
	originals map[route.Identity]*Original
}

// Original is what is known of a live object besides its copy. The history stores it.
type Original struct {
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	// Version changes whenever the copy does.
	Version string `json:"version"`
	// Destination is the result of placement.clustersFrom, if that is set.
	Destination route.Destination `json:"destination,omitzero"`
	// IsDependency is set if the object was copied only because another uses it.
	IsDependency bool `json:"isDependency,omitempty"`
}

// Take lists the objects of sub's source and, if its placement asks for them, their dependencies.
func Take(ctx context.Context, lister Lister, sub *v1alpha1.Subscription, filter transform.Filter) (*Snapshot, error) {
	router, err := route.NewRouter(sub)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Notes: filter.Notes(), originals: map[route.Identity]*Original{}}
	c := copier{lister: lister, sub: sub, router: router, snapshot: snapshot}

	for i, query := range sub.Spec.Source.Objects {
		if err := c.copySelected(ctx, query, filter); err != nil {
			return nil, fmt.Errorf("source.objects[%d]: %w", i, err)
		}
	}
	if sub.Spec.Placement == nil || !sub.Spec.Placement.Dependencies {
		return snapshot, nil
	}
	// A dependency is copied even if filter.include does not name it.
	filter.Include = nil
	for _, kind := range transform.UsedKinds {
		if err := c.copyDependencies(ctx, kind, filter); err != nil {
			return nil, fmt.Errorf("placement.dependencies: %w", err)
		}
	}
	return snapshot, nil
}

// OriginalOf returns the original of one of the Templates.
func (s *Snapshot) OriginalOf(template *unstructured.Unstructured) *Original {
	return s.originals[route.IdentityOf(template, "")]
}

// Originals returns the original of each of the Templates, in their order. It is never nil.
func (s *Snapshot) Originals() []Original {
	originals := make([]Original, len(s.Templates))
	for i, template := range s.Templates {
		originals[i] = *s.OriginalOf(template)
	}
	return originals
}

// NewSnapshot returns an earlier snapshot, given its Templates, Originals and Notes. It has no Versions.
func NewSnapshot(templates []*unstructured.Unstructured, originals []Original, notes []string) *Snapshot {
	snapshot := &Snapshot{Templates: templates, Notes: notes, originals: map[route.Identity]*Original{}}
	for i, template := range templates {
		snapshot.originals[route.IdentityOf(template, "")] = &originals[i]
	}
	return snapshot
}

// RejectSelfOverwrite refuses a template that would be applied over an original. With
// adopt, the original would be recreated for ever, and deleted with the Subscription.
func (s *Snapshot) RejectSelfOverwrite(templates []*unstructured.Unstructured, targetNamespace string) error {
	for _, template := range templates {
		id := route.IdentityOf(template, targetNamespace)
		original := s.originals[route.Identity{Kind: id.Kind, Name: id.Name}]
		if original == nil {
			continue
		}
		if original.Namespace == "" || original.Namespace == id.Namespace {
			return failure.Terminalf(v1alpha1.ReasonInvalidSpec,
				"the copy of %s %s would replace an original: set another targetNamespace, or rename it with a patch", id.Kind.Kind, id.Name)
		}
	}
	return nil
}
