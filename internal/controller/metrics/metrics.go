// Package metrics defines the manager's Prometheus metrics about Subscriptions, webhooks and
// notices, in controller-runtime's registry. It reads only the manager's cache.
package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// The results of Notices.
const (
	NoticeDelivered = "delivered"
	NoticeFailed    = "failed"
)

var (
	registered = promauto.With(metrics.Registry)

	// WebhookEvents counts the requests to the webhook server.
	WebhookEvents = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "tplsync_webhook_events_total", Help: "Requests to the webhook server, by result.",
	}, []string{"result"})
	// Notices counts the messages to receivers.
	Notices = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "tplsync_notices_total", Help: `Messages to receivers, by type and by result: "delivered", or "failed" and given up.`,
	}, []string{"type", "result"})

	revisionSeconds = registered.NewHistogram(prometheus.HistogramOpts{
		Name: "tplsync_revision_time_to_healthy_seconds", Help: "Time from a revision being seen to its objects being healthy.",
		Buckets: []float64{1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 24 * 3600},
	})
)

// A series must exist at zero, or an alert on its increase misses the first failure.
func init() {
	for _, kind := range []v1alpha1.ReceiverType{
		v1alpha1.ReceiverWebhook, v1alpha1.ReceiverSlack, v1alpha1.ReceiverAlertmanager, v1alpha1.ReceiverGitHub, v1alpha1.ReceiverGitLab,
	} {
		Notices.WithLabelValues(string(kind), NoticeFailed)
	}
}

// Handler counts each revision that becomes healthy. It queues nothing.
func Handler() handler.EventHandler {
	return handler.Funcs{
		UpdateFunc: func(_ context.Context, update event.UpdateEvent, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) {
			before := update.ObjectOld.(*v1alpha1.Subscription).Status.TimeToHealthy
			after := update.ObjectNew.(*v1alpha1.Subscription).Status.TimeToHealthy
			if after != nil && !equality.Semantic.DeepEqual(before, after) {
				revisionSeconds.Observe(after.Seconds())
			}
		},
	}
}
