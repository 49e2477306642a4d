package placement

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/controller/sibling"
	"github.com/tplsync/tplsync/pkg/report"
)

// siblingPollInterval is the pause between two checks of the siblings. A check makes no request.
const siblingPollInterval = 500 * time.Millisecond

// siblingWaiter keeps a member from deleting an object that is moving to a sibling Subscription.
//
// The Deliveries of a Subscription with siblings have spec.holdPrunes. A member that has objects
// to prune reports so, and the hub clears the field once the siblings have had the chance to claim
// them on that member. A removal is not sent until then.
type siblingWaiter struct {
	coordinator *sibling.Coordinator
	delayOf     claimDelayFunc
	// waitingSince has, by member, the start of a wait that is limited in time.
	waitingSince map[string]time.Time
	// polling is set if the last review postponed anything.
	polling bool
}

// claimDelayFunc returns another Subscription's delay on a member.
type claimDelayFunc func(host types.NamespacedName, member string) claimDelay

// reviewDeletions allows or postpones each change that would delete objects.
func (w *siblingWaiter) reviewDeletions(ctx context.Context, order Order, s *plan.Snapshot, decided plan.Plan) {
	previous := w.waitingSince
	w.waitingSince = map[string]time.Time{}
	w.polling = false
	deleting := slices.DeleteFunc(slices.Clone(decided.Changes), func(c *plan.Change) bool { return !plan.DeletesObjects(s, c) })
	if len(deleting) == 0 {
		return
	}
	releases := s.IsDeleted() && s.RemovalPolicy() == v1alpha1.DeletionRelease
	pruning := sibling.Order{Revision: s.Revision, Rollback: order.Rollback, Release: releases}
	if order.Revision != nil {
		pruning.Values = order.Revision.ValuesDigest
	}
	survey := w.coordinator.Survey(ctx, s.Subscription, pruning)
	for _, c := range deleting {
		message := w.waitMessage(ctx, c.Member, survey, previous[c.Member.Name()])
		if message == "" {
			c.AllowPrunes = true
		} else {
			plan.Postpone(s, c, message)
			w.polling = true
		}
	}
}

// waitMessage says what a member's deletions wait for, or returns "" if they may go ahead.
// since is when a limited wait began, or zero.
func (w *siblingWaiter) waitMessage(ctx context.Context, m *plan.Member, survey sibling.Survey, since time.Time) string {
	awaited, limited := awaitedSibling(m, survey, w.delayOf)
	if !limited {
		return sibling.WaitMessage(awaited, time.Time{})
	}
	if awaited != "" && since.IsZero() {
		since = time.Now()
	}
	w.waitingSince[m.Name()] = since
	if awaited == "" {
		return ""
	}
	deadline := since.Add(w.coordinator.Limit)
	if time.Now().Before(deadline) {
		return sibling.WaitMessage(awaited, deadline)
	}
	klog.FromContext(ctx).Info("Waiting no longer to delete objects", "member", m.Name(), "awaited", awaited)
	return ""
}

// nextCheck returns the time until the siblings should be checked again, or 0.
func (w *siblingWaiter) nextCheck() time.Duration {
	if w.polling {
		return siblingPollInterval
	}
	return 0
}

// awaitedSibling names what a member's deletions wait for, or returns "". The wait is
// limited in time, unless it is for a required sibling that needs nobody's help.
func awaitedSibling(m *plan.Member, survey sibling.Survey, delayOf claimDelayFunc) (awaited string, limited bool) {
	awaited = survey.Awaited
	for _, other := range survey.Placed {
		delay := delayOf(other.NamespacedName, m.Name())
		switch {
		case delay.why == "":
		case other.Optional && delay.transient:
			awaited = cmp.Or(awaited, other.Who)
		case other.Optional:
		case delay.transient:
			return other.Who + ", " + delay.why, false
		default:
			awaited = cmp.Or(awaited, other.Who+", "+delay.why)
		}
	}
	if m.Selected && m.IsOutdated() {
		awaited = cmp.Or(awaited, sibling.OwnNewestRevision)
	}
	return awaited, true
}

// claimDelay is why a Subscription has not had the chance to claim objects on a member.
// The zero value means that it has.
type claimDelay struct {
	why string
	// transient is set if the delay ends without anybody's help.
	transient bool
}

// claimDelays is what a Subscription's last step tells its siblings.
type claimDelays struct {
	// membersUnknown is set if the delay applies to every member.
	membersUnknown bool
	byMember       map[string]claimDelay
}

func (d claimDelays) on(member string) claimDelay {
	if d.membersUnknown {
		return claimDelay{why: "which does not know its members"}
	}
	return d.byMember[member]
}

func claimDelaysOf(result stepResult) claimDelays {
	s := result.snapshot
	observeFailed := result.err != nil && len(s.Members) == 0
	if observeFailed || !s.Unresolved.IsZero() {
		return claimDelays{membersUnknown: true}
	}
	delays := claimDelays{byMember: map[string]claimDelay{}}
	for _, c := range result.plan.Changes {
		m := c.Member
		if !m.Selected || hasClaimed(m) {
			continue
		}
		cause := c.NotApplied()
		if m.IsOutdated() {
			cause = cmp.Or(m.Problem, s.Gate.Closed, m.Blocked, result.plan.Waiting, cause)
		}
		lacksKind := countFailures(m, report.ReasonUnknownKind) > 0
		delays.byMember[m.Name()] = claimDelay{
			why:       "which is not applied there (" + cause.Reason + ")",
			transient: !cause.Stalled && !lacksKind && slices.Contains(transientReasons, cause.Reason),
		}
	}
	return delays
}

var transientReasons = []string{
	v1alpha1.ReasonPending, v1alpha1.ReasonProgressing, v1alpha1.ReasonUnreachable, v1alpha1.ReasonMigrating,
	v1alpha1.ReasonWindowClosed, v1alpha1.ReasonDependencyNotReady,
}

// hasClaimed reports whether the member has applied or claimed each of the order's objects.
func hasClaimed(m *plan.Member) bool {
	if m.IsOutdated() || !m.Acknowledged(v1alpha1.ConditionReceived).IsZero() {
		return false
	}
	counts := m.Delivery.Status.Counts
	return counts.Applied+countFailures(m, report.ReasonConflict) >= counts.Objects
}

func countFailures(m *plan.Member, reason report.Reason) int32 {
	if m.Delivery == nil {
		return 0
	}
	var count int32
	for _, failure := range m.Delivery.Status.Failures {
		if failure.Reason == string(reason) {
			count++
		}
	}
	return count
}
