package release

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestARollbackKeepsGeneratedValuesAndRestoresTheRest(t *testing.T) {
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	render := func(password, host, checksum string, moreEnv string) []*unstructured.Unstructured {
		var objects []*unstructured.Unstructured
		text := fmt.Sprintf(`
- {apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: %s, url: %s, host: %s}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: app}
  spec:
    template:
      metadata: {annotations: {checksum: %s}}
      spec: {containers: [{name: app, env: [%s {name: TOKEN, value: %s-token}]}]}`,
			encoded(password), encoded("db://"+password+"@"+host), encoded(host), checksum, moreEnv, password[:3])
		if err := yaml.Unmarshal([]byte(text), &objects); err != nil {
			t.Fatal(err)
		}
		return objects
	}
	rendered := render("first-render", "good", "one", "")
	again := render("second-render", "good", "two", "")
	current := render("in-use-today", "bad", "three", "{name: NEW, value: x},")

	changed := keepGenerated(rendered, again, current)
	if diff := cmp.Diff(render("in-use-today", "good", "one", ""), rendered); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"Deployment app", "Secret db"}, changed); diff != "" {
		t.Error(diff)
	}

	fresh := render("first-render", "good", "one", "")
	if changed := keepGenerated(fresh, again, nil); len(changed) > 0 {
		t.Errorf("objects that the current release lacks were changed: %v", changed)
	}
}
