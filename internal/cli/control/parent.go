package control

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/kube/objpath"
	"github.com/tplsync/tplsync/pkg/extension"
)

// A Subscription or a MemberCluster may itself be an object of a parent: a Subscription, or a host. The
// parent heals the fields that its manifest sets, and leaves the others alone.

// field is the path to a field of such a child.
type field []string

var suspendField = field{"spec", "suspend"}

func (f field) String() string {
	if f[0] == "metadata" {
		return "the annotation " + f[len(f)-1]
	}
	return strings.Join(f, ".")
}

// changedFields lists what an Action has changed.
func changedFields(before, after *v1alpha1.Subscription) []field {
	var changed []field
	if before.Spec.Suspend != after.Spec.Suspend {
		changed = append(changed, suspendField)
	}
	keys := slices.Concat(slices.Collect(maps.Keys(before.Annotations)), slices.Collect(maps.Keys(after.Annotations)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if before.Annotations[key] != after.Annotations[key] {
			changed = append(changed, field{"metadata", "annotations", key})
		}
	}
	return changed
}

// checkParent refuses a change that a parent would undo at once, and warns of one that it would undo later.
func (c Client) checkParent(ctx context.Context, child client.Object, changed []field) (warning string, err error) {
	cause := causeOfUndoing(child, changed)
	if cause == "" {
		return warnOfOtherTool(child, changed), nil
	}
	parentKey, _ := extension.AnnotationMarker{}.Host(child)
	switch child.GetLabels()[extension.LabelSynchronizer] {
	case mark.CommandLineID:
		return fmt.Sprintf("the host %s will undo this at its next apply, or at once with --watch: %s", parentKey, cause), nil
	case mark.ManagerID:
		// A parent that cannot be read is taken to heal.
		parent, err := c.get(ctx, parentKey)
		if err == nil && (parent.Spec.Suspend || parent.Spec.Drift == v1alpha1.DriftReport) {
			return fmt.Sprintf("its parent %s heals nothing now, but will undo this later: %s", parentKey, cause), nil
		}
		if err == nil && parent.UID == child.GetUID() {
			return "", fmt.Errorf("it applies its own manifest, and would undo this at once: %s; change that in the source", cause)
		}
	}
	return "", fmt.Errorf("its parent %s would undo this at once: %s; change that in the parent's source, or suspend the parent first", parentKey, cause)
}

// causeOfUndoing says why a parent would heal one of the changed fields, or returns "".
func causeOfUndoing(child client.Object, changed []field) string {
	mode := mark.Mode(child.GetLabels(), child.GetAnnotations())
	if child.GetLabels()[extension.LabelOwner] == "" || mode == "create-only" {
		return ""
	}
	for _, f := range changed {
		switch {
		case isIgnored(child, f):
		case slices.ContainsFunc(appliersOf(child, f), isParentsManager):
			return "the manifest sets " + f.String()
		case mode == "exact" && f[0] == "spec" && !isTrue(child, f):
			return "the manifest has the mode exact, which removes " + f.String()
		}
	}
	return ""
}

func isTrue(child client.Object, f field) bool {
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(child) // It was read from JSON.
	value, _, _ := unstructured.NestedBool(content, f...)
	return value
}

// SuspendedAfter reports whether a Subscription is suspended once its parent has applied a manifest for it.
func SuspendedAfter(sub *v1alpha1.Subscription, manifest *unstructured.Unstructured) bool {
	wanted, isSet, _ := unstructured.NestedBool(manifest.Object, suspendField...)
	appliers := appliersOf(sub, suspendField)
	switch {
	case isIgnored(manifest, suspendField):
		return sub.Spec.Suspend
	case isSet:
		return wanted
	case mark.Mode(manifest.GetLabels(), manifest.GetAnnotations()) == "exact":
		return false
	case len(appliers) == 1 && isParentsManager(appliers[0]):
		return false // The server removes a field that its only applier no longer sets.
	default:
		return sub.Spec.Suspend
	}
}

// warnOfOtherTool warns of a changed field that a tool such as Flux or Argo CD applies, or returns "".
func warnOfOtherTool(child client.Object, changed []field) string {
	for _, f := range changed {
		if others := slices.DeleteFunc(appliersOf(child, f), isParentsManager); len(others) > 0 {
			return fmt.Sprintf("%s applies %s, and may set it back", others[0], f)
		}
	}
	return ""
}

func isParentsManager(name string) bool { return strings.HasPrefix(name, mark.ManagerPrefix) }

// appliersOf names the field managers whose last server-side apply has set a field.
func appliersOf(child client.Object, f field) []string {
	path := make([]string, len(f))
	for i, name := range f {
		path[i] = "f:" + name
	}
	var names []string
	for _, entry := range child.GetManagedFields() {
		if entry.Operation != metav1.ManagedFieldsOperationApply || entry.FieldsV1 == nil {
			continue
		}
		var owned map[string]any
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) // The server has checked it.
		if _, found, _ := unstructured.NestedFieldNoCopy(owned, path...); found {
			names = append(names, entry.Manager)
		}
	}
	return names
}

// isIgnored reports whether a path of the annotation tplsync.io/ignore leads to the field, or to one above it.
func isIgnored(child metav1.Object, f field) bool {
	ignored, _ := objpath.ParseList(child.GetAnnotations()[extension.AnnotationIgnore]) // The parent reports a bad path.
	onlyField := map[string]any{}
	_ = unstructured.SetNestedField(onlyField, true, f...) // It cannot fail on an empty map.
	return slices.ContainsFunc(ignored, func(path objpath.Path) bool {
		_, found := path.Get(onlyField)
		return found
	})
}
