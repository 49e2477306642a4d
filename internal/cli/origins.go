package cli

import (
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/render/kustomize"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/origin"
)

// origins returns the files of the documents. builds has the Kustomizations among the input, by their directories.
func (f *fileInput) origins(documents []manifest.Document, builds map[string]kustomize.Result) origin.Files {
	origins := make(origin.Files, len(documents))
	built := map[string][]*unstructured.Unstructured{}
	for _, document := range documents {
		if dir, isBuilt := strings.CutSuffix(document.File, manifest.RenderedSuffix); isBuilt {
			built[dir] = append(built[dir], document.Object)
		} else {
			origins.Set(document.Object, f.stableName(document.File))
		}
	}
	for dir, objects := range built {
		files := builds[dir].Origins(objects)
		for _, object := range objects {
			file := files.Of(object)
			if file != "" && !strings.Contains(file, "://") {
				file = path.Join(f.stableName(dir), file)
			}
			origins.Set(object, file)
		}
	}
	return origins
}

// stableName returns a path from the directory of -f or -k that has it, or else its base name. That
// does not depend on where the command runs, so an unchanged apply from elsewhere writes no record.
func (f *fileInput) stableName(name string) string {
	if name == f.flags.kustomization {
		return "."
	}
	for _, dir := range f.flags.files {
		relative, err := filepath.Rel(dir, name)
		if err == nil && relative != "." && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative)
		}
	}
	if name == manifest.StdinName {
		return ""
	}
	return filepath.Base(name)
}
