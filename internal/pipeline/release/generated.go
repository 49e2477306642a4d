package release

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/kube/mark"
)

// This file keeps a rollback from changing the passwords and certificates that a chart generates.
// A value is generated if two renders of one chart with the same inputs disagree on it.

// minEmbedded is the length from which a generated value is looked for inside longer ones.
const minEmbedded = 6

// generatedValue is one string that a chart has generated.
type generatedValue struct {
	object string
	// rendered is the new value, and current is the one in use, or "" if there is none. Both are decoded.
	rendered, current string
	set               func(string)
}

// keepGenerated gives each generated value in rendered its value in current, in place. again is
// a second render. Of two current objects with one name, the later counts.
// It returns the names of the objects that it has changed.
func keepGenerated(rendered, again, current []*unstructured.Unstructured) []string {
	values := findGenerated(rendered, again, current)
	slices.SortStableFunc(values, func(a, b generatedValue) int { return cmp.Compare(len(a.rendered), len(b.rendered)) })

	changed := map[string]bool{}
	var replacements []string
	for _, value := range values {
		// A text that embeds a password, such as a URL, is rolled back apart from that password.
		kept := strings.NewReplacer(replacements...).Replace(value.rendered)
		if kept == value.rendered {
			if value.current == "" {
				continue
			}
			kept = value.current
			if len(value.rendered) >= minEmbedded {
				replacements = append(replacements, value.rendered, value.current)
			}
		}
		value.set(kept)
		changed[value.object] = true
	}
	return slices.Sorted(maps.Keys(changed))
}

// withGenerated returns the objects on which two renders disagree.
func withGenerated(rendered, again []*unstructured.Unstructured) []*unstructured.Unstructured {
	againByName := byName(again)
	return slices.DeleteFunc(slices.Clone(rendered), func(object *unstructured.Unstructured) bool {
		return reflect.DeepEqual(object.Object, againByName[nameOf(object)])
	})
}

func findGenerated(rendered, again, current []*unstructured.Unstructured) []generatedValue {
	againByName := byName(again)
	currentByName := byName(current)
	var values []generatedValue
	for _, object := range rendered {
		name := nameOf(object)
		finder := generatedFinder{object: object.GetKind() + " " + object.GetName(), isSecret: object.GroupVersionKind().GroupKind() == mark.Secret}
		finder.walk("", object.Object, againByName[name], currentByName[name], nil)
		values = append(values, finder.found...)
	}
	return values
}

func nameOf(object *unstructured.Unstructured) string {
	return fmt.Sprint(object.GroupVersionKind().GroupKind(), object.GetNamespace(), "/", object.GetName())
}

func byName(objects []*unstructured.Unstructured) map[string]map[string]any {
	contents := make(map[string]map[string]any, len(objects))
	for _, object := range objects {
		contents[nameOf(object)] = object.Object
	}
	return contents
}

// generatedFinder compares three versions of one object.
type generatedFinder struct {
	object   string
	isSecret bool
	found    []generatedValue
}

func (f *generatedFinder) walk(path string, rendered, again, current any, set func(string)) {
	// A checksum here has to change, or the Pods would keep the configuration that is rolled back.
	if strings.HasSuffix(path, ".template.metadata.annotations") {
		return
	}
	switch rendered := rendered.(type) {
	case map[string]any:
		againFields, _ := again.(map[string]any)
		currentFields, _ := current.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(rendered)) {
			f.walk(path+"."+key, rendered[key], againFields[key], currentFields[key], func(value string) { rendered[key] = value })
		}
	case []any:
		againItems, _ := again.([]any)
		currentItems, _ := current.([]any)
		for i, item := range rendered {
			f.walk(path+"[]", item, sameItem(rendered, i, againItems), sameItem(rendered, i, currentItems), func(value string) { rendered[i] = value })
		}
	case string:
		other, isString := again.(string)
		if isString && other != rendered {
			inUse, _ := current.(string)
			f.add(path, rendered, inUse, set)
		}
	}
}

func (f *generatedFinder) add(path, rendered, current string, set func(string)) {
	value := generatedValue{object: f.object, rendered: rendered, current: current, set: set}
	if f.isSecret && strings.HasPrefix(path, ".data.") {
		decoded, err := base64.StdEncoding.DecodeString(rendered)
		if err != nil {
			return // The server will refuse it.
		}
		decodedCurrent, _ := base64.StdEncoding.DecodeString(current) // The server has accepted it.
		value.rendered = string(decoded)
		value.current = string(decodedCurrent)
		value.set = func(kept string) { set(base64.StdEncoding.EncodeToString([]byte(kept))) }
	}
	f.found = append(f.found, value)
}

// sameItem returns the item of others that stands for items[i]: the one of the same name, or
// else the one at the same place in a list of the same length.
func sameItem(items []any, i int, others []any) any {
	name := itemName(items[i])
	if name == "" && len(others) == len(items) {
		return others[i]
	}
	for _, other := range others {
		if name != "" && itemName(other) == name {
			return other
		}
	}
	return nil
}

func itemName(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}
