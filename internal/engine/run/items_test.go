package run

import (
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

const self mark.Hash = "self"

// wanted returns the item of a ConfigMap that is the owner's, watched, and has that outcome and health.
func wanted(name string, o outcome, health report.Health) *item {
	return &item{
		template: &template.Template{Name: name, Directives: &template.Directives{}},
		entry:    inventory.Entry{Key: mark.Key{GroupKind: schema.GroupKind{Kind: "ConfigMap"}, Name: name}},
		Observed: plan.Observed{Object: &observe.Object{Owner: self, Details: &observe.Details{Health: health}}},
		watched:  true,
		outcome:  o,
	}
}

func orphan(name string, o outcome) *item {
	it := wanted(name, o, report.Healthy)
	it.template = nil
	it.entry.Orphan = true
	return it
}

func unwatched(it *item) *item {
	it.watched = false
	return it
}

func forgotten(it *item) *item {
	it.forgotten = true
	return it
}

var (
	unchanged   = outcome{action: report.Unchanged}
	invalid     = failedf(report.ReasonInvalid, "invalid")
	unavailable = failedf(report.ReasonUnavailable, "timeout").asTransient()
)

func TestLikelyNeedsWrite(t *testing.T) {
	changed := wanted("a", outcome{}, report.Healthy)
	changed.template.Hash = template.Hash{1}
	missing := wanted("a", outcome{}, report.Healthy)
	missing.Object = nil
	failedBefore := orphan("a", outcome{})
	failedBefore.entry.Note = &inventory.Note{Action: report.Failed}
	for name, c := range map[string]struct {
		item *item
		want bool
	}{
		"unchanged":          {item: wanted("a", outcome{}, report.Healthy)},
		"a changed template": {item: changed, want: true},
		"a missing object":   {item: missing, want: true},
		"an orphan":          {item: orphan("a", outcome{}), want: true},
		"failed before":      {item: failedBefore},
	} {
		if got := c.item.likelyNeedsWrite(); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhenACachedOutcomeIsReused(t *testing.T) {
	for name, c := range map[string]struct {
		cached                      outcome
		cause                       Cause
		readOnly, retryAll, changed bool
		want                        bool
	}{
		"an event retries nothing":             {cached: unavailable, cause: Woken, want: true},
		"unless the object has changed":        {cached: invalid, cause: Woken, changed: true},
		"or the run has written a CRD":         {cached: invalid, cause: Woken, retryAll: true},
		"a retry is for transient failures":    {cached: unavailable, cause: Retried},
		"and not for lasting ones":             {cached: invalid, cause: Retried, want: true},
		"new kinds retry everything":           {cached: invalid, cause: Rediscovered},
		"drift is healed after a suspension":   {cached: outcome{action: report.Waiting, reason: report.ReasonDrifted}, cause: Woken},
		"a suspended owner trusts its watches": {cached: outcome{action: report.Waiting, reason: report.ReasonDrifted}, cause: Resynced, readOnly: true, want: true},
	} {
		it := wanted("a", c.cached, report.Healthy)
		it.cacheOutcome()
		it.outcome = outcome{}
		if c.changed {
			it.Object = nil
		}
		steps := stepper{job: &job{cause: c.cause, readOnly: c.readOnly}, retryAll: c.retryAll}
		if got := steps.reuseOutcome(it); got != c.want || it.outcome.decided() != c.want {
			t.Errorf("%s: got %v, with the outcome %+v", name, got, it.outcome)
		}
	}
}

func TestHealsBackOffInAFight(t *testing.T) {
	now := time.Now()
	var heals *healHistory
	for i, want := range []time.Duration{0, 0, 0, 0, time.Second, 2 * time.Second, 4 * time.Second} {
		heals = heals.with(nil, now)
		if got := heals.next.Sub(now); got != want {
			t.Errorf("heal %d is followed by a pause of %v, want %v", i+1, got, want)
		}
	}
	if later := heals.with(nil, now.Add(time.Minute)); later.count != 1 {
		t.Errorf("after a quiet minute the count is %d, want 1", later.count)
	}
}

func TestTheGuardOfADryRunCoversADeletionsBody(t *testing.T) {
	options := &metav1.DeleteOptions{}
	request := kube.Request{Verb: http.MethodDelete, Body: options}
	if err := asDryRun(t.Context(), nil, &request); err != nil || !request.DryRun || len(options.DryRun) != 1 {
		t.Errorf("got %v, %+v and %+v", err, request, options)
	}
}
