package subscription

import (
	"strconv"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/pipeline"
)

// This file ties a rollout's groups to the history. A soak, a deadline and an approval are of
// one entry, so a commit that changes no object starts none of them again.

// paceOrder tells an order which entry it is of, and how many groups may have that.
func paceOrder(sub *v1alpha1.Subscription, res result, order *placement.Order) {
	entry := history.Newest(sub.Status)
	if res.finding.Entry != nil {
		entry = res.finding.Entry
	}
	if entry == nil {
		return
	}
	if order.ID == res.finding.Inputs || order.ID == sub.Status.ComparedInputs {
		order.Change = strconv.FormatInt(entry.Number, 10)
	}

	rollout := sub.Spec.Placement.Rollout
	if rollout == nil || !rollout.ApproveGroups || entry.Outcome == v1alpha1.OutcomeHealthy {
		return
	}
	order.ApprovedGroups = 1
	// The members that match no group are one more.
	for group := 2; group <= len(rollout.Groups)+1; group++ {
		if sub.Annotations[v1alpha1.AnnotationApprove] == groupApprovalID(sub, *entry, group) {
			order.ApprovedGroups = group
		}
	}
}

func groupApprovalID(sub *v1alpha1.Subscription, entry v1alpha1.HistoryEntry, group int) string {
	return pipeline.Digest(sub.UID, entry.Number, entry.Revision, group)[:approvalIDLength]
}

// pendingGroup returns what waits for approval while a group does, or nil if group is 0.
func pendingGroup(sub *v1alpha1.Subscription, group int) *v1alpha1.PendingApproval {
	entry := history.Newest(sub.Status)
	if group == 0 || entry == nil {
		return nil
	}
	return &v1alpha1.PendingApproval{
		ID:       groupApprovalID(sub, *entry, group),
		Revision: entry.Revision,
		Subject:  entry.Subject,
		Author:   entry.Author,
		Group:    int32(group),
		Changes:  entry.Changes.DeepCopy(),
	}
}
