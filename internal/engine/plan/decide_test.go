package plan_test

import (
	"fmt"
	"iter"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/engine/fields"
	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

const self, other mark.Hash = "self", "other"

var (
	configMap     = schema.GroupKind{Kind: "ConfigMap"}
	subscription  = schema.GroupKind{Group: "tplsync.io", Kind: "Subscription"}
	memberCluster = schema.GroupKind{Group: "tplsync.io", Kind: "MemberCluster"}
)

// odometer runs through every combination of the choices that are asked of it.
// A choice that is asked only on some paths multiplies only those.
type odometer struct {
	digits, sizes []int
	at            int
}

func pick[T any](o *odometer, choices ...T) T {
	if o.at == len(o.digits) {
		o.digits, o.sizes = append(o.digits, 0), append(o.sizes, len(choices))
	}
	o.at++
	return choices[o.digits[o.at-1]]
}

func (o *odometer) either() bool { return pick(o, false, true) }

func every[T any](build func(*odometer) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for o := new(odometer); yield(build(o)); o.at = 0 {
			last := len(o.digits) - 1
			for ; last >= 0 && o.digits[last] == o.sizes[last]-1; last-- {
			}
			if last < 0 {
				return
			}
			o.digits, o.sizes = o.digits[:last+1], o.sizes[:last+1]
			o.digits[last]++
		}
	}
}

var claims = [][]observe.Claim{nil, {{Owner: self}}, {{Owner: other}}, {{Owner: self}, {Owner: other}}}

func observed(o *odometer) plan.Observed {
	s := plan.Observed{Fresh: o.either()}
	if o.either() {
		s.Object = &observe.Object{UID: "live", Owner: pick(o, "", self, other), Details: &observe.Details{
			Claims: pick(o, claims...), Release: o.either(), Terminating: o.either(),
		}}
	}
	return s
}

// wanted varies every input that Wanted.Decide reads. Inputs that it reads only
// together, as the two sides of a comparison, vary as one.
func wanted(o *odometer) plan.Wanted {
	w := plan.Wanted{Self: self, Observed: observed(o), Template: &template.Template{Hash: template.Hash{1}, Directives: &template.Directives{}}}
	t, e := w.Template, &w.Entry
	e.UID, e.Applied, e.Claimed, t.RunsOnce = pick[types.UID](o, "", "live", "earlier"), pick(o, t.Hash, template.Hash{2}), o.either(), o.either()
	t.Mode = pick(o, template.Apply, template.Exact, template.CreateOnly)
	if t.Mode == template.CreateOnly {
		t.Implicit = o.either()
	}
	live := w.Object
	switch {
	case live == nil:
		w.SafeCreate, w.Adopt, e.Finished, e.Recreating = o.either(), o.either(), o.either(), o.either()
		e.Note = pick(o, nil, &inventory.Note{Reason: report.ReasonNotOwned}, &inventory.Note{Reason: report.ReasonInvalid})
	case live.Owner != self:
		w.Adopt, t.Adopt, w.TakeOver, w.Recreate = o.either(), o.either(), o.either(), o.either()
		live.Fingerprint = pick(o, fields.Fingerprint{}, fields.Fingerprint{Core: 1})
		t.SourceUID, live.SourceUID, t.Recreate = "new", "old", o.either()
		w.KeptByUs = live.Owner == "" && o.either()
		w.Original = !w.KeptByUs && !t.RunsOnce && !t.Recreate && o.either()
	default:
		w.NeedsLive, live.Unlabelled = o.either(), o.either()
		live.Fingerprint = pick(o, fields.Fingerprint{}, fields.Fingerprint{Core: 1}, fields.Fingerprint{Ruled: 1})
		live.Added = pick(o, nil, []report.Drift{{Change: report.Added}})
		if o.either() {
			t.SourceUID, live.SourceUID = "new", pick(o, "", "new", "old")
			t.Recreate, t.Release, e.GroupKind = o.either(), o.either(), pick(o, configMap, mark.VolumeClaim, subscription)
			w.Original = live.SourceUID == "" && o.either()
		}
	}
	return w
}

func orphan(o *odometer) plan.Orphan {
	return plan.Orphan{
		Self: self, Observed: observed(o), Release: o.either(), Renamed: o.either(),
		Contents: pick(o, plan.Uninspected, plan.Empty, plan.Occupied, plan.Unchecked),
		Entry: inventory.Entry{
			Key: mark.Key{GroupKind: pick(o, configMap, mark.Namespace, mark.CRD, mark.VolumeClaim)},
			UID: pick[types.UID](o, "", "live", "earlier"), Release: o.either(), Claimed: o.either(),
		},
	}
}

func is[T comparable](value T, among ...T) bool { return slices.Contains(among, value) }

