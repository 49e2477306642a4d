package cli

import (
	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/internal/cli/control"
)

func (a *app) resumeCommand() *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use:   "resume " + selectionUse,
		Short: "End a suspension or a rollback, and apply the source again",
		Long: `End a suspension, a rollback or both, and apply the source again. Edits by hand are undone.
After a rollback, this applies the revision that was rolled back. A new commit needs no resume.

` + waitHelp,
		Example: "  tplsync resume web -n shop",
		RunE: func(cmd *cobra.Command, names []string) error {
			return a.request(cmd.Context(), names, flags, control.Resume)
		},
	}
	a.addRequestFlags(cmd, &flags)
	return cmd
}
