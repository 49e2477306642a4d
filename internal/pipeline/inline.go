package pipeline

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/kube/objjson"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/render/origin"
	"github.com/tplsync/tplsync/internal/render/sops"
)

// inlineObjects is the content of source.inline.
type inlineObjects []runtime.RawExtension

func resolveInline(spec v1alpha1.Source) Revision {
	name := "inline@" + Digest(StripInline(spec).Inline)[:shortDigest]
	return Revision{Name: name, inline: spec.Inline}
}

// WithInline returns the revision of a source from StripInline, with the objects that it stands for.
func (r Revision) WithInline(objects []runtime.RawExtension) Revision {
	r.inline = objects
	return r
}

func (r Revision) renderInline(ctx context.Context, sub *v1alpha1.Subscription) (stages.Rendered, error) {
	objects, err := r.inline.decode()
	if err != nil {
		return stages.Rendered{}, err
	}
	input := r.renderInput(sub)
	if len(input.Kustomize.Components) > 0 {
		return stages.Rendered{}, failure.Terminalf(v1alpha1.ReasonInvalidSpec, "kustomize.components needs a source that has files")
	}
	if input.Keys == nil {
		// With no keys this only refuses what is encrypted, which needs no worker.
		if err := sops.Refuse(objects); err != nil {
			return stages.Rendered{}, fmt.Errorf("source.inline needs spec.decryption: %w", err)
		}
	}
	result, err := release.PostRender(ctx, r.renderer, input, render.Result{Objects: objects, Origins: inlineOrigins(objects)})
	return stages.Rendered{Objects: result.Objects, Origins: result.Origins, Notes: result.Notes, Secrets: result.Secrets}, renderError(err)
}

// inlineOrigins gives each object its place in the spec for a file.
func inlineOrigins(objects []*unstructured.Unstructured) origin.Files {
	origins := make(origin.Files, len(objects))
	for i, object := range objects {
		origins.Set(object, fmt.Sprintf("spec.source.inline[%d]", i))
	}
	return origins
}

func (o inlineObjects) decode() ([]*unstructured.Unstructured, error) {
	objects := make([]*unstructured.Unstructured, len(o))
	for i, raw := range o {
		object, err := objjson.Decode(raw.Raw)
		if err != nil {
			return nil, failure.Terminalf(v1alpha1.ReasonInvalidSpec, "source.inline[%d] is not an object", i)
		}
		objects[i] = &unstructured.Unstructured{Object: object}
	}
	return objects, nil
}

// StripInline replaces a source's inline objects with their digest, to save memory.
// The result resolves to the same revision, but cannot be built.
func StripInline(spec v1alpha1.Source) v1alpha1.Source {
	if len(spec.Inline) > 0 && !IsInlineStripped(spec) {
		spec.Inline = []runtime.RawExtension{{Raw: strconv.AppendQuote(nil, Digest(spec.Inline))}}
	}
	return spec
}

// IsInlineStripped reports whether a source comes from StripInline. No other has a
// string for an inline object, because the API server refuses that.
func IsInlineStripped(spec v1alpha1.Source) bool {
	return len(spec.Inline) == 1 && bytes.HasPrefix(spec.Inline[0].Raw, []byte(`"`))
}
