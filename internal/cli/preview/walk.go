package preview

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tplsync/tplsync/internal/cli/subrender"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/pkg/report"
)

const (
	// maxVisits bounds how often a Subscription is previewed because another has changed its spec or its inputs.
	maxVisits = 20
	// membersAtOnce is how many members of one Subscription are compared in parallel.
	membersAtOnce = 8
)

// walk previews the Subscriptions that a change reaches, directly or through one another.
type walk struct {
	tree      *tree
	fleet     *members
	evaluator evaluator
	// applied has the secrets of what each parent has applied, once they have been looked for.
	applied map[key]appliedSecrets
}

// visit is the preview of one Subscription.
type visit struct {
	revision string
	err      error
	notes    []string
	outcomes []*outcome
}

func (w *walk) run(ctx context.Context) error {
	for ctx.Err() == nil {
		if n := w.tree.next(); n != nil {
			w.preview(ctx, n)
			continue
		}
		if !w.tree.wide && w.dependsOnOthers() {
			w.tree.wide = true
			continue
		}
		if w.borrowRights() {
			continue
		}
		o, again := nextRepeat(w.tree.outcomes())
		if o == nil {
			return nil
		}
		*o = *w.evaluator.evaluate(ctx, again)
		w.follow(ctx, o.node)
	}
	return context.Cause(ctx)
}

// dependsOnOthers reports whether Subscriptions that are not shown may change the result:
// by taking an object, by giving one up, by writing an input, or by granting a right.
func (w *walk) dependsOnOthers() bool {
	mayMove := func(e *entry) bool {
		return e.isLeaving || e.Reason == report.ReasonConflict || e.Action == report.Shared
	}
	mayDepend := func(o *outcome) bool {
		return slices.ContainsFunc(o.entries, mayMove) || len(inputsOf(o.node.spec())) > 0
	}
	return w.tree.change.isRevision() && (slices.ContainsFunc(w.tree.outcomes(), mayDepend) || slices.ContainsFunc(w.tree.visited(), mayLackRights))
}

func (w *walk) preview(ctx context.Context, n *node) {
	v := &visit{}
	n.visit = v
	n.visits++
	if n.visits > maxVisits {
		v.err = errors.New("its spec or its inputs do not settle: Subscriptions keep changing one another")
		return
	}
	v.err = w.fill(ctx, n, v)
	w.follow(ctx, n)
}

func (w *walk) fill(ctx context.Context, n *node, v *visit) error {
	if err := validate(n, w.tree.options); err != nil {
		return err
	}
	v.notes = gateNotes(n)
	w.inheritSecrets(ctx, n)
	rights, err := w.evaluator.hub.rightsOf(ctx, n)
	if err != nil {
		return err
	}
	if w.tree.change.isRevision() && w.tree.isNamed(n) && n.sub != nil && !w.tree.takesRevision(n) {
		v.notes = append(v.notes, "it is previewed with its own source, which the new revision does not stand for")
	}
	resolved, err := w.resolve(ctx, n, rights)
	if err != nil {
		return err
	}
	if resolved != nil {
		v.revision = resolved.Revision()
		v.notes = append(v.notes, resolved.Notes...)
		holds, note := w.rollbackHolds(ctx, n, resolved)
		v.notes = append(v.notes, note...)
		if holds {
			return nil
		}
	}

	past := w.evaluator.pastOf(ctx, n, n.was != nil && w.tree.follows(n, n.was))
	targets, notes, err := w.fleet.targets(ctx, n, resolved, past)
	if err != nil {
		return err
	}
	v.notes = append(v.notes, notes...)
	v.outcomes = make([]*outcome, len(targets))
	var group errgroup.Group
	group.SetLimit(membersAtOnce)
	for i, to := range targets {
		group.Go(func() error {
			v.outcomes[i] = w.evaluator.evaluate(ctx, question{node: n, resolved: resolved, rights: rights, past: past, target: to})
			return nil
		})
	}
	return group.Wait()
}

// resolve returns nil for a Subscription that is deleted.
func (w *walk) resolve(ctx context.Context, n *node, rights rights) (*subrender.Resolved, error) {
	if n.sub == nil {
		return nil, nil
	}
	applied := n.sub.Status.AppliedRevision
	renderer := w.evaluator.after.As(rights.account)
	if w.tree.takesRevision(n) {
		return renderer.Resolve(ctx, n.sub, w.tree.change.next, w.tree.change.replaces(ctx, applied))
	}
	return renderer.Resolve(ctx, n.sub, pipeline.Substitute{}, []string{applied})
}

// rollbackHolds reports whether a rollback stays in force, because the revision gives the objects that were rolled back.
func (w *walk) rollbackHolds(ctx context.Context, n *node, resolved *subrender.Resolved) (bool, []string) {
	rollback := n.sub.Status.Rollback
	if rollback == nil {
		return false, nil
	}
	unknown := []string{"a rollback is in force, so this is applied only if it differs from the revision that was rolled back"}
	entry := history.Find(n.sub.Status, rollback.From)
	if entry == nil {
		return false, unknown
	}
	content, readErr := history.Read(ctx, w.evaluator.hub.client, n.sub, *entry)
	next, buildErr := resolved.Fingerprint(ctx)
	if readErr != nil || buildErr != nil {
		return false, unknown
	}
	if rolledBack := content.Fingerprint(); rolledBack.SameObjects(next) || rolledBack.SameChart(next) {
		return true, []string{"nothing is applied: a rollback is in force, and this gives the objects that were rolled back"}
	}
	return false, []string{"this ends the rollback that is in force"}
}
