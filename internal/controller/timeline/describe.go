package timeline

import (
	"fmt"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/status"
)

// RolledBack says why the source is not applied. The status must have a rollback.
func RolledBack(s v1alpha1.SubscriptionStatus) status.NotReady {
	entry := history.Newest(s)
	message := fmt.Sprintf("rolled back to entry %d (%s) until the source or the spec gives other objects, or until \"tplsync resume\"", s.Rollback.To, entry.Revision)
	if failed := history.Find(s, s.Rollback.From); s.Rollback.Automatic && failed != nil {
		message += fmt.Sprintf("; entry %d (%s) has failed: %s", failed.Number, failed.Revision, failed.Message)
	}
	if entry.Outcome == v1alpha1.OutcomeFailed {
		return status.Stalled(v1alpha1.ReasonRollbackFailed, fmt.Sprintf("the rollback to entry %d has failed: %s", s.Rollback.To, entry.Message))
	}
	return status.Stalled(v1alpha1.ReasonRolledBack, message)
}

// AwaitsApproval says what waits, and for whom.
func AwaitsApproval(pending v1alpha1.PendingApproval, policy v1alpha1.ApprovalPolicy) status.NotReady {
	message := fmt.Sprintf("revision %s waits for \"tplsync approve\"", pending.Revision)
	changes := pending.Changes
	switch {
	case changes == nil:
		message += ": it may delete objects, and the history cannot tell which"
	case policy == v1alpha1.ApprovalOnPrune && changes.Pruned == 0:
		message += ": it would " + status.DescribePending(*changes) + ", and delete whatever the last rollback has kept"
	default:
		message += ": it would " + status.DescribePending(*changes)
	}
	return status.Progressing(v1alpha1.ReasonAwaitingApproval, message)
}

// Applied describes each change that has been applied between two statuses. A change that has
// failed counts if it has deleted anything.
func Applied(before, after v1alpha1.SubscriptionStatus) []string {
	var messages []string
	for _, entry := range after.History {
		var earlier v1alpha1.HistoryEntry
		if found := history.Find(before, entry.Number); found != nil {
			earlier = *found
		}
		hasFailed := entry.Outcome == v1alpha1.OutcomeFailed && earlier.Outcome != v1alpha1.OutcomeFailed
		switch {
		case history.IsBaseline(entry) || earlier.AppliedTime != nil:
		case entry.AppliedTime != nil:
			messages = append(messages, "Applied "+describe(entry))
		case hasFailed && entry.Changes != nil && entry.Changes.Pruned > 0:
			messages = append(messages, "Applied a part of "+describe(entry))
		}
	}
	return messages
}

// describe puts the commit's subject last, so that a long one cannot push the prunes out of an Event.
func describe(entry v1alpha1.HistoryEntry) string {
	text := fmt.Sprintf("entry %d, revision %s", entry.Number, entry.Revision)
	if entry.RollbackTo != 0 {
		text += fmt.Sprintf(", a rollback to entry %d", entry.RollbackTo)
	}
	if changes := entry.Changes; changes != nil {
		text += ": " + status.DescribeChanges(*changes)
	}
	if entry.Subject != "" {
		text += fmt.Sprintf("; %q by %s", entry.Subject, entry.Author)
	}
	return text
}
