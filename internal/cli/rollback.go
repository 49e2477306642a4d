package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/internal/cli/control"
)

func (a *app) rollbackCommand() *cobra.Command {
	var (
		flags requestFlags
		to    entryFlag
	)
	cmd := &cobra.Command{
		Use:   "rollback (NAME... | -l SELECTOR [-A])",
		Short: "Return Subscriptions to the objects of an earlier revision",
		Long: `Return Subscriptions to the objects of an earlier entry of "tplsync history". The source is not needed.
Without --to, that is the entry before the one that is applied, so a second rollback goes further back.

The rollback lasts until the source or the spec gives other objects, or until "tplsync resume".

` + waitHelp,
		Example: `  tplsync rollback web -n shop
  tplsync rollback web -n shop --to 3f2a9c1`,
		RunE: func(cmd *cobra.Command, names []string) error {
			switch {
			case flags.selection.allNamespaces && flags.selection.selector.Selector == nil:
				return errors.New("-A needs -l: alone, it would roll back every Subscription of the cluster")
			case to.ref.Number != 0 && (len(names) > 1 || flags.selection.isSet()):
				return errors.New("each Subscription numbers its own entries: name only one, or give --to a commit")
			}
			return a.request(cmd.Context(), names, flags, control.Rollback(to.ref))
		},
	}
	a.addRequestFlags(cmd, &flags)
	cmd.Flags().Var(&to, "to", "the entry to return to, by its number or its commit")
	return cmd
}
