package kustomize

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/redact"
)

const emptyRemedy = `if that is meant, leave a comment in it, or take it out of the Kustomization (a generator's literal "key=" gives an empty value)`

// Result is what a build made, and what it read.
type Result struct {
	// Stream is the objects, as YAML.
	Stream []byte
	// Gaps are the blank files that were read.
	Gaps []manifest.Gap
	// Filled are the other files, by the keys that they would have as gaps.
	Filled []string
	// Notes are the warnings of Kustomize and of decryption, without the values of Secrets.
	Notes []string
	// Secrets are the values that were decrypted.
	Secrets []string
	// Declarations are for Origins.
	Declarations []Declaration
}

// resultOfBuild is result after a build has succeeded. Only then are the Kustomizations known to have no cycle.
func (f *sandboxFS) resultOfBuild(stream []byte, root string) (Result, error) {
	result, err := f.result(stream, root)
	result.Declarations = f.declarations(root)
	return result, err
}

// result gives the files that were read by their paths from root.
func (f *sandboxFS) result(stream []byte, root string) (Result, error) {
	result := Result{Stream: stream, Notes: slices.Concat(f.notes(), f.decrypter.Notes()), Secrets: f.decrypter.Secrets()}
	for _, path := range slices.Sorted(maps.Keys(f.read)) {
		// It is no gap, because a download's earlier revision is not known.
		if isDownloaded(path) {
			if f.blank[path] {
				result.Notes = append(result.Notes, f.remotes.withNames(path)+" is empty; if it had objects before, they are pruned")
			}
			continue
		}
		relative, err := filepath.Rel(root, path)
		if err != nil {
			return Result{}, err
		}
		name := filepath.ToSlash(relative)
		if f.blank[path] {
			result.Gaps = append(result.Gaps, manifest.EmptyInput(name, name, emptyRemedy))
		} else {
			result.Filled = append(result.Filled, name)
		}
	}
	return result, nil
}

func (f *sandboxFS) notes() []string {
	if len(f.warnings) == 0 {
		return nil
	}
	secrets := f.secrets()
	var notes []string
	for _, warning := range f.warnings {
		warning = strings.TrimPrefix(f.remotes.withNames(warning), "# Warning: ")
		notes = append(notes, "Kustomize warns: "+redact.Message(warning, secrets))
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
