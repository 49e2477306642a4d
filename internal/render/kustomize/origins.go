package kustomize

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/render/origin"
)

// This file works out each object's file from what a build has read. Kustomize can annotate
// objects with their origins, but patches and replacements would see those annotations, and
// could copy them into the result.

// Declaration is an object that a file declares, under the name that the Kustomizations give it.
type Declaration struct {
	Key  mark.Key
	File string
	// GeneratesName is set if Key has a generateName, which Kustomize leaves as it is.
	GeneratesName bool
}

// hashSuffix is what a generator adds to a name.
var hashSuffix = regexp.MustCompile(`-[a-z0-9]{10}$`)

// Origins returns the files of the objects in Stream. An object that a patch,
// a replacement or a transformer's own file has renamed has none.
func (r Result) Origins(objects []*unstructured.Unstructured) origin.Files {
	files := map[mark.Key]string{}
	for _, declared := range slices.Backward(r.Declarations) {
		files[declared.Key] = declared.File
	}
	origins := make(origin.Files, len(objects))
	for _, object := range objects {
		key := origin.KeyOf(object)
		generated := key
		generated.Name = hashSuffix.ReplaceAllString(key.Name, "")
		origins.Set(object, cmp.Or(files[key], files[generated], files[anyNamespace(key)], files[anyNamespace(generated)]))
	}
	return origins
}

// anyNamespace stands for a key whose namespace is not known.
func anyNamespace(key mark.Key) mark.Key {
	key.Namespace = "*"
	return key
}

// outline is the Kustomizations that a build has read.
type outline struct {
	// top is the directory of the first.
	top   string
	byDir map[string]readKustomization
	// given are the objects of Extend.
	given []Declaration
}

type readKustomization struct {
	*types.Kustomization
	file string
}

func (o *outline) add(dir, file string, k *types.Kustomization) {
	if o.byDir == nil {
		o.top = dir
		o.byDir = map[string]readKustomization{}
	}
	o.byDir[dir] = readKustomization{Kustomization: k, file: file}
}

// declarer goes through the Kustomizations of a build that has succeeded, in Kustomize's order.
type declarer struct {
	files *sandboxFS
	// root is the directory from which files are named.
	root string
	// parsed has the declarations of each file, because a base may be used many times.
	parsed map[string][]Declaration
}

// declarations returns what the build's Kustomizations declare. A kind and a name that only one
// file has is also declared for any namespace, since only Kustomize knows which kinds have none.
func (f *sandboxFS) declarations(root string) []Declaration {
	d := declarer{files: f, root: root, parsed: map[string][]Declaration{}}
	declared := d.addKustomization(nil, f.outline.top)
	files := map[mark.Key][]string{}
	for _, declaration := range declared {
		key := anyNamespace(declaration.Key)
		files[key] = append(files[key], declaration.File)
	}
	for key, candidates := range files {
		if len(slices.Compact(candidates)) == 1 {
			declared = append(declared, Declaration{Key: key, File: candidates[0]})
		}
	}
	return declared
}

// addKustomization adds what the Kustomization in dir declares. Only a component is
// given declarations, because it also renames the objects of the Kustomization that uses it.
func (d declarer) addKustomization(declared []Declaration, dir string) []Declaration {
	k, found := d.files.outline.byDir[dir]
	if !found {
		return declared
	}
	for _, resource := range k.Resources {
		declared = append(declared, d.ofResource(pathFrom(dir, resource), k.file)...)
	}
	for _, generator := range k.ConfigMapGenerator {
		declared = d.addGenerated(declared, "ConfigMap", generator.GeneratorArgs, k.file)
	}
	for _, generator := range k.SecretGenerator {
		declared = d.addGenerated(declared, "Secret", generator.GeneratorArgs, k.file)
	}
	for _, component := range k.Components {
		componentDir, _ := findDir(d.files, pathFrom(dir, component))
		declared = d.addKustomization(declared, componentDir)
	}
	for i := range declared {
		declared[i].rename(k.Kustomization)
	}
	return declared
}

// addGenerated leaves out a generator that only changes another's object.
func (d declarer) addGenerated(declared []Declaration, kind string, generator types.GeneratorArgs, file string) []Declaration {
	if behavior := types.NewGenerationBehavior(generator.Behavior); behavior == types.BehaviorMerge || behavior == types.BehaviorReplace {
		return declared
	}
	key := mark.Key{GroupKind: schema.GroupKind{Kind: kind}, Namespace: generator.Namespace, Name: generator.Name}
	return append(declared, Declaration{Key: key, File: d.nameOf(file)})
}

// ofResource returns what a directory or a file declares. An inflated chart is attributed to the Kustomization that names it.
func (d declarer) ofResource(path, kustomization string) []Declaration {
	dir, name, err := d.files.CleanedAbs(path)
	file := dir.Join(name)
	switch {
	case err != nil:
		return nil
	case name == "":
		return d.addKustomization(nil, dir.String())
	case file == filepath.Join(generatedDir, objectsFile):
		return d.files.outline.given
	case d.files.generated[file] != nil:
		return declaredIn(d.files.generated[file], d.nameOf(kustomization))
	}
	if d.parsed[file] == nil {
		d.parsed[file] = declaredIn(d.files.read[file], d.nameOf(file))
	}
	return d.parsed[file]
}

// nameOf returns a file's path from the root, or the URL of a download.
func (d declarer) nameOf(file string) string {
	if isDownloaded(file) {
		return d.files.remotes.withNames(file)
	}
	relative, _ := filepath.Rel(d.root, file) // Both are absolute.
	return filepath.ToSlash(relative)
}

// rename does what the Kustomization's namespace, prefix and suffix do to an object.
func (d *Declaration) rename(k *types.Kustomization) {
	key := &d.Key
	key.Namespace = cmp.Or(k.Namespace, key.Namespace)
	switch {
	case key.GroupKind == mark.Namespace:
		key.Name = cmp.Or(k.Namespace, key.Name)
	case !d.GeneratesName && key.GroupKind != mark.CRD && key.GroupKind != mark.APIService:
		key.Name = k.NamePrefix + key.Name + k.NameSuffix
	}
}

// documentHead is the part of a YAML document that names an object, or lists some.
type documentHead struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct {
		Name, Namespace string
		GenerateName    string `yaml:"generateName"`
	}
	Items []documentHead
}

// declaredIn returns the objects of a YAML stream, as far as it can be decoded.
func declaredIn(stream []byte, file string) []Declaration {
	var declared []Declaration
	decoder := yaml.NewDecoder(bytes.NewReader(stream))
	for {
		var document yaml.Node
		if decoder.Decode(&document) != nil {
			return declared
		}
		var head documentHead
		_ = document.Decode(&head) // A field of another type stays empty, and the others are still decoded.
		for _, object := range append(head.Items, head) {
			name := cmp.Or(object.Metadata.Name, object.Metadata.GenerateName)
			kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
			key := mark.Key{GroupKind: kind, Namespace: object.Metadata.Namespace, Name: name}
			declared = append(declared, Declaration{Key: key, File: file, GeneratesName: object.Metadata.Name == ""})
		}
	}
}

func declarationsOf(objects []*unstructured.Unstructured, origins origin.Files) []Declaration {
	declared := make([]Declaration, len(objects))
	for i, object := range objects {
		declared[i] = Declaration{Key: origin.KeyOf(object), File: origins.Of(object), GeneratesName: object.GetName() == ""}
	}
	return declared
}
