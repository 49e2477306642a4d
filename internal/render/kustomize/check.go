package kustomize

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// remote matches all that Kustomize would download or hand to git.
var remote = regexp.MustCompile(`(?i)^(git::|https?:|[a-z][a-z0-9+.-]*://|github\.com[/:]|[a-z][a-z0-9-]*@[^/:]*[/:])`)

func isRemote(reference string) bool { return remote.MatchString(reference) }

// references lists what a Kustomization or a plugin's configuration loads.
type references struct {
	// paths may also be inline YAML, in the fields that allow both.
	paths  []string
	inline []string
}

func (r *references) addPatches(patches []types.Patch) {
	for _, patch := range patches {
		r.paths = append(r.paths, patch.Path)
		r.inline = append(r.inline, patch.Patch)
	}
}

func (r *references) addMergePatches(patches []types.PatchStrategicMerge) {
	for _, patch := range patches {
		r.paths = append(r.paths, string(patch))
		r.inline = append(r.inline, string(patch))
	}
}

func (r *references) addReplacements(replacements []types.ReplacementField) {
	for _, replacement := range replacements {
		r.paths = append(r.paths, replacement.Path)
	}
}

func (r *references) checkInline() error {
	for _, text := range r.inline {
		if _, err := aliasGrowth([]byte(text)); err != nil {
			return err
		}
	}
	return nil
}

// generatorFiles returns the files that a ConfigMap or Secret generator reads.
func generatorFiles(sources types.KvPairSources) []string {
	files := append(slices.Clone(sources.EnvSources), sources.EnvSource)
	for _, source := range sources.FileSources {
		if _, file, keyed := strings.Cut(source, "="); keyed {
			files = append(files, file)
		}
		files = append(files, source)
	}
	return files
}

func parseKustomization(data []byte) (*types.Kustomization, error) {
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return nil, err
	}
	k.FixKustomization()
	return &k, nil
}

// deprecations returns the warnings that Kustomize prints to standard error for a Kustomization.
func deprecations(data []byte) []string {
	var k types.Kustomization
	if k.Unmarshal(data) != nil {
		return nil
	}
	return *k.CheckDeprecatedFields()
}

