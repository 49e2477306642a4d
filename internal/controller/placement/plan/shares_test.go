package plan

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/schedule"
	"github.com/tplsync/tplsync/internal/fleet/share"
	"github.com/tplsync/tplsync/internal/status"
)

func runs(replicas int32) trait {
	return func(m *Member) {
		m.Delivery.Spec.Share = &v1alpha1.Share{Divided: true, Workloads: []v1alpha1.WorkloadShare{{Name: "web", Replicas: replicas, Total: 6}}}
	}
}

func ofTotal(total int32) trait {
	return func(m *Member) { m.Delivery.Spec.Share.Workloads[0].Total = total }
}

func vacated(objects int32) trait {
	return func(m *Member) {
		m.Delivery.Spec.Share = &v1alpha1.Share{Vacate: true}
		m.Delivery.Status.Counts.Objects = objects
	}
}

// shareWrites describes a plan's writes, such as "a: 3; b: vacate; c: Release".
func shareWrites(p Plan) string {
	var lines []string
	for _, c := range p.Changes {
		switch {
		case c.Action() == None:
		case c.Remove != "":
			lines = append(lines, fmt.Sprint(c.Member.Name(), ": ", c.Remove))
		case c.Share.Vacate:
			lines = append(lines, c.Member.Name()+": vacate")
		default:
			lines = append(lines, fmt.Sprint(c.Member.Name(), ": ", c.Share.Workloads[0].Replicas))
		}
	}
	return strings.Join(lines, "; ")
}

// In each case the schedule has only b, with all 6 replicas.
func TestCarryingOutASchedule(t *testing.T) {
	starting := schedule.Move{From: []string{"a"}, To: []string{"b"}}
	settled := []trait{has("new"), runs(6), done}
	releases := func(s *Snapshot) { s.Subscription.Spec.DeletionPolicy = v1alpha1.DeletionRelease }
	for _, c := range []struct {
		name string
		a, b []trait
		move schedule.Move
		edit func(*Snapshot)
		want string
	}{
		{name: "the new copies come first", a: []trait{has("new"), runs(3)}, b: []trait{has("new"), runs(3)}, move: starting, want: "b: 6"},
		{name: "also behind a closed gate", a: []trait{has("old"), runs(3)}, b: []trait{has("old"), runs(3)}, move: starting, want: "b: 6"},
		{name: "a new total waits for its revision", b: []trait{has("old"), runs(30), ofTotal(30)}},
		{name: "also if the revision is not known", b: []trait{has("new"), runs(30), ofTotal(30)}},
		{name: "the newest revision gets it", b: []trait{has("new"), runs(30), ofTotal(30)}, edit: func(s *Snapshot) { s.ScheduleIsCurrent = true }, want: "b: 6"},
		{name: "nothing moves while suspended", a: []trait{has("new"), runs(3)}, b: []trait{has("new"), runs(3)},
			edit: func(s *Snapshot) { s.Frozen = status.Pending }},
		{name: "then the old ones go", a: []trait{has("new"), runs(3)}, b: settled, want: "a: 0"},
		{name: "the other objects wait for that", a: []trait{has("new"), runs(0)}, b: settled},
		{name: "and go next", a: []trait{has("new"), runs(0), done}, b: settled, want: "a: vacate"},
		{name: "at once if they are not divided", a: []trait{has("new"), done}, b: settled, want: "a: vacate"},
		{name: "an unacknowledged vacating stays", a: []trait{has("new"), vacated(0)}, b: settled},
		{name: "claims stay owned", a: []trait{has("new"), vacated(1), done}, b: settled},
		{name: "a member without any is left", a: []trait{has("new"), vacated(0), done}, b: settled, want: "a: Release"},
		{name: "one that no longer matches gets its claims released", a: []trait{has("new"), vacated(1), done}, b: settled, want: "a: Release",
			edit: func(s *Snapshot) {
				s.Schedule.Selectors = &schedule.Selectors{}
			}},
		{name: "so it does without a schedule", a: []trait{has("new"), vacated(1), done}, want: "a: Release",
			edit: func(s *Snapshot) { s.Schedule, s.Gate, s.Members = nil, openGate, s.Members[:1] }},
		{name: "the policy Release first scales down", a: []trait{has("new"), runs(3), done}, b: settled, edit: releases, want: "a: 0"},
		{name: "and waits for that", a: []trait{has("new"), runs(0), reports(v1alpha1.ConditionApplied, status.Pending)}, b: settled, edit: releases},
		{name: "and then deletes nothing", a: []trait{has("new"), runs(0), done}, b: settled, edit: releases, want: "a: Release"},
		{name: "a member that refuses the tenant does not wait", a: []trait{has("new"), runs(3), refuses}, b: settled, move: starting, want: "a: Delete"},
		{name: "an old agent is sent no share", a: []trait{has("new"), func(m *Member) { m.Deliverer = OldDeliverer }}, b: settled},
	} {
		modern := func(m *Member) { m.Deliverer, m.Desired.Sharing = CurrentDeliverer, DividedShare }
		s := snapshot(closedGate, member("a", append([]trait{modern}, c.a...)...), member("b", append([]trait{modern, selected}, c.b...)...))
		s.Schedule = &schedule.Schedule{
			Members:   []string{"b"},
			Policy:    schedule.Policy{Count: 1, Divide: v1alpha1.DivideWeighted},
			Workloads: []schedule.Workload{{Workload: share.Workload{Name: share.Name{Name: "web"}, Total: 6}, Shares: map[string]int32{"b": 6}}},
			Move:      c.move,
		}
		if c.edit != nil {
			c.edit(s)
		}
		if got := shareWrites(Deliveries(s)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestACanarysFailoverStartsNoLaterGroup(t *testing.T) {
	unreachable := func(m *Member) { m.Cluster.Status.Conditions = nil }
	for took, want := range map[string]string{"new": v1alpha1.ReasonRolloutHalted, "old": v1alpha1.ReasonAwaitingApproval} {
		canary := member("a", has("new"), unreachable)
		canary.Delivery.Status.ReceivedRevision = took
		s := snapshot(openGate, canary, member("b", selected, has("old"), done))
		s.Subscription.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
		s.Subscription.Spec.Placement.Rollout = &v1alpha1.Rollout{Groups: []metav1.LabelSelector{{MatchLabels: map[string]string{"name": "a"}}}}
		s.Schedule = &schedule.Schedule{Members: []string{"b"}, Lost: []string{"a"}}
		s.ApprovedGroups = 1
		if cause, _ := rolloutStatus(s); cause.Reason != want || len(NextBatch(s)) > 0 {
			t.Errorf("it took %s: got %+v and the batch %q, want %s", took, cause, names(NextBatch(s)), want)
		}
	}
}

func TestAReplacementGetsNoChangeThatIsStillRollingOut(t *testing.T) {
	divided := func(m *Member) { m.Desired.Sharing = DividedShare }
	s := snapshot(openGate, member("a", divided, has("new"), runs(1)), member("b", divided, has("old"), runs(1)), member("c", divided, has("new"), runs(1)))
	s.Schedule = &schedule.Schedule{Members: []string{"a", "b"}, Move: schedule.Move{From: []string{"c"}}}
	if got := names(Donors(s)); got != "b" {
		t.Errorf("during the rollout: got %q", got)
	}
	s.Members[1].Delivery.Spec.Revision = "new"
	if got := names(Donors(s)); got != "c a b" {
		t.Errorf("after it: got %q", got)
	}
}
