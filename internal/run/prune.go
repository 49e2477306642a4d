package run

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/discovery"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/mark"
	"github.com/tplsync/tplsync/internal/observe"
	"github.com/tplsync/tplsync/internal/plan"
	"github.com/tplsync/tplsync/internal/record"
	"github.com/tplsync/tplsync/internal/template"
	"github.com/tplsync/tplsync/pkg/report"
)

// pruner deals with a run's orphans.
type pruner struct {
	*run
	// wantedUIDs are the objects that the order has under any name.
	wantedUIDs map[types.UID]bool
	// going are the objects that are deleted, or will be last.
	going map[types.UID]bool
	// hold is the outcome of an orphan that may not be touched yet.
	hold outcome
}

// pruneAll goes through the orphans turn by turn.
func (r *run) pruneAll(ctx context.Context) {
	if len(r.orphans) == 0 || ctx.Err() != nil {
		return
	}
	p := &pruner{run: r, wantedUIDs: map[types.UID]bool{}, going: map[types.UID]bool{}, hold: r.pruneHold()}
	for _, it := range r.wanted {
		if p.wantedUIDs[it.entry.UID] = true; it.Object != nil {
			p.wantedUIDs[it.Object.UID] = true
		}
	}
	if r.spec.Purge == record.PurgeDelete {
		p.purge(ctx)
		return
	}
	p.pruneTurns(ctx, r.orphans)
	if r.spec.Prune == record.PruneDespiteFailures && slices.ContainsFunc(r.orphans, func(it *item) bool { return it.outcome.wrote() }) {
		r.retryFailed(ctx)
	}
}

// pruneHold returns the outcome of every orphan while the order's templates hold prunes back.
func (r *run) pruneHold() outcome {
	if r.spec.Prune == record.PruneNever {
		return outcome{action: report.Kept, reason: report.ReasonPolicy, message: "it has left the order, which does not prune"}
	}
	var failed, waiting *item
	for _, it := range slices.Backward(r.wanted) {
		if it.outcome.action == report.Failed || it.outcome.reason == report.ReasonUnknownKind {
			failed = it
		} else if it.outcome.reason == report.ReasonWave && (it.outcome.passing || r.spec.Prune != record.PruneDespiteFailures) {
			waiting = it
		}
	}
	hold := outcome{action: report.Waiting, reason: report.ReasonPruneBlocked}
	switch {
	case failed != nil && r.spec.Prune != record.PruneDespiteFailures:
		hold.message = fmt.Sprintf("not pruned while %s is not applied (%s); fix that, or prune despite failures",
			failed.entry.Key, failed.outcome.action)
	case waiting != nil:
		hold.message = fmt.Sprintf("not pruned until wave %d is applied", waiting.entry.Wave)
	default:
		return outcome{}
	}
	return hold
}

// retryFailed gives the failed templates another try, since an orphan may have held what they need.
func (r *run) retryFailed(ctx context.Context) {
	r.renewed, r.pruned = true, true
	failed := slices.DeleteFunc(slices.Clone(r.wanted), func(it *item) bool { return it.outcome.action != report.Failed })
	for _, it := range failed {
		it.outcome, it.Sight, it.done = outcome{}, plan.Sight{Object: it.Object}, false
		r.progress.done--
	}
	for stage := range groups(failed, func(a, b *item) bool { return a.stage == b.stage }) {
		r.applyStage(ctx, stage, outcome{})
	}
	r.settleNamespaces(ctx)
}

func (p *pruner) pruneTurns(ctx context.Context, orphans []*item) {
	for turn := range groups(orphans, func(a, b *item) bool { return a.turn() == b.turn() }) {
		p.pruneTurn(ctx, turn)
	}
}

func (p *pruner) pruneTurn(ctx context.Context, turn []*item) {
	var work []*item
	for _, it := range turn {
		if it.forgotten = it.forgotten || it.entry.Resource == ""; it.forgotten || it.outcome.action != "" || p.stillStands(it) {
			it.forgotten = it.forgotten || p.spec.Purge != "" && it.outcome.reason == report.ReasonIgnored
			p.finish(ctx, it)
		} else {
			work = append(work, it)
		}
	}
	p.each(ctx, work, func(ctx context.Context, it *item) { p.attempt(ctx, it, p.step) })

	var gone []*item
	for _, it := range turn {
		switch {
		case it.outcome.action == report.Pruned || it.outcome.action == report.Terminating:
			p.going[it.entry.UID], gone = true, append(gone, it)
		case it.outcome.action.Done():
			continue
		}
		if !it.outcome.action.Done() && p.hold.action == "" && p.spec.Purge != record.PurgeRelease {
			p.hold = outcome{action: report.Waiting, reason: report.ReasonDeletionOrder, message: fmt.Sprintf("waits for %s to be gone", it.entry.Key)}
		}
	}
	p.afterDeleting(ctx, gone)
}

// afterDeleting lets the server and discovery catch up with what has gone.
func (p *pruner) afterDeleting(ctx context.Context, gone []*item) {
	var groups []string
	rediscover := false
	for _, it := range gone {
		if it.outcome.action != report.Pruned || p.dry {
			continue
		}
		if it.stage == plan.Admission {
			p.unsettle()
		}
		if rediscover = rediscover || it.entry.GroupKind == mark.CRD || it.entry.GroupKind == mark.APIService; it.entry.GroupKind == mark.APIService {
			groups = append(groups, apiServiceGroup(it.entry.Name))
		}
	}
	if rediscover {
		// An APIService that never answered would otherwise keep every Namespace from being checked.
		p.awaitKinds(ctx, settleTime, func(kinds *discovery.Kinds) bool { return !slices.ContainsFunc(groups, kinds.Failed) })
	}
}

