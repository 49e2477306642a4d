// Package pipeline turns a Subscription into templates: it resolves the source's
// revision, then fetches, renders, filters and patches it. It reads the cluster
// only as the Subscription's account, and writes nothing.
package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/tenant"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/source"
	"github.com/tplsync/tplsync/internal/transform"
)

// Pipeline is safe for concurrent use.
type Pipeline struct {
	accounts tenant.Accounts
	kinds    meta.RESTMapper
	sources  *source.Client
	renders  renders
	turns    *turns
}

// New returns a pipeline that resolves the kinds of live objects through kinds.
func New(accounts tenant.Accounts, kinds meta.RESTMapper) *Pipeline {
	return &Pipeline{accounts: accounts, kinds: kinds, sources: source.New(source.Limits{}), turns: newTurns()}
}

// Revision is what a source holds at one moment.
type Revision struct {
	// Name changes whenever the content does.
	Name string

	load func(context.Context) (render.Result, error)
	// originals are the live objects of which the content is a copy.
	originals map[identity]bool
}

// Output is what a revision comes to. Its templates may be shared, and must not be changed.
type Output struct {
	Templates []*unstructured.Unstructured
	// Notes tell of what was left out or had no effect.
	Notes []string
}

// Resolve finds the source's present revision, and downloads nothing. For live
// objects it also watches until ctx ends, and calls moved once that revision may
// be out of date. The error is a *Fault.
func (p *Pipeline) Resolve(ctx context.Context, sub *v1alpha1.Subscription, moved func()) (Revision, error) {
	switch from := sub.Spec.Source; {
	case Polled(from):
		return p.resolveRemote(ctx, sub)
	case len(from.Objects) > 0:
		return p.resolveLive(ctx, sub, moved)
	default:
		return resolveInline(from), nil
	}
}

// Polled reports whether only asking again can tell that the source has moved.
func Polled(from v1alpha1.Source) bool { return from.Git != nil || from.OCI != nil || from.Helm != nil }

// Build makes the templates of a revision. They are none only for live objects,
// where an empty list is the truth. The error is a *Fault.
func (p *Pipeline) Build(ctx context.Context, sub *v1alpha1.Subscription, revision Revision) (Output, error) {
	rendered, err := revision.load(ctx)
	if err != nil {
		return Output{}, err
	}
	templates := rendered.Objects
	if filter := sub.Spec.Filter; filter != nil {
		templates = transform.Filter(templates, selectors(filter.Include), selectors(filter.Exclude))
	}
	templates, unmatched, err := transform.Apply(templates, patches(sub.Spec.Patches))
	if err != nil {
		return Output{}, faultf(v1alpha1.ReasonPatchFailed, "%v", err)
	}
	if len(templates) == 0 && len(sub.Spec.Source.Objects) == 0 {
		return Output{}, faultf(v1alpha1.ReasonEmpty, "the filter and the patches leave none of the source's %d objects", len(rendered.Objects))
	}
	if err := spareOriginals(templates, revision.originals, TargetNamespace(sub)); err != nil {
		return Output{}, err
	}
	return Output{Templates: templates, Notes: slices.Concat(rendered.Notes, unmatched)}, nil
}

// TargetNamespace is where the templates go that name no namespace.
func TargetNamespace(sub *v1alpha1.Subscription) string {
	return cmp.Or(sub.Spec.TargetNamespace, sub.Namespace)
}

func resolveInline(from v1alpha1.Source) Revision {
	load := func(context.Context) (render.Result, error) {
		objects := make([]*unstructured.Unstructured, len(from.Inline))
		for i, raw := range from.Inline {
			objects[i] = &unstructured.Unstructured{}
			if err := utiljson.Unmarshal(raw.Raw, &objects[i].Object); err != nil {
				return render.Result{}, faultf(v1alpha1.ReasonInvalidSpec, "source.inline[%d] is not an object", i)
			}
		}
		return render.Result{Objects: objects}, nil
	}
	return Revision{Name: "inline@" + Digest(from.Inline)[:shortDigest], load: load}
}

func selectors(specs []v1alpha1.Selector) []transform.Selector {
	converted := make([]transform.Selector, len(specs))
	for i, spec := range specs {
		converted[i] = transform.Selector(spec)
	}
	return converted
}

func patches(specs []v1alpha1.Patch) []transform.Patch {
	converted := make([]transform.Patch, len(specs))
	for i, spec := range specs {
		converted[i] = transform.Patch{Target: transform.Selector(spec.Target), Patch: spec.Patch}
	}
	return converted
}

// shortDigest is how much of a digest goes into a revision's name.
const shortDigest = 16

// Digest hashes values that have a JSON form, as all do that came from the API server.
func Digest(values ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(values); err != nil {
		panic(err)
	}
	return hex.EncodeToString(hash.Sum(nil))
}
