package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/control"
)

const memberSelectionUse = "(NAME... | -l SELECTOR)"

type cordonFlags struct {
	memberFlags
	dryRun bool
}

func (a *app) addCordonFlags(cmd *cobra.Command, flags *cordonFlags) {
	a.addMemberFlags(cmd, &flags.memberFlags)
	registerDryRun(cmd.Flags(), &flags.dryRun)
}

// memberResult is what has become of the request for one member. -o json prints it.
type memberResult struct {
	Name string `json:"name"`
	// Changed is false if the member was as asked already.
	Changed bool `json:"changed"`
	control.DrainStatus
	Warnings []string `json:"warnings,omitempty"`

	member *v1alpha1.MemberCluster
}

type memberResultsJSON struct {
	Members []*memberResult `json:"members"`
	DryRun  bool            `json:"dryRun,omitempty"`
}

// about begins a message with the member's name.
func (r *memberResult) about(message string) string { return r.Name + ": " + message }

func (a *app) cordonCommand() *cobra.Command {
	var flags cordonFlags
	cmd := &cobra.Command{
		Use:   "cordon " + memberSelectionUse,
		Short: "Keep new shares of Subscriptions off member clusters",
		Long: `Keep members from being chosen by placement.count, and from getting more replicas by
placement.replicas. They keep what they have, and still get each change of it.
Subscriptions without those fields ignore a cordon, as DaemonSets ignore that of a Node.`,
		Example: `  tplsync cordon berlin`,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, cancel := flags.timeout.context(cmd.Context())
			defer cancel()
			_, results, err := a.changeMembers(ctx, names, flags, control.Cordon)
			if err != nil {
				return err
			}
			return a.finishMembers(results, flags)
		},
	}
	a.addCordonFlags(cmd, &flags)
	return cmd
}

func (a *app) uncordonCommand() *cobra.Command {
	var flags cordonFlags
	cmd := &cobra.Command{
		Use:   "uncordon " + memberSelectionUse,
		Short: "End the cordon or the drain of member clusters",
		Long: `End a cordon or a drain, so that the members may get shares again.
Nothing moves back by itself: "tplsync rebalance" does that.`,
		Example: `  tplsync uncordon berlin
  tplsync rebalance web -n shop`,
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, cancel := flags.timeout.context(cmd.Context())
			defer cancel()
			_, results, err := a.changeMembers(ctx, names, flags, control.Uncordon)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(results, func(r *memberResult) bool { return r.Changed }) {
				a.screen.Hint(`nothing moves back by itself; "tplsync rebalance NAME" divides a Subscription afresh`)
			}
			return a.finishMembers(results, flags)
		},
	}
	a.addCordonFlags(cmd, &flags)
	return cmd
}

// changeMembers runs an action on each of the chosen members, and shows what it has done.
func (a *app) changeMembers(ctx context.Context, names []string, flags cordonFlags, action control.MemberAction) (control.Client, []*memberResult, error) {
	if len(names) == 0 && flags.selector.Selector == nil {
		return control.Client{}, nil, errors.New("name a member, or choose several with -l")
	}
	if i := slices.IndexFunc(names, func(name string) bool { return isDryRunValue(a.command.Flags(), name) }); i >= 0 {
		return control.Client{}, nil, errors.New("write --dry-run=" + names[i] + ", with the equals sign")
	}
	client, members, err := a.selectMembers(ctx, names, flags.selector)
	if err != nil {
		return client, nil, err
	}
	if len(members) == 0 {
		return client, nil, errors.New(noMembers(flags.selector))
	}
	var results []*memberResult
	for _, change := range client.ChangeMembers(ctx, members, action, flags.dryRun) {
		results = append(results, a.showMemberChange(change, flags.dryRun))
	}
	return client, results, nil
}

func (a *app) showMemberChange(change control.MemberChange, dryRun bool) *memberResult {
	result := &memberResult{Name: change.Member.Name, member: change.Member}
	if change.Err != nil {
		result.Progress = refusal(change.Err)
		a.screen.Error(result.about(result.Message))
		return result
	}
	result.Changed = change.Changed
	result.Progress = control.Progress{State: control.Done, Message: change.Summary}
	line := result.about(change.Summary)
	if dryRun {
		line += " (dry run)"
	}
	a.resultLine(line)
	if change.Warning != "" {
		result.Warnings = []string{change.Warning}
		a.screen.Warning(result.about(change.Warning))
	}
	return result
}

// finishMembers prints the document, and returns an error with the exit code.
func (a *app) finishMembers(results []*memberResult, flags cordonFlags) error {
	if a.printsData() {
		a.screen.Data(memberResultsJSON{Members: results, DryRun: flags.dryRun})
	}
	states := make([]control.State, len(results))
	for i, result := range results {
		states[i] = result.State
	}
	if code := exitCodeOfStates(states); code != exitDone {
		return &exitError{code: code}
	}
	return nil
}
