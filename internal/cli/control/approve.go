package control

import (
	"errors"
	"fmt"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status/summary"
)

// Approve approves the change that waits, provided that ref names its revision or is its ID.
// The annotation has the ID, so it approves no change that the manager finds later.
func Approve(ref RevisionRef) Action {
	return func(sub *v1alpha1.Subscription) (Request, error) {
		if err := checkActive(sub); err != nil {
			return Request{}, err
		}
		pending := sub.Status.PendingApproval
		switch {
		case pending == nil && ref.Matches(sub.Status.AttemptedRevision):
			return Request{Summary: summary.ShortRevision(sub.Status.AttemptedRevision) + " does not wait for approval", goal: readiness}, nil
		case pending == nil:
			return Request{}, errors.New("no change waits for approval; the newest revision seen is " + summary.ShortRevision(sub.Status.AttemptedRevision))
		case string(ref) != pending.ID && !ref.Matches(pending.Revision):
			return Request{}, fmt.Errorf("what waits for approval is not %s, but %s", ref, DescribePending(*pending))
		}
		annotate(sub, v1alpha1.AnnotationApprove, pending.ID)
		return Request{Summary: "approving " + DescribePending(*pending), goal: approved(*pending)}, nil
	}
}

// DescribePending reads `main@sha1:3f2a9c1d04be "Raise the limit"`, or `group 2 of main@…`.
func DescribePending(pending v1alpha1.PendingApproval) string {
	change := describeRevision(pending.Revision, pending.Subject)
	if pending.Group > 0 {
		return fmt.Sprintf("group %d of %s", pending.Group, change)
	}
	return change
}

// DescribeWait reads `main@… waits for approval`, or `group 2 waits for approval of main@…`.
func DescribeWait(pending v1alpha1.PendingApproval) string {
	change := describeRevision(pending.Revision, pending.Subject)
	if pending.Author != "" {
		change += " by " + pending.Author
	}
	if pending.Group > 0 {
		return fmt.Sprintf("group %d waits for approval of %s", pending.Group, change)
	}
	return change + " waits for approval"
}

// RefToApprove returns what a user should give Approve for the change that waits. That
// is the ID if the revision is applied already, or a group waits, since the revision
// then does not tell the approvals apart.
func RefToApprove(status v1alpha1.SubscriptionStatus) RevisionRef {
	pending := status.PendingApproval
	if pending.Revision == status.AppliedRevision || pending.Group > 0 {
		return RevisionRef(pending.ID)
	}
	_, hash := splitHash(summary.ShortRevision(pending.Revision))
	if len(hash) < minHashDigits {
		// A server chooses the name of a version, so it is not safe to paste into a shell.
		return RevisionRef(pending.ID)
	}
	return RevisionRef(hash)
}

// approved is the goal of approving a change, or one group of its rollout.
func approved(asked v1alpha1.PendingApproval) goal {
	return func(sub *v1alpha1.Subscription) Progress {
		pending := sub.Status.PendingApproval
		progress := readiness(sub)
		switch {
		case sub.Spec.Suspend:
			return suspendedMeanwhile(sub)
		case pending != nil && pending.Revision == asked.Revision && pending.Group > asked.Group:
			return Progress{State: Done, Reason: v1alpha1.ReasonAwaitingApproval, Message: "the approved groups are done; " + DescribeWait(*pending)}
		case pending != nil && pending.ID != asked.ID:
			return Progress{State: Held, Reason: v1alpha1.ReasonAwaitingApproval, Message: "another change waits now: " + DescribePending(*pending)}
		case progress.Reason == v1alpha1.ReasonAwaitingApproval:
			return unanswered
		default:
			return progress
		}
	}
}
