// Package metrics holds the engine's Prometheus metrics, in controller-runtime's
// registry. None has a label for an object or a host.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const label = "synchronizer"

var (
	registered = promauto.With(metrics.Registry)

	queueDepth = registered.NewGaugeVec(prometheus.GaugeOpts{
		Name: "tplsync_queue_depth", Help: "Orders and purges that are admitted and have not run yet.",
	}, []string{label})
	orderSeconds = registered.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tplsync_order_duration_seconds", Help: "Time from the admission of an order or a purge to the end of its first run.",
		Buckets: prometheus.ExponentialBuckets(0.005, 3, 11),
	}, []string{label})
	actions = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "tplsync_actions_total", Help: "Objects created, updated, recreated, pruned and released.",
	}, []string{label, "action"})
	heals = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "tplsync_heals_total", Help: "Objects that had drifted and were healed.",
	}, []string{label})
	failures = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "tplsync_failures_total", Help: `Failed attempts at an object by reason, and at a whole run as "Run".`,
	}, []string{label, "reason"})
	discoveries = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "tplsync_discoveries_total", Help: `Discoveries by result: "complete", "partial" or "failed".`,
	}, []string{label, "result"})
)

// Set is the metrics of one synchronizer ID.
type Set struct {
	QueueDepth                     prometheus.Gauge
	OrderSeconds                   prometheus.Observer
	Heals                          prometheus.Counter
	Actions, Failures, Discoveries *prometheus.CounterVec
}

// For returns the metrics of an ID.
func For(id string) *Set {
	own := prometheus.Labels{label: id}
	return &Set{
		QueueDepth: queueDepth.With(own), OrderSeconds: orderSeconds.With(own), Heals: heals.With(own),
		Actions: actions.MustCurryWith(own), Failures: failures.MustCurryWith(own), Discoveries: discoveries.MustCurryWith(own),
	}
}
