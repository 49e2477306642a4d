package control

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube"
)

var (
	unschedulableField = field{"spec", "unschedulable"}
	drainField         = field{"spec", "drain"}
)

// A MemberAction edits a member's spec in memory, and says what that does.
type MemberAction func(*v1alpha1.MemberClusterSpec) (summary string)

// Cordon keeps new shares from a member.
func Cordon(spec *v1alpha1.MemberClusterSpec) string {
	summary := "cordoned"
	if spec.Drain {
		summary = "already cordoned, and its drain stands"
	} else if spec.Unschedulable {
		summary = "already cordoned"
	}
	spec.Unschedulable = true
	return summary
}

// Drain also has the member's shares moved to others.
func Drain(spec *v1alpha1.MemberClusterSpec) string {
	summary := "cordoned, and draining"
	if spec.Drain {
		summary = "already draining"
	}
	spec.Unschedulable = true
	spec.Drain = true
	return summary
}

// Uncordon ends a cordon and a drain.
func Uncordon(spec *v1alpha1.MemberClusterSpec) string {
	summary := "uncordoned"
	if !spec.Unschedulable && !spec.Drain {
		summary = "already uncordoned"
	}
	spec.Unschedulable = false
	spec.Drain = false
	return summary
}

// MemberChange is what a MemberAction has done to one member.
type MemberChange struct {
	// Member is as the server has it afterwards, or would after a dry run.
	Member  *v1alpha1.MemberCluster
	Summary string
	// Changed is false if the member was as asked already.
	Changed bool
	Warning string
	Err     error
}

// ChangeMembers runs an action on each member. A refusal for one does not stop the others.
func (c Client) ChangeMembers(ctx context.Context, members []v1alpha1.MemberCluster, action MemberAction, dryRun bool) []MemberChange {
	changes := make([]MemberChange, len(members))
	wanted := make([]v1alpha1.MemberClusterSpec, len(members))
	inParallel(len(members), func(i int) {
		member := members[i].DeepCopy()
		wanted[i] = member.Spec
		change := MemberChange{Member: member, Summary: action(&wanted[i])}
		changed := changedMemberFields(member.Spec, wanted[i])
		change.Changed = len(changed) > 0
		change.Warning, change.Err = c.checkParent(ctx, member, changed)
		changes[i] = change
	})
	write := func(i int, spec v1alpha1.MemberClusterSpec) {
		if changes[i].Err == nil {
			changes[i].Err = c.writeMember(ctx, changes[i].Member, spec, dryRun)
		}
	}
	if len(members) > 1 && !dryRun {
		inParallel(len(members), func(i int) { write(i, between(members[i].Spec, wanted[i])) })
	}
	inParallel(len(members), func(i int) { write(i, wanted[i]) })
	return changes
}

// between returns the step that each of several members takes first. All are cordoned before any is
// drained, and no drain is left before any is uncordoned, so that no share moves between them.
func between(before, after v1alpha1.MemberClusterSpec) v1alpha1.MemberClusterSpec {
	return v1alpha1.MemberClusterSpec{
		Unschedulable: before.Unschedulable || before.Drain || after.Unschedulable,
		Drain:         before.Drain && after.Drain,
	}
}

func changedMemberFields(before, after v1alpha1.MemberClusterSpec) []field {
	var changed []field
	if before.Unschedulable != after.Unschedulable {
		changed = append(changed, unschedulableField)
	}
	if before.Drain != after.Drain {
		changed = append(changed, drainField)
	}
	return changed
}

// writeMember writes only the two fields of a cordon, and makes no request if the member has them already.
func (c Client) writeMember(ctx context.Context, member *v1alpha1.MemberCluster, spec v1alpha1.MemberClusterSpec, dryRun bool) error {
	if len(changedMemberFields(member.Spec, spec)) == 0 {
		return nil
	}
	var options []client.PatchOption
	if dryRun {
		options = append(options, client.DryRunAll)
	}
	patch := client.MergeFrom(member.DeepCopy())
	member.Spec.Unschedulable = spec.Unschedulable
	member.Spec.Drain = spec.Drain
	err := c.API.Patch(ctx, member, patch, options...)
	switch {
	case err != nil && !dryRun && kube.MayHaveSucceeded(err):
		return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	case err != nil:
		return err
	case spec.Unschedulable && !member.Spec.Unschedulable || spec.Drain && !member.Spec.Drain:
		return errors.New("the hub has dropped the field: upgrade its manager and its CRDs")
	default:
		return nil
	}
}
