package subscription

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement"
	"github.com/tplsync/tplsync/internal/status"
)

func TestWhileANewerChangeWaitsAnEntrySucceedsOnlyIfAllMembersGotIt(t *testing.T) {
	crashed := status.Stalled(v1alpha1.ReasonUnhealthy, "crashed")
	for _, c := range []struct {
		name        string
		appliedTime *metav1.Time
		notHealthy  status.NotReady
		want        v1alpha1.Outcome
	}{
		{"on some members, and healthy", nil, status.NotReady{}, v1alpha1.OutcomeProgressing},
		{"on some members, and unhealthy", nil, crashed, v1alpha1.OutcomeFailed},
		{"on all members, and healthy", new(metav1.Now()), status.NotReady{}, v1alpha1.OutcomeHealthy},
	} {
		entry := v1alpha1.HistoryEntry{Number: 2, Outcome: v1alpha1.OutcomeProgressing, AppliedTime: c.appliedTime}
		sub := &v1alpha1.Subscription{Status: v1alpha1.SubscriptionStatus{ComparedInputs: "2", History: []v1alpha1.HistoryEntry{entry}}}
		summary := placement.Summary{OrderID: "3", Gated: true}
		summary.Progress.OfDeliveries = placement.Readiness{Known: true, Healthy: c.notHealthy, Failed: c.notHealthy.Stalled}
		got := fleetStatus(sub, result{}, summary).History[0]
		if got.Outcome != c.want || (got.AppliedTime == nil) != (c.appliedTime == nil) {
			t.Errorf("%s: got %+v, want the outcome %s", c.name, got, c.want)
		}
	}
}
