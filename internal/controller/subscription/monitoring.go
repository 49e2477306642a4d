package subscription

import (
	"cmp"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/metrics"
	"github.com/tplsync/tplsync/internal/controller/notify/notice"
)

// addMonitoring sets the fields of a status from which metrics and notices are derived.
func (r *reconciler) addMonitoring(sub *v1alpha1.Subscription, t *tracker, written v1alpha1.SubscriptionStatus, next *v1alpha1.SubscriptionStatus) {
	now := time.Now()
	metrics.TimeRevision(written, next, cmp.Or(t.lastStarted, now), now)

	incident, due := notice.NextIncident(sub, written, *next, t.last.notReady, now)
	next.Incident = incident
	if !due.IsZero() {
		r.queue.AddAfter(reconcile.Request{NamespacedName: hostOf(sub)}, due.Sub(now))
	}
}