// checkKustomization refuses a Kustomization that would reach the network, run a
// program or change global state. It also records which files it names.
func (f *sandboxFS) checkKustomization(dir, file string, data []byte) error {
	k, err := parseKustomization(data)
	if err != nil {
		return err
	}
	f.outline.add(dir, file, k)
	f.warnings = append(f.warnings, deprecations(data)...)
	// With the option, helmCharts are gone by now. The deprecated field is parsed into them.
	if len(k.HelmCharts) > 0 && f.remotes.Allowed {
		return errChartGenerator
	}
	if len(k.HelmCharts) > 0 {
		return errChartsNotAllowed
	}

	plugins := slices.Concat(k.Generators, k.Transformers, k.Validators)
	loads := references{
		paths:  slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, plugins, []string{k.OpenAPI["path"]}),
		inline: slices.Clone(plugins),
	}
	loads.addPatches(slices.Concat(k.Patches, k.PatchesJson6902)) //nolint:staticcheck // Deprecated fields are still loaded.
	loads.addMergePatches(k.PatchesStrategicMerge)                //nolint:staticcheck // As above.
	loads.addReplacements(k.Replacements)
	for _, file := range f.filesAmong(dir, loads.paths) {
		f.yamlFiles[file] = true
	}
	for _, generator := range k.ConfigMapGenerator {
		loads.paths = append(loads.paths, generatorFiles(generator.KvPairSources)...)
	}
	for _, generator := range k.SecretGenerator {
		loads.paths = append(loads.paths, generatorFiles(generator.KvPairSources)...)
		f.recordSecrets(dir, generator.KvPairSources)
	}
	if err := f.checkLoads(dir, loads); err != nil {
		return err
	}
	f.admit(dir, loads.paths)
	f.recordUndecrypted(dir, k)
	if len(k.OpenAPI) > 0 && !f.isLocal() {
		return errors.New("openapi is not allowed here, since Kustomize would apply it to other Subscriptions' builds too")
	}
	for _, plugin := range plugins {
		// An entry is a configuration if it parses as one, and else a path.
		configs, err := parseConfigs([]byte(plugin))
		if err == nil {
			err = f.checkConfigs(dir, configs)
		} else {
			err = f.checkPluginPath(dir, dir, plugin, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseConfigs reads plugin configurations exactly as Kustomize will.
func parseConfigs(data []byte) (resmap.ResMap, error) {
	return resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory()).NewResMapFromBytes(data)
}

// checkPluginPath checks a file or a directory of plugin configurations, named
// in dir, for the Kustomization in root.
func (f *sandboxFS) checkPluginPath(root, dir, path string, depth int) error {
	const maxDepth = 16
	if depth > maxDepth {
		return errors.New("directories of plugin configurations include each other")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	parent, file, err := f.CleanedAbs(path)
	if err != nil {
		return err
	}
	if file == "" {
		return f.checkPluginDir(root, parent.String(), depth)
	}
	data, err := f.load(parent.Join(file))
	if err != nil {
		return err
	}
	configs, err := parseConfigs(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return f.checkConfigs(root, configs)
}

// checkPluginDir accepts a Kustomization that only lists configurations. One
// that edits them could write a URL into them after they were checked.
func (f *sandboxFS) checkPluginDir(root, dir string, depth int) error {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		parent, file, err := f.CleanedAbs(filepath.Join(dir, name))
		if err != nil {
			continue // Kustomize reports a directory that has none.
		}
		f.admit(dir, []string{name})
		data, err := f.load(parent.Join(file))
		if err != nil {
			continue // As above, and a refusal ends the build by itself.
		}
		k, err := parseKustomization(data)
		if err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
		onlyResources := &types.Kustomization{TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources}
		if !reflect.DeepEqual(k, onlyResources) {
			return fmt.Errorf("%s: a Kustomization of generators or transformers may only list resources", dir)
		}
		if err := f.checkLoads(dir, references{paths: k.Resources}); err != nil {
			return err
		}
		f.admit(dir, k.Resources)
		for _, resource := range k.Resources {
			if err := f.checkPluginPath(root, dir, resource, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// pluginConfig has each field through which a built-in plugin loads something.
type pluginConfig struct {
	types.KvPairSources
	Path           string                      `json:"path"`
	Patch          string                      `json:"patch"`
	Paths          []types.PatchStrategicMerge `json:"paths"`
	Patches        string                      `json:"patches"`
	Replacements   []types.ReplacementField    `json:"replacements"`
	TargetFilePath string                      `json:"targetFilePath"`
}

func (f *sandboxFS) checkConfigs(root string, configs resmap.ResMap) error {
	for _, resource := range configs.Resources() {
		kind := resource.GetGvk()
		if kind.Group != "" || kind.Version != konfig.BuiltinPluginApiVersion {
			return fmt.Errorf("%s %s: only Kustomize's built-in plugins are allowed", kind.Kind, resource.GetName())
		}
		if kind.Kind == "HelmChartInflationGenerator" {
			return errChartGenerator
		}
		data, err := resource.AsYAML()
		if err != nil {
			return err
		}
		var config pluginConfig
		if err := yaml.Unmarshal(data, &config); err != nil {
			return fmt.Errorf("%s %s: %w", kind.Kind, resource.GetName(), err)
		}
		if kind.Kind == "SecretGenerator" {
			f.recordSecrets(root, config.KvPairSources)
		}
		loads := references{
			paths:  append(generatorFiles(config.KvPairSources), config.Path, config.TargetFilePath),
			inline: []string{config.Patch, config.Patches},
		}
		loads.addMergePatches(config.Paths)
		loads.addReplacements(config.Replacements)
		if err := f.checkLoads(root, loads); err != nil {
			return err
		}
		f.admit(root, loads.paths)
	}
	return nil
}
