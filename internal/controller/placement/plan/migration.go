package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/status"
)

// Stored is what the hub has stored for a Subscription with state.
type Stored struct {
	Migration state.Migration
	// Entries is the number of objects with saved state.
	Entries int
}

// assignment returns spec.state for a member with a role.
func (st Stored) assignment(s *Snapshot, role v1alpha1.Role) *v1alpha1.DeliveryState {
	assignment := &v1alpha1.DeliveryState{Epoch: st.Migration.Epoch, Role: role, Rules: s.Subscription.Spec.State}
	if role == v1alpha1.RoleRestore {
		assignment.Entries = int32(st.Entries)
	}
	return assignment
}

// InitialMigration is for a Subscription that has none stored. If a member has the workload
// already, it becomes the active one.
func InitialMigration(s *Snapshot) state.Migration {
	migration := state.Migration{ForceRequest: forceRequest(s)}
	bestRank := 0
	for _, m := range s.Members {
		if m.Delivery == nil {
			continue
		}
		migration.Epoch = max(migration.Epoch, deliveredState(m).Epoch)
		if rank := rankAsActive(m); rank > bestRank {
			bestRank = rank
			migration.Active = m.Name()
			migration.Target = m.Name()
			migration.Step = v1alpha1.StepRetiring
		}
	}
	return migration
}

// rankAsActive is higher the more likely it is that a member's Delivery has the true state.
// It is 0 if it cannot have it. Between equal roles, the selected member wins.
func rankAsActive(m *Member) int {
	var rank int
	switch role := deliveredState(m).Role; {
	case role == v1alpha1.RoleRun:
		rank = 5
	case !m.HasLiveDelivery():
		return 0
	case role == v1alpha1.RoleHold:
		rank = 3
	case role == "":
		rank = 1
	default:
		return 0
	}
	if m.Selected {
		rank++
	}
	return rank
}

// deliveredState returns the spec.state of the member's Delivery. It is nil if there is no
// Delivery, and empty for one that was written before the Subscription had state.
func deliveredState(m *Member) *v1alpha1.DeliveryState {
	switch {
	case m.Delivery == nil:
		return nil
	case m.Delivery.Spec.State == nil:
		return &v1alpha1.DeliveryState{}
	}
	return m.Delivery.Spec.State
}

func forceRequest(s *Snapshot) string {
	return status.Clip(s.Subscription.Annotations[v1alpha1.AnnotationForceMigration])
}

// ProposedTarget returns the member to which a new migration could start, or nil. The
// migration starts only once the caller has rendered that member's payload, so that a
// workload is not paused for a move that cannot finish.
func ProposedTarget(s *Snapshot, migration state.Migration) *Member {
	m := s.Member(s.Subscription.Spec.Placement.Cluster)
	if m == nil || !m.Selected || m.Name() == migration.Target || m.Name() == migration.Active {
		return nil
	}
	// The first member may have adopted a running workload. It must become active before it can pass that state on.
	first := s.Member(migration.Target)
	if migration.Active == "" && first != nil && first.Delivery != nil && first.Delivery.Spec.Adopt {
		return nil
	}
	return m
}

// CheckTarget says why a migration must not start. If a rule matches no object it
// may be mistyped, and the objects that it was meant for would be destroyed and created again.
func CheckTarget(migration state.Migration, unmatchedRule string) status.NotReady {
	if unmatchedRule == "" || migration.Active == "" {
		return status.NotReady{}
	}
	return status.Stalled(v1alpha1.ReasonInvalidSpec, unmatchedRule+"; mend or remove that rule before migrating")
}

// desiredTarget returns where the workload should run, and the request to force the move.
// They stay as they are until the spec's cluster can be acted on.
func desiredTarget(s *Snapshot, migration state.Migration) (target, force string) {
	if s.IsDeleted() {
		return migration.Active, migration.ForceRequest
	}
	m := s.Member(s.Subscription.Spec.Placement.Cluster)
	if m == nil || !m.Selected {
		return migration.Target, migration.ForceRequest
	}
	involved := m.Name() == migration.Target || m.Name() == migration.Active
	ready := m.Payload != nil && m.Problem.IsZero()
	if involved || ready {
		return m.Name(), forceRequest(s)
	}
	return migration.Target, migration.ForceRequest
}

