package metrics

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/tplsync/tplsync/api/v1alpha1"
	_ "github.com/tplsync/tplsync/internal/engine/metrics" // The rules and the dashboard use these too.
	"github.com/tplsync/tplsync/internal/status"
)

func statusOf(revision string, cause status.NotReady) v1alpha1.SubscriptionStatus {
	next := v1alpha1.SubscriptionStatus{AttemptedRevision: revision}
	conditions := status.Conditions{List: &next.Conditions}
	conditions.TrueUnless(v1alpha1.ConditionReady, cause, "")
	conditions.PresentIf(v1alpha1.ConditionStalled, cause.Stalled, cause)
	return next
}

// scrape returns a line for each Subscription, with the short names and values of its series.
func scrape(t *testing.T, subs ...v1alpha1.Subscription) map[string]string {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(collector{list: func() ([]v1alpha1.Subscription, error) { return subs, nil }})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	lines := map[string]string{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range series.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			name := strings.TrimPrefix(family.GetName(), "tplsync_subscription_")
			if value := series.GetGauge().GetValue(); value != 0 {
				lines[labels["subscription"]] += fmt.Sprintf("%s%s=%.0f ", name, labels["reason"], value)
			}
		}
	}
	return lines
}

func TestTheSeriesFollowTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		named := func(name string, current v1alpha1.SubscriptionStatus) v1alpha1.Subscription {
			return v1alpha1.Subscription{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: current}
		}
		healthy := named("healthy", statusOf("a", status.NotReady{}))
		healthy.Status.TimeToHealthy = &metav1.Duration{Duration: 42 * time.Second}
		healthy.Status.Counts.Drifted = 3
		broken := named("broken", statusOf("b", status.Stalled("Unhealthy", "")))
		broken.Status.History = []v1alpha1.HistoryEntry{{Outcome: v1alpha1.OutcomeFailed}, {Outcome: v1alpha1.OutcomeHealthy}}
		paused := named("never ready", statusOf("", status.Progressing("Suspended", "")))
		paused.Spec.Suspend = true
		began := time.Now().Unix()
		<-time.After(time.Minute)

		want := map[string]string{
			"healthy":     fmt.Sprintf("drifted_objects=3 last_success_timestamp_seconds=%d ready=1 reasonSucceeded=1 time_to_healthy_seconds=42 ", began+60),
			"broken":      fmt.Sprintf("last_success_timestamp_seconds=%d reasonUnhealthy=1 stalled=1 ", began),
			"never ready": "reasonSuspended=1 suspended=1 ",
			"new":         "reasonPending=1 ",
		}
		if diff := cmp.Diff(want, scrape(t, healthy, broken, paused, named("new", v1alpha1.SubscriptionStatus{}))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTheTimeCountsFromWhenARevisionWasFirstSeen(t *testing.T) {
	waiting := status.Progressing(v1alpha1.ReasonWindowClosed, "")
	var current v1alpha1.SubscriptionStatus
	for _, step := range []struct {
		why             string
		revision, entry string
		cause           status.NotReady
		checked, now    int64
		want            time.Duration
	}{
		{"healthy in the first status", "a", "a", status.NotReady{}, 0, 3, 3 * time.Second},
		{"a later check", "a", "a", status.NotReady{}, 60, 61, 3 * time.Second},
		{"a revision waits", "b", "a", waiting, 100, 101, 3 * time.Second},
		{"it still waits", "b", "a", waiting, 160, 161, 3 * time.Second},
		{"it is healthy", "b", "b", status.NotReady{}, 190, 200, 100 * time.Second},
		{"a revision changes no object", "c", "b", status.NotReady{}, 300, 301, 100 * time.Second},
		{"the spec changes", "c", "c", status.NotReady{}, 900, 901, 100 * time.Second},
	} {
		next := statusOf(step.revision, step.cause)
		next.History = []v1alpha1.HistoryEntry{{Revision: step.entry}}
		TimeRevision(current, &next, time.Unix(step.checked, 0), time.Unix(step.now, 0))
		if next.TimeToHealthy.Duration != step.want || (next.SeenTime == nil) != step.cause.IsZero() {
			t.Errorf("%s: got %s and seenTime %v, want %s", step.why, next.TimeToHealthy, next.SeenTime, step.want)
		}
		current = next
	}
}

var metricName = regexp.MustCompile(`tplsync_[a-z_]+`)

func namesIn(t *testing.T, file string) []string {
	t.Helper()
	text, err := os.ReadFile("../../../" + file)
	if err != nil {
		t.Fatal(err)
	}
	names := metricName.FindAllString(string(text), -1)
	if len(names) == 0 {
		t.Fatalf("%s names no metric", file)
	}
	return names
}

func TestTheRulesTheDashboardAndTheDocsNameTheMetricsThatExist(t *testing.T) {
	descriptions := make(chan *prometheus.Desc, 1000)
	metrics.Registry.(*prometheus.Registry).Describe(descriptions)
	collector{}.Describe(descriptions)
	close(descriptions)
	var existing []string
	for description := range descriptions {
		existing = append(existing, metricName.FindAllString(description.String(), 1)...)
	}

	const reference = "docs/reference/manager.md"
	for _, file := range []string{"config/monitoring/alerts.yaml", "config/monitoring/dashboard.json", reference} {
		for _, name := range namesIn(t, file) {
			if !slices.Contains(existing, strings.TrimSuffix(name, "_bucket")) {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
	documented := namesIn(t, reference)
	for _, name := range existing {
		if !slices.Contains(documented, name) {
			t.Errorf("%s lacks %s", reference, name)
		}
	}
}
