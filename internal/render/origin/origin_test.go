package origin_test

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/render/origin"
)

func object(kind, namespace, name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name},
	}}
}

func TestALiveObjectFindsItsTemplatesFile(t *testing.T) {
	// The keys are as records have them, so they must never be edited.
	files := origin.Files{"Global.example.com/shop/a": "global.yaml", "Widget.example.com//a": "any.yaml", "Widget.example.com/shop/a": "shop.yaml"}
	for live, want := range map[*unstructured.Unstructured]string{
		object("Widget", "shop", "a"):  "shop.yaml",
		object("Widget", "other", "a"): "any.yaml",
		object("Widget", "shop", "b"):  "",
		object("Global", "", "a"):      "global.yaml",
		object("Global", "other", "a"): "",
	} {
		if got := files.Find(origin.KeyOf(live)); got != want {
			t.Errorf("%s is from %q, want %q", origin.KeyOf(live), got, want)
		}
	}
}

func TestFilesFollowObjectsThatSwapTheirNames(t *testing.T) {
	a, b := object("Widget", "", "a"), object("Widget", "", "b")
	files := origin.Files{}
	files.Set(a, "a.yaml")
	files.Set(b, "b.yaml")
	shared := maps.Clone(files)

	swapped := files.Follow([]*unstructured.Unstructured{a, b}, []*unstructured.Unstructured{b, a})
	if swapped.Of(a) != "b.yaml" || swapped.Of(b) != "a.yaml" || !maps.Equal(files, shared) {
		t.Errorf("the files are %v after the swap, and %v before it", swapped, files)
	}
	dropped := files.Follow([]*unstructured.Unstructured{a, b}, []*unstructured.Unstructured{b})
	if got := dropped.Of(b); got != "b.yaml" {
		t.Errorf("the object that is left is from %q, want b.yaml", got)
	}
}
