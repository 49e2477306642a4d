package objects

import (
	"bytes"
	"slices"
	"testing"
)

func TestObjectsAreWhatTheirMethodsSay(t *testing.T) {
	for _, o := range New("shop", 20) {
		parsed := o.Unstructured()
		if parsed.GetKind() != o.Kind() || parsed.GetName() != o.Name() || parsed.GetNamespace() != "shop" ||
			parsed.GroupVersionKind().GroupVersion() != Resources[o.Kind()].GroupVersion() ||
			parsed.GetAnnotations()[RevisionAnnotation] != "0" {
			t.Errorf("%+v is rendered as:\n%s", o, o.YAML())
		}
	}
}

func TestOnlyChangedObjectsDiffer(t *testing.T) {
	before := New("shop", 20)
	after := before.Changed(3)
	for i := range before {
		if same := bytes.Equal(before[i].YAML(), after[i].YAML()); same != (i >= 3) {
			t.Errorf("object %d: same is %v", i, same)
		}
	}
	if got := after.Without(before); !slices.Equal(got, after[:3]) {
		t.Errorf("the difference is %v", got)
	}
}
