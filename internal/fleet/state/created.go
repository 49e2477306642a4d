package state

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// A created object is one that a controller on the member has made. It has no template,
// so its entry has a manifest from which it can be made again.
const (
	// AnnotationHeldFor is on a created object during a hold. It has the hash of the host
	// that holds it, so that no other host takes the object for its own.
	AnnotationHeldFor = "tplsync.io/held-for"
	// AnnotationPendingOwners has the owner references that still lack a UID, as JSON.
	AnnotationPendingOwners = "tplsync.io/pending-owners"
	// AnnotationRestoredFor is on a Secret that tplsync has restored, and on a created object until
	// the hold of its restore is lifted. It has the host's hash and the epoch.
	AnnotationRestoredFor = "tplsync.io/restored-for"
)

// CoversCreated reports whether the rule has the scope Namespace.
func (r *Rule) CoversCreated() bool { return r.Scope == v1alpha1.StateScopeNamespace }

// MatchesKind reports whether the rule may match an object of the kind.
func (r *Rule) MatchesKind(group, kind string) bool { return r.target.MatchesKind(group, kind) }

func (r *Rule) matchesCreated(object *unstructured.Unstructured) bool {
	return r.CoversCreated() && object.GetNamespace() == r.targetNamespace && r.target.Matches(object)
}

// ForCreated returns the first rule that matches a created object, or nil.
func (rules Rules) ForCreated(object *unstructured.Unstructured) *Rule {
	for i := range rules {
		if rules[i].matchesCreated(object) {
			return &rules[i]
		}
	}
	return nil
}

// CoverCreated reports whether any rule has the scope Namespace.
func (rules Rules) CoverCreated() bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.CoversCreated() })
}

// OnlyForCreated returns the indexes of the rules with the scope Namespace that match no template.
func (rules Rules) OnlyForCreated(templates []*unstructured.Unstructured) []int {
	var indexes []int
	for i, rule := range rules {
		if rule.CoversCreated() && !slices.ContainsFunc(templates, rule.target.Matches) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// MatchesEntry reports whether an entry has a created object that the rule matches.
func (r *Rule) MatchesEntry(entry Entry) bool {
	object := entry.Manifest()
	return object != nil && r.matchesCreated(object)
}

// IsExtended reports whether a rule uses scope or secrets, which an agent of the first release would ignore.
func IsExtended(spec v1alpha1.StateRule) bool {
	return spec.Scope == v1alpha1.StateScopeNamespace || len(spec.Secrets) > 0
}

// Manifest returns what is needed to create an object on another member, as JSON. It is the
// same whether or not tplsync holds the object.
func (r *Rule) Manifest(object *unstructured.Unstructured) []byte {
	manifest := portable(object)
	if Annotation(object, AnnotationHeld) != "" {
		removeAnnotations(manifest, r.Hold.Annotation)
	}
	// Other finalizers would keep the object on a member that is abandoned. Their controllers add them again.
	finalizers := slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return !slices.Contains(r.Finalizers, name) })
	if len(finalizers) > 0 {
		manifest.SetFinalizers(finalizers)
	}
	if applied := appliedFields(object); len(applied) > 0 {
		manifest.SetManagedFields(applied)
	}
	data, _ := json.Marshal(manifest.Object) // It came as JSON.
	return data
}

// HasManifest reports whether an object is the one that an entry would create. Finalizers do not
// count, because a retired object has lost them, and neither do the fields' managers.
func (r *Rule) HasManifest(object *unstructured.Unstructured, entry Entry) bool {
	saved := entry.Manifest()
	live := Entry{Key: IdentityOf(object), Object: r.Manifest(object)}.Manifest()
	if saved == nil || live == nil {
		return false
	}
	for _, manifest := range []*unstructured.Unstructured{saved, live} {
		manifest.SetFinalizers(nil)
		manifest.SetManagedFields(nil)
	}
	return reflect.DeepEqual(saved.Object, live.Object)
}

