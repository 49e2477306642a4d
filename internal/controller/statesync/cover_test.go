package statesync

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

func parseRule(t *testing.T, target v1alpha1.Selector) *state.Rule {
	t.Helper()
	rule := v1alpha1.StateRule{Target: target, Path: ".status.id", Purpose: ".spec.purpose", Scope: v1alpha1.StateScopeNamespace}
	rules, err := state.Parse([]v1alpha1.StateRule{rule}, "")
	if err != nil {
		t.Fatal(err)
	}
	return &rules[0]
}

func TestWhichCreatedObjectsAreCovered(t *testing.T) {
	run := snapshot{role: v1alpha1.RoleRun}
	restore := snapshot{role: v1alpha1.RoleRestore}
	retire := snapshot{role: v1alpha1.RoleRetire, removal: v1alpha1.DeletionDelete}
	release := snapshot{role: v1alpha1.RoleRun, removal: v1alpha1.DeletionRelease}
	for name, tc := range map[string]struct {
		snapshot snapshot
		facts    createdFacts
		want     bool
	}{
		"one without an owner, where the workload runs": {run, createdFacts{}, true},
		"one whose owner is no host's":                  {run, createdFacts{origin: unmanaged}, true},
		"another host's, even if it was saved":          {run, createdFacts{saved: true, origin: foreign}, false},
		"the remains of an unknown owner":               {run, createdFacts{origin: orphaned}, false},
		"a saved one that has lost its owner":           {run, createdFacts{saved: true, origin: orphaned}, true},
		"one that the target had before":                {restore, createdFacts{}, false},
		"a new one of a delivered owner":                {restore, createdFacts{origin: ours}, true},
		"one that an abandoned target had before":       {retire, createdFacts{origin: unmanaged}, false},
		"one that ran on after a forced migration":      {retire, createdFacts{saved: true}, true},
		"a held one whose owner is purged":              {retire, createdFacts{held: true, origin: orphaned}, true},
		"one that has just been released":               {release, createdFacts{}, false},
	} {
		if got := tc.snapshot.covers(tc.facts); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestObsoleteManifests(t *testing.T) {
	rule := parseRule(t, v1alpha1.Selector{Kind: "Network"})
	live := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Network", "metadata": map[string]any{"name": "live"}, "spec": map[string]any{"purpose": "new"},
	}}
	entry := func(name, purpose string, held bool) state.Entry {
		return state.Entry{Key: state.Key{Kind: "Network", Name: name, Purpose: purpose}, Held: held}
	}
	entries := []state.Entry{entry("live", "new", false), entry("live", "old", true), entry("gone", "", false), entry("gone-held", "", true)}
	for _, tc := range []struct {
		role     v1alpha1.Role
		complete bool
		want     string
	}{
		{v1alpha1.RoleRun, true, "live/old "},
		{v1alpha1.RoleHold, false, "live/old "},
		{v1alpha1.RoleHold, true, "live/old gone/ "},
	} {
		seen := snapshot{role: tc.role, live: []stateObject{{Unstructured: live, rule: rule}}}
		var got string
		for _, obsolete := range obsoleteManifests(seen, entries, tc.complete) {
			got += obsolete.Name + "/" + obsolete.Purpose + " "
		}
		if got != tc.want {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func heldNetwork(annotations map[string]string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Network", "metadata": map[string]any{"name": "net", "uid": "1"}, "spec": map[string]any{"size": int64(1)},
	}}
	object.SetAnnotations(annotations)
	return object
}

func TestTheCacheRemembersWhatAnotherHostHasTaken(t *testing.T) {
	cache := newObjectCache("self")
	isTaken := func() bool {
		var seen snapshot
		cache.fill(&seen)
		return seen.taken["1"]
	}
	for _, step := range []struct {
		holder        string
		deleted, want bool
	}{
		{"self", false, false},
		{"other", false, true},
		{"", false, false},
		{"other", true, true},
	} {
		cache.update(heldNetwork(map[string]string{state.AnnotationHeldFor: step.holder}), step.deleted)
		if got := isTaken(); got != step.want {
			t.Errorf("%+v: got %t", step, got)
		}
	}
	cache.forgetTaken(map[types.UID]bool{"1": true})
	if isTaken() {
		t.Error("it is not forgotten")
	}
}

func TestWhichHeldObjectsAreOutdated(t *testing.T) {
	rule := parseRule(t, v1alpha1.Selector{Kind: "Network"})
	rule.Finalizers = []string{"cleanup"}
	entry := func(epoch, size int64) state.Entry {
		object := heldNetwork(nil)
		object.SetFinalizers(rule.Finalizers)
		object.Object["spec"] = map[string]any{"size": size}
		return state.Entry{Key: rule.Key(object), Epoch: epoch, Object: rule.Manifest(object)}
	}
	writer := objectWriter{self: "self", role: v1alpha1.RoleRestore, epoch: 3}
	for name, tc := range map[string]struct {
		restoredFor string
		saved       state.Entry
		want        bool
	}{
		"it has lost only its finalizers": {"", entry(3, 1), false},
		"it was changed elsewhere":        {"", entry(3, 2), true},
		"it was deleted elsewhere":        {"", entry(3, 1).WithoutObject(), true},
		"an earlier migration made it":    {"self/2", entry(3, 2), true},
		"this migration made or held it":  {"self/3", entry(3, 2), false},
		"no migration brought the entry":  {"", entry(2, 2), false},
	} {
		live := heldNetwork(map[string]string{state.AnnotationHeldFor: "self", state.AnnotationRestoredFor: tc.restoredFor})
		if got := writer.isOutdated(stateObject{Unstructured: live, created: true, rule: rule}, tc.saved); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestEveryCaseOfASecretAtTheDestination(t *testing.T) {
	for bits := range 1 << 6 {
		has := func(bit int) bool { return bits&(1<<bit) != 0 }
		f := secretFacts{exists: true, sameData: has(0), migrated: has(1), delivered: has(2), restoredNow: has(3), restoredEarlier: has(4), orphaned: has(5)}
		switch action := f.action(); {
		case action == createSecret:
			t.Errorf("%+v: created twice", f)
		case action == replaceSecret && (f.delivered || !f.orphaned && !f.restoredEarlier):
			t.Errorf("%+v: somebody else's is replaced", f)
		case action == keepSecret && f.migrated && !f.sameData && !f.restoredNow:
			t.Errorf("%+v: the workload would run with other data", f)
		case action == keepSecret && f.orphaned && !f.delivered:
			t.Errorf("%+v: the garbage collector would delete it", f)
		case action == refuseSecret && (f.sameData || !f.migrated):
			t.Errorf("%+v: refused without a conflict", f)
		}
	}
}

func TestServedKinds(t *testing.T) {
	version := func(name string) metav1.GroupVersionForDiscovery {
		return metav1.GroupVersionForDiscovery{GroupVersion: "infra/" + name, Version: name}
	}
	groups := []*metav1.APIGroup{{Name: "infra", Versions: []metav1.GroupVersionForDiscovery{version("v1"), version("v2")}, PreferredVersion: version("v2")}}
	network := metav1.APIResource{Name: "networks", Kind: "Network", Namespaced: true}
	resources := []*metav1.APIResourceList{
		{GroupVersion: "infra/v1", APIResources: []metav1.APIResource{network, {Name: "disks", Kind: "Disk", Namespaced: true}}},
		{GroupVersion: "infra/v2", APIResources: []metav1.APIResource{network, {Name: "zones", Kind: "Zone"}}},
	}
	for _, tc := range []struct {
		target  v1alpha1.Selector
		want    string
		wantErr error
	}{
		{v1alpha1.Selector{Kind: "Network"}, "[infra/v2, Kind=Network]", nil},
		{v1alpha1.Selector{Kind: "Network", Version: "v1"}, "[infra/v1, Kind=Network]", nil},
		{v1alpha1.Selector{Kind: "Disk"}, "[infra/v1, Kind=Disk]", nil},
		{v1alpha1.Selector{Kind: "Network", Group: new("")}, "[]", errUnserved},
		{v1alpha1.Selector{Kind: "Zone"}, "[]", errClusterScoped},
	} {
		kinds, err := servedKinds(parseRule(t, tc.target), groups, resources)
		if fmt.Sprint(kinds) != tc.want || !errors.Is(err, tc.wantErr) {
			t.Errorf("%+v: got %v and %v", tc.target, kinds, err)
		}
	}
}
