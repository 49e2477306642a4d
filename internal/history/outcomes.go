package history

import (
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/pkg/report"
)

// CorrectRemovals gives each object that has left the action that its entry records, in place. A
// comparison of manifests expects a prune, also of an object that has stayed or moved to a sibling.
func CorrectRemovals(differences []Difference, counts *v1alpha1.Changes) {
	if counts == nil {
		return
	}
	listsAllPruned := int(counts.Pruned) == len(counts.PrunedObjects)
	for i := range differences {
		object := &differences[i].Object
		hasLeft := object.Action == report.Pruned || object.Action == report.Kept
		if !hasLeft || object.Hook != "" {
			continue
		}
		// A content has a namespace even for a custom kind that the cluster knows to have none.
		names := []string{object.String(), report.Object{Kind: object.Kind, Name: object.Name}.String()}
		isNamed := func(name string) bool { return slices.Contains(names, name) }
		released := slices.IndexFunc(counts.ReleasedObjects, func(r v1alpha1.ReleasedObject) bool { return isNamed(r.Object) })
		switch {
		case released >= 0:
			object.Action = report.Released
			object.Message = counts.ReleasedObjects[released].Message
		case object.Action == report.Pruned && listsAllPruned && !slices.ContainsFunc(counts.PrunedObjects, isNamed):
			object.Action = report.Kept
			object.Message = "this change has not deleted it"
		}
	}
}
