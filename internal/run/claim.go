package run

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/internal/fields"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/template"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

var shared = outcome{action: report.Shared, reason: report.ReasonClaimed, message: "another host owns it, and wants the same"}

// takesOver reports whether the order takes an object from its owner. Before the
// object has been read, it reports whether it might.
func (r *run) takesOver(it *item) bool {
	// An object is taken once for each order, or two hosts that take from each other would never stop.
	if len(r.spec.TakeFrom) == 0 || r.Cause != Ordered && (it.note.took || it.entry.UID != "" && !it.entry.Claimed) {
		return false
	}
	if it.live == nil {
		return r.Cause == Ordered || it.entry.Applied != it.template.Hash
	}
	host, ok := r.Hooks.Marker.Host(it.live)
	return ok && slices.Contains(r.spec.TakeFrom, host.String())
}

// claim makes sure that an object's owner does not delete it, and finds out whether the two want the same.
func (r *run) claim(ctx context.Context, it *item) error {
	same, err := r.wantsTheSame(ctx, it)
	if err != nil {
		return err
	}
	if !it.Object.ClaimedBy(r.self) && !r.dry {
		claim := map[string]any{r.self.ClaimAnnotation(): r.state.Owner.Claim(it.entry.Key)}
		if err := r.patchMetadata(ctx, it, map[string]any{"annotations": claim}); err != nil {
			return err
		}
	}
	e := &it.entry
	e.UID, e.Claimed, e.Fingerprint, e.Applied = it.Object.UID, true, it.Object.Fingerprint, template.Hash{}
	if same {
		e.Applied, it.outcome = it.template.Hash, shared
		it.outcome.message = fmt.Sprintf("%s owns it, and wants the same", r.ownerOf(it))
	} else {
		it.outcome = failure(report.ReasonConflict, "%s owns it, and wants something else; it is handed over when that host lets go", r.ownerOf(it))
	}
	it.outcome.passing = it.Object.Owner == "" // No watch sees it until a claimant has taken it over.
	return nil
}

// wantsTheSame asks the server what applying the template would change, since only it knows its defaults.
func (r *run) wantsTheSame(ctx context.Context, it *item) (bool, error) {
	if it.template.Mode == template.CreateOnly {
		return true, nil
	}
	want := r.desired(it)
	r.retain(ctx, it, want)
	answer, err := r.apply(ctx, it, want, true)
	if len(kube.Causes(err)) > 0 && !kube.IsGuardFailure(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return sameContent(it.live, answer) &&
		fields.Of(answer, r.self.Manager()).SameFields(it.Object.Owner.Manager(), r.Observer.Rules.For(want), r.isMark), nil
}

// ownerOf names the owner of an object that has just been read.
func (r *run) ownerOf(it *item) string {
	host, ok := r.Hooks.Marker.Host(it.live)
	id := it.live.GetLabels()[extension.LabelSynchronizer]
	switch {
	case !ok:
		return "another host"
	case id != r.state.Owner.ID:
		return fmt.Sprintf("host %s of the synchronizer %q", host, id)
	case host == r.state.Owner.Host:
		return "another source of host " + host.String()
	default:
		return "host " + host.String()
	}
}

// refusal says who has an object that is no host's.
func (r *run) refusal(it *item) outcome {
	holder, managers := "somebody else", it.live.GetManagedFields()
	if release := it.live.GetAnnotations()["meta.helm.sh/release-name"]; release != "" {
		holder = "the Helm release " + release
	} else if owners := it.live.GetOwnerReferences(); len(owners) > 0 {
		holder = owners[0].Kind + " " + owners[0].Name
	} else if i := slices.IndexFunc(managers, func(m metav1.ManagedFieldsEntry) bool { return m.Subresource == "" }); i >= 0 {
		holder = managers[i].Manager
	}
	return failure(report.ReasonNotOwned, "it exists, and %s has it; adopt it to take it over", holder)
}

// release removes the owner's marks or its claim, and nothing else.
func (r *run) release(ctx context.Context, it *item) error {
	metadata := map[string]any{"annotations": map[string]any{}}
	if it.Object.Owner == r.self {
		metadata = r.marks(it.entry.Key)
	}
	metadata["annotations"].(map[string]any)[r.self.ClaimAnnotation()] = nil
	for _, group := range metadata {
		names, _ := group.(map[string]any)
		for name := range names {
			names[name] = nil
		}
	}
	return r.patchMetadata(ctx, it, metadata)
}
