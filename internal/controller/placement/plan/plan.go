package plan

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// Plan is the decision of one step.
type Plan struct {
	// Changes has an entry for each of the Snapshot's members, in the same order.
	Changes []*Change
	// Waiting is what the rollout, the move or the migration waits for, if it is set.
	Waiting status.NotReady
	// AwaitedGroup is the number of the rollout's group that waits for approval, or 0.
	AwaitedGroup int
}

// Change is what one member's Delivery should say.
type Change struct {
	Member *Member
	// Payload is nil if the member keeps the payload that it has.
	Payload *Payload
	Remove  v1alpha1.DeletionPolicy
	State   *v1alpha1.DeliveryState
	Share   *v1alpha1.Share
	// Leaving is set for a member whose share has moved, or is about to.
	Leaving bool
	// Suspend has no effect on a removal.
	Suspend bool
	// Drift is the Subscription's policy. It reaches the member with a payload.
	Drift v1alpha1.DriftPolicy
	// Feedback has no effect on a removal.
	Feedback []v1alpha1.FeedbackRule
	// SkipHooks is set if the Subscription asks to skip delete hooks. It has an effect only on a removal.
	SkipHooks bool
	// AllowPrunes is set if the prunes that the member has reported may go ahead.
	AllowPrunes bool
	// Postponed is what the member's prunes or its removal wait for, if it is set.
	Postponed status.NotReady
	// StateCopy has to be done before the Delivery is written.
	StateCopy StateCopy
}

// Action is the write that a Change needs.
type Action int

const (
	// None needs no write.
	None Action = iota
	// Send stores a payload, and then creates or updates the Delivery.
	Send
	// Update changes the Delivery, and keeps its payload.
	Update
	// Delete deletes a Delivery whose removal the member has acknowledged.
	Delete
)

// Action returns the write that makes the member's Delivery match the change.
func (c *Change) Action() Action {
	d := c.Member.Delivery
	switch {
	case c.Payload != nil:
		return Send
	case d == nil:
		return None
	case c.Member.IsRemoved():
		return Delete
	case !equality.Semantic.DeepEqual(c.Amend(d.Spec), d.Spec):
		return Update
	}
	return None
}

// Amend sets the fields of a spec that can change without a new payload.
func (c *Change) Amend(spec v1alpha1.DeliverySpec) v1alpha1.DeliverySpec {
	spec.Remove = c.Remove
	spec.State = c.State
	spec.Share = c.Share
	// A member that was resumed before it had the policy Report would heal what is meant to stay.
	awaitsPolicy := spec.Suspend && c.Drift == v1alpha1.DriftReport && spec.Drift != v1alpha1.DriftReport && !c.Leaving
	spec.Suspend = (c.Suspend || awaitsPolicy) && c.Remove == ""
	spec.SkipHooks = c.Remove != "" && c.skipsDeleteHooks()
	// A removal gets no new payload, so a request to sync has to reach its delete hooks here.
	if c.Remove != "" && c.Member.RequestedInput != "" {
		spec.Input = c.Member.RequestedInput
		spec.RetryHooks = true
	}
	if c.Remove == "" {
		spec.Feedback = c.Feedback
	}
	if c.AllowPrunes || c.Remove != "" {
		spec.HoldPrunes = false
	}
	return spec
}

// skipsDeleteHooks reports whether a removal runs no hooks. On a member that a migration retires, a
// hook could destroy what has moved. On one that no longer admits the tenant, a hook that never
// succeeds would let the tenant stay.
func (c *Change) skipsDeleteHooks() bool {
	retires := c.State != nil && c.State.Role == v1alpha1.RoleRetire
	return c.SkipHooks || retires || c.Member.Admission == Refused
}

// NotApplied says why a selected member does not match the Subscription.
func (c *Change) NotApplied() status.NotReady {
	m := c.Member
	switch {
	case !m.Problem.IsZero():
		return m.Problem
	case m.IsOutdated():
		return cmp.Or(m.Blocked, status.Progressing(v1alpha1.ReasonPending, "has not been sent it yet"))
	}
	cause := m.Condition(v1alpha1.ConditionApplied)
	if cause.Reason == v1alpha1.ReasonPruneHeld {
		return cmp.Or(c.Postponed, cause) // Only the hub knows which sibling the prunes wait for.
	}
	return cause
}

// send gives the member its rendered payload, if there is one. That cancels any removal.
func (c *Change) send() {
	if c.Member.Payload != nil {
		c.Payload = c.Member.Payload
		c.Remove = ""
	}
}

// Unchanged returns the plan in which each member keeps its payload, its role and any removal.
func Unchanged(s *Snapshot) Plan {
	changes := make([]*Change, len(s.Members))
	skipHooks := s.Subscription.Annotations[v1alpha1.AnnotationSkipDeleteHooks] == "true"
	for i, m := range s.Members {
		changes[i] = &Change{Member: m, Suspend: s.Subscription.Spec.Suspend, Drift: s.Subscription.Spec.Drift, SkipHooks: skipHooks}
		changes[i].Feedback = feedbackFor(s, m)
		if m.Delivery != nil {
			changes[i].Remove = m.Delivery.Spec.Remove
			changes[i].State = m.Delivery.Spec.State
			changes[i].Share = m.Delivery.Spec.Share
		}
	}
	return Plan{Changes: changes}
}

