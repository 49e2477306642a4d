package control

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

func place(placement v1alpha1.Placement) edit {
	return func(sub *subscription) { sub.Spec.Placement = &placement }
}

func TestWhenADrainIsDone(t *testing.T) {
	divided := func(replicas ...int32) *v1alpha1.Share {
		share := &v1alpha1.Share{Divided: true}
		for _, n := range replicas {
			share.Workloads = append(share.Workloads, v1alpha1.WorkloadShare{Replicas: n})
		}
		return share
	}
	vacated := &v1alpha1.Share{Vacate: true}
	noRoom := status.Stalled(v1alpha1.ReasonInsufficientRoom, "oslo is full")
	for _, test := range []struct {
		name                        string
		spec                        v1alpha1.DeliverySpec
		unacknowledged, unreachable bool
		want                        State
		says                        string
	}{
		{name: "a whole copy", spec: v1alpha1.DeliverySpec{Share: &v1alpha1.Share{}}, want: Waiting, says: "InsufficientRoom: oslo is full"},
		{name: "one replica left", spec: v1alpha1.DeliverySpec{Share: divided(0, 1)}, want: Waiting, says: "oslo is full"},
		{name: "none left", spec: v1alpha1.DeliverySpec{Share: divided(0, 0)}, want: Done, says: "drained"},
		{name: "vacated", spec: v1alpha1.DeliverySpec{Share: vacated}, want: Done, says: "drained"},
		{name: "only told to vacate", spec: v1alpha1.DeliverySpec{Share: vacated}, unacknowledged: true, want: Waiting, says: "stop its copies"},
		{name: "a removal must go", spec: v1alpha1.DeliverySpec{Share: divided(0), Remove: "Delete"}, want: Waiting, says: "stop its copies"},
		{name: "told, and out of reach", spec: v1alpha1.DeliverySpec{Share: vacated}, unacknowledged: true, unreachable: true, want: Done, says: "when it returns"},
		{name: "not told, and out of reach", spec: v1alpha1.DeliverySpec{Share: divided(2)}, unreachable: true, want: Waiting, says: "oslo is full"},
		{name: "no share", want: Done, says: "its placement.cluster names"},
	} {
		member := &v1alpha1.MemberCluster{}
		if !test.unreachable {
			member.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReachable, Status: metav1.ConditionTrue}}
		}
		delivery := v1alpha1.Delivery{Spec: test.spec}
		delivery.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionApplied, Status: metav1.ConditionTrue}}
		if test.unacknowledged {
			delivery.Generation++
		}
		got := drainStatusOf(member, []v1alpha1.Delivery{delivery}, func(types.NamespacedName) (*subscription, error) {
			return after(&subscription{}, []edit{place(v1alpha1.Placement{Cluster: "berlin"}), conditions(noRoom, noRoom)}), nil
		})
		if got.State != test.want || !strings.Contains(fmt.Sprint(got.Message, got.Staying), test.says) {
			t.Errorf("%s: got %s, %q and %v; want %s and %q", test.name, got.State, got.Message, got.Staying, test.want, test.says)
		}
	}
}

func TestWhyASubscriptionStays(t *testing.T) {
	addState := func(sub *subscription) { sub.Spec.State = []v1alpha1.StateRule{{}} }
	for want, edits := range map[string][]edit{
		"tplsync migrate": {place(v1alpha1.Placement{Cluster: "berlin"}), addState},
		"clustersFrom":    {place(v1alpha1.Placement{ClustersFrom: "object.spec.nodeName"})},
		"every member":    {place(v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}})},
	} {
		if got := whyItStays(after(&subscription{}, edits), nil); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := whyItStays(nil, errors.New("forbidden")); !strings.Contains(got, "cannot be read") {
		t.Errorf("for one that cannot be read: got %q", got)
	}
}

