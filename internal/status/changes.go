package status

import (
	"fmt"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// DescribeChanges reads "1 created, 0 changed, 1 pruned (Service shop/web)", with the released objects counted if there are any.
func DescribeChanges(changes v1alpha1.Changes) string {
	text := fmt.Sprintf("%d created, %d changed, %d pruned%s", changes.Created, changes.Changed, changes.Pruned, prunedNames(changes))
	if changes.Released > 0 {
		text += fmt.Sprintf(", %d released", changes.Released)
	}
	return text
}

// DescribePending reads "create 1, change 0 and prune 1 (Service shop/web)".
func DescribePending(changes v1alpha1.Changes) string {
	return fmt.Sprintf("create %d, change %d and prune %d%s", changes.Created, changes.Changed, changes.Pruned, prunedNames(changes))
}

func prunedNames(changes v1alpha1.Changes) string {
	if len(changes.PrunedObjects) == 0 {
		return ""
	}
	names := strings.Join(changes.PrunedObjects, ", ")
	if more := int(changes.Pruned) - len(changes.PrunedObjects); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return " (" + names + ")"
}