// implies makes an invariant read as it is said.
func implies(condition bool, consequence func() bool) bool { return !condition || consequence() }

type invariant[T any] struct {
	says  string
	holds func(T, plan.Step) bool
}

func checkAll[T any](t *testing.T, build func(*odometer) T, decide func(T) plan.Decision, steps int, invariants []invariant[T]) {
	t.Helper()
	reached, combinations := map[plan.Step]bool{}, 0
	for input := range every(build) {
		step := decide(input).Step
		reached[step] = true
		combinations++
		for _, i := range invariants {
			if !i.holds(input, step) {
				t.Fatalf("%q does not hold for the step %q of\n%s", i.says, step, describe(input))
			}
		}
	}
	if len(reached) != steps {
		t.Errorf("%d combinations reach only the steps %v", combinations, reached)
	}
}

func describe(input any) string {
	text, live := fmt.Sprintf("%+v", input), (*observe.Object)(nil)
	switch input := input.(type) {
	case plan.Wanted:
		text, live = text+fmt.Sprintf("\ndirectives %+v", *input.Template.Directives), input.Object
	case plan.Orphan:
		live = input.Object
	}
	if live != nil {
		text += fmt.Sprintf("\nlive %+v %+v", *live, *live.Details)
	}
	return text
}

func TestEveryDecisionOnAnOrphan(t *testing.T) {
	checkAll(t, orphan, plan.Orphan.Decide, 8, []invariant[plan.Orphan]{
		{"never deletes without a fitting stamp, or as the last claimant a fitting claim", func(o plan.Orphan, s plan.Step) bool {
			return implies(s == plan.Delete, func() bool { return o.Object.Owner == self || o.Object.Owner == "" && o.Object.ClaimedBy(self) })
		}},
		{"never deletes another UID than the recorded one", func(o plan.Orphan, s plan.Step) bool {
			return implies(s == plan.Delete, func() bool { return o.Entry.UID == "" || o.Entry.UID == o.Object.UID })
		}},
		{"never deletes what is claimed, to be released, or wanted under another name", func(o plan.Orphan, s plan.Step) bool {
			return implies(s == plan.Delete, func() bool {
				return !o.Object.ClaimedBesides(self) && !o.Release && !o.Entry.Release && !o.Object.Release && !o.Renamed
			})
		}},
		{"deletes a Namespace or CRD only once it is known to be empty", func(o plan.Orphan, s plan.Step) bool {
			return implies(s == plan.Delete && is(o.Entry.GroupKind, mark.Namespace, mark.CRD), func() bool { return o.Contents == plan.Empty })
		}},
		{"writes only to what carries our stamp or claim", func(o plan.Orphan, s plan.Step) bool {
			return implies(is(s, plan.Delete, plan.Release), func() bool { return o.Object.Owner == self || o.Object.ClaimedBy(self) })
		}},
		{"forgets an object as gone only after a read", func(o plan.Orphan, s plan.Step) bool {
			return implies(s == plan.Gone, func() bool { return o.Fresh && o.Object == nil })
		}},
		{"never walks away from our marks", func(o plan.Orphan, s plan.Step) bool {
			return implies(s == plan.Disown && !o.Renamed, func() bool { return o.Fresh && o.Object.Owner != self && !o.Object.ClaimedBy(self) })
		}},
		{"deletes what is plainly ours with no read", func(o plan.Orphan, s plan.Step) bool {
			live := o.Object
			plain := live != nil && live.Owner == self && live.UID == o.Entry.UID && len(live.Claims) == 0 && !live.Terminating &&
				!live.Release && !o.Release && !o.Entry.Release && !o.Renamed && o.Entry.GroupKind == configMap
			return implies(plain, func() bool { return s == plan.Delete })
		}},
		{"never reads twice", func(o plan.Orphan, s plan.Step) bool { return !o.Fresh || s != plan.Read }},
		{"a read that finds the same changes no step", func(o plan.Orphan, s plan.Step) bool {
			o.Fresh = true
			return s == plan.Read || s == o.Decide().Step
		}},
	})
}

