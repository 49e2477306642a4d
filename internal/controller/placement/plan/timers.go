package plan

import (
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// Timers say, by member, how long each has been as it is. They go by the hub's clock, and start
// again with the hub, which makes a soak or a deadline longer and never shorter.
type Timers map[string]timer

type timer struct {
	// change is Snapshot.Change when the member was last sent a payload.
	change    string
	healthy   bool
	reachable bool
	since     time.Time
}

// Next returns the timers after what the snapshot shows. A member's timer starts again when it
// gets a new change, and when its health or its reachability is another. A payload with the same
// objects leaves it running, so that a busy repository starves neither a soak nor a deadline.
func (t Timers) Next(s *Snapshot) Timers {
	next := Timers{}
	if !s.Frozen.IsZero() || s.Soak() == 0 && s.Subscription.Spec.ProgressDeadline == nil {
		return next
	}
	for _, m := range s.Selected() {
		last, isKnown := t[m.Name()]
		if !m.HasLiveDelivery() && m.Problem.IsZero() {
			continue
		}
		current := timer{change: last.change, healthy: last.healthy, reachable: m.Unreachable().IsZero(), since: last.since}
		if !m.IsOutdated() || !m.Problem.IsZero() {
			current.change = s.Change
		}
		if m.HasAcknowledged() || current.change != last.change {
			current.healthy = m.Problem.IsZero() && notFinished(m).IsZero()
		}
		if !isKnown || current != last {
			current.since = s.Now
		}
		next[m.Name()] = current
	}
	return next
}

// Mark sets the members' SoaksUntil and Overdue. It returns when the next of them changes, or the zero time.
func (t Timers) Mark(s *Snapshot) time.Time {
	var next time.Time
	isBefore := func(end time.Time) bool {
		if s.Now.Before(end) && (next.IsZero() || end.Before(next)) {
			next = end
		}
		return s.Now.Before(end)
	}
	deadline := s.Subscription.Spec.ProgressDeadline
	for _, m := range s.Members {
		timer, isKnown := t[m.Name()]
		m.SoaksUntil = time.Time{}
		m.Overdue = false
		switch {
		case !isKnown:
		case timer.healthy && isBefore(timer.since.Add(s.Soak())):
			m.SoaksUntil = timer.since.Add(s.Soak())
		case !timer.healthy && deadline != nil:
			m.Overdue = !isBefore(timer.since.Add(deadline.Duration))
		}
	}
	return next
}

// Soak returns how long a member must be healthy before a later group starts. A rollback does not wait.
func (s *Snapshot) Soak() time.Duration {
	rollout := s.Subscription.Spec.Placement.Rollout
	if rollout == nil || rollout.Soak == nil || s.Rollback {
		return 0
	}
	return rollout.Soak.Duration
}

// HasFailed reports whether a member that is not ready for these causes has failed the change. A hook
// that has failed does not run again by itself. Anything else is given until the deadline, if there is one.
func HasFailed(s *Snapshot, m *Member, notApplied, notHealthy status.NotReady) bool {
	if notApplied.Reason == v1alpha1.ReasonPruneHeld {
		notApplied = status.NotReady{} // That is a sibling's delay.
	}
	cause := status.Worst(notApplied, notHealthy)
	isStuck := cause.Stalled || !m.Unreachable().IsZero()
	switch {
	case cause.IsZero():
		return false
	case cause.Stalled && cause.Reason == v1alpha1.ReasonHookFailed:
		return true
	case s.Subscription.Spec.ProgressDeadline == nil:
		return isStuck
	}
	return m.Overdue
}
