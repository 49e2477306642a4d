package subscription

import (
	"context"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/timeline"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/status"
)

// approvalIDLength is that of status.pendingApproval.id.
const approvalIDLength = 16

func asksForApproval(spec v1alpha1.SubscriptionSpec) bool {
	return spec.Approval == v1alpha1.ApprovalManual || spec.Approval == v1alpha1.ApprovalOnPrune
}

// approvalID names the change from the newest entry to an order. It stays the same
// across restarts, and an approval is used up by the entry that it leads to.
func approvalID(sub *v1alpha1.Subscription, id orderID) string {
	return pipeline.Digest(id.key(), timeline.NewestNumber(sub.Status))[:approvalIDLength]
}

// mayDeleteMore reports whether a spec with approval may now delete objects that have not left
// the source: it selects other members, or prunes again.
func mayDeleteMore(spec v1alpha1.SubscriptionSpec, previous, candidate history.Fingerprint) bool {
	return asksForApproval(spec) && (candidate.Members != previous.Members || candidate.Prunes && !previous.Prunes)
}

// mayDelete reports whether a change may delete an object. It answers only for the policy OnPrune.
func (h historian) mayDelete(ctx context.Context, sub *v1alpha1.Subscription, found *change) (bool, error) {
	if sub.Spec.Approval != v1alpha1.ApprovalOnPrune {
		return false, nil
	}
	if found.counts == nil || found.counts.Pruned > 0 {
		return true, nil
	}
	entry := history.Newest(sub.Status)
	if entry == nil || entry.RollbackTo == 0 {
		return false, nil
	}

	// A rollback keeps data and the objects that were taken over, and the next change deletes them.
	rolledBack, isKnown, err := h.readEntry(ctx, sub, entry.Number-1)
	if !isKnown {
		return true, err
	}
	return history.Count(history.Compare(rolledBack, found.candidate.Content)).Pruned > 0, nil
}

// mayNeedApproval reports whether res.wanted has to be built to find out if it needs approval.
// That comes before the gate, so that a change can be approved ahead of its window.
func mayNeedApproval(req request, res *result) bool {
	id := approvalID(req.sub, res.wanted)
	return asksForApproval(req.sub.Spec) && req.desired.approval != id && res.needsNoApproval != id
}

// stillAwaitsApproval repeats in res what the last attempt has found, if it was about the same change.
func stillAwaitsApproval(req request, res *result) bool {
	last := req.last
	sameChange := last.pending != nil && last.pending.ID == approvalID(req.sub, res.wanted)
	if !sameChange || last.desired != req.desired {
		return false
	}
	res.awaitApproval(req.sub, last.pending)
	res.gatedOrder = last.gatedOrder
	return true
}

// stopsForApproval reports whether a change, which may be nil, has to wait for a person. It notes either answer in res.
func stopsForApproval(req request, found *change, res *result) bool {
	if !mayNeedApproval(req, res) {
		return false
	}
	id := approvalID(req.sub, res.wanted)
	if found == nil || req.sub.Spec.Approval == v1alpha1.ApprovalOnPrune && !found.mayDelete {
		res.needsNoApproval = id
		return false
	}
	res.awaitApproval(req.sub, &v1alpha1.PendingApproval{
		ID:       id,
		Revision: res.wanted.Revision,
		Subject:  status.Clip(found.commit.Subject),
		Author:   status.Clip(found.commit.Author),
		Changes:  found.counts,
	})
	return true
}

func (r *result) awaitApproval(sub *v1alpha1.Subscription, pending *v1alpha1.PendingApproval) {
	r.phase = awaitingApproval
	r.pending = pending
	r.notReady = timeline.AwaitsApproval(*pending, sub.Spec.Approval)
}
