package variables

import (
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// A label cannot contain quotes, so nobody could stop YAML from reading the label "1.10" or "no" as a
// number or a boolean. This file keeps a member variable a string wherever the field is known to be one.

// stringMark begins a value while it goes through YAML. It is a noncharacter of Unicode.
const stringMark = "\ufdd0"

// markStrings returns an object's content with stringMark before each string field and each key
// that has a member variable.
func (s Set) markStrings(object *unstructured.Unstructured) map[string]any {
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		typed = &metav1.PartialObjectMetadata{}
	}
	return s.markValue(object.Object, reflect.TypeOf(typed)).(map[string]any)
}

// markValue takes a nil type for a field that is not known.
func (s Set) markValue(value any, of reflect.Type) any {
	for of != nil && (of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice) {
		of = of.Elem()
	}
	switch value := value.(type) {
	case map[string]any:
		marked := make(map[string]any, len(value))
		for key, item := range value {
			marked[s.markText(key)] = s.markValue(item, fieldType(of, key))
		}
		return marked
	case []any:
		marked := make([]any, len(value))
		for i, item := range value {
			marked[i] = s.markValue(item, of)
		}
		return marked
	case string:
		if of != nil && of.Kind() == reflect.String {
			return s.markText(value)
		}
	}
	return value
}

func fieldType(of reflect.Type, key string) reflect.Type {
	if of == nil {
		return nil
	}
	if of.Kind() == reflect.Map {
		return of.Elem()
	}
	field, _, err := strategicpatch.PatchMetaFromStruct{T: of}.LookupPatchMetadataForStruct(key)
	if err != nil {
		return nil
	}
	return field.(strategicpatch.PatchMetaFromStruct).T
}

// markText leaves a text alone that gets its quotes from one of the user's variables.
func (s Set) markText(text string) string {
	if !strings.Contains(text, memberPrefix) {
		return text
	}
	for _, e := range expressionsIn(text) {
		if s.leavesToMember(e.name) {
			return stringMark + text
		}
		if e.start == 0 && s.isQuoted(e.name) {
			break
		}
	}
	return text
}

func (s Set) isQuoted(name string) bool {
	value := string(s[name].Value)
	return strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'")
}

// unmarkStrings undoes markStrings.
func unmarkStrings(content map[string]any) (map[string]any, error) {
	unmarked, err := mapStrings(content, func(text string) (string, error) { return strings.TrimPrefix(text, stringMark), nil })
	if err != nil {
		return nil, err
	}
	return unmarked.(map[string]any), nil
}
