// Package origin says which file each rendered object came from. That is kept beside the
// objects and never in them, so moving an object to another file changes no template.
// The package does no I/O.
package origin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/kube/mark"
)

// Files has the file of each object whose file is known. It may have objects that a later
// stage has dropped. A key reads "Kind.group/namespace/name", as the template has them.
// Records and the history store it, so that form can never change.
type Files map[string]string

func keyText(key mark.Key) string {
	return key.GroupKind.String() + "/" + key.Namespace + "/" + key.Name
}

// KeyOf identifies a template. For a hook without a name it uses generateName.
func KeyOf(object *unstructured.Unstructured) mark.Key {
	return mark.Key{
		GroupKind: object.GroupVersionKind().GroupKind(),
		Namespace: object.GetNamespace(),
		Name:      cmp.Or(object.GetName(), object.GetGenerateName()),
	}
}

// Set notes an object's file, unless that is "". A hook does not replace an object of the same name.
func (f Files) Set(object *unstructured.Unstructured, file string) {
	key := keyText(KeyOf(object))
	isTwin := f[key] != "" && mark.IsHook(object.GetAnnotations())
	if file != "" && !isTwin {
		f[key] = file
	}
}

// Of returns a template's file, or "".
func (f Files) Of(object *unstructured.Unstructured) string { return f[keyText(KeyOf(object))] }

// Follow returns the files after a stage that keeps the order of the objects, and may rename
// them. It does not change f. If the stage has also dropped an object, a renamed one has no file.
func (f Files) Follow(before, after []*unstructured.Unstructured) Files {
	isSame := func(a, b *unstructured.Unstructured) bool { return a == b || KeyOf(a) == KeyOf(b) }
	if len(before) != len(after) || slices.EqualFunc(before, after, isSame) {
		return f
	}
	renamed := make(Files, len(after))
	for i, object := range after {
		renamed.Set(object, f.Of(before[i]))
	}
	return renamed
}

// Find returns the file of a live object, or "". Its template may name no
// namespace, or may name one although the kind has none.
func (f Files) Find(live mark.Key) string {
	unplaced := mark.Key{GroupKind: live.GroupKind, Name: live.Name}
	file := cmp.Or(f[keyText(live)], f[keyText(unplaced)])
	if file != "" || live.Namespace != "" {
		return file
	}
	for _, key := range slices.Sorted(maps.Keys(f)) {
		if strings.HasPrefix(key, live.GroupKind.String()+"/") && strings.HasSuffix(key, "/"+live.Name) {
			return f[key]
		}
	}
	return ""
}
