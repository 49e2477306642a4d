package subscription

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/pkg/report"
)

func stateOf(recorded order, err error, objects ...report.Object) report.Status {
	return report.Status{
		Result:  report.Result{Objects: objects},
		Sources: []report.Source{{Revision: encodeReceipt(recorded, nil), Err: err}},
	}
}

func TestStatus(t *testing.T) {
	var (
		v1, v2   = order{"v1", "spec"}, order{"v2", "spec"}
		fine     = report.Object{Action: report.Created, Health: report.Healthy}
		starting = report.Object{Action: report.Updated, Health: report.Progressing}
		crashed  = report.Object{Action: report.Unchanged, Health: report.Unhealthy}
		invalid  = report.Object{Action: report.Failed, Health: report.Unknown}
		retried  = report.Object{Action: report.Failed, Health: report.Unknown, Passing: true}
		ending   = report.Object{Action: report.Terminating}
		down     = hold{Reason: v1alpha1.ReasonSourceUnreachable}
		broken   = hold{Reason: v1alpha1.ReasonRenderFailed, Stalled: true}
		damaged  = &report.RunError{Err: errors.New("damaged"), Lasting: true}
	)
	for _, c := range []struct {
		name    string
		last    outcome
		state   report.Status
		deleted bool
		// want is the true conditions, Ready's reason, and the attempted and applied revisions.
		want string
	}{
		{"all is well", outcome{wanted: v1}, stateOf(v1, nil, fine), false, "Ready Applied Healthy: Succeeded v1 v1"},
		{"starting", outcome{wanted: v1}, stateOf(v1, nil, fine, starting), false, "Applied Reconciling: Progressing v1 v1"},
		{"unhealthy comes before starting", outcome{wanted: v1}, stateOf(v1, nil, starting, crashed), false, "Applied Stalled: Unhealthy v1 v1"},
		{"a passing failure", outcome{wanted: v1}, stateOf(v1, nil, retried), false, "Reconciling: ApplyFailed v1 v0"},
		{"a lasting failure comes first", outcome{wanted: v1}, stateOf(v1, nil, retried, invalid), false, "Stalled: ApplyFailed v1 v0"},
		{"an unfinished prune", outcome{wanted: v1}, stateOf(v1, nil, fine, ending), false, "Healthy Reconciling: Progressing v1 v0"},
		{"a damaged record", outcome{}, stateOf(order{}, damaged), false, "Stalled: ApplyFailed v0 v0"},
		{"down from the start", outcome{hold: down}, report.Status{}, false, "Reconciling: SourceUnreachable v0 v0"},
		{"down after a restart", outcome{wanted: order{Spec: "spec"}, hold: down}, stateOf(order{"v0", "spec"}, nil, fine), false, "Applied Healthy Reconciling: SourceUnreachable v0 v0"},
		{"down, with a new spec", outcome{wanted: order{Spec: "new"}, hold: down}, stateOf(order{"v0", "spec"}, nil, fine), false, "Healthy Reconciling: SourceUnreachable v0 v0"},
		{"a broken revision", outcome{wanted: v2, hold: broken}, stateOf(v1, nil, fine), false, "Healthy Stalled: RenderFailed v2 v1"},
		{"suspended", outcome{wanted: v1, hold: hold{Reason: v1alpha1.ReasonSuspended}}, stateOf(v1, nil, fine), false, "Applied Healthy: Suspended v1 v1"},
		{"purging", outcome{}, stateOf(v1, nil, ending), true, "Reconciling: Purging v0 v0"},
		{"a purge that is refused", outcome{}, stateOf(v1, nil, invalid), true, "Stalled: Purging v0 v0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			sub := &v1alpha1.Subscription{Status: v1alpha1.SubscriptionStatus{AttemptedRevision: "v0", AppliedRevision: "v0"}}
			if c.deleted {
				sub.DeletionTimestamp = new(metav1.Now())
			}
			sub.Status = statusOf(sub, c.last, c.state)
			var holding []string
			for _, condition := range sub.Status.Conditions {
				if condition.Status == metav1.ConditionTrue {
					holding = append(holding, condition.Type)
				}
			}
			got := fmt.Sprintf("%s: %s %s %s", strings.Join(holding, " "), sub.Status.Conditions[0].Reason, sub.Status.AttemptedRevision, sub.Status.AppliedRevision)
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if diff := cmp.Diff(sub.Status, statusOf(sub, c.last, c.state)); diff != "" {
				t.Errorf("the same facts give another status:\n%s", diff)
			}
		})
	}
}

func TestAnyReceiptFitsAndReadsBack(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.SampledFrom([]string{"a", "<", "é", "\xff", "\x7f", "\u2028", "\n"}).Draw(t, "piece"), rapid.IntRange(1, 2000).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		want := orderOf(&v1alpha1.Subscription{}, revisionName(text.Draw(t, "revision")))
		encoded := encodeReceipt(want, rapid.SliceOfN(text, 0, 30).Draw(t, "notes"))
		got := receiptOf(report.Status{Sources: []report.Source{{Revision: encoded}}})
		if len(encoded) > maxReceipt || strings.ContainsFunc(encoded, func(r rune) bool { return !unicode.IsPrint(r) }) || got.order != want {
			t.Fatalf("%d bytes: %q", len(encoded), encoded)
		}
	})
}
