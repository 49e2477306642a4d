package placement

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet/schedule"
)

func TestASafeguardWithoutEffectIsAWarning(t *testing.T) {
	canary, other := labelledMember("a", "north"), labelledMember("b", "")
	canary.Selected = true
	canary.Cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReachable, Status: metav1.ConditionTrue}}
	other.Selected = true
	inZone := func(zone string) metav1.LabelSelector {
		return metav1.LabelSelector{MatchLabels: map[string]string{"zone": zone}}
	}
	placement := &v1alpha1.Placement{Rollout: &v1alpha1.Rollout{Groups: []metav1.LabelSelector{inZone("nroth"), inZone("north"), {}}}}
	s := &plan.Snapshot{
		Subscription: &v1alpha1.Subscription{Spec: v1alpha1.SubscriptionSpec{Placement: placement}},
		Members:      []*plan.Member{canary, other},
		Schedule: &schedule.Schedule{
			Policy:    schedule.Policy{Count: 2, SpreadBy: "zone", Divide: v1alpha1.DivideWeighted},
			Weights:   map[string]int32{"a": 0, "b": 0},
			Workloads: []schedule.Workload{{Shares: map[string]int32{"b": 1}}},
		},
	}
	want := []string{
		"b: unreachable; the share stays there, since the placement has no failover",
		"placement.replicas.weights gives none of the members a weight, so they get equal shares",
		"b: chosen without the label zone that placement.spreadBy names",
		"group 1 of the rollout has no member",
		"group 2 of the rollout runs no replicas, so it cannot show a fault of a workload",
	}
	if diff := cmp.Diff(want, placementWarnings(s)); diff != "" {
		t.Error(diff)
	}
}
