package placement

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func TestAMemberWakesOnlyTheSubscriptionsThatItConcerns(t *testing.T) {
	member := &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: "oslo", Labels: map[string]string{"env": "prod"}}}
	prod := &metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}
	staging := &metav1.LabelSelector{MatchLabels: map[string]string{"env": "staging"}}
	divided := &v1alpha1.ReplicaDivision{Divide: v1alpha1.DivideCapacity}
	for name, c := range map[string]struct {
		placement        v1alpha1.Placement
		state            []v1alpha1.StateRule
		onMember, onRoom bool
	}{
		"its name":                 {placement: v1alpha1.Placement{Cluster: "oslo"}, onMember: true},
		"another name":             {placement: v1alpha1.Placement{Cluster: "berlin"}},
		"another name, with state": {placement: v1alpha1.Placement{Cluster: "berlin"}, state: []v1alpha1.StateRule{{}}, onMember: true},
		"its labels":               {placement: v1alpha1.Placement{ClusterSelector: prod}, onMember: true},
		"all members":              {placement: v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}}, onMember: true},
		"other labels":             {placement: v1alpha1.Placement{ClusterSelector: staging}},
		"other labels, failover":   {placement: v1alpha1.Placement{ClusterSelector: staging, Failover: &v1alpha1.Failover{}}, onMember: true},
		"an expression":            {placement: v1alpha1.Placement{ClustersFrom: "object.spec.nodeName"}, onMember: true},
		"divided among its like":   {placement: v1alpha1.Placement{ClusterSelector: prod, Replicas: divided}, onMember: true, onRoom: true},
		"divided by weight":        {placement: v1alpha1.Placement{ClusterSelector: prod, Replicas: &v1alpha1.ReplicaDivision{Divide: v1alpha1.DivideWeighted}}, onMember: true},
		"divided among others":     {placement: v1alpha1.Placement{ClusterSelector: staging, Replicas: divided}},
	} {
		sub := &v1alpha1.Subscription{Spec: v1alpha1.SubscriptionSpec{Placement: &c.placement, State: c.state}}
		if got := dependsOnMember(sub, member); got != c.onMember {
			t.Errorf("%s: depends on the member: got %t", name, got)
		}
		if got := dependsOnRoom(sub, member); got != c.onRoom {
			t.Errorf("%s: depends on its room: got %t", name, got)
		}
	}
}