// NeedsGate reports whether Deliveries has a change to make that the gate may delay.
func NeedsGate(s *Snapshot) bool {
	if HasRollout(s) {
		return true
	}
	if s.Schedule != nil {
		return false // It has passed the gate.
	}
	hasGatedRemoval := slices.ContainsFunc(s.Members, func(m *Member) bool { return isDeselected(m) && !mustLeave(s, m) })
	return hasGatedRemoval && mayRemoveDeselected(s)
}

// Deliveries decides for a Subscription without state.
func Deliveries(s *Snapshot) Plan {
	p := Unchanged(s)
	mayRemove := s.Gate.IsOpen() && mayRemoveDeselected(s)
	for _, c := range p.Changes {
		m := c.Member
		switch {
		case m.Selected:
			// Cancel a pending removal as soon as the member is selected again, without waiting for its batch.
			if m.Admission == Admitted && !m.IsRemoved() {
				c.Remove = ""
			}
			if s.Gate.IsOpen() || m.Replaces {
				c.send()
			}
			assignShare(s, c)
		case !isDeselected(m):
			// It has no Delivery, or is being removed already.
		case mustLeave(s, m):
			c.Remove = s.RemovalPolicy()
		case s.Schedule != nil:
			vacate(s, c)
		case !mayRemove:
		case !m.Blocked.IsZero():
			c.Postponed = m.Blocked
		case !m.RunsObjects():
			c.Remove = v1alpha1.DeletionRelease // These claims are left from a move.
		default:
			c.Remove = s.RemovalPolicy()
		}
	}
	if HasRollout(s) && s.Gate.IsOpen() {
		p.Waiting, p.AwaitedGroup = rolloutStatus(s)
	}
	p.Waiting = status.Worst(s.Unmoved, p.Waiting, moveStatus(s, p))
	return p
}

func isDeselected(m *Member) bool { return !m.Selected && m.HasLiveDelivery() }

// mustLeave reports whether a removal ignores the gate. A tenant must not be able to stay on a
// member that no longer admits it, by closing a window or suspending.
func mustLeave(s *Snapshot, m *Member) bool { return s.IsDeleted() || m.Admission == Refused }

// mayRemoveDeselected is false while a newly selected member cannot get its first payload, or
// has yet to render it. Otherwise a failing source, chart or patch would let only the deleting
// half of a move through.
func mayRemoveDeselected(s *Snapshot) bool {
	// With clustersFrom the objects select the members, so a removal is a prune.
	keepsMembers := s.KeepMembers && s.Subscription.Spec.Placement.ClustersFrom == ""
	if keepsMembers || !s.Unresolved.IsZero() {
		return false
	}
	selected := s.Selected()
	for _, m := range selected {
		// An unreachable member does not delay the removals of a fleet that has other members.
		isAwaited := m.Unreachable().IsZero() || m.Acknowledged(v1alpha1.ConditionReceived).Stalled || len(selected) == 1
		if m.awaitsFirstRender() && isAwaited {
			return false
		}
		if m.Delivery != nil {
			continue
		}
		sourceFailed := m.Problem.Reason == v1alpha1.ReasonRenderFailed || m.Problem.Reason == v1alpha1.ReasonSourceUnreachable
		onlyMemberFailed := m.PayloadFailed && len(selected) == 1
		if s.Revision == "" || m.Problem.Stalled || sourceFailed || onlyMemberFailed || !m.Blocked.IsZero() {
			return false
		}
	}
	return true
}

// DeletesObjects reports whether a change would let the member delete objects that may be
// moving to a sibling Subscription. The caller then sets AllowPrunes, or calls Postpone.
func DeletesObjects(s *Snapshot, c *Change) bool {
	prunes := c.Payload == nil && c.Member.reportsBlockedPrunes()
	return prunes || startsOptionalRemoval(s, c)
}

// Postpone makes a change's deletions wait for a sibling.
func Postpone(s *Snapshot, c *Change, message string) {
	c.Postponed = status.Progressing(v1alpha1.ReasonPruneHeld, message)
	if startsOptionalRemoval(s, c) {
		c.Remove = ""
		c.State = c.Member.Delivery.Spec.State
	}
}

// startsOptionalRemoval is false for a member that no longer admits the tenant, and for
// the end of a migration. Neither may be postponed.
func startsOptionalRemoval(s *Snapshot, c *Change) bool {
	if c.Remove == "" || !c.Member.HasLiveDelivery() || c.Member.Admission == Refused {
		return false
	}
	return s.IsDeleted() || !s.HasState()
}