// appliedFields returns the managers that use server-side apply. Without their entries, a
// controller could not change or remove the fields that it has set.
func appliedFields(object *unstructured.Unstructured) []metav1.ManagedFieldsEntry {
	var applied []metav1.ManagedFieldsEntry
	for _, entry := range object.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" {
			entry.Time = nil
			applied = append(applied, entry)
		}
	}
	return applied
}

// Unrestored returns the object to create from a manifest: it is held for a host, and has no state yet.
func (r *Rule) Unrestored(manifest *unstructured.Unstructured, host mark.Hash) *unstructured.Unstructured {
	object := manifest.DeepCopy()
	object.SetManagedFields(nil)
	if !r.IsHeld(object) {
		annotate(object, r.Hold.Annotation, r.Hold.Value)
		annotate(object, AnnotationHeld, "true")
	}
	annotate(object, AnnotationHeldFor, string(host))
	annotate(object, AnnotationUnrestored, "true")
	return object
}

// portable returns a copy of an object without its status, and without the metadata that is
// valid on one member only. All its owners are pending.
func portable(object *unstructured.Unstructured) *unstructured.Unstructured {
	copied := object.DeepCopy()
	delete(copied.Object, "status")
	delete(copied.Object, "metadata")
	copied.SetNamespace(object.GetNamespace())
	copied.SetName(object.GetName())
	copied.SetLabels(withoutMarks(object.GetLabels()))
	copied.SetAnnotations(withoutMarks(object.GetAnnotations()))
	SetPendingOwners(copied, slices.Concat(object.GetOwnerReferences(), PendingOwners(object)))
	removeAnnotations(copied, AnnotationHeld, AnnotationHeldByTemplate, AnnotationHeldFor, AnnotationUnrestored, AnnotationRestoredFor)
	return copied
}

// withoutMarks drops the marks that a controller has copied from a delivered object.
func withoutMarks(values map[string]string) map[string]string {
	maps.DeleteFunc(values, func(name, _ string) bool { return mark.Is(name) })
	if len(values) == 0 {
		return nil
	}
	return values
}

func removeAnnotations(object *unstructured.Unstructured, names ...string) {
	for _, name := range names {
		annotations.Field(name).Delete(object.Object)
	}
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
}

// PendingOwners returns the owners that a restored object had, and does not refer to yet.
func PendingOwners(object *unstructured.Unstructured) []metav1.OwnerReference {
	var owners []metav1.OwnerReference
	if err := json.Unmarshal([]byte(Annotation(object, AnnotationPendingOwners)), &owners); err != nil {
		return nil
	}
	// A controller may have set a reference itself, and an object can have only one controller.
	return slices.DeleteFunc(owners, func(pending metav1.OwnerReference) bool {
		return slices.ContainsFunc(object.GetOwnerReferences(), func(set metav1.OwnerReference) bool {
			return set.Kind == pending.Kind && set.Name == pending.Name || isController(set) && isController(pending)
		})
	})
}

func isController(owner metav1.OwnerReference) bool {
	return owner.Controller != nil && *owner.Controller
}

// SetPendingOwners replaces an object's pending owners. It leaves out their UIDs.
func SetPendingOwners(object *unstructured.Unstructured, owners []metav1.OwnerReference) {
	if len(owners) == 0 {
		removeAnnotations(object, AnnotationPendingOwners)
		return
	}
	owners = slices.Clone(owners)
	for i := range owners {
		owners[i].UID = ""
	}
	data, _ := json.Marshal(owners) // Its fields all have a JSON form.
	annotate(object, AnnotationPendingOwners, string(data))
}

// Manifest returns the entry's created object. It is nil if there is none, or if it is not the one that the key names.
func (e Entry) Manifest() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	if e.Object == nil || object.UnmarshalJSON(e.Object) != nil || IdentityOf(object) != e.Identity() {
		return nil
	}
	return object
}

// WithoutObject returns the entry of a created object that is not to be made again.
func (e Entry) WithoutObject() Entry {
	e.Object = nil
	e.UID = ""
	e.Held = false
	return e
}
