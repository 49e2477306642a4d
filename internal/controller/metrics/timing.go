package metrics

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// TimeRevision sets seenTime and timeToHealthy in the status that follows before. checked is
// when the check began that found next's attemptedRevision. It reads no clock.
func TimeRevision(before v1alpha1.SubscriptionStatus, next *v1alpha1.SubscriptionStatus, checked, now time.Time) {
	next.SeenTime = before.SeenTime
	next.TimeToHealthy = before.TimeToHealthy
	if next.AttemptedRevision != before.AttemptedRevision {
		next.SeenTime = new(metav1.NewMicroTime(checked))
	}
	if next.SeenTime == nil || !meta.IsStatusConditionTrue(next.Conditions, v1alpha1.ConditionReady) {
		return
	}
	// A revision that changes no object is healthy at once, and would hide the time of the others.
	changedObjects := len(next.History) == 0 || next.History[0].Revision == next.AttemptedRevision
	if changedObjects {
		took := max(now.Sub(next.SeenTime.Time), 0) // Another replica's clock may have been ahead.
		next.TimeToHealthy = &metav1.Duration{Duration: took.Round(time.Microsecond)}
	}
	next.SeenTime = nil
}
