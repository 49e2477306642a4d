package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/kube/workload"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// runFlags are the flags that apply and install share.
type runFlags struct {
	dryRun, wait, yes bool
	timeout           timeout
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	registerDryRun(flags, &f.dryRun)
	flags.BoolVar(&f.wait, "wait", false, "also wait until every object is healthy")
	flags.BoolVarP(&f.yes, "yes", "y", false, "on a terminal, do not count down before pruning a PersistentVolumeClaim or more than half of the objects")
	f.timeout.register(flags)
}

func (a *app) applyCommand() *cobra.Command {
	var (
		order orderFlags
		run   runFlags
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "apply HOST (-f FILE|DIR|- | -k DIR | --chart CHART)",
		Short: "Apply manifests or a Helm chart, and delete the objects that were removed from them",
		Long: `Apply manifests, and prune: delete the objects that an earlier apply of the same
HOST had, and that are no longer in the manifests.

` + hostHelp + `

Each apply is one "order": the full list of the objects that HOST should have.

With --chart, HOST is also the name of the release. The chart is rendered again, and
its hooks run, only if the chart or its values have changed. Applying again retries
a hook that has failed.`,
		Example: `  tplsync apply web -n shop -f manifests/ --wait
  tplsync apply db -n shop --chart postgresql --repo https://charts.example.com --version 1.2.3 --values db.yaml
  tplsync apply web -n shop -k overlays/dev --watch`,
		Args: oneHost,
		RunE: func(cmd *cobra.Command, args []string) error {
			runsOnce := run.dryRun || run.wait || order.input.chart.test || order.input.readsStdin()
			if watch && runsOnce {
				return errors.New("--watch cannot be used with --dry-run, --wait or -f -, nor with --test or --values -")
			}
			run.wait = run.wait || order.impliesWait()
			j, err := a.newJob(args[0], &order, run.wait)
			if err != nil {
				return err
			}
			if !watch {
				return a.apply(cmd.Context(), j, run)
			}
			// The default timeout does not end a watch.
			var lifetime timeout
			if cmd.Flags().Changed("timeout") {
				lifetime = run.timeout
			}
			return a.watch(cmd.Context(), j, &order.input, run, lifetime)
		},
	}
	order.register(cmd.Flags())
	run.register(cmd.Flags())
	cmd.Flags().BoolVar(&watch, "watch", false, "keep running: apply again when the files change, and undo changes made in the cluster")
	return cmd
}

func (a *app) apply(ctx context.Context, j job, flags runFlags) error {
	ctx, cancel := flags.timeout.context(ctx)
	defer cancel()
	if flags.dryRun {
		return a.dryRun(ctx, j)
	}

	bar := a.newBar(flags.wait)
	s, err := j.cluster.open(synchronizer.Options{OneShot: true, Progress: bar.step})
	if err != nil {
		return err
	}
	// Start before reading, so that the connection is made while the files are parsed.
	started := start(ctx, s)
	defer started.stop()

	read, err := a.read(ctx, j)
	if err != nil {
		return err
	}
	if !flags.yes {
		if err := a.countDown(ctx, j, read); err != nil {
			return err
		}
	}
	order := j.orderFor(read)
	order.Wait = synchronizer.WaitForApplied
	if flags.wait {
		order.Wait = synchronizer.WaitForHealthy
	}

	hideBar := bar.Show("applying " + order.Host.String())
	result, err := started.submit(order)
	hideBar()
	var findings workload.Findings
	if flags.wait || !result.Applied() {
		findings = j.cluster.explainFailure(ctx, s, &result)
	}
	exit := a.finish(result, read.locate(err), display.Style{Health: flags.wait})
	a.adviseOnWorkloads(result.Objects, findings)
	if exit == nil && read.release != nil && read.release.Action == release.TakeOver {
		a.screen.Hint(helmHistoryHint(order.Host))
	}
	return exit
}

func (a *app) dryRun(ctx context.Context, j job) error {
	read, err := a.read(ctx, j)
	if err != nil {
		return err
	}
	return a.finishDryRun(j.plan(ctx, read))
}

// finishDryRun shows the plan of an apply or purge, and returns an error with its exit code.
func (a *app) finishDryRun(plan report.Plan, planErr error) error {
	if err := withoutObjectErrors(planErr); err != nil {
		return err
	}
	a.show(plan.Result, display.Style{DryRun: true})
	if planErr != nil {
		return &exitError{code: exitUnfinished}
	}
	return nil
}