func TestEveryDecisionOnATemplate(t *testing.T) {
	writes := []plan.Step{plan.Apply, plan.CheckRetained, plan.Adopt, plan.Mark, plan.Recreate}
	checkAll(t, wanted, plan.Wanted.Decide, 13, []invariant[plan.Wanted]{
		{"never recreates without a fitting stamp, or what a claim or a policy protects", func(w plan.Wanted, s plan.Step) bool {
			return implies(s == plan.Recreate, func() bool {
				return w.Fresh && w.Object.Owner == self && !w.Object.ClaimedBesides(self) && !w.Object.Release && !w.Template.Release
			})
		}},
		{"recreates a claim or a Subscription only on its own annotation", func(w plan.Wanted, s plan.Step) bool {
			return implies(s == plan.Recreate && is(w.Entry.GroupKind, mark.VolumeClaim, subscription), func() bool { return w.Template.Recreate })
		}},
		{"never writes to an original, nor claims it", func(w plan.Wanted, s plan.Step) bool {
			return implies(w.Original && !w.Object.Terminating, func() bool { return is(s, plan.Read, plan.Refuse) })
		}},
		{"writes to another host's object only when taking from that host", func(w plan.Wanted, s plan.Step) bool {
			return implies(is(s, writes...) && w.Object.Owner == other, func() bool { return w.TakeOver && w.Fresh })
		}},
		{"writes to nobody's object only if it adopts, claimed, made or kept it", func(w plan.Wanted, s plan.Step) bool {
			return implies(is(s, writes...) && w.Object.Owner == "", func() bool {
				return w.Fresh && (w.Adopt || w.Template.Adopt || w.Object.ClaimedBy(self) || w.Object.UID == w.Entry.UID || w.KeptByUs)
			})
		}},
		{"never adopts or claims a namespace that the order does not name, unless its own purge kept it", func(w plan.Wanted, s plan.Step) bool {
			return implies(w.Template.Implicit && w.Object != nil && w.Object.Owner != self && w.Object.UID != w.Entry.UID && !w.Original,
				func() bool {
					return is(s, plan.Read, plan.Await, plan.Disown) || s == plan.Mark && w.KeptByUs && w.Object.Owner == ""
				})
		}},
		{"creates unread only where the server guards it", func(w plan.Wanted, s plan.Step) bool {
			return implies(s == plan.Create, func() bool { return w.Object == nil && (w.Fresh || w.SafeCreate && w.Entry.UID == "") })
		}},
		{"a shared watch tells nothing of others' objects", func(w plan.Wanted, s plan.Step) bool {
			return implies(!w.Fresh && w.Object != nil && w.Object.Owner != self && !w.Object.ClaimedBy(self), func() bool { return s == plan.Read })
		}},
		{"never writes to a terminating object", func(w plan.Wanted, s plan.Step) bool {
			return implies(w.Object != nil && w.Object.Terminating, func() bool { return is(s, plan.Read, plan.Await, plan.Leave) })
		}},
		{"never changes the content of a create-only object", func(w plan.Wanted, s plan.Step) bool {
			return w.Template.Mode != template.CreateOnly || !is(s, plan.Apply, plan.CheckRetained, plan.Adopt)
		}},
		{"a Job that ran once is not created again", func(w plan.Wanted, s plan.Step) bool {
			return implies(w.Template.RunsOnce && !w.Changed() && w.Entry.UID != "" && !w.Entry.Claimed, func() bool { return s != plan.Create })
		}},
		{"an unchanged object takes no request", func(w plan.Wanted, s plan.Step) bool {
			return implies(intact(w) && !w.Changed(), func() bool { return s == plan.Leave })
		}},
		{"a changed object takes one request, unless a retained field needs a read", func(w plan.Wanted, s plan.Step) bool {
			plain := w.Template.Mode != template.CreateOnly && w.Template.SourceUID == "" && !w.NeedsLive
			return implies(intact(w) && w.Changed() && plain, func() bool { return s == plan.Apply })
		}},
		{"drift is never left, and is read before it is healed", func(w plan.Wanted, s plan.Step) bool {
			drifted := w.Object != nil && !w.Original && !w.Object.Terminating && w.Object.Owner == self && !intact(w) && w.Template.Mode != template.CreateOnly
			return implies(drifted, func() bool { return s == plan.Read || w.Fresh && is(s, writes...) })
		}},
		{"no apply is expected for what is intact, terminating or create-only", func(w plan.Wanted, _ plan.Step) bool {
			return implies(w.ExpectsApply(), func() bool {
				return w.Object != nil && !w.Object.Terminating && w.Template.Mode != template.CreateOnly && (w.Changed() || !intact(w))
			})
		}},
		{"never reads twice", func(w plan.Wanted, s plan.Step) bool { return !w.Fresh || s != plan.Read }},
		// Plan reads each object that it would change, for its diff, where Submit goes by the watch.
		{"what Plan says is what Submit does", func(w plan.Wanted, _ plan.Step) bool {
			submit := w.Decide()
			w.Fresh = true
			return submit.Step == plan.Read || submit == w.Decide()
		}},
	})
}

