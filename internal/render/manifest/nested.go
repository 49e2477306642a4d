package manifest

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const kustomizeGroup = "kustomize.config.k8s.io"

// RenderedSuffix follows a Kustomization's directory in the File of the documents that it gives.
const RenderedSuffix = " (rendered)"

// kustomizationFiles leaves out "Kustomization", which is no manifest's name: the
// files beside it are plain manifests.
var kustomizationFiles = []string{"kustomization.yaml", "kustomization.yml"}

// Built is what Input.Build made of a Kustomization. Its files are named by their
// paths from the Kustomization's directory.
type Built struct {
	// Stream is the objects, as YAML.
	Stream []byte
	Gaps   []Gap
	// Filled are the files that were read, and are no gaps.
	Filled []string
}

// isBuilt reports whether dir is a Kustomization below the root, and not hidden, ignored or excluded.
func (s *search) isBuilt(dir place) bool {
	if s.loader.input.Build == nil || dir.relative == "" {
		return false
	}
	return slices.ContainsFunc(kustomizationFiles, func(name string) bool {
		file := dir.child(name)
		skipped := file.hidden || s.ignored.Match(s.absolute(file), false) || s.excluded.Match(file.relative, false)
		return !skipped && s.isKustomization(file)
	})
}

// isKustomization tells Kustomize's file from a manifest of the same name, such as
// one with Flux's Kustomization. A file that cannot be read is left to the search.
func (s *search) isKustomization(p place) bool {
	info, err := os.Stat(p.name)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := s.loader.readFile(p.name)
	if err != nil {
		return false
	}
	documents, err := ParseFiles([]File{file})
	if err != nil {
		return !resemblesManifest(file)
	}
	// If an emptied Kustomization were a manifest, its patches would be applied as objects.
	return len(documents) == 0 || strings.HasPrefix(documents[0].Object.GetAPIVersion(), kustomizeGroup+"/")
}

// build adds the output of the Kustomization in dir as one file.
func (s *search) build(dir place) error {
	built, err := s.loader.input.Build(dir.name)
	if err != nil {
		return fmt.Errorf("%s: %w", dir.name, err)
	}
	for _, gap := range built.Gaps {
		gap.Name = filepath.Join(dir.name, gap.Name)
		gap.Key = path.Join(dir.relative, gap.Key)
		s.loader.noteGap(gap)
	}
	if s.loader.input.OnContent != nil {
		for _, name := range built.Filled {
			s.loader.input.OnContent(path.Join(dir.relative, name))
		}
	}
	file := File{Name: dir.name + RenderedSuffix, Data: built.Stream}
	s.loader.size += int64(len(file.Data))
	if s.loader.size > maxOrderBytes {
		return &Error{File: file.Name, Cause: orderTooLarge}
	}
	s.loader.files = append(s.loader.files, file)
	return nil
}
