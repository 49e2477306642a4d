package history

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/base/mask"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/render/redact"
	"github.com/tplsync/tplsync/pkg/report"
)

// Difference is one object in two contents, in a form that may be shown.
type Difference struct {
	report.Diff
	// Members is as in Change.
	Members string
}

// Diff is Compare with the objects. It shows that a secret value has changed, but not the value.
// The phase of a hook is not known here, so its Object.Hook is "hook".
func Diff(before, after Content) []Difference {
	hidden := mask.New(slices.Concat(before.Secrets, after.Secrets))
	var differences []Difference
	for _, c := range compare(before, after) {
		object := report.Object{
			APIVersion: cmp.Or(c.after, c.before).GetAPIVersion(),
			Kind:       c.Object.Kind,
			Namespace:  c.Object.Namespace,
			Name:       c.Object.Name,
			Action:     c.Action,
		}
		if c.Object.Hook {
			object.Hook = "hook"
		}
		shownBefore, shownAfter := masked(c.before, c.after, hidden)
		differences = append(differences, Difference{Diff: report.Diff{Object: object, Before: shownBefore, After: shownAfter}, Members: c.Members})
	}
	return differences
}

// masked returns copies of two states of an object. Either may be nil.
func masked(before, after *unstructured.Unstructured, hidden mask.Mask) (shownBefore, shownAfter *unstructured.Unstructured) {
	oldContent, newContent := hidden.Change(withoutSecretData(before), withoutSecretData(after))
	if before != nil {
		shownBefore = &unstructured.Unstructured{Object: oldContent}
	}
	if after != nil {
		shownAfter = &unstructured.Unstructured{Object: newContent}
	}
	if before == nil || after == nil || after.GroupVersionKind().GroupKind() != mark.Secret {
		return shownBefore, shownAfter
	}
	for _, field := range []string{"data", "stringData"} {
		for _, key := range changedKeys(before.Object[field], after.Object[field]) {
			replaceValue(oldContent[field], key, redact.Mask+" (before)")
			replaceValue(newContent[field], key, redact.Mask+" (after)")
		}
	}
	return shownBefore, shownAfter
}

func withoutSecretData(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	return redact.Objects([]*unstructured.Unstructured{object}, nil)[0].Object
}

// changedKeys returns the keys that two maps have with different values.
func changedKeys(before, after any) []string {
	oldData, _ := before.(map[string]any)
	newData, _ := after.(map[string]any)
	var keys []string
	for key, oldValue := range oldData {
		newValue, kept := newData[key]
		if kept && !reflect.DeepEqual(oldValue, newValue) {
			keys = append(keys, key)
		}
	}
	return keys
}

// replaceValue adds no key, since a key that is not shown may be a value.
func replaceValue(data any, key, value string) {
	values, _ := data.(map[string]any)
	if _, shown := values[key]; shown {
		values[key] = value
	}
}
