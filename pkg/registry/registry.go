// Package registry holds the templates that a synchronizer wants, by kind and
// by owner. It is pure data: it makes no request and takes no lock, because one
// goroutine, the synchronizer's processor, has it to itself.
package registry

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Owner is one source of one host. An order replaces the templates of its owner only.
type Owner struct {
	Host   types.NamespacedName
	Source string
}

// Template is what the registry needs to know of a template.
type Template interface {
	GroupVersionKind() schema.GroupVersionKind
	NamespacedName() types.NamespacedName
}

// Resource is how a cluster serves a kind. The zero value means that it does not.
type Resource struct {
	GVR        schema.GroupVersionResource
	Namespaced bool
}

// ResourceMap holds every template of one kind.
type ResourceMap[T Template] struct {
	Resource
	templates map[Owner][]T
}

// Registry maps each kind in use to its templates. The zero value is empty.
type Registry[T Template] struct {
	kinds  map[schema.GroupVersionKind]*ResourceMap[T]
	owners map[Owner][]*ResourceMap[T]
	// resolve is the last function given to Resolve.
	resolve func(schema.GroupVersionKind) Resource
}

// Register makes templates all that an owner has, and returns the orphans: the
// templates that it had and no longer names, in any version. It takes time in
// proportion to that owner's templates, not the registry's.
func (r *Registry[T]) Register(owner Owner, templates []T) (orphans []T) {
	if r.kinds == nil {
		r.kinds, r.owners = map[schema.GroupVersionKind]*ResourceMap[T]{}, map[Owner][]*ResourceMap[T]{}
	}
	orphans = r.deregister(owner)
	for _, template := range templates {
		kind := r.kind(template.GroupVersionKind())
		if len(kind.templates[owner]) == 0 {
			r.owners[owner] = append(r.owners[owner], kind)
		}
		kind.templates[owner] = append(kind.templates[owner], template)
	}
	if len(orphans) == 0 {
		return nil
	}
	wanted := make(map[identity]bool, len(templates))
	for _, template := range templates {
		wanted[identify(template)] = true
	}
	return slices.DeleteFunc(orphans, func(template T) bool { return wanted[identify(template)] })
}

type identity struct {
	kind schema.GroupKind
	name types.NamespacedName
}

func identify(template Template) identity {
	return identity{template.GroupVersionKind().GroupKind(), template.NamespacedName()}
}

func (r *Registry[T]) kind(gvk schema.GroupVersionKind) *ResourceMap[T] {
	kind := r.kinds[gvk]
	if kind == nil {
		kind = &ResourceMap[T]{templates: map[Owner][]T{}}
		if r.resolve != nil {
			kind.Resource = r.resolve(gvk)
		}
		r.kinds[gvk] = kind
	}
	return kind
}

func (r *Registry[T]) deregister(owner Owner) []T {
	had := r.Templates(owner)
	for _, kind := range r.owners[owner] {
		gvk := kind.templates[owner][0].GroupVersionKind()
		if delete(kind.templates, owner); len(kind.templates) == 0 {
			delete(r.kinds, gvk)
		}
	}
	delete(r.owners, owner)
	return had
}

// Templates returns a new slice of an owner's templates, kind by kind.
func (r *Registry[T]) Templates(owner Owner) []T {
	var byKind [][]T
	for _, kind := range r.owners[owner] {
		byKind = append(byKind, kind.templates[owner])
	}
	return slices.Concat(byKind...)
}

// Kind returns the ResourceMap of a kind, or nil if no template has that kind.
func (r *Registry[T]) Kind(gvk schema.GroupVersionKind) *ResourceMap[T] { return r.kinds[gvk] }

// Resolve sets the resource of every kind, now and as kinds come into use. It
// returns the owners of the kinds whose resource has changed, in no order.
func (r *Registry[T]) Resolve(resolve func(schema.GroupVersionKind) Resource) []Owner {
	r.resolve = resolve
	affected := map[Owner]bool{}
	for gvk, kind := range r.kinds {
		if resource := resolve(gvk); resource != kind.Resource {
			kind.Resource = resource
			for owner := range kind.templates {
				affected[owner] = true
			}
		}
	}
	return slices.Collect(maps.Keys(affected))
}
