package kustomize

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// Extend writes a Kustomization in generatedDir. That is beside the source, so that
// it hides none of the source's files.
const (
	generatedDir = string(filepath.Separator) + "(generated)"
	objectsFile  = "objects"
)

// mergeKey is the key "<<" as MarshalJSON writes it.
const mergeKey = `"\u003c\u003c":`

// Extend builds a Kustomization that has the options, and whose resources are objects
// and then the Kustomizations in the directories nested. The result keeps that order,
// and its Stream is JSON. Components are relative to dir. files is nil if there are none.
func (b Builder) Extend(files fs.FS, dir string, objects []*unstructured.Unstructured, nested []string) (Result, error) {
	root, err := b.generateKustomization(files, dir, nested)
	if err != nil {
		return Result{}, err
	}
	stream, err := streamOf(withDistinctNames(objects, b.Options.Namespace != ""))
	if err != nil {
		return Result{}, err
	}
	source := b.newSandboxFS(mounted{files: files}, files)
	source.generated[filepath.Join(generatedDir, konfig.DefaultKustomizationFileName())] = root
	source.generated[filepath.Join(generatedDir, objectsFile)] = stream
	source.outline.given = declarationsOf(objects, b.Origins)
	// AsYAML would change some strings, such as one with the character NEL.
	built, err := build(source, generatedDir, (*resource.Resource).MarshalJSON)
	if err != nil {
		return Result{}, err
	}
	return source.resultOfBuild(built, mountPoint)
}

func (b Builder) generateKustomization(files fs.FS, dir string, nested []string) ([]byte, error) {
	if err := checkComponents(files, dir, b.Options.Components); err != nil {
		return nil, err
	}
	options := b.Options
	options.Components = nil
	for _, component := range b.Options.Components {
		name, err := componentDir(files, dir, component)
		if err != nil {
			return nil, err
		}
		options.Components = append(options.Components, fromGeneratedDir(name))
	}

	k := types.Kustomization{Resources: []string{objectsFile}, SortOptions: &types.SortOptions{Order: types.FIFOSortOrder}}
	for _, name := range nested {
		resolved, err := resolveLinks(files, name)
		if err != nil {
			return nil, err
		}
		switch {
		case slices.Contains(options.Components, fromGeneratedDir(resolved)):
			// It is built as a component.
		case isComponent(files, name):
			return nil, fmt.Errorf("%s is a Kustomize component among plain manifests; "+
				"name it in spec.kustomize.components, make it hidden, or move it out of the path", name)
		default:
			k.Resources = append(k.Resources, fromGeneratedDir(resolved))
		}
	}
	data, err := yaml.Marshal(k)
	if err != nil {
		return nil, err
	}
	return options.edit(data)
}

// fromGeneratedDir returns the relative path to a directory of the source. Kustomize takes no absolute one.
func fromGeneratedDir(name string) string {
	return path.Join("..", filepath.ToSlash(mountPoint), name)
}

// streamOf returns objects as YAML documents in JSON's syntax, in which no string can be taken for another type.
func streamOf(objects []*unstructured.Unstructured) ([]byte, error) {
	var stream strings.Builder
	for _, object := range objects {
		document, err := object.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		if bytes.Contains(document, []byte(mergeKey)) {
			return nil, fmt.Errorf(`%s %s has a key "<<", which Kustomize would take for a YAML merge, and drop`, object.GetKind(), object.GetName())
		}
		stream.WriteString("---\n")
		for _, r := range string(document) {
			if needsYAMLEscape(r) {
				fmt.Fprintf(&stream, `\u%04x`, r)
			} else {
				stream.WriteRune(r)
			}
		}
	}
	return []byte(stream.String()), nil
}

// needsYAMLEscape reports whether JSON may have r as it is, while YAML would refuse or change it.
func needsYAMLEscape(r rune) bool {
	return r > '~' && (unicode.IsControl(r) || r == '\uFEFF' || r == '\uFFFE' || r == '\uFFFF')
}
