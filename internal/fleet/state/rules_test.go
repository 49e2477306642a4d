package state

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/pkg/extension"
)

func rule(path, purpose, annotation string) []v1alpha1.StateRule {
	return []v1alpha1.StateRule{{Target: v1alpha1.Selector{Kind: "Network"}, Path: path, Purpose: purpose, Hold: v1alpha1.Hold{Annotation: annotation, Value: "true"}}}
}

func network(t *testing.T, rest string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: infra.example/v1, kind: Network, "+rest+"}"), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestRulesThatAreRefused(t *testing.T) {
	for want, specs := range map[string][]v1alpha1.StateRule{
		"state[0].path":             rule(".status[", "", "paused"),
		"state[0].target.label":     {{Target: v1alpha1.Selector{LabelSelector: "a: b"}}},
		"into a list":               rule(".status.ids[name=a]", "", "paused"),
		"more than one field":       rule(".status.id", ".spec.uses[*]", "paused"),
		"state[0].hold.annotation":  rule(".status.id", "", AnnotationHeld),
		"state[0].secrets[0]":       {{Path: ".status.id", Secrets: []string{".spec["}}},
		"only the target namespace": {{Path: ".status.id", Scope: v1alpha1.StateScopeNamespace, Target: v1alpha1.Selector{Namespace: "other"}}},
		"cannot be in the status":   rule(".status.id", ".status.use", "paused"),
	} {
		if _, err := Parse(specs, "shop"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSecretsInTheStatusMustBeBelowThePath(t *testing.T) {
	for path, want := range map[string]bool{
		".spec.keyRef": true, ".status.id": true, `.status["id"].keys[*].ref`: true,
		".status": false, ".status.secretRef": false, ".status.identity": false,
	} {
		_, err := Parse([]v1alpha1.StateRule{{Path: ".status.id", Secrets: []string{path}}}, "shop")
		if (err == nil) != want || err != nil && !strings.Contains(err.Error(), "state[0].secrets[0]: must be below .status.id") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestATargetMatchesATemplateAndItsObjectAlike(t *testing.T) {
	specs := rule(".status.id", "", "paused")
	specs[0].Target = v1alpha1.Selector{Kind: "Network", Namespace: "shop"}
	rules, _ := Parse(specs, "shop")
	for metadata, want := range map[string]bool{"{name: a}": true, "{name: a, namespace: shop}": true, "{name: a, namespace: other}": false} {
		if got := rules.For(network(t, "metadata: "+metadata)) != nil; got != want {
			t.Errorf("%s: got %t, want %t", metadata, got, want)
		}
	}
	if !rules.MayMatch("infra.example", "Network") || rules.MayMatch("infra.example", "NetworkPolicy") {
		t.Error("the kinds to watch are not the target's")
	}

	specs[0].Target.Name = "a|b"
	rules, _ = Parse(specs, "shop")
	if rules.For(network(t, "metadata: {name: a}")) != nil {
		t.Error("the name was read as a pattern")
	}
}

func TestWhatCountsAsState(t *testing.T) {
	rules, _ := Parse(rule(".status.id", "", "paused"), "shop")
	for status, want := range map[string]string{
		"{}": "", "{id: null}": "", `{id: ""}`: "", "{id: {}}": "", "{id: []}": "",
		"{id: 0}": "0", "{id: false}": "false", "{id: {b: 1, a: 9007199254740993}}": `{"a":9007199254740993,"b":1}`,
	} {
		if got := rules[0].Value(network(t, "status: "+status)); string(got) != want {
			t.Errorf("%s: got %s, want %s", status, got, want)
		}
	}
}

func TestWhichHoldsLast(t *testing.T) {
	rules, _ := Parse(rule(".status.id", "", "paused"), "shop")
	for _, c := range []struct {
		annotations       string
		lasting           bool
		lasts, byTemplate bool
	}{
		{"", false, false, false},
		{"", true, true, false},
		{`paused: "false"`, false, false, false},
		{`paused: "true"`, false, true, true},
	} {
		template := network(t, "metadata: {annotations: {tplsync.io/ignore: .spec.size, "+c.annotations+"}}")
		rules.Hold([]*unstructured.Unstructured{template}, c.lasting)
		ignored := Annotation(template, extension.AnnotationIgnore)
		if !rules[0].IsHeld(template) || !strings.HasPrefix(ignored, ".spec.size ") || strings.Contains(ignored, "paused") == c.lasts ||
			(Annotation(template, AnnotationHeldByTemplate) != "") != c.byTemplate {
			t.Errorf("%+v: got %v", c, template.GetAnnotations())
		}
	}
}
