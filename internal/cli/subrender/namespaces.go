package subrender

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/tplsync/tplsync/internal/cli/subschema"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/pipeline"
)

// scope says whether the objects of a kind have a namespace.
type scope int

const (
	unknownScope scope = iota
	namespaced
	clusterWide
)

func scopeIf(isNamespaced bool) scope {
	if isNamespaced {
		return namespaced
	}
	return clusterWide
}

// withNamespaces puts each object where the engine will, so that kubectl finds it there too.
// fallback is the scope of a kind that is not known.
func (j *job) withNamespaces(templates []*unstructured.Unstructured, fallback scope) ([]*unstructured.Unstructured, error) {
	target := pipeline.TargetNamespace(j.sub)
	scopes := definedScopes(templates)
	objects := make([]*unstructured.Unstructured, len(templates))
	var undecided []string
	for i, template := range templates {
		kind := template.GroupVersionKind()
		found, isKnown := scopes[kind.GroupKind()]
		if !isKnown {
			var err error
			found, err = j.scopeOf(kind)
			if err != nil {
				return nil, err
			}
			found = cmp.Or(found, fallback)
			scopes[kind.GroupKind()] = found
		}
		objects[i] = template.DeepCopy()
		switch {
		case found == clusterWide:
			objects[i].SetNamespace("")
		case template.GetNamespace() != "":
		case found == namespaced:
			objects[i].SetNamespace(target)
		case !slices.Contains(undecided, kind.Kind):
			undecided = append(undecided, kind.Kind)
		}
	}
	if len(undecided) > 0 {
		j.note(fmt.Sprintf("these kinds are not known here, and their objects go into %s if they are namespaced: %s", target, strings.Join(undecided, ", ")))
	}
	return objects, nil
}

// definedScopes has tplsync's own kinds, and those of the CRDs among templates.
func definedScopes(templates []*unstructured.Unstructured) map[schema.GroupKind]scope {
	scopes := map[schema.GroupKind]scope{subschema.Kind.GroupKind(): namespaced, memberKind.GroupKind(): clusterWide}
	for _, template := range templates {
		if template.GroupVersionKind().GroupKind() != mark.CRD {
			continue
		}
		group, _, _ := unstructured.NestedString(template.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(template.Object, "spec", "names", "kind")
		declared, _, _ := unstructured.NestedString(template.Object, "spec", "scope")
		scopes[schema.GroupKind{Group: group, Kind: kind}] = scopeIf(declared == "Namespaced")
	}
	return scopes
}

// scopeOf asks the cluster only for a kind that is not in Kustomize's table of built-in ones.
func (j *job) scopeOf(kind schema.GroupVersionKind) (scope, error) {
	v1 := schema.GroupVersion{Group: kind.Group, Version: "v1"}
	if isNamespaced, found := openapi.IsNamespaceScoped(kyaml.TypeMeta{APIVersion: v1.String(), Kind: kind.Kind}); found {
		return scopeIf(isNamespaced), nil
	}
	if j.mapper == nil {
		return unknownScope, nil
	}
	mapping, err := j.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return unknownScope, nil
	}
	if err != nil {
		return unknownScope, err
	}
	return scopeIf(mapping.Scope.Name() == meta.RESTScopeNameNamespace), nil
}
