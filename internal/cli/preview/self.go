package preview

import (
	"slices"

	"github.com/tplsync/tplsync/pkg/report"
)

// addFirstApply is for a Subscription that changes or prunes itself. Its outcome is that of the
// new spec or of the deletion, but the manager first applies the revision with the present spec.
func addFirstApply(n *node) {
	if n.first == nil || len(n.visit.outcomes) != 1 {
		return
	}
	o := n.visit.outcomes[0]
	o.secrets = append(o.secrets, n.first.secrets...)
	for _, early := range n.first.entries {
		isSame := func(e *entry) bool { return e.Hook == early.Hook && e.key() == early.key() }
		i := slices.IndexFunc(o.entries, isSame)
		switch {
		case n.sub == nil && early.isWritten() && o.releasesAll():
			o.entries = append(slices.DeleteFunc(o.entries, isSame), early) // It stays as it has just been written.
		case n.sub != nil && early.Action == report.Pruned && i >= 0 && o.entries[i].Action != report.Pruned:
			o.entries[i].DataLoss = "may be deleted before its Subscription has applied its own new spec"
		}
	}
}
