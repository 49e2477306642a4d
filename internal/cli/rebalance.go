package cli

import (
	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/internal/cli/control"
)

func (a *app) rebalanceCommand() *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use:   "rebalance " + selectionUse,
		Short: "Choose the members of Subscriptions and divide their replicas afresh",
		Long: `Choose the members and divide the replicas afresh, for Subscriptions with placement.count or
placement.replicas. Nothing moves back by itself after "tplsync uncordon", or when room changes.
A rebalance does not override a suspension or a window.

The command waits until the move has ended, and says what has moved. The manager continues even if
you stop it. The exit code is 0 for done, 1 for failed or unfinished, and 2 if nothing was asked for.`,
		Example: `  tplsync rebalance web -n shop
  tplsync rebalance -l tier=web -A`,
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.request(cmd.Context(), names, flags, control.Rebalance)
		},
	}
	a.addRequestFlags(cmd, &flags)
	return cmd
}
