package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

func describe(name, help string, moreLabels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"namespace", "subscription"}, moreLabels...), nil)
}

var (
	ready         = describe("tplsync_subscription_ready", "1 if the newest revision is applied and healthy.")
	reason        = describe("tplsync_subscription_reason", "Always 1. The label is the reason of the Ready condition.", "reason")
	stalled       = describe("tplsync_subscription_stalled", "1 if someone has to change something first.")
	suspended     = describe("tplsync_subscription_suspended", "1 if the Subscription is suspended.")
	drifted       = describe("tplsync_subscription_drifted_objects", "Objects that others have changed, and that are not healed.")
	lastSuccess   = describe("tplsync_subscription_last_success_timestamp_seconds", "When the Subscription was last ready. It is the present time while it is ready.")
	timeToHealthy = describe("tplsync_subscription_time_to_healthy_seconds", "Time from the last healthy revision being seen to its objects being healthy.")
)

// Add exports the series of each Subscription while mgr leads, so that two replicas do not both report it.
func Add(mgr manager.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		subscriptions := collector{list: func() ([]v1alpha1.Subscription, error) {
			var all v1alpha1.SubscriptionList
			err := mgr.GetCache().List(ctx, &all, client.UnsafeDisableDeepCopy)
			return all.Items, err
		}}
		if err := metrics.Registry.Register(subscriptions); err != nil {
			return err
		}
		defer metrics.Registry.Unregister(subscriptions)
		<-ctx.Done()
		return nil
	}))
}

// collector derives every series from a status at the time of the scrape. So the series
// go with their Subscription, and a new leader reports the same values.
type collector struct {
	list func() ([]v1alpha1.Subscription, error)
}

// Describe implements prometheus.Collector.
func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{ready, reason, stalled, suspended, drifted, lastSuccess, timeToHealthy} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (c collector) Collect(out chan<- prometheus.Metric) {
	subs, err := c.list()
	if err != nil {
		out <- prometheus.NewInvalidMetric(ready, err)
		return
	}
	now := time.Now()
	for i := range subs {
		collect(&subs[i], now, out)
	}
}

func collect(sub *v1alpha1.Subscription, now time.Time, out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, moreLabels ...string) {
		labels := append([]string{sub.Namespace, sub.Name}, moreLabels...)
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	notReady := status.Read(sub.Status.Conditions, v1alpha1.ConditionReady, status.Pending)
	gauge(ready, oneIf(notReady.IsZero()))
	gauge(reason, 1, cmp.Or(notReady.Reason, v1alpha1.ReasonSucceeded))
	gauge(stalled, oneIf(notReady.Stalled))
	gauge(suspended, oneIf(sub.Spec.Suspend))
	gauge(drifted, float64(sub.Status.Counts.Drifted))
	if last := lastReady(sub.Status, now); !last.IsZero() {
		gauge(lastSuccess, float64(last.Unix()))
	}
	if took := sub.Status.TimeToHealthy; took != nil {
		gauge(timeToHealthy, took.Seconds())
	}
}

// lastReady returns the zero time for a Subscription that has never been ready.
func lastReady(current v1alpha1.SubscriptionStatus, now time.Time) time.Time {
	condition := meta.FindStatusCondition(current.Conditions, v1alpha1.ConditionReady)
	isHealthy := func(entry v1alpha1.HistoryEntry) bool { return entry.Outcome == v1alpha1.OutcomeHealthy }
	hasBeenReady := current.TimeToHealthy != nil || slices.ContainsFunc(current.History, isHealthy)
	switch {
	case condition == nil:
		return time.Time{}
	case condition.Status == metav1.ConditionTrue:
		return now
	case hasBeenReady:
		return condition.LastTransitionTime.Time
	default:
		return time.Time{}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