func TestWhenARebalanceEnds(t *testing.T) {
	var (
		none       status.NotReady
		moving     = status.Progressing(v1alpha1.ReasonMoving, "from a to b")
		closed     = status.Progressing(v1alpha1.ReasonWindowClosed, "closed")
		noRoom     = status.Stalled(v1alpha1.ReasonInsufficientRoom, "full")
		counted    = place(v1alpha1.Placement{Count: 1})
		rolledBack = status.Stalled(v1alpha1.ReasonRolledBack, "rolled back")
	)
	manual := func(sub *subscription) { sub.Spec.Approval = v1alpha1.ApprovalManual }
	acted := func(sub *subscription) {
		sub.Status.LastRebalanceRequest = sub.Annotations[v1alpha1.AnnotationRebalance]
	}
	move := func(sub *subscription) {
		sub.Status.LastMove = &v1alpha1.Move{Number: lastMove(sub).Number + 1, Message: "from a to b"}
	}
	for _, test := range []struct {
		name string
		then []edit
		want State
		says string
	}{
		{"not seen", nil, Waiting, "waiting for the manager"},
		{"an earlier move is not this one", []edit{acted}, Done, "nothing has moved"},
		{"moving", []edit{acted, move, conditions(moving, none)}, Waiting, "from a to b"},
		{"moved", []edit{acted, move}, Done, "moved from a to b"},
		{"a closed window", []edit{conditions(closed, none)}, Held, "when it opens"},
		{"a change that waits for approval", []edit{pending(2)}, Held, "follows with that change"},
		{"between two approvals", []edit{acted, move, pending(2)}, Done, "moving from a to b"},
		{"during a rollback", []edit{acted, conditions(rolledBack, none)}, Done, "nothing has moved"},
		{"one that keeps its members", []edit{conditions(rolledBack, none), manual}, Held, "when the rollback ends"},
		{"a failure from before the request", []edit{conditions(noRoom, noRoom)}, Waiting, "full"},
		{"a failure after it", []edit{acted, conditions(noRoom, noRoom)}, Failed, "full"},
		{"suspended meanwhile", []edit{suspend}, Held, "suspended"},
	} {
		sub := after(&subscription{}, []edit{counted, commit, move})
		request, err := Rebalance(sub)
		if err != nil {
			t.Fatal(err)
		}
		if got := request.goal(after(sub, test.then)); got.State != test.want || !strings.Contains(got.Message, test.says) {
			t.Errorf("%s: got %s and %q, want %s and %q", test.name, got.State, got.Message, test.want, test.says)
		}
	}
	for want, edits := range map[string][]edit{"neither": {place(v1alpha1.Placement{Cluster: "a"})}, "nothing to": nil, "suspended": {counted, suspend}} {
		if _, err := Rebalance(after(&subscription{}, edits)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestAnApprovalEndsWhenTheNextGroupWaits(t *testing.T) {
	group := func(number int32) edit {
		return func(sub *subscription) {
			sub.Status.PendingApproval.Group = number
			sub.Status.PendingApproval.ID = fmt.Sprint("group-", number)
		}
	}
	sub := after(&subscription{}, []edit{commit, pending(2), group(2)})
	ref := RefToApprove(sub.Status)
	request, err := Approve(ref)(sub)
	if err != nil || !strings.Contains(request.Summary, "approving group 2 of main@") || request.goal(sub).State != Waiting {
		t.Fatalf("got %q, %v", request.Summary, err)
	}
	if got := request.goal(after(sub, []edit{group(3)})); got.State != Done || !strings.Contains(got.Message, "group 3 waits for approval") {
		t.Errorf("got %s and %q", got.State, got.Message)
	}
	if _, err := Approve(ref)(sub); err == nil {
		t.Error("the command for one group has approved the next too")
	}
	if got := request.goal(after(sub, []edit{pending(3)})); got.State != Held {
		t.Errorf("after a newer change: got %s", got.State)
	}
}

func TestSeveralMembersPassThroughACordon(t *testing.T) {
	var free v1alpha1.MemberClusterSpec
	cordoned := v1alpha1.MemberClusterSpec{Unschedulable: true}
	draining := v1alpha1.MemberClusterSpec{Unschedulable: true, Drain: true}
	for _, c := range [][3]v1alpha1.MemberClusterSpec{
		{free, cordoned, draining}, {draining, cordoned, free}, {{Drain: true}, cordoned, free}, {free, free, free}, {draining, draining, draining},
	} {
		if got := between(c[0], c[2]); got != c[1] {
			t.Errorf("from %+v to %+v: got %+v", c[0], c[2], got)
		}
	}
}
