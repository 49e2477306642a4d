package history

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
)

// ObjectName identifies an object.
type ObjectName struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Hook is set for a hook, which may have the name of another object.
	Hook bool `json:"hook,omitempty"`
}

// String reads "Kind namespace/name", or "Kind name".
func (n ObjectName) String() string {
	return report.Object{Kind: n.Kind, Namespace: n.Namespace, Name: n.Name}.String()
}

// NamesOf names objects. Those that name no namespace are in namespace.
func NamesOf(objects []*unstructured.Unstructured, namespace string) []ObjectName {
	names := make([]ObjectName, len(objects))
	for i, object := range objects {
		names[i] = nameOf(object, namespace)
	}
	return names
}

// nameOf takes a custom kind to be namespaced, since only a cluster knows.
func nameOf(object *unstructured.Unstructured, namespace string) ObjectName {
	kind := object.GroupVersionKind()
	name := ObjectName{
		Group:     kind.Group,
		Kind:      kind.Kind,
		Namespace: cmp.Or(object.GetNamespace(), namespace),
		Name:      cmp.Or(object.GetName(), object.GetGenerateName()),
		Hook:      mark.IsHook(object.GetAnnotations()),
	}
	if resid.NewGvk(kind.Group, kind.Version, kind.Kind).IsClusterScoped() {
		name.Namespace = ""
	}
	return name
}

// Change is what happens to one object between two contents.
type Change struct {
	Object ObjectName `json:"object"`
	// Action is Created, Updated or Pruned, or else Kept for an object that is not deleted when it leaves.
	Action report.Action `json:"action"`
	// Members is set if the change is for some members only. It is a selector or a member's name.
	Members string `json:"members,omitempty"`
}

// comparison is a Change with the object's two states. Either may be nil.
type comparison struct {
	Change
	before, after *unstructured.Unstructured
}

// Compare lists the objects that differ between two contents.
func Compare(before, after Content) []Change {
	var changes []Change
	for _, c := range compare(before, after) {
		changes = append(changes, c.Change)
	}
	return changes
}

// CompareRollback is Compare for a rollback, which deletes no data.
func CompareRollback(before, after Content) []Change {
	changes := Compare(before, after)
	for i, change := range changes {
		if change.Action == report.Pruned && mark.HasOwnData(schema.GroupKind{Group: change.Object.Group, Kind: change.Object.Kind}) {
			changes[i].Action = report.Kept
		}
	}
	return changes
}

func compare(before, after Content) []comparison {
	common := compareView(before, after, "")
	commonByName := map[ObjectName]comparison{}
	for _, c := range common {
		commonByName[c.Object] = c
	}
	all := common
	for _, selector := range selectorsOf(before, after) {
		for _, c := range compareView(before, after, selector) {
			shared := commonByName[c.Object]
			if !reflect.DeepEqual(c.before, shared.before) || !reflect.DeepEqual(c.after, shared.after) {
				all = append(all, c)
			}
		}
	}
	return append(all, compareRoutes(before, after)...)
}

// selectorsOf returns the selectors of all views but the first.
func selectorsOf(before, after Content) []string {
	var selectors []string
	for _, view := range slices.Concat(before.Views, after.Views) {
		if view.Selector != "" && !slices.Contains(selectors, view.Selector) {
			selectors = append(selectors, view.Selector)
		}
	}
	return selectors
}

func compareView(before, after Content, selector string) []comparison {
	oldObjects := before.objectsFor(selector)
	unmatched := byName(oldObjects, before.Namespace)
	var found []comparison
	for _, object := range after.objectsFor(selector) {
		name := nameOf(object, after.Namespace)
		old := unmatched[name]
		delete(unmatched, name)
		switch {
		case old == nil:
			found = append(found, comparison{Change: Change{Object: name, Action: report.Created, Members: selector}, after: object})
		case !reflect.DeepEqual(old.Object, object.Object):
			found = append(found, comparison{Change: Change{Object: name, Action: report.Updated, Members: selector}, before: old, after: object})
		}
	}
	for _, old := range oldObjects {
		name := nameOf(old, before.Namespace)
		if unmatched[name] != nil {
			found = append(found, comparison{Change: Change{Object: name, Action: after.removalOf(old), Members: selector}, before: old})
		}
	}
	return found
}

func byName(objects []*unstructured.Unstructured, namespace string) map[ObjectName]*unstructured.Unstructured {
	named := make(map[ObjectName]*unstructured.Unstructured, len(objects))
	for _, object := range objects {
		named[nameOf(object, namespace)] = object
	}
	return named
}

// removalOf says what happens to an object that this content no longer has.
func (c Content) removalOf(object *unstructured.Unstructured) report.Action {
	if c.Spec.Prune == v1alpha1.PruneNever || mark.Keeps(object.GetLabels(), object.GetAnnotations()) {
		return report.Kept
	}
	return report.Pruned
}

// compareRoutes finds the objects that both contents have, and that go to other members.
func compareRoutes(before, after Content) []comparison {
	oldObjects := byName(before.Objects(), before.Namespace)
	newObjects := byName(after.Objects(), after.Namespace)
	var found []comparison
	for _, member := range slices.Sorted(maps.Keys(after.Routes)) {
		for _, name := range without(after.Routes[member], before.Routes[member]) {
			if oldObjects[name] != nil && newObjects[name] != nil {
				found = append(found, comparison{Change: Change{Object: name, Action: report.Created, Members: member}, after: newObjects[name]})
			}
		}
	}
	for _, member := range slices.Sorted(maps.Keys(before.Routes)) {
		for _, name := range without(before.Routes[member], after.Routes[member]) {
			if old := oldObjects[name]; old != nil && newObjects[name] != nil {
				found = append(found, comparison{Change: Change{Object: name, Action: after.removalOf(old), Members: member}, before: old})
			}
		}
	}
	return found
}

func without(names, others []ObjectName) []ObjectName {
	excluded := sets.New(others...)
	return slices.DeleteFunc(slices.Clone(names), excluded.Has)
}

// Count sums up changes for a status. It counts an object once for each action, and leaves hooks out.
func Count(changes []Change) *v1alpha1.Changes {
	counts := &v1alpha1.Changes{}
	counted := sets.New[Change]()
	for _, change := range changes {
		change.Members = ""
		if change.Object.Hook || counted.Has(change) {
			continue
		}
		counted.Insert(change)
		switch change.Action {
		case report.Created:
			counts.Created++
		case report.Updated:
			counts.Changed++
		case report.Pruned:
			AddPruned(counts, change.Object.String())
		default:
		}
	}
	return counts
}

// AddPruned counts one more pruned object, and names it if there is room.
func AddPruned(counts *v1alpha1.Changes, name string) {
	counts.Pruned++
	if len(counts.PrunedObjects) < status.MaxListed {
		counts.PrunedObjects = append(counts.PrunedObjects, status.Clip(name))
	}
}

// AddReleased counts one more released object, and lists it if there is room.
func AddReleased(counts *v1alpha1.Changes, object report.Object) {
	counts.Released++
	if len(counts.ReleasedObjects) < status.MaxListed {
		released := v1alpha1.ReleasedObject{Object: status.Clip(object.String()), Message: status.Clip(object.Message)}
		counts.ReleasedObjects = append(counts.ReleasedObjects, released)
	}
}
