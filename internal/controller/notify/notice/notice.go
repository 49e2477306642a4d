// Package notice decides what a Subscription's receivers are told. It compares one status
// with the next, so each notice arises once, whichever replica leads. It does no I/O.
package notice

import (
	"cmp"
	"slices"
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// Notice is one thing that has happened to a Subscription.
type Notice struct {
	Kind v1alpha1.NoticeKind
	// Revision is the one that the notice is about. For a rollback it is the restored one.
	// It is empty if the source has never been read.
	Revision string
	// Entry is the number of that revision's entry in the history, or 0.
	Entry int64
	// Subject and Author are those of the revision's commit, if they are known.
	Subject string
	Author  string
	// Changes is nil if nothing has changed, or it is not known what has.
	Changes *v1alpha1.Changes
	// Reason and Message explain a failure. A recovery has the reason of the failure that it ends.
	Reason  string
	Message string
	// From is the revision that a rollback has replaced.
	From string
	// Automatic is set for a rollback that onFailure has caused.
	Automatic bool
	// Time is when the manager saw it happen.
	Time time.Time
}

// Between returns what has happened from one status to a later one, in the order that it happened.
func Between(before, after v1alpha1.SubscriptionStatus, now time.Time) []Notice {
	notices := slices.Concat(
		applied(before, after),
		failed(before, after),
		rolledBack(before, after),
		recovered(before, after),
		awaitingApproval(before, after),
	)
	for i := range notices {
		notices[i].Time = now
	}
	return notices
}

func applied(before, after v1alpha1.SubscriptionStatus) []Notice {
	if len(after.History) == 0 {
		// Without a history, a new revision is the only sign of a change.
		if after.AppliedRevision == before.AppliedRevision || after.AppliedRevision == "" {
			return nil
		}
		return []Notice{{Kind: v1alpha1.NoticeApplied, Revision: after.AppliedRevision}}
	}
	var notices []Notice
	for _, entry := range slices.Backward(after.History) {
		isNewlyApplied := entry.AppliedTime != nil && entryOf(before, entry.Number).AppliedTime == nil
		if isNewlyApplied && isFromSource(entry) {
			notices = append(notices, about(v1alpha1.NoticeApplied, entry))
		}
	}
	return notices
}

func failed(before, after v1alpha1.SubscriptionStatus) []Notice {
	was, is := told(before), told(after)
	isNew := was.Reason == "" || was.ToldEntry != is.ToldEntry || was.ToldRevision != is.ToldRevision
	if is.Reason == "" || !isNew {
		return nil
	}
	return []Notice{failure(after)}
}

// failure describes the incident that the receivers are told of.
func failure(current v1alpha1.SubscriptionStatus) Notice {
	incident := told(current)
	n := Notice{Kind: v1alpha1.NoticeFailed, Revision: cmp.Or(incident.Revision, current.AttemptedRevision)}
	entry := entryOf(current, incident.ToldEntry)
	if entry.Revision == n.Revision {
		n = about(v1alpha1.NoticeFailed, entry)
		n.Changes = nil // They may not have been made.
	}
	n.Reason = incident.Reason
	n.Message = incident.Message
	return n
}

func rolledBack(before, after v1alpha1.SubscriptionStatus) []Notice {
	var notices []Notice
	for _, entry := range slices.Backward(after.History) {
		isNew := entryOf(before, entry.Number).Number == 0
		if isNew && entry.RollbackTo != 0 {
			n := rollback(after, entry)
			// The rollback's own entry may have pushed the replaced one out of the history.
			n.From = cmp.Or(n.From, entryOf(before, entry.Number-1).Revision)
			notices = append(notices, n)
		}
	}
	return notices
}

// rollback describes the entry of a rollback.
func rollback(current v1alpha1.SubscriptionStatus, entry v1alpha1.HistoryEntry) Notice {
	n := about(v1alpha1.NoticeRolledBack, entry)
	n.From = entryOf(current, entry.Number-1).Revision
	n.Automatic = current.Rollback != nil && current.Rollback.Automatic
	return n
}

func recovered(before, after v1alpha1.SubscriptionStatus) []Notice {
	if told(before).Reason == "" || !isReady(after) {
		return nil
	}
	return []Notice{{Kind: v1alpha1.NoticeRecovered, Revision: after.AppliedRevision, Reason: told(before).Reason}}
}

func awaitingApproval(before, after v1alpha1.SubscriptionStatus) []Notice {
	pending := after.PendingApproval
	if pending == nil || before.PendingApproval != nil && before.PendingApproval.ID == pending.ID {
		return nil
	}
	return []Notice{approval(*pending)}
}

func approval(pending v1alpha1.PendingApproval) Notice {
	return Notice{Kind: v1alpha1.NoticeAwaitingApproval, Revision: pending.Revision, Subject: pending.Subject, Author: pending.Author, Changes: pending.Changes}
}

// Ongoing returns the notices that still hold: a failure, a rollback, a wait for approval.
// A Subscription that is suspended or deleted has none, since someone has taken it in hand.
func Ongoing(sub *v1alpha1.Subscription) []Notice {
	if sub.Spec.Suspend || sub.DeletionTimestamp != nil {
		return nil
	}
	current := sub.Status
	var notices []Notice
	if told(current).Reason != "" {
		notices = append(notices, failure(current))
	}
	if current.Rollback != nil {
		notices = append(notices, rollback(current, newest(current)))
	}
	if current.PendingApproval != nil {
		notices = append(notices, approval(*current.PendingApproval))
	}
	return notices
}

// IsWanted reports whether a receiver is told of a kind of notice.
func IsWanted(receiver v1alpha1.Receiver, kind v1alpha1.NoticeKind) bool {
	wanted := slices.Concat(receiver.On, receiver.UnquotedOn)
	if len(wanted) == 0 {
		return kind != v1alpha1.NoticeAwaitingApproval
	}
	return slices.Contains(wanted, kind)
}

func about(kind v1alpha1.NoticeKind, entry v1alpha1.HistoryEntry) Notice {
	return Notice{Kind: kind, Revision: entry.Revision, Entry: entry.Number, Subject: entry.Subject, Author: entry.Author, Changes: entry.Changes}
}
