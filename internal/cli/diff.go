package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/pkg/report"
)

func (a *app) diffCommand() *cobra.Command {
	var (
		order orderFlags
		limit timeout
	)
	cmd := &cobra.Command{
		Use:   "diff HOST (-f FILE|DIR|- | -k DIR | --chart CHART)",
		Short: "Show what apply would create, change and delete",
		Long: `Show what apply would create, change and delete, and which hooks it would run.
Secret values are masked.

` + hostHelp + `

The exit code is 0 for no difference, 1 for differences and 2 for any error.`,
		Example: "  tplsync diff web -n shop -f manifests/",
		Args:    oneHost,
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.newJob(args[0], &order, order.impliesWait())
			if err != nil {
				return err
			}
			return a.diff(cmd.Context(), j, limit)
		},
	}
	order.register(cmd.Flags())
	limit.register(cmd.Flags())
	return cmd
}

func (a *app) diff(ctx context.Context, j job, limit timeout) error {
	ctx, cancel := limit.context(ctx)
	defer cancel()
	read, err := a.read(ctx, j)
	if err != nil {
		return err
	}
	plan, planErr := j.plan(ctx, read)
	if err := withoutObjectErrors(planErr); err != nil {
		return err
	}
	diffs := make(map[objectKey]string, len(plan.Diffs))
	for _, diff := range plan.Diffs {
		text, err := display.Unified(diff)
		if err != nil {
			return err
		}
		diffs[keyOf(diff.Object)] = text
	}
	a.showPlan(plan, diffs)

	switch {
	case planErr != nil || a.screen.Err() != nil:
		return &exitError{code: exitRefused, cause: a.screen.Err()}
	case slices.ContainsFunc(plan.Objects, differs):
		return &exitError{code: exitUnfinished}
	}
	return nil
}

func (a *app) showPlan(plan report.Plan, diffs map[objectKey]string) {
	defer a.advise(plan.Objects)
	if a.printsData() {
		document := toJSON(plan.Result)
		for i, object := range plan.Objects {
			document.Objects[i].Diff = diffs[keyOf(object)]
		}
		a.screen.Data(document)
		return
	}
	style := display.Style{DryRun: true}
	for _, object := range plan.Objects {
		a.screen.Objects([]report.Object{object}, style)
		a.screen.Diff(diffs[keyOf(object)])
	}
	if slices.ContainsFunc(plan.Objects, differs) {
		a.screen.Summary(plan.Result, style)
	}
}

// differs reports whether an object needs a change, or could not be checked.
func differs(object report.Object) bool {
	return object.Action != report.Unchanged && object.Action != report.Shared && object.Action != report.Kept
}

// objectKey includes the phase of a hook, which may have the name of another object.
type objectKey struct{ apiVersion, kind, namespace, name, hook string }

func keyOf(o report.Object) objectKey {
	return objectKey{apiVersion: o.APIVersion, kind: o.Kind, namespace: o.Namespace, name: o.Name, hook: o.Hook}
}
