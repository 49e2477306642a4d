package plan

import (
	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

// StateCopy says which way saved state is copied between the hub's own copy and a member's.
type StateCopy int

const (
	// NoCopy copies nothing.
	NoCopy StateCopy = iota
	// CopyToMember gives the member the entries that it lacks.
	CopyToMember
	// CopyFromMember takes the member's last state, before its Secrets are deleted.
	CopyFromMember
)

// Need says whether a member of a Subscription with state should be sent a payload.
type Need int

const (
	// NotNeeded members keep their payload.
	NotNeeded Need = iota
	// NeededIfGateOpen members have a payload that is out of date.
	NeededIfGateOpen
	// NeededNow members have no usable payload, so the migration cannot go on without one.
	NeededNow
)

// NeedsPayload says whether AssignRoles would send a member its payload.
func NeedsPayload(s *Snapshot, migration state.Migration, m *Member) Need {
	role := migration.RoleOf(m.Name(), deliveredState(m))
	if !s.Frozen.IsZero() || s.IsDeleted() || role == v1alpha1.RoleRetire {
		return NotNeeded
	}
	if m.Delivery == nil || m.NeedsRepair() {
		return NeededNow
	}
	getsUpdates := m.Selected
	if role == v1alpha1.RoleHold {
		// A member that the workload is leaving keeps its revision, unless it has refused
		// that order and so cannot be held.
		getsUpdates = m.Acknowledged(v1alpha1.ConditionReceived).Stalled
	}
	if getsUpdates && m.IsOutdated() {
		return NeededIfGateOpen
	}
	return NotNeeded
}

// AssignRoles decides for a Subscription with state.
func AssignRoles(s *Snapshot, st Stored) Plan {
	p := Unchanged(s)
	p.Waiting = migrationStatus(s, st)
	if !s.Frozen.IsZero() {
		return p
	}
	for _, c := range p.Changes {
		assignRole(s, st, c)
	}
	return p
}

func assignRole(s *Snapshot, st Stored, c *Change) {
	m := c.Member
	delivered := deliveredState(m)
	role := st.Migration.RoleOf(m.Name(), delivered)
	notRetired := delivered != nil && delivered.Role != v1alpha1.RoleRetire
	releases := s.IsDeleted() && s.RemovalPolicy() == v1alpha1.DeletionRelease

	switch {
	case !ignoresRules(s, m).IsZero() && !s.IsDeleted():
		// It keeps the Delivery that it has.
	// No member is active yet, but the first may have adopted a running workload, which must keep running.
	case releases && st.Migration.Active == "" && notRetired:
		c.State = st.assignment(s, v1alpha1.RoleRun)
		c.Remove = v1alpha1.DeletionRelease
	case role == v1alpha1.RoleRetire:
		if notRetired {
			c.State = st.assignment(s, role)
			c.Remove = v1alpha1.DeletionDelete
		}
	case s.IsDeleted() && m.IsRemoved():
		c.StateCopy = CopyFromMember
	case s.IsDeleted():
		c.State = st.assignment(s, role)
		c.Remove = s.RemovalPolicy()
	default:
		c.State = st.assignment(s, role)
		need := NeedsPayload(s, st.Migration, m)
		mayUpdate := need == NeededIfGateOpen && s.Gate.IsOpen()
		if need == NeededNow || mayUpdate {
			c.send()
		}
		if m.Delivery != nil || c.Payload != nil {
			c.StateCopy = CopyToMember
		}
	}
}
