package pipeline

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/pipeline/route"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/internal/render/variables"
)

// Routes evaluates placement.clustersFrom, which must be set, on the output of Render. It
// sees the objects with their variables substituted, since those may name members and dependencies.
// Member variables are left as they are.
func (r Revision) Routes(sub *v1alpha1.Subscription, rendered Output) (*route.Table, error) {
	options := route.Options{Namespace: TargetNamespace(sub), Dependencies: sub.Spec.Placement.Dependencies}
	if r.live != nil {
		return r.liveRoutes(rendered, options), nil
	}
	router, err := route.NewRouter(sub)
	if err != nil {
		return nil, err
	}
	substituted, err := stages.Substitute(rendered, r.variables, variables.AnyMember)
	if err != nil {
		return nil, err
	}
	table := route.NewTable(substituted.Templates, options)
	table.Secrets = substituted.Secrets
	for i, template := range substituted.Templates {
		table.Add(template, router.Route(template))
		table.SetUnsubstituted(template, rendered.Templates[i])
	}
	return table, nil
}

// liveRoutes uses the destinations that live objects got when they were read.
func (r Revision) liveRoutes(rendered Output, options route.Options) *route.Table {
	table := route.NewTable(rendered.Templates, options)
	for _, template := range rendered.Templates {
		if original := r.live.OriginalOf(template); !original.IsDependency {
			table.Add(template, original.Destination)
		}
	}
	return table
}

// NameFor names the part of the revision that one member gets. For live objects the
// name changes only with that member's objects, and with those that it keeps from before.
func (r Revision) NameFor(objects []*unstructured.Unstructured, kept []route.Identity) string {
	if r.live == nil {
		return r.Name
	}
	versions := make([]string, len(objects))
	for i, template := range objects {
		versions[i] = r.live.OriginalOf(template).Version
	}
	return liveName(versions, []string{fmt.Sprint(kept)})
}

func liveName(versions, extra []string) string {
	return "objects@" + Digest(slices.Concat(versions, extra))[:shortDigest]
}
