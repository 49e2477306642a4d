package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/internal/cli/control"
)

func (a *app) syncCommand() *cobra.Command {
	var (
		flags    requestFlags
		force    bool
		revision revisionFlag
	)
	cmd := &cobra.Command{
		Use:   "sync " + selectionUse,
		Short: "Have Subscriptions check their source now, and wait for the outcome",
		Long: `Have Subscriptions check their source now, and retry what has failed.
A sync does not override a suspension, a window, an approval or a rollback that a person asked for.

` + waitHelp,
		Example: `  tplsync sync web -n shop

  # In CI, after a push:
  tplsync sync -l repo=shop -A --revision "$(git rev-parse HEAD)"`,
		PreRunE: func(*cobra.Command, []string) error {
			if revision.ref != "" && !flags.wait {
				return errors.New("--revision says what to wait for, so it cannot be used with --wait=false")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.request(cmd.Context(), names, flags, control.Sync(control.SyncOptions{Force: force, Revision: revision.ref}))
		},
	}
	a.addRequestFlags(cmd, &flags)
	cmd.Flags().BoolVar(&force, "force", false, "render a chart again as an upgrade, with its hooks, even if nothing has changed")
	cmd.Flags().Var(&revision, "revision", "wait until the source has reached this commit, and it is applied")
	return cmd
}
