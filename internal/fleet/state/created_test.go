package state

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func createdRules(t *testing.T, secrets ...string) Rules {
	t.Helper()
	specs := rule(".status.id", "", "paused")
	specs[0].Scope = v1alpha1.StateScopeNamespace
	specs[0].Secrets = secrets
	specs[0].Finalizers = []string{"cleanup"}
	rules, err := Parse(specs, "shop")
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestWhichRuleCoversACreatedObject(t *testing.T) {
	delivered, _ := Parse(rule(".status.other", "", "paused"), "shop")
	rules := append(delivered, createdRules(t)...)
	if got := rules.ForCreated(network(t, "metadata: {name: a, namespace: shop}")); got != &rules[1] {
		t.Errorf("in the target namespace: got %v", got)
	}
	if got := rules.ForCreated(network(t, "metadata: {name: a, namespace: other}")); got != nil {
		t.Errorf("in another namespace: got %v", got)
	}
	if got := fmt.Sprint(rules.Unmatched(nil), rules.OnlyForCreated(nil)); got != "[state[0] matches no object] [1]" {
		t.Errorf("without templates: got %s", got)
	}
}

func TestAManifestIsTheSameOnEveryMember(t *testing.T) {
	r := &createdRules(t)[0]
	manifest := r.Manifest(network(t, `spec: {size: 1}, status: {id: x}, metadata: {name: a, namespace: shop, uid: u1, resourceVersion: "7",
		labels: {tplsync.io/owner: copied, tier: web}, annotations: {paused: "true", tplsync.io/held: "true", tplsync.io/held-for: here},
		finalizers: [cleanup, other], ownerReferences: [{apiVersion: v1, kind: Campus, name: main, uid: u2, controller: true}]}`))
	saved := Entry{Key: Key{Group: "infra.example", Kind: "Network", Namespace: "shop", Name: "a"}, Object: manifest}.Manifest()
	want := network(t, `spec: {size: 1}, metadata: {name: a, namespace: shop, labels: {tier: web}, finalizers: [cleanup], annotations: {
		tplsync.io/pending-owners: '[{"apiVersion":"v1","kind":"Campus","name":"main","uid":"","controller":true}]'}}`)
	if diff := cmp.Diff(want, saved); diff != "" {
		t.Fatal(diff)
	}

	restored := r.Unrestored(saved, "there")
	if !r.IsHeld(restored) || !bytes.Equal(r.Manifest(restored), manifest) {
		t.Errorf("while it waits for its owner: got %v", restored)
	}
	owners := PendingOwners(restored)
	owners[0].UID = "u3"
	restored.SetOwnerReferences(owners)
	if len(PendingOwners(restored)) != 0 || !bytes.Equal(r.Manifest(restored), manifest) {
		t.Errorf("once a controller has set the owner: got %v", restored)
	}
}

func TestAHoldOfSomebodyElseMovesWithTheObject(t *testing.T) {
	r := &createdRules(t)[0]
	saved := &unstructured.Unstructured{}
	if err := saved.UnmarshalJSON(r.Manifest(network(t, `metadata: {name: a, annotations: {paused: "true"}}`))); err != nil {
		t.Fatal(err)
	}
	if restored := r.Unrestored(saved, "there"); !r.IsHeld(restored) || Annotation(restored, AnnotationHeld) != "" {
		t.Errorf("got %v", restored.GetAnnotations())
	}
}

func TestSecretNames(t *testing.T) {
	r := &createdRules(t, ".spec.ref", ".status.id.resources[*].ref")[0]
	for fields, want := range map[string]string{
		"spec: {}":                                 "[]",
		"spec: {ref: a}":                           "[a]",
		"spec: {ref: [b, {name: a}, b]}":           "[a b]",
		"spec: {ref: ../a}":                        "[]",
		"spec: {ref: 7}":                           "[]",
		"spec: {ref: {name: a, namespace: other}}": "[]",
		"status: {id: {resources: [{ref: {kind: Secret, name: a, namespace: shop}}, {ref: {kind: ConfigMap, name: b}}]}}": "[a]",
	} {
		if got := fmt.Sprint(r.SecretNames(network(t, "metadata: {namespace: shop}, "+fields))); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestAnEntryWithAnObjectAndSecrets(t *testing.T) {
	r := &createdRules(t)[0]
	object := network(t, "metadata: {name: a, namespace: shop}")
	secretIn := func(namespace string) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{{Object: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": namespace, "name": "key"}, "data": map[string]any{"a": "Yg=="},
		}}}
	}
	entry := Entry{Key: r.Key(object), Value: []byte("1"), Object: r.Manifest(object), UID: "u", Held: true}.WithSecrets(secretIn("shop"))
	stored := entry.Secret("", host)
	if read, err := EntryOf(stored, host); err != nil || !cmp.Equal(read, entry) || !cmp.Equal(read.SavedSecrets()["key"], secretIn("shop")[0]) {
		t.Errorf("got %+v: %v", read, err)
	}
	if err := readHeader(stored, firstVersion, &Entry{}); !errors.Is(err, ErrNewer) {
		t.Errorf("the first release would drop the object: got %v", err)
	}

	another, large := entry, entry
	another.Object = r.Manifest(network(t, "metadata: {name: b, namespace: shop}"))
	large.Value = bytes.Repeat([]byte("1"), MaxValue)
	for name, damaged := range map[string]Entry{"another object": another, "too much": large, "a Secret elsewhere": entry.WithSecrets(secretIn("other"))} {
		if _, err := EntryOf(damaged.Secret("", host), host); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
