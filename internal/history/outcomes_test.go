package history_test

import (
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/pkg/report"
)

func TestADiffShowsWhatHappenedToAnObjectThatLeft(t *testing.T) {
	moved := []v1alpha1.ReleasedObject{{Object: "Network shop/a", Message: "host shop/b takes it over"}}
	for name, tc := range map[string]struct {
		counts *v1alpha1.Changes
		want   report.Action
	}{
		"not known":           {nil, report.Pruned},
		"pruned":              {&v1alpha1.Changes{Pruned: 1, PrunedObjects: []string{"Network shop/a"}}, report.Pruned},
		"without a namespace": {&v1alpha1.Changes{Pruned: 1, PrunedObjects: []string{"Network a"}}, report.Pruned},
		"past the list":       {&v1alpha1.Changes{Pruned: 2, PrunedObjects: []string{"Network shop/b"}}, report.Pruned},
		"moved":               {&v1alpha1.Changes{Released: 1, ReleasedObjects: moved}, report.Released},
		"kept":                {&v1alpha1.Changes{}, report.Kept},
	} {
		differences := make([]history.Difference, 2)
		differences[0].Object = report.Object{Kind: "Network", Namespace: "shop", Name: "a", Action: report.Pruned}
		differences[1].Object = report.Object{Kind: "Network", Namespace: "shop", Name: "c", Action: report.Updated}
		history.CorrectRemovals(differences, tc.counts)
		if left, other := differences[0].Object.Action, differences[1].Object.Action; left != tc.want || other != report.Updated {
			t.Errorf("%s: got %s and %s, want %s and updated", name, left, other, tc.want)
		}
	}
}
