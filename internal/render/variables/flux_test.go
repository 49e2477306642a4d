package variables

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/internal/testing/controlplane"
)

var fluxValues = map[string]string{
	"WORD": "Hello", "EMPTY": "", "PATHS": "a/b.c/d.tar.gz", "NUMBER": "3", "FLAG": "yes", "OCTAL": "010", "LIST": "[a, 1]",
	"QUOTED": `"7"`, "LINES": "one\ntwo\n", "DOLLARS": "${WORD}$$", "COMMENT": "a #b", "SPACES": "two  words", "UNICODE": "żółć",
}

var fluxExpressions = []string{
	"${WORD}", "${EMPTY}", "${NUMBER}", "${FLAG}", "${OCTAL}", "${LINES}", "${DOLLARS}", "${SPACES}", "${UNICODE}",
	"$WORD", "$${WORD}", "$$WORD", "$$${WORD}", "$(WORD)",
	"${UNSET:=a}", "${UNSET:-a b}", "${UNSET=a}", "${EMPTY:=a}", "${WORD:=a}", "${UNSET:=}", "${UNSET:=${WORD}}", "${UNSET:?a}", "${WORD:+a}",
	"${WORD^^}", "${WORD,}", "${#WORD}", "${WORD:1}", "${WORD:1:2}",
	"${PATHS#*/}", "${PATHS##*/}", "${PATHS%.*}", "${PATHS%%.*}", "${PATHS/./-}", "${PATHS//./-}", "${PATHS/#a/x}", "${PATHS/%gz/x}",
}

// flux runs the real program, with no cluster and only the given variables in its environment.
func flux(t *testing.T, input string, values map[string]string, args ...string) (string, error) {
	t.Helper()
	program, err := controlplane.Tool(t.Context(), "flux")
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + os.DevNull}
	for name, value := range values {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(output), nil
}

// corpus has each expression alone, and in random text that YAML quotes, folds or writes as a block.
func corpus() []string {
	objects := []string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: "${WORD,,}", namespace: "ns-${NUMBER}", labels: {"${WORD}": x}}, data: {"${UNSET:=key}": x}}`,
		`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {list: "${LIST}", text: "${QUOTED}", cut: "${COMMENT}", kept: ["1", "yes", 1.5, 1000000000000, null]}}`,
		configMap("label", "${UNSET} ${a.b}", "labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}"),
		configMap("annotation", "${UNSET} $$", "annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}"),
		configMap("enabled", "${WORD}", "annotations: {kustomize.toolkit.fluxcd.io/substitute: enabled}"),
	}
	for i, expression := range fluxExpressions {
		objects = append(objects, configMap(fmt.Sprint("alone-", i), expression))
	}
	random := rand.New(rand.NewPCG(1, 2))
	separators := []string{"", " ", " and a few more words ", "\n", ": ", "'", "\t", " # "}
	for i := range 100 {
		text := "x"
		for range 1 + random.IntN(8) {
			text += separators[random.IntN(len(separators))] + fluxExpressions[random.IntN(len(fluxExpressions))]
		}
		objects = append(objects, configMap(fmt.Sprint("mixed-", i), text+"x"))
	}
	return objects
}

func TestObjectsAreThoseOfFluxBuild(t *testing.T) {
	objects := corpus()
	kustomization, err := yaml.Marshal(map[string]any{
		"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
		"metadata": map[string]any{"name": "test", "namespace": "flux-system"},
		"spec":     map[string]any{"postBuild": map[string]any{"substitute": fluxValues}},
	})
	if err != nil {
		t.Fatal(err)
	}
	var stream []byte
	for _, object := range parseObjects(t, objects...) {
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			t.Fatal(err)
		}
		stream = fmt.Appendf(stream, "---\n%s", text)
	}
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "flux.yaml")
	for name, data := range map[string][]byte{file: kustomization, filepath.Join(dir, "objects.yaml"): stream} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	built, err := flux(t, "", nil, "build", "kustomization", "test", "--dry-run", "--strict-substitute", "--path", dir, "--kustomization-file", file)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]map[string]any{}
	for _, object := range parseObjects(t, built) {
		labels := object.GetLabels()
		delete(labels, "kustomize.toolkit.fluxcd.io/name")
		delete(labels, "kustomize.toolkit.fluxcd.io/namespace")
		if len(labels) == 0 {
			labels = nil
		}
		object.SetLabels(labels)
		want[object.GetName()] = object.Object
	}

	result, err := newSet(t, fluxValues).Apply(nil, parseObjects(t, objects...), nil)
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]map[string]any{}
	for _, object := range result.Objects {
		got[object.GetName()] = object.Object
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got) != len(objects) {
		t.Errorf("%d of %d objects (-flux +ours):\n%s", len(got), len(objects), diff)
	}
}

func TestExpressionsAreRefusedAsByFluxEnvsubst(t *testing.T) {
	values := map[string]string{"WORD": "Hello", "EMPTY": ""}
	for _, expression := range []string{"${UNSET}", "${WORD:=${UNSET}}", "${UNSET-a}", "${a.b}", "${}", "${WORD", "${EMPTY}x", "${UNSET:=a}"} {
		want, fluxErr := flux(t, expression+"\n", values, "envsubst", "--strict")
		result, err := newSet(t, values).Apply(nil, parseObjects(t, configMap("a", expression)), nil)
		if (err == nil) != (fluxErr == nil) {
			t.Errorf("%s: got %v, and flux %v", expression, err, fluxErr)
		} else if err == nil && textIn(result.Objects[0]) != strings.TrimSpace(want) {
			t.Errorf("%s: got %q, and flux %q", expression, textIn(result.Objects[0]), want)
		}
	}
}
