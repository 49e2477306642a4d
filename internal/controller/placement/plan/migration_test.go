package plan

import (
	"strings"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/status"
)

// These are the steps of a first start on a, and of a move from a to b.
var (
	starting  = state.Migration{Target: "a", Epoch: 1, Step: v1alpha1.StepRestoring}
	onA       = state.Migration{Active: "a", Since: 1, Target: "a", Epoch: 1}
	holding   = state.Migration{Active: "a", Since: 1, Target: "b", Epoch: 2, Step: v1alpha1.StepHolding}
	restoring = state.Migration{Active: "a", Since: 1, Target: "b", Epoch: 2, Step: v1alpha1.StepRestoring}
	retiring  = state.Migration{Active: "b", Since: 2, Target: "b", Epoch: 2, Step: v1alpha1.StepRetiring}
	onB       = state.Migration{Active: "b", Since: 2, Target: "b", Epoch: 2}
)

// stateful returns a snapshot of a Subscription with state that is placed on the selected member.
func stateful(gate Gate, members ...*Member) *Snapshot {
	s := snapshot(gate, members...)
	s.Subscription.Spec.State = stateRules
	s.Subscription.Spec.Placement.Cluster = names(s.Selected())
	return s
}

func running(m *Member) {
	has("new")(m)
	inRole(v1alpha1.RoleRun, 1)(m)
	done(m)
}

func held(m *Member) {
	has("new")(m)
	inRole(v1alpha1.RoleHold, 2)(m)
	done(m)
}

func restored(m *Member) {
	has("new")(m)
	inRole(v1alpha1.RoleRestore, 2)(m)
	done(m)
}

