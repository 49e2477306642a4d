package control

import (
	"fmt"
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status/summary"
)

// SyncOptions are the choices of a sync.
type SyncOptions struct {
	// Force has a chart rendered again, as an upgrade.
	Force bool
	// Revision, if set, is the revision to wait for. The source still chooses what is applied.
	Revision RevisionRef
}

// Sync has the manager check the source now, and retry what has failed.
func Sync(options SyncOptions) Action {
	return func(sub *v1alpha1.Subscription) (Request, error) {
		// A deletion is not refused, because a sync runs its failed hook again.
		if sub.DeletionTimestamp != nil {
			annotate(sub, v1alpha1.AnnotationSyncNow, newToken())
			return Request{Summary: "retrying the deletion", goal: deletionRetried}, nil
		}
		if err := checkActive(sub); err != nil {
			return Request{}, err
		}
		token := newToken()
		request := Request{Summary: "checking the source", goal: synced(options.Revision)}
		annotate(sub, v1alpha1.AnnotationSyncNow, token)
		if options.Force {
			annotate(sub, v1alpha1.AnnotationRenderNow, token)
			request.Summary += ", and rendering it again"
		}
		return request, nil
	}
}

// isSyncAnswered compares the status with the annotation and not with one token,
// because a later request by someone else replaces an earlier one, and serves it too.
func isSyncAnswered(sub *v1alpha1.Subscription) bool {
	request := sub.Annotations[v1alpha1.AnnotationSyncNow]
	return request == "" || request == sub.Status.LastSyncRequest
}

func deletionRetried(*v1alpha1.Subscription) Progress {
	return Progress{State: Done, Message: "the manager continues the deletion"}
}

// synced is the goal of a sync. want may be empty.
func synced(want RevisionRef) goal {
	return func(sub *v1alpha1.Subscription) Progress {
		if sub.Spec.Suspend {
			return suspendedMeanwhile(sub)
		}
		if !isSyncAnswered(sub) {
			return unanswered
		}
		if want == "" || want.Matches(sub.Status.AttemptedRevision) {
			return readiness(sub)
		}
		return atOtherRevision(sub, want)
	}
}

// atOtherRevision is the progress of a wait for a revision that is not the source's newest.
func atOtherRevision(sub *v1alpha1.Subscription, want RevisionRef) Progress {
	newest := summary.ShortRevision(sub.Status.AttemptedRevision)
	isPast := slices.ContainsFunc(sub.Status.History, func(e v1alpha1.HistoryEntry) bool { return want.Matches(e.Revision) })
	if isPast {
		return Progress{State: Failed, Message: fmt.Sprintf("the source has moved on from %s to %s", want, newest)}
	}
	// The commit may still be on its way to the server, and may fix what fails now.
	progress := Progress{State: Waiting, Message: fmt.Sprintf("waiting for %s; the source is at %s", want, newest)}
	if ready := readiness(sub); ready.Reason != "" {
		progress.Message += " (" + ready.String() + ")"
	}
	return progress
}
