package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/pkg/registry"
)

// name is a template, written "version kind name".
type name string

func (n name) GroupVersionKind() schema.GroupVersionKind {
	words := strings.Fields(string(n))
	return schema.GroupVersionKind{Version: words[0], Kind: words[1]}
}

func (n name) NamespacedName() types.NamespacedName {
	return types.NamespacedName{Name: strings.Fields(string(n))[2]}
}

var (
	web     = registry.Owner{Host: types.NamespacedName{Name: "web"}, Source: "git"}
	webHelm = registry.Owner{Host: web.Host, Source: "helm"}
	shop    = registry.Owner{Host: types.NamespacedName{Name: "shop"}, Source: "git"}
)

func want[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAnOrderReplacesItsOwnersTemplatesOnly(t *testing.T) {
	var r registry.Registry[name]
	want(t, "first orphans", r.Register(web, []name{"v1 A a", "v1 B b", "v1 A c"}))
	r.Register(webHelm, []name{"v1 A a"})
	r.Register(shop, []name{"v1 A c"})
	want(t, "templates, by kind", r.Templates(web), "v1 A a", "v1 A c", "v1 B b")

	want(t, "orphans", r.Register(web, []name{"v2 B b", "v1 A d"}), "v1 A a", "v1 A c")
	want(t, "templates", r.Templates(web), "v2 B b", "v1 A d")
	want(t, "the other source's", r.Templates(webHelm), "v1 A a")
	want(t, "the other host's", r.Templates(shop), "v1 A c")
	if r.Kind(name("v1 B b").GroupVersionKind()) != nil {
		t.Error("a kind that is no longer in use is still there")
	}
}

func TestResolveNamesTheOwnersOfKindsThatChanged(t *testing.T) {
	serving := func(kinds ...string) func(schema.GroupVersionKind) registry.Resource {
		return func(gvk schema.GroupVersionKind) registry.Resource {
			if !slices.Contains(kinds, gvk.Kind) {
				return registry.Resource{}
			}
			return registry.Resource{GVR: gvk.GroupVersion().WithResource("things"), Namespaced: true}
		}
	}
	var r registry.Registry[name]
	r.Resolve(serving("A"))
	r.Register(web, []name{"v1 A a"})
	r.Register(shop, []name{"v1 A a", "v1 B b"})
	if kind := r.Kind(name("v1 A a").GroupVersionKind()); !kind.Namespaced || kind.GVR.Resource != "things" {
		t.Errorf("a new kind has the resource %+v", kind.Resource)
	}
	want(t, "with no change", r.Resolve(serving("A")))
	want(t, "when a kind comes", r.Resolve(serving("A", "B")), shop)
	want(t, "when it goes", r.Resolve(serving("A")), shop)
}

func BenchmarkRegisterBesideOthers(b *testing.B) {
	templates := []name{"v1 A a", "v1 A b", "v1 B c", "v1 C d"}
	for _, others := range []int{10, 10_000} {
		b.Run(fmt.Sprint(others), func(b *testing.B) {
			var r registry.Registry[name]
			for i := range others {
				r.Register(registry.Owner{Source: fmt.Sprint(i)}, templates)
			}
			for b.Loop() {
				r.Register(web, templates)
			}
		})
	}
}