func TestNextMigration(t *testing.T) {
	rejectsAnObject := func(m *Member) { m.Delivery.Status.Counts.Failed = 1 }
	unmatchedRule := func(m *Member) { m.Problem = CheckTarget(onA, "state[0] matches no object") }
	for name, tc := range map[string]struct {
		a, b       *Member
		from, want state.Migration
	}{
		"no start before the target's payload is rendered": {a: member("a", running), b: member("b", selected), from: onA, want: onA},
		"no start with a rule that matches nothing":        {a: member("a", running), b: member("b", selected, rendered, unmatchedRule), from: onA, want: onA},
		"a start":                                 {a: member("a", running), b: member("b", selected, rendered), from: onA, want: holding},
		"an earlier role is no hold":              {a: member("a", running), b: member("b", selected), from: holding, want: holding},
		"a hold of an earlier epoch is no hold":   {a: member("a", held, inRole(v1alpha1.RoleHold, 1)), b: member("b", selected), from: holding, want: holding},
		"held":                                    {a: member("a", held), b: member("b", selected), from: holding, want: restoring},
		"restored, but an object was rejected":    {a: member("a", held), b: member("b", selected, restored, rejectsAnObject), from: restoring, want: restoring},
		"restored":                                {a: member("a", held), b: member("b", selected, restored), from: restoring, want: retiring},
		"the old member still has the workload":   {a: member("a", held), b: member("b", selected, restored), from: retiring, want: retiring},
		"the old member has removed the workload": {a: member("a", held, removing), b: member("b", selected, restored), from: retiring, want: onB},
	} {
		if got := NextMigration(stateful(openGate, tc.a, tc.b), Stored{Migration: tc.from}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestAssignRoles(t *testing.T) {
	frozen := func(s *Snapshot) { s.Frozen = status.Progressing(v1alpha1.ReasonSuspended, "suspended") }
	outdated := func(m *Member) { m.Delivery.Spec.Revision = "old" }
	refusedOrder := reports(v1alpha1.ConditionReceived, status.Stalled(v1alpha1.ReasonRenderFailed, "refused"))
	for name, tc := range map[string]struct {
		snapshot  *Snapshot
		migration state.Migration
		want      string
	}{
		"settled": {
			snapshot: stateful(openGate, member("a", selected, running), member("b")), migration: onA,
		},
		"an update waits at the gate": {
			snapshot: stateful(closedGate, member("a", selected, running, outdated, rendered)), migration: onA,
		},
		"an update at an open gate": {
			snapshot: stateful(openGate, member("a", selected, running, outdated, rendered)), migration: onA,
			want: "a: send Run",
		},
		"the active member is held at its revision, and the target gets nothing yet": {
			snapshot: stateful(openGate, member("a", running, outdated, rendered), member("b", selected, rendered)), migration: holding,
			want: "a: update Hold",
		},
		"an active member that refused its order gets the new one": {
			snapshot: stateful(openGate, member("a", running, outdated, refusedOrder, rendered), member("b", selected)), migration: holding,
			want: "a: send Hold",
		},
		"a migration that has begun ignores the gate": {
			snapshot: stateful(closedGate, member("a", held), member("b", selected, rendered)), migration: restoring,
			want: "b: send Restore",
		},
		"a leftover at the target is removed first": {
			snapshot: stateful(openGate, member("a", held), member("b", selected, running, rendered)), migration: restoring,
			want: "b: update Retire remove=Delete",
		},
		"the target runs, and the old member retires": {
			snapshot: stateful(openGate, member("a", held), member("b", selected, restored)), migration: retiring,
			want: "a: update Retire remove=Delete; b: update Run",
		},
		"no role changes while frozen": {
			snapshot: stateful(openGate, member("a", held), member("b", selected, restored)).with(frozen), migration: retiring,
		},
		"deletion removes the running workload": {
			snapshot: stateful(Gate{}, member("a", running)).deleted(""), migration: onA,
			want: "a: update Run remove=Delete",
		},
		"a release before the first restore leaves the workload running": {
			snapshot: stateful(Gate{}, member("a", has("new"), inRole(v1alpha1.RoleRestore, 1))).deleted(v1alpha1.DeletionRelease), migration: starting,
			want: "a: update Run remove=Release",
		},
	} {
		if got := writes(AssignRoles(tc.snapshot, Stored{Migration: tc.migration})); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestStateIsCopiedBeforeItIsNeededOrDeleted(t *testing.T) {
	moving := AssignRoles(stateful(openGate, member("a", selected, rendered), member("b")), Stored{Migration: starting})
	if moving.Changes[0].StateCopy != CopyToMember || moving.Changes[1].StateCopy != NoCopy {
		t.Errorf("a first start: got %v and %v", moving.Changes[0].StateCopy, moving.Changes[1].StateCopy)
	}
	purged := AssignRoles(stateful(Gate{}, member("a", running, removing)).deleted(""), Stored{Migration: onA})
	if got := purged.Changes[0]; got.StateCopy != CopyFromMember || got.Action() != Delete {
		t.Errorf("a finished purge: got %v and %v", got.StateCopy, got.Action())
	}
}

func TestInitialMigration(t *testing.T) {
	for name, tc := range map[string]struct {
		a, b *Member
		want string
	}{
		"no Delivery":                       {a: member("a"), b: member("b", selected)},
		"a Delivery from before state":      {a: member("a", has("new")), b: member("b", selected), want: "a"},
		"of two such, the selected one":     {a: member("a", has("new")), b: member("b", selected, has("new")), want: "b"},
		"not one that is being removed":     {a: member("a", has("new"), removing), b: member("b", selected)},
		"the held member, not the restored": {a: member("a", held), b: member("b", selected, restored), want: "a"},
		"the running member, not the held":  {a: member("a", selected, held), b: member("b", running), want: "b"},
	} {
		if got := InitialMigration(stateful(Gate{}, tc.a, tc.b)).Active; got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnOldAgentGetsNoRoleThatCoversCreatedObjects(t *testing.T) {
	oldAgent := func(m *Member) { m.Deliverer = OldDeliverer }
	for _, migration := range []state.Migration{holding, retiring} {
		s := stateful(openGate, member("a", running, oldAgent), member("b", selected, restored))
		s.Subscription.Spec.State = []v1alpha1.StateRule{{Scope: v1alpha1.StateScopeNamespace}}
		decided := AssignRoles(s, Stored{Migration: migration})
		if action := decided.Changes[0].Action(); action != None || !strings.Contains(decided.Waiting.Message, "upgrade the agent") {
			t.Errorf("%s: got %v and %+v", migration.Step, action, decided.Waiting)
		}
	}
}