// reporting is wanted for an order that only reports drift, without the inputs that matter only to a changed template.
func reporting(o *odometer) plan.Wanted {
	w := plan.Wanted{Self: self, Observed: observed(o), Template: &template.Template{Hash: template.Hash{1}, Directives: &template.Directives{}}}
	t, e := w.Template, &w.Entry
	e.UID, e.Applied, e.Claimed, e.Recreating = pick[types.UID](o, "", "live", "earlier"), pick(o, t.Hash, template.Hash{2}), o.either(), o.either()
	t.Mode, t.RunsOnce = pick(o, template.Apply, template.Exact, template.CreateOnly), o.either()
	t.Implicit = t.Mode == template.CreateOnly && o.either()
	w.ReportDrift, w.Adopt, w.SafeCreate = true, o.either(), o.either()
	w.Needed = (w.Object == nil || w.Object.Terminating) && o.either()
	if live := w.Object; live != nil {
		live.Unlabelled = o.either()
		live.Fingerprint = pick(o, fields.Fingerprint{}, fields.Fingerprint{Core: 1}, fields.Fingerprint{Ruled: 1})
	}
	return w
}

func TestEveryDecisionThatOnlyReportsDrift(t *testing.T) {
	healing := func(w plan.Wanted) plan.Decision {
		w.ReportDrift = false
		return w.Decide()
	}
	wasApplied := func(w plan.Wanted) bool {
		isAnothers := w.Entry.Claimed || w.Object != nil && w.Object.Owner == other
		return !w.Changed() && !w.Entry.Recreating && !w.Original && !w.Needed && !isAnothers
	}
	checkAll(t, reporting, plan.Wanted.Decide, 13, []invariant[plan.Wanted]{
		{"what was applied is not written, refused or waited for", func(w plan.Wanted, s plan.Step) bool {
			return implies(wasApplied(w), func() bool { return is(s, plan.Read, plan.Leave, plan.Compare, plan.Claim, plan.Disown) })
		}},
		{"a changed template is applied as ever", func(w plan.Wanted, _ plan.Step) bool {
			return !w.Changed() || w.Decide() == healing(w)
		}},
		{"a missing Namespace or CRD that is needed is created", func(w plan.Wanted, _ plan.Step) bool {
			return !w.Needed || w.Decide() == healing(w)
		}},
		{"what needs no heal needs no report", func(w plan.Wanted, s plan.Step) bool {
			return (healing(w).Step == plan.Leave) == (s == plan.Leave)
		}},
		{"compares only what it has read, and never reads twice", func(w plan.Wanted, s plan.Step) bool {
			return w.Fresh && s != plan.Read || !w.Fresh && s != plan.Compare
		}},
	})
}

func intact(w plan.Wanted) bool {
	live := w.Object
	return live != nil && !w.Original && live.Owner == self && live.UID == w.Entry.UID && !w.Entry.Claimed && !live.Terminating && !live.Unlabelled &&
		live.Fingerprint == w.Entry.Fingerprint && (w.Template.Mode != template.Exact || len(live.Added) == 0)
}

func TestAnOrdersRecreateSparesWhatHoldsData(t *testing.T) {
	for kind, want := range map[schema.GroupKind]bool{configMap: true, mark.VolumeClaim: false, subscription: false, memberCluster: false} {
		w := plan.Wanted{
			Recreate: true, Entry: inventory.Entry{Key: mark.Key{GroupKind: kind}},
			Template: &template.Template{Directives: &template.Directives{}},
			Observed: plan.Observed{Object: &observe.Object{Details: &observe.Details{}}},
		}
		if got := w.MayRecreate(); got != want {
			t.Errorf("MayRecreate for a %s is %t, want %t", kind.Kind, got, want)
		}
	}
}

func TestDeletionRunsBackwards(t *testing.T) {
	type object struct {
		kind schema.GroupKind
		wave int32
	}
	deployment, widget := schema.GroupKind{Group: "apps", Kind: "Deployment"}, schema.GroupKind{Group: "example.com", Kind: "Widget"}
	inOrder := []object{
		{schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}, -5},
		{widget, 1}, {widget, 0},
		{configMap, 1},
		{mark.APIService, 0}, {deployment, 0}, {mark.RoleBinding, 0}, {mark.Role, 0},
		{deployment, -1},
		{mark.CRD, 3}, {mark.Namespace, 3},
	}
	for i := 1; i < len(inOrder); i++ {
		if a, b := inOrder[i-1], inOrder[i]; plan.DeletePhaseOf(a.kind, a.wave).Compare(plan.DeletePhaseOf(b.kind, b.wave)) >= 0 {
			t.Errorf("%v does not go before %v", a, b)
		}
	}
}

func BenchmarkDecideUnchanged(b *testing.B) {
	w := plan.Wanted{
		Self: self, Template: &template.Template{Directives: &template.Directives{}}, Entry: inventory.Entry{UID: "live"},
		Observed: plan.Observed{Object: &observe.Object{UID: "live", Owner: self, Details: &observe.Details{}}},
	}
	for b.Loop() {
		w.Decide()
	}
}
