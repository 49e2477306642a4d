package timeline

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
)

var (
	start     = time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC)
	healthy   = Observation{Known: true}
	starting  = Observation{Known: true, Healthy: status.Progressing(v1alpha1.ReasonProgressing, "starting")}
	unhealthy = Observation{Known: true, Healthy: status.Stalled(v1alpha1.ReasonUnhealthy, "crashed")}
)

func newChange(s v1alpha1.SubscriptionStatus) Finding {
	number := NewestNumber(s) + 1
	return Finding{After: number - 1, Inputs: fmt.Sprint(number), Entry: &v1alpha1.HistoryEntry{
		Number:  number,
		Outcome: v1alpha1.OutcomeProgressing,
		Changes: &v1alpha1.Changes{},
		Content: &v1alpha1.HistoryContent{Name: fmt.Sprint(number)},
	}}
}

func TestOutcome(t *testing.T) {
	minute := v1alpha1.SubscriptionSpec{ProgressDeadline: &metav1.Duration{Duration: time.Minute}}
	hookFailed := Observation{Known: true, Applied: status.Stalled(v1alpha1.ReasonHookFailed, "failed")}
	pruneHeld := Observation{Known: true, Applied: status.Progressing(v1alpha1.ReasonPruneHeld, "waits")}
	for _, c := range []struct {
		name string
		spec v1alpha1.SubscriptionSpec
		// observations are 40 s apart.
		observations []Observation
		want         string
	}{
		{"healthy in time", minute, []Observation{starting, healthy}, "Healthy "},
		{"too slow", minute, []Observation{starting, starting, starting}, "Failed ProgressDeadlineExceeded"},
		{"no deadline", v1alpha1.SubscriptionSpec{}, []Observation{starting, starting, starting}, "Progressing "},
		{"unhealthy with no deadline", v1alpha1.SubscriptionSpec{}, []Observation{unhealthy}, "Failed Unhealthy"},
		{"unhealthy may recover until the deadline", minute, []Observation{unhealthy, unhealthy}, "Progressing "},
		{"a failed hook cannot", minute, []Observation{hookFailed}, "Failed HookFailed"},
		{"a late recovery", minute, []Observation{starting, starting, starting, healthy}, "Healthy "},
		{"what breaks later is no failure", minute, []Observation{healthy, unhealthy, unhealthy, unhealthy}, "Healthy "},
		{"a pause starts the deadline again", minute, []Observation{starting, {}, starting, starting}, "Progressing "},
		{"a sibling's delay is no failure", minute, []Observation{pruneHeld, pruneHeld, pruneHeld}, "Healthy "},
	} {
		var s v1alpha1.SubscriptionStatus
		Accept(&s, newChange(s))
		for i, observed := range c.observations {
			Judge(&s, c.spec, observed, start.Add(time.Duration(i)*40*time.Second))
		}
		if got := fmt.Sprint(s.History[0].Outcome, " ", s.History[0].Reason); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestThePrunesAreThoseThatHappened(t *testing.T) {
	pruned := report.Object{Kind: "Service", Name: "a", Action: report.Pruned}
	kept := report.Object{Kind: "Namespace", Name: "b", Action: report.Kept}
	for _, c := range []struct {
		name    string
		objects []report.Object
		want    []string
	}{
		{"one was kept", []report.Object{pruned, kept}, []string{"Service a"}},
		{"a restart has lost the results", []report.Object{}, []string{"Service a", "Namespace b"}},
		{"a fleet has no results", nil, []string{"Service a", "Namespace b"}},
	} {
		var before v1alpha1.SubscriptionStatus
		finding := newChange(before)
		finding.Entry.Changes = &v1alpha1.Changes{Pruned: 2, PrunedObjects: []string{"Service a", "Namespace b"}}
		Accept(&before, finding)
		after := *before.DeepCopy()
		Judge(&after, v1alpha1.SubscriptionSpec{}, Observation{Known: true, Objects: c.objects}, start)
		if got := after.History[0].Changes.PrunedObjects; !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		if first, again := Applied(before, after), Applied(after, after); len(first) != 1 || len(again) != 0 {
			t.Errorf("%s: announced %q, and then %q", c.name, first, again)
		}
	}
}

func TestAnyRunOfEventsKeepsTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(2, 5).Draw(t, "limit")
		spec := v1alpha1.SubscriptionSpec{OnFailure: v1alpha1.OnFailureRollback}
		var s v1alpha1.SubscriptionStatus
		var wasHealthy bool

		// step also checks that a step which is repeated, as after a lost answer, changes nothing more.
		step := func(t *rapid.T, change func()) {
			change()
			Trim(&s, limit)
			once := s.DeepCopy()
			change()
			Trim(&s, limit)
			if diff := cmp.Diff(*once, s); diff != "" {
				t.Fatalf("repeating the step changed the status:\n%s", diff)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"change": func(t *rapid.T) {
				finding := newChange(s)
				finding.EndsRollback = true
				step(t, func() { Accept(&s, finding) })
			},
			"observe": func(t *rapid.T) {
				observed := rapid.SampledFrom([]Observation{healthy, starting, unhealthy, {}}).Draw(t, "observation")
				step(t, func() { Judge(&s, spec, observed, start) })
				failed := history.Newest(*s.DeepCopy())
				step(t, func() { RollBackIfFailed(&s, spec, start) })
				if failed == nil {
					return
				}
				wasHealthy = wasHealthy || failed.Outcome == v1alpha1.OutcomeHealthy
				hasRolledBack := NewestNumber(s) != failed.Number
				mayRollBack := failed.Outcome == v1alpha1.OutcomeFailed && failed.RollbackTo == 0
				if hasRolledBack && !mayRollBack || !hasRolledBack && mayRollBack && wasHealthy && limit > 2 {
					t.Fatalf("rolled back: %t, after %+v", hasRolledBack, failed)
				}
			},
			"request": func(t *rapid.T) {
				request := rapid.SampledFrom([]string{"1", "2/x", "4", "source", "nonsense"}).Draw(t, "request")
				before := NewestNumber(s)
				if err := Answer(&s, request, start); err != nil && NewestNumber(s) != before {
					t.Fatalf("a refused request has added an entry: %v", err)
				}
				Trim(&s, limit)
			},
			"": func(t *rapid.T) {
				isNewestFirst := slices.IsSortedFunc(s.History, func(a, b v1alpha1.HistoryEntry) int { return int(b.Number - a.Number) })
				if len(s.History) > limit || !isNewestFirst {
					t.Fatalf("the history is %+v", s.History)
				}
				if s.Rollback != nil && (s.History[0].RollbackTo != s.Rollback.To || history.Find(s, s.Rollback.From) == nil) {
					t.Fatalf("the rollback %+v does not fit the history %+v", s.Rollback, s.History)
				}
			},
		})
	})
}

func TestWhatWasComparedDuringARollbackIsComparedAgainAfterIt(t *testing.T) {
	var s v1alpha1.SubscriptionStatus
	Accept(&s, newChange(s))
	if err := errors.Join(Answer(&s, "1", start), Answer(&s, v1alpha1.RollbackToSource, start)); err != nil {
		t.Fatal(err)
	}
	Accept(&s, Finding{After: NewestNumber(s), Inputs: "rolled back", DuringRollback: true})
	if s.ComparedInputs != "" {
		t.Errorf("%q counts as admitted", s.ComparedInputs)
	}
}

func TestALateChangeIsBlamedOnWhatIsNotHealthy(t *testing.T) {
	got := Cause(status.Progressing(v1alpha1.ReasonProgressing, "oslo waits"), starting.Healthy).Message
	if want := "starting; oslo waits"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
