package render_test

import (
	"cmp"
	"context"
	"path"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/internal/kube/capabilities"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/render/kustomize"
	"github.com/tplsync/tplsync/internal/render/worker"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func renderFiles(t *testing.T, renderer *render.Renderer, content files, dir string, options kustomize.Options) render.Result {
	t.Helper()
	cluster := func(context.Context) (capabilities.Cluster, error) {
		return capabilities.Cluster{Version: kubeVersion}, nil
	}
	input := render.Input{Files: inMemory(content), Path: dir, Name: "shop", Namespace: "team-a", Cluster: cluster, Kustomize: options}
	result, err := renderer.Render(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func originsByName(result render.Result) files {
	origins := files{}
	for _, object := range result.Objects {
		name := path.Join(object.GetKind(), object.GetNamespace(), cmp.Or(object.GetName(), object.GetGenerateName()))
		origins[name] = result.Origins.Of(object)
	}
	return origins
}

func TestEachObjectHasItsFile(t *testing.T) {
	t.Parallel()
	renderer := newRenderer(t, worker.CommandLimits())
	chart := files{}
	for name, text := range testsource.Chart("app", "1.0.0", files{"a.yaml": configMap("{{ .Release.Name }}")}) {
		chart["deploy/chart/"+name] = text
	}
	for name, tc := range map[string]struct {
		content files
		dir     string
		options kustomize.Options
		want    files
	}{
		"plain manifests": {
			content: files{"app/a.yaml": configMap("a") + "\n---\n" + configMap("b"), "app/deep/c.json": configMap("c")}, dir: "app",
			want: files{"ConfigMap/a": "app/a.yaml", "ConfigMap/b": "app/a.yaml", "ConfigMap/c": "app/deep/c.json"},
		},
		"manifests beside a Kustomization, with options": {
			content: files{"a.yaml": configMap("a"), "k/kustomization.yaml": "{resources: [b.yaml], nameSuffix: -k}", "k/b.yaml": configMap("b")},
			options: kustomize.Options{NamePrefix: "my-", Namespace: "n"},
			want:    files{"ConfigMap/n/my-a": "a.yaml", "ConfigMap/n/my-b-k": "k/b.yaml"},
		},
		"a hook with a generated name": {
			content: files{
				"kustomization.yaml": "{resources: [hook.yaml], namePrefix: my-}",
				"hook.yaml":          "{apiVersion: v1, kind: Pod, metadata: {generateName: test-, annotations: {tplsync.io/hook: pre-apply}}}",
			},
			want: files{"Pod/test-": "hook.yaml"},
		},
		"an object that a patch renames has none": {
			content: files{
				"kustomization.yaml": `{resources: [a.yaml], patches: [{target: {name: a}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "b"}]'}]}`,
				"a.yaml":             configMap("a"),
			},
			want: files{"ConfigMap/b": ""},
		},
		"a chart": {content: chart, dir: "deploy/chart", want: files{"ConfigMap/shop": "deploy/chart/templates/a.yaml"}},
	} {
		got := originsByName(renderFiles(t, renderer, tc.content, tc.dir, tc.options))
		if difference := gocmp.Diff(tc.want, got); difference != "" {
			t.Errorf("%s (-want +got):\n%s", name, difference)
		}
	}
}

func TestTheFilesOfAKustomizationAreThoseThatKustomizeNames(t *testing.T) {
	t.Parallel()
	content := files{
		"base/kustomization.yaml": "{resources: [web.yaml, prod-web.yaml, cluster.yaml], configMapGenerator: [{name: settings, literals: [a=1]}]}",
		"base/web.yaml":           configMap("web"),
		"base/prod-web.yaml":      `{apiVersion: v1, kind: List, items: [` + configMap("prod-web") + `]}`,
		"base/cluster.yaml":       "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}",
		"a/kustomization.yaml":    "{resources: [../base, ns.yaml, same.yaml], namespace: a, namePrefix: prod-, patches: [{path: patch.yaml}]}",
		"a/ns.yaml":               "{apiVersion: v1, kind: Namespace, metadata: {name: placeholder}}",
		"a/same.yaml":             configMap("same"),
		"a/patch.yaml":            "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {b: x}}",
		"b/kustomization.yaml": "{resources: [../base, same.yaml], namespace: b, components: [../extra], " +
			"configMapGenerator: [{name: settings, behavior: merge, literals: [b=2]}]}",
		"b/same.yaml":              configMap("prod-same"),
		"extra/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [more.yaml], nameSuffix: -x}",
		"extra/more.yaml":          configMap("more"),
		"kustomization.yaml":       "{resources: [a, b], secretGenerator: [{name: key, literals: [a=1]}], buildMetadata: [originAnnotations]}",
	}
	result := renderFiles(t, newRenderer(t, worker.CommandLimits()), content, "", kustomize.Options{})
	if len(result.Objects) != 13 {
		t.Errorf("there are %d objects, want 13", len(result.Objects))
	}
	for _, object := range result.Objects {
		var named struct{ Path, ConfiguredIn string }
		if err := yaml.Unmarshal([]byte(object.GetAnnotations()["config.kubernetes.io/origin"]), &named); err != nil {
			t.Fatal(err)
		}
		want := cmp.Or(named.Path, named.ConfiguredIn)
		if got := result.Origins.Of(object); got != want || !strings.HasSuffix(got, ".yaml") {
			t.Errorf("%s %s/%s is from %q, want %q", object.GetKind(), object.GetNamespace(), object.GetName(), got, want)
		}
	}
}
