package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/control"
)

func (a *app) approveCommand() *cobra.Command {
	var (
		flags    requestFlags
		revision revisionFlag
	)
	cmd := &cobra.Command{
		Use:   "approve (NAME | -l SELECTOR | -A) [REVISION]",
		Short: "Approve the change that a Subscription holds, or show it",
		Long: `Approve the change that a Subscription with "approval: Manual" or "OnPrune" holds.
The command fails if another revision waits than the one that you name.
Without a revision, it shows what waits and approves nothing.
With rollout.approveGroups, it approves one group, and returns when the next one waits.

` + waitHelp,
		Example: `  tplsync approve web -n shop
  tplsync approve web 3f2a9c1 -n shop
  tplsync approve web api -n shop --revision 3f2a9c1`,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := takeRevision(args, flags.selection, &revision)
			if err != nil {
				return err
			}
			if revision.ref == "" {
				return flags.timeout.bound(cmd.Context(), func(ctx context.Context) error {
					return a.showPending(ctx, names, flags.selection)
				})
			}
			return a.request(cmd.Context(), names, flags, control.Approve(revision.ref))
		},
	}
	a.addRequestFlags(cmd, &flags)
	cmd.Flags().Var(&revision, "revision", "the revision to approve; with this flag, every argument is a name")
	return cmd
}

// takeRevision moves the argument REVISION, if there is one, into revision. It returns the other arguments.
func takeRevision(args []string, selection selectionFlags, revision *revisionFlag) (names []string, err error) {
	nameCount := 1
	if selection.isSet() {
		nameCount = 0
	}
	switch {
	case revision.ref != "" || len(args) <= nameCount:
		return args, nil
	case len(args) == nameCount+1:
		return args[:nameCount], revision.Set(args[nameCount])
	default:
		return nil, errors.New("too many arguments: to name several Subscriptions, give the revision with --revision")
	}
}

// pendingJSON is what -o json prints for approve without a revision.
type pendingJSON struct {
	Subscriptions []pendingChange `json:"subscriptions"`
}

type pendingChange struct {
	Namespace       string                    `json:"namespace"`
	Name            string                    `json:"name"`
	PendingApproval *v1alpha1.PendingApproval `json:"pendingApproval"`
}

// showPending fails if a change waits, so that a script which names no revision does not seem to have approved it.
func (a *app) showPending(ctx context.Context, names []string, selection selectionFlags) error {
	_, subs, err := a.selectSubscriptions(ctx, names, selection)
	if err != nil {
		return err
	}
	document := pendingJSON{Subscriptions: []pendingChange{}}
	for _, sub := range subs {
		if pending := sub.Status.PendingApproval; pending != nil {
			document.Subscriptions = append(document.Subscriptions, pendingChange{Namespace: sub.Namespace, Name: sub.Name, PendingApproval: pending})
			a.describePending(sub)
		}
	}
	if a.printsData() {
		a.screen.Data(document)
	}
	if len(document.Subscriptions) == 0 {
		a.screen.Note("no change waits for approval")
		return nil
	}
	a.screen.Note("nothing was approved, because no revision was named")
	return &exitError{code: exitRefused}
}

func (a *app) describePending(sub *v1alpha1.Subscription) {
	pending := sub.Status.PendingApproval
	a.resultLine(fmt.Sprintf("%s/%s: %s", sub.Namespace, sub.Name, control.DescribeWait(*pending)))
	if changes := pending.Changes; changes != nil {
		a.resultLine(fmt.Sprintf("  it would create %d, change %d and prune %d", changes.Created, changes.Changed, changes.Pruned))
		for _, name := range prunedNames(*changes) {
			a.resultLine("  prune " + name)
		}
	}
	a.resultLine(fmt.Sprintf("  to approve it: tplsync approve %s %s -n %s", sub.Name, control.RefToApprove(sub.Status), sub.Namespace))
}
