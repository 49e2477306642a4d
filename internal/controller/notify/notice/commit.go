package notice

import (
	"slices"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/source"
)

// CommitState is what a Git server shows beside a commit.
type CommitState int

// The states of a commit.
const (
	CommitPending CommitState = iota
	CommitSucceeded
	CommitFailed
)

// CommitStatus is a new state of a commit.
type CommitStatus struct {
	Hash        string
	State       CommitState
	Description string
}

// CommitStatuses returns a receiver's new statuses from one status to a later one, at most one for each commit.
//
// A commit succeeds when its change is healthy, and not when it is applied. It fails only if it is at
// fault: not because a server is down, and not because something breaks after it has been healthy.
func CommitStatuses(receiver v1alpha1.Receiver, before, after v1alpha1.SubscriptionStatus) []CommitStatus {
	var statuses []CommitStatus
	set := func(kind v1alpha1.NoticeKind, revision string, state CommitState, description string) {
		hash, isCommit := strings.CutPrefix(source.DigestOf(revision), "sha1:")
		if isCommit && IsWanted(receiver, kind) {
			statuses = slices.DeleteFunc(statuses, func(earlier CommitStatus) bool { return earlier.Hash == hash })
			statuses = append(statuses, CommitStatus{Hash: hash, State: state, Description: description})
		}
	}

	for _, revision := range newlyHealthy(before, after) {
		set(v1alpha1.NoticeApplied, revision, CommitSucceeded, "Applied and healthy")
	}
	for _, n := range failed(before, after) {
		if told(after).Revision != "" && !isKnownGood(after, n.Revision) {
			// The message is left out: more people can read a commit's status than the Subscription.
			set(n.Kind, n.Revision, CommitFailed, "Failed: "+n.Reason)
		}
	}
	for _, n := range rolledBack(before, after) {
		undoesRollback := entryOf(before, n.Entry-1).RollbackTo != 0
		if n.From != n.Revision && !undoesRollback {
			set(n.Kind, n.From, CommitFailed, "Rolled back to "+n.Revision)
		}
	}
	for _, n := range recovered(before, after) {
		if n.Revision == told(before).Revision {
			set(n.Kind, n.Revision, CommitSucceeded, "Applied and healthy")
		}
	}
	for _, n := range awaitingApproval(before, after) {
		set(n.Kind, n.Revision, CommitPending, "Waiting for approval")
	}
	return statuses
}

// newlyHealthy returns the revisions whose changes have just become healthy.
func newlyHealthy(before, after v1alpha1.SubscriptionStatus) []string {
	if len(after.History) == 0 {
		isNew := before.SeenTime != nil || before.AppliedRevision != after.AppliedRevision
		if isReady(after) && isNew {
			return []string{after.AppliedRevision}
		}
		return nil
	}
	var revisions []string
	for _, entry := range slices.Backward(after.History) {
		isNew := entryOf(before, entry.Number).Outcome != v1alpha1.OutcomeHealthy
		if isNew && entry.Outcome == v1alpha1.OutcomeHealthy && isFromSource(entry) {
			revisions = append(revisions, entry.Revision)
		}
	}
	return revisions
}

// isKnownGood reports whether a revision has been healthy. Its failure then has another cause, such as a new spec.
func isKnownGood(current v1alpha1.SubscriptionStatus, revision string) bool {
	return slices.ContainsFunc(current.History, func(entry v1alpha1.HistoryEntry) bool {
		return entry.Revision == revision && entry.Outcome == v1alpha1.OutcomeHealthy
	})
}