// NextMigration takes one step. It returns the stored migration if that has to wait.
func NextMigration(s *Snapshot, st Stored) state.Migration {
	target, force := desiredTarget(s, st.Migration)
	return st.Migration.Next(state.Facts{
		Target:       target,
		ForceRequest: force,
		Held:         roleNotDone(s, st, st.Migration.Active, v1alpha1.RoleHold).IsZero(),
		Restored:     roleNotDone(s, st, st.Migration.Target, v1alpha1.RoleRestore).IsZero(),
		Leftovers:    firstLeftover(s, st.Migration) != nil,
	})
}

// roleNotDone says why a member has not acknowledged a role, in this epoch and with the current rules.
func roleNotDone(s *Snapshot, st Stored, name string, role v1alpha1.Role) status.NotReady {
	m := s.Member(name)
	if m == nil {
		return status.Stalled(v1alpha1.ReasonMigrating, "it is no member any more")
	}
	if ignores := ignoresRules(s, m); !ignores.IsZero() {
		return ignores
	}
	if m.Delivery == nil || !equality.Semantic.DeepEqual(m.Delivery.Spec.State, st.assignment(s, role)) {
		return cmp.Or(m.Problem, m.Unreachable(), unacknowledged)
	}
	// The active member is not given up for a target that rejects some objects, which may include their controller.
	if role == v1alpha1.RoleRestore && st.Migration.Active != "" && m.Delivery.Status.Counts.Failed > 0 {
		return cmp.Or(m.Condition(v1alpha1.ConditionApplied), unacknowledged)
	}
	return m.Condition(v1alpha1.ConditionStateKept)
}

// ignoresRules says why a member cannot be given a role. An old agent would neither hold nor save
// the objects that controllers have created, so retiring it would destroy their resources.
func ignoresRules(s *Snapshot, m *Member) status.NotReady {
	i := slices.IndexFunc(s.Subscription.Spec.State, state.IsExtended)
	if i < 0 || m.Deliverer != OldDeliverer {
		return status.NotReady{}
	}
	return status.Stalled(v1alpha1.ReasonDeliveryFailed, TooOldForRule(i))
}

// TooOldForRule asks for the upgrade of an agent that would ignore part of the rule for state at an index.
func TooOldForRule(index int) string {
	return fmt.Sprintf("its agent is too old for the scope or the secrets in state[%d]; upgrade the agent", index)
}

// firstLeftover returns a member that is not the active one and still has the workload, or nil.
func firstLeftover(s *Snapshot, migration state.Migration) *Member {
	i := slices.IndexFunc(s.Members, func(m *Member) bool {
		return m.Delivery != nil && !m.IsRemoved() && m.Name() != migration.Active
	})
	if i < 0 {
		return nil
	}
	return s.Members[i]
}

// migrationStatus says what the migration's step waits for.
func migrationStatus(s *Snapshot, st Stored) status.NotReady {
	migration := st.Migration
	leftover := firstLeftover(s, migration)
	var (
		awaited string
		cause   status.NotReady
	)
	switch {
	case migration.Step == v1alpha1.StepHolding:
		awaited = migration.Active
		cause = roleNotDone(s, st, awaited, v1alpha1.RoleHold)
	case migration.Step == v1alpha1.StepRestoring && migration.Active != "":
		awaited = migration.Target
		cause = roleNotDone(s, st, awaited, v1alpha1.RoleRestore)
	case migration.Step == v1alpha1.StepRetiring && leftover != nil:
		awaited = leftover.Name()
		cause = cmp.Or(ignoresRules(s, leftover), leftover.Condition(v1alpha1.ConditionApplied))
	default:
		return status.NotReady{}
	}
	message := fmt.Sprintf("migrating to %s (%s): %s: %s", migration.Target, migration.Step, awaited, cmp.Or(cause, unacknowledged).Message)
	if cause.Stalled {
		return status.Stalled(cause.Reason, message)
	}
	return status.Progressing(v1alpha1.ReasonMigrating, message)
}
