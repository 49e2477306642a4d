package subscription

import (
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement"
	"github.com/tplsync/tplsync/internal/controller/timeline"
)

// This file tells package timeline what a target has made of the history's newest entry.

// isOfNewestEntry reports whether the order with a key has the objects of the history's newest entry.
func isOfNewestEntry(s v1alpha1.SubscriptionStatus, key string) bool {
	rollback := orderID{Rollback: timeline.NewestNumber(s)}
	return key == rollback.key() || s.Rollback == nil && key != "" && key == s.ComparedInputs
}

// observeFleet says how far the members have come with the newest entry. While a newer
// change waits or fails on the hub, what the members have been sent is still that entry.
func observeFleet(s v1alpha1.SubscriptionStatus, summary placement.Summary) timeline.Observation {
	progress := summary.Progress.OfDeliveries
	switch {
	case isOfNewestEntry(s, summary.OrderID) && !summary.Gated:
		progress = summary.Progress.OfOrder
	case isOfNewestEntry(s, summary.OrderID) || s.Rollback != nil:
		return timeline.Observation{} // A window has closed during the rollout, or the rollback has not begun.
	}
	return timeline.Observation{Known: progress.Known, Applied: progress.Applied, Healthy: progress.Healthy}
}

// advanceHistory sets the newest entry's outcome, and begins a rollback if that calls for one.
func advanceHistory(next *v1alpha1.SubscriptionStatus, sub *v1alpha1.Subscription, last result, observed timeline.Observation) {
	if sub.DeletionTimestamp != nil {
		return
	}
	if !last.rollbackFailure.IsZero() && next.Rollback != nil {
		observed = timeline.Observation{Known: true, Applied: last.rollbackFailure}
	}
	now := time.Now()
	timeline.Judge(next, sub.Spec, observed, now)
	if observed.Known {
		timeline.RollBackIfFailed(next, sub.Spec, now)
	}
	timeline.Trim(next, timeline.Limit(sub.Spec))
}
