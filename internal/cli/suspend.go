package cli

import (
	"fmt"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/internal/cli/control"
)

// maxSuspendReason is in characters. The status repeats the reason, and cuts long messages.
const maxSuspendReason = 200

func (a *app) suspendCommand() *cobra.Command {
	var (
		flags  requestFlags
		reason string
	)
	cmd := &cobra.Command{
		Use:   "suspend " + selectionUse,
		Short: "Stop Subscriptions from applying and healing",
		Long: `Stop Subscriptions from fetching, applying and healing, until "tplsync resume".
The command waits until the manager has stopped, so that you can then edit the objects by hand.`,
		Example: `  tplsync suspend web -n shop --reason "incident 4711, ask Ada"`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if utf8.RuneCountInString(reason) > maxSuspendReason {
				return fmt.Errorf("--reason is longer than %d characters", maxSuspendReason)
			}
			return a.request(cmd.Context(), names, flags, control.Suspend(reason))
		},
	}
	a.addRequestFlags(cmd, &flags)
	cmd.Flags().StringVar(&reason, "reason", "", "why, for whoever reads the status")
	return cmd
}