func (p *pruner) facts(it *item) plan.Orphan {
	o := plan.Orphan{
		Self: p.self, Entry: it.entry, Sight: it.Sight,
		Release: p.spec.Purge == record.PurgeRelease, Renamed: it.Object != nil && p.wantedUIDs[it.Object.UID],
	}
	if it.contents != nil {
		o.Contents = it.contents.state
	}
	return o
}

// step does the next thing for an orphan.
func (p *pruner) step(ctx context.Context, it *item) error {
	if !it.served() {
		return p.kindGone(ctx, it)
	}
	d := p.facts(it).Decide()
	if p.hold.action != "" && (d.Step == plan.Delete || d.Step == plan.Release || d.Step == plan.Inspect) {
		it.outcome = p.hold
		return nil
	}
	switch d.Step {
	case plan.Read:
		return p.readOrphan(ctx, it)
	case plan.Await:
		it.outcome = terminating(it.Object)
	case plan.Gone:
		p.forget(it, outcome{action: report.Pruned})
	case plan.Disown:
		if it.forgotten = true; d.Reason != "" {
			p.forget(it, outcome{action: report.Released, reason: d.Reason, message: "it is no longer this host's, and stays"})
		}
	case plan.Release:
		return p.letGo(ctx, it, outcome{action: report.Released, reason: d.Reason, message: releaseMessage(it.Object, p.self, d.Reason)})
	case plan.Inspect:
		return p.inspectContents(ctx, it)
	case plan.Keep:
		kept := outcome{action: report.Kept, reason: d.Reason, message: it.contents.message}
		if p.spec.Purge != "" {
			return p.letGo(ctx, it, kept)
		}
		it.outcome = kept
	default:
		return p.prune(ctx, it)
	}
	return nil
}

// readOrphan is read, but an account that may not look need not keep an entry for ever.
func (p *pruner) readOrphan(ctx context.Context, it *item) error {
	err := p.read(ctx, it)
	switch e := it.entry; {
	case !apierrors.IsForbidden(err):
		return err
	case e.UID == "" && e.Note != nil && e.Note.Reason == report.ReasonForbidden && e.Applied == template.Hash{}:
		it.forgotten = true // It was never allowed to be created either.
		return nil
	case e.UID != "" && it.watched && it.Object == nil && p.spec.ServiceAccount != "" && p.hasGone(ctx, it):
		p.saw(it, nil)
		return nil
	default:
		return err
	}
}

// hasGone tells an object that the shared watch has lost from one that has only
// lost its label. It is the watch's question, asked with the watch's rights, about
// an object that this owner wrote. When a tenant's namespace is deleted, its
// objects and its rights go together.
func (p *pruner) hasGone(ctx context.Context, it *item) bool {
	collection, gone := it.target(), true
	collection.Name = ""
	err := p.Client.Through(p.lane).List(ctx, collection, kube.ListOptions{Name: it.entry.Name, MetadataOnly: true},
		func(object *unstructured.Unstructured) bool {
			gone = gone && object.GetUID() != it.entry.UID
			return gone
		})
	return err == nil && gone
}

func (p *pruner) prune(ctx context.Context, it *item) error {
	if p.dry && it.live == nil {
		return p.read(ctx, it) // A diff needs it.
	}
	it.begin("")
	it.entry.UID = it.Object.UID
	if p.dry {
		// Even a dry delete could meet a webhook that would be gone by then.
		p.saw(it, nil)
		return nil
	}
	return p.delete(ctx, it, metav1.DeletePropagationBackground)
}

func (p *pruner) letGo(ctx context.Context, it *item, result outcome) error {
	if !p.dry {
		if err := p.release(ctx, it); err != nil {
			return err
		}
	}
	it.outcome, it.forgotten = result, true
	return nil
}

// forget drops an entry. One whose object never was ours goes without a word.
func (p *pruner) forget(it *item, result outcome) {
	if it.forgotten = true; it.entry.UID != "" {
		it.outcome = result
	}
}

func releaseMessage(seen *observe.Object, self mark.Hash, reason report.Reason) string {
	switch {
	case reason == report.ReasonNotOwned:
		return "it is not the object that was applied, and stays"
	case reason == report.ReasonPolicy:
		return "it stays, without the host's marks"
	case seen.Owner != self && seen.Owner != "":
		return "its owner keeps it"
	}
	i := slices.IndexFunc(seen.Claims, func(claim observe.Claim) bool { return claim.Owner != self })
	return kube.Line("host " + seen.Claims[i].Host + " claims it, and takes it over")
}

// kindGone deals with an orphan whose kind is not served. Its objects have gone
// with it only if its group could be asked, and its CRD is gone too.
func (p *pruner) kindGone(ctx context.Context, it *item) error {
	kinds, err := p.Kinds.Since(ctx, p.Since)
	if err != nil {
		return err
	}
	if it.resource, _ = kinds.Nearest(it.entry.WithVersion(it.entry.Version)); it.served() {
		return nil
	}
	unavailable := failure(report.ReasonUnavailable, "its API group %s does not answer", it.entry.Group)
	if unavailable.passing = true; kinds.Failed(it.entry.Group) {
		return &fault{unavailable}
	}
	if !mark.Builtin(it.entry.Group) {
		crd, err := p.client.Get(ctx, kube.Target{Resource: kube.CRDs, Name: it.entry.Resource + "." + it.entry.Group})
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if crd != nil && it.entry.UID != "" {
			unavailable.message = "its CRD exists, but serves no version"
			return &fault{unavailable}
		}
	}
	p.forget(it, outcome{action: report.Pruned, message: "it has gone with its kind"})
	return nil
}
