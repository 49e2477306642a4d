package preview

import (
	"strings"
	"testing"

	"github.com/tplsync/tplsync/pkg/report"
)

func TestTheSummaryTellsAFailureFromAChange(t *testing.T) {
	with := func(actions ...report.Action) Subscription {
		var outcome Outcome
		for _, action := range actions {
			outcome.Objects = append(outcome.Objects, Object{Action: action})
		}
		return Subscription{Action: report.Unchanged, Outcomes: []Outcome{outcome}}
	}
	badRef := Subscription{Action: report.Unchanged, Error: `the repository has no branch or tag "nope"`}
	badRender := Subscription{Action: report.Unchanged, Outcomes: []Outcome{{Error: "bad YAML"}}}
	for want, subscriptions := range map[string][]Subscription{
		"no changes in 1 Subscription":                        {with(report.Unchanged)},
		"1 of 2 Subscriptions would change":                   {with(report.Updated), with()},
		"1 of 1 Subscription would fail":                      {badRef},
		"2 of 3 Subscriptions would fail":                     {badRef, badRender, with()},
		"1 of 1 Subscription would fail, with 2 failures":     {with(report.Failed, report.Failed)},
		"1 of 2 Subscriptions would change, and 1 would fail": {with(report.Pruned), badRef},
		"1 of 1 Subscription would change, and 1 would fail":  {with(report.Created, report.Failed)},
	} {
		if got := (Report{Subscriptions: subscriptions}).Summary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARevisionThatTheCheckoutLacksIsNamed(t *testing.T) {
	dir := newCheckout(t, files{"a.yaml": subscription("a")}, nil)
	t.Chdir(dir)
	for want, options := range map[string]Options{
		`--base: the checkout has no branch, tag or commit "nope"`: {Base: "nope", Dir: dir},
		`--ref: the checkout has no branch, tag or commit "nope"`:  {Base: "main", Ref: "nope"},
		`--base "main" needs a Git checkout`:                       {Base: "main", Dir: t.TempDir()},
	} {
		if _, err := Run(t.Context(), options); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
