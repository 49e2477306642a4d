package preview

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/base/digest"
	"github.com/tplsync/tplsync/internal/base/mask"
	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/render/redact"
	"github.com/tplsync/tplsync/pkg/report"
)

// oldSides names the old side of a diff.
var oldSides = map[Basis]string{Live: "live", LastDelivery: "delivered", BaseRevision: "base"}

// newReport is the only way from outcomes to a Report, and masks every text.
func newReport(t *tree, notes []string) (Report, error) {
	for _, n := range t.visited() {
		addFirstApply(n)
	}
	settle(t.outcomes())
	r := Report{Repository: addressOf(t.change.repository), Subscriptions: []Subscription{}}
	r.Notes = maskAll(mask.New(t.options.Secrets), slices.Concat(notes, coverageNotes(t)))
	for _, n := range filter(t.visited(), t.isShown) {
		sub, err := newSubscription(n, t.options.Secrets)
		if err != nil {
			return Report{}, err
		}
		r.Subscriptions = append(r.Subscriptions, sub)
	}
	return r, nil
}

// coverageNotes name the Subscriptions on the repository that do not get the new revision.
func coverageNotes(t *tree) []string {
	var notes, others []string
	var takers []*node
	for _, n := range filter(t.sorted(), t.isShown) {
		switch {
		case t.takesRevision(n):
			takers = append(takers, n)
		case n.visit == nil && t.isOnRepository(n.spec()):
			others = append(others, n.key.String())
		}
	}
	if len(others) > 0 {
		notes = append(notes, "these follow another branch, a tag or a commit, and get the revision only if you name them: "+strings.Join(others, ", "))
	}
	if branches := t.branchesOf(takers); len(branches) > 1 {
		notes = append(notes, "the revision stands for each of the branches "+strings.Join(branches, ", ")+"; --branch picks one")
	}
	return notes
}

func newSubscription(n *node, secrets []string) (Subscription, error) {
	hidden := mask.New(slices.Concat(secrets, n.secrets))
	sub := Subscription{
		Namespace: n.key.Namespace,
		Name:      n.key.Name,
		Action:    n.action(),
		Revision:  hidden.Text(n.visit.revision),
		Error:     errorText(hidden, n.visit.err),
		Notes:     maskAll(hidden, n.visit.notes),
	}
	if n.parent != nil {
		sub.Parent = n.parent.key.String()
	}
	var err error
	sub.Outcomes, err = group(n.visit.outcomes)
	if n.sub != nil && needsApproval(n.sub.Spec.Approval, sub.Outcomes) {
		sub.Notes = append(sub.Notes, "this waits for tplsync approve")
	}
	if n.unknownSecrets != "" && slices.ContainsFunc(sub.Outcomes, Outcome.Differs) {
		withholdDiffs(sub.Outcomes)
		sub.Notes = append(sub.Notes, "no diff is shown, because its spec may have secret values that cannot be masked: "+hidden.Text(n.unknownSecrets))
	}
	return sub, err
}

func withholdDiffs(outcomes []Outcome) {
	for _, o := range outcomes {
		for i := range o.Objects {
			o.Objects[i].Diff = ""
		}
	}
}

// group shows the members that have the same outcome once, the largest group first.
func group(outcomes []*outcome) ([]Outcome, error) {
	groups := []Outcome{}
	indexes := map[string]int{}
	for _, o := range outcomes {
		shown, err := newOutcome(o)
		if err != nil {
			return nil, err
		}
		same := signature(o, shown)
		if i, found := indexes[same]; found && groups[i].Selector == "" {
			groups[i].Members = append(groups[i].Members, shown.Members...)
			continue
		}
		indexes[same] = len(groups)
		groups = append(groups, shown)
	}
	slices.SortStableFunc(groups, func(a, b Outcome) int { return cmp.Compare(len(b.Members), len(a.Members)) })
	return groups, nil
}

// signature is equal for outcomes that make the same changes. It leaves out what differs between
// clusters anyway: what a server fills into a new object, and the lines around a change.
func signature(o *outcome, shown Outcome) string {
	objects := slices.Clone(shown.Objects)
	for i, e := range o.entries {
		switch {
		case e.isLeaving:
			objects[i].Diff = ""
		case e.template != nil && (e.Action == report.Created || e.Action == report.Recreated):
			objects[i].Diff = digest.Of(redact.Objects([]*unstructured.Unstructured{e.template}, o.secrets))
		default:
			objects[i].Diff = changedLines(objects[i].Diff)
		}
	}
	return digest.Of(shown.ComparedWith, shown.Why, shown.Error, shown.Notes, objects)
}

func changedLines(diff string) string {
	var changed strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] == '+' || line[0] == '-' {
			changed.WriteString(line)
		}
	}
	return changed.String()
}

func newOutcome(o *outcome) (Outcome, error) {
	hidden := mask.New(o.secrets)
	shown := Outcome{
		Selector:     o.target.selector,
		ComparedWith: o.basis,
		Why:          hidden.Text(o.why),
		Error:        errorText(hidden, o.err),
		Notes:        maskAll(hidden, o.notes),
		Objects:      make([]Object, len(o.entries)),
	}
	if o.target.member != nil {
		shown.Members = []string{o.target.member.Name}
	}
	for i, e := range o.entries {
		object := e.Object
		object.Message = hidden.Text(e.Message)
		object.Warnings = maskAll(hidden, e.Warnings)
		if object.Differs() && object.Action != report.Released && object.Action != report.Failed {
			var err error
			diff := report.Diff{Object: object.Result(), Before: e.before, After: e.after}
			object.Diff, err = display.UnifiedBetween(oldSides[o.basis], "wanted", diff)
			if err != nil {
				return Outcome{}, err
			}
		}
		shown.Objects[i] = object
	}
	return shown, nil
}

func errorText(hidden mask.Mask, err error) string {
	if err == nil {
		return ""
	}
	return hidden.Text(err.Error())
}

func maskAll(hidden mask.Mask, texts []string) []string {
	var masked []string
	for _, text := range texts {
		masked = append(masked, hidden.Text(text))
	}
	return masked
}
