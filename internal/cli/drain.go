package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/control"
)

type drainFlags struct {
	cordonFlags
	wait bool
}

func (a *app) drainCommand() *cobra.Command {
	var flags drainFlags
	cmd := &cobra.Command{
		Use:   "drain " + memberSelectionUse,
		Short: "Cordon member clusters, and move their shares of Subscriptions to others",
		Long: `Cordon members, and move what placement.count and placement.replicas have given them to other
members. The new copies are healthy before the old ones go. Subscriptions without those fields
stay, as DaemonSets stay on a Node, and the command lists them. "tplsync uncordon" ends a drain.

The command waits until the members run no share. The manager continues even if you stop it.
The exit code is 0 for drained, 1 for failed or unfinished, and 2 if nothing was asked for.`,
		Example: `  tplsync drain berlin --dry-run
  tplsync drain -l region=eu --timeout 30m`,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, cancel := flags.timeout.context(cmd.Context())
			defer cancel()
			return a.drain(ctx, names, flags)
		},
	}
	a.addCordonFlags(cmd, &flags.cordonFlags)
	cmd.Flags().BoolVar(&flags.wait, "wait", true, "wait until the shares have moved; --wait=false only makes the request")
	return cmd
}

func (a *app) drain(ctx context.Context, names []string, flags drainFlags) error {
	client, results, err := a.changeMembers(ctx, names, flags.cordonFlags, control.Drain)
	if err != nil {
		return err
	}
	accepted := slices.DeleteFunc(slices.Clone(results), func(r *memberResult) bool { return r.State != control.Done })
	members := make([]*v1alpha1.MemberCluster, len(accepted))
	for i, result := range accepted {
		result.State = stateRequested
		members[i] = result.member
	}
	if flags.dryRun {
		a.previewDrains(ctx, client, members, accepted)
	} else if flags.wait {
		a.awaitDrains(ctx, client, members, accepted)
	}
	return a.finishMembers(results, flags.cordonFlags)
}

func (a *app) previewDrains(ctx context.Context, client control.Client, members []*v1alpha1.MemberCluster, results []*memberResult) {
	statuses, err := client.PreviewDrains(ctx, members)
	for i, result := range results {
		result.Moving = statuses[i].Moving
		result.Staying = statuses[i].Staying
		for j := range result.Moving {
			result.Moving[j].Message = "its share would move"
			a.resultLine(result.about(result.Moving[j].String()))
		}
		a.showStaying(result)
	}
	if err != nil {
		a.screen.Warning("not all that would move is shown: " + causeIfEnded(ctx, err).Error())
	}
}

// awaitDrains shows each step and each outcome as it comes.
func (a *app) awaitDrains(ctx context.Context, client control.Client, members []*v1alpha1.MemberCluster, results []*memberResult) {
	for _, result := range results {
		result.Progress = control.Progress{State: control.Waiting, Message: "waiting for the manager"}
	}
	err := client.AwaitDrains(ctx, members, func(i int, current control.DrainStatus) {
		before := results[i].DrainStatus
		results[i].DrainStatus = current
		a.showDrainStep(results[i], before)
	})
	for _, result := range results {
		if !result.State.IsFinal() {
			a.showStaying(result)
			a.screen.Error(result.about(fmt.Sprintf("%s; the drain stands, and the last state was: %s", err, result.Message)))
		}
	}
}

func (a *app) showDrainStep(result *memberResult, before control.DrainStatus) {
	switch {
	case result.State == control.Done:
		a.showStaying(result)
		a.resultLine(result.about(result.Message))
	case result.State.IsFinal():
		a.screen.Error(result.about(result.Message))
	case len(result.Moving) == 0:
		a.screen.Note(result.about(result.Message))
	}
	for _, moving := range result.Moving {
		if !slices.Contains(before.Moving, moving) {
			a.screen.Note(result.about(moving.String()))
		}
	}
}

func (a *app) showStaying(result *memberResult) {
	for _, staying := range result.Staying {
		a.resultLine(result.about(fmt.Sprintf("%s/%s stays: %s", staying.Namespace, staying.Name, staying.Message)))
	}
}
