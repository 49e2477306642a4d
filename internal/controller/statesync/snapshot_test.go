package statesync

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/pkg/report"
)

func TestCheckCompleteness(t *testing.T) {
	rule := v1alpha1.StateRule{Path: ".status.id"}
	rule.Target.Kind = "Network"
	rules, err := state.Parse([]v1alpha1.StateRule{rule}, "")
	if err != nil {
		t.Fatal(err)
	}
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Network", "metadata": map[string]any{"name": "net"}}}
	justIt := map[state.Key]bool{state.IdentityOf(object): true}
	reported := func(health report.Health, reason report.Reason) report.Status {
		objects := []report.Object{{APIVersion: "v1", Kind: "Network", Name: "net", Health: health, Reason: reason}}
		return report.Status{Sources: []report.Source{{}}, Result: report.Result{Objects: objects}}
	}

	for name, tc := range map[string]struct {
		snapshot snapshot
		hasState map[state.Key]bool
		want     string
	}{
		"the watch has every applied object": {
			snapshot: snapshot{role: v1alpha1.RoleHold, host: reported(report.Healthy, ""), present: justIt},
			want:     "[]",
		},
		"the watch lags": {
			snapshot: snapshot{role: v1alpha1.RoleHold, host: reported(report.Healthy, "")},
			want:     "[Network net: has not been seen yet]",
		},
		"another host's object is not waited for": {
			snapshot: snapshot{role: v1alpha1.RoleHold, host: reported(report.Healthy, report.ReasonConflict)},
			want:     "[]",
		},
		"saved state needs its object": {
			snapshot: snapshot{role: v1alpha1.RoleRestore, host: reported(report.Unknown, "")},
			hasState: justIt,
			want:     "[Network net: has to exist to be restored]",
		},
		"unless that is in a later wave": {
			snapshot: snapshot{role: v1alpha1.RoleRestore, host: reported(report.Unknown, report.ReasonWave)},
			hasState: justIt,
			want:     "[]",
		},
		"a pruned object must go before the workload moves": {
			snapshot: snapshot{role: v1alpha1.RoleHold, live: []stateObject{{Unstructured: object, pruned: true}}},
			want:     "[Network net: was pruned, and has to go first]",
		},
		"a purge is not over before the watch has seen the deletions": {
			snapshot: snapshot{role: v1alpha1.RoleRun, removal: v1alpha1.DeletionDelete, live: []stateObject{{Unstructured: object}}},
			want:     "[Network net: its last state has not been seen yet]",
		},
	} {
		tc.snapshot.rules = rules
		if got := fmt.Sprint(checkCompleteness(tc.snapshot, tc.hasState)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
