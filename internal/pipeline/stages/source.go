package stages

import (
	"context"
	"io/fs"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/origin"
)

// Source does the stages that depend on where the objects come from. Its errors
// are returned unchanged.
type Source interface {
	// Fetch returns the source's files, or nil if it has no tree of files.
	Fetch(ctx context.Context) (fs.FS, error)
	// Render turns the files into objects.
	Render(ctx context.Context, files fs.FS) (Rendered, error)
	// CheckEmptied fails if one of the gaps had content in the version of the
	// source that is applied. It is called only if there are gaps.
	CheckEmptied(ctx context.Context, gaps []manifest.Gap) error
}

// Rendered is the result of Source.Render.
type Rendered struct {
	Objects []*unstructured.Unstructured
	// Origins has the files of Objects, where they are known.
	Origins origin.Files
	// Notes say what was left out.
	Notes []string
	// Secrets are the values in Objects that came from a Secret or from decryption.
	Secrets []string
	// Gaps are the places that gave no object, such as empty files.
	Gaps []manifest.Gap
}

// RenderFunc is a Source that has objects but no files.
type RenderFunc func() (Rendered, error)

// Fetch returns no files.
func (RenderFunc) Fetch(context.Context) (fs.FS, error) { return nil, nil }

// Render calls f.
func (f RenderFunc) Render(context.Context, fs.FS) (Rendered, error) { return f() }

// CheckEmptied accepts everything, because there is no file that could be emptied.
func (RenderFunc) CheckEmptied(context.Context, []manifest.Gap) error { return nil }
