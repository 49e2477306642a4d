package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// runFlags say how apply and install carry out an order.
type runFlags struct {
	dryRun, wait bool
	timeout      timeout
}

func (f *runFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would happen, and write nothing")
	flags.BoolVar(&f.wait, "wait", false, "also wait until every object is healthy")
	f.timeout.register(flags)
}

// job is an order, where it goes, and the way to get its templates.
type job struct {
	cluster cluster
	order   synchronizer.Order
	read    func(context.Context) (documents, error)
}

func (a *app) newJob(host string, flags *orderFlags) (job, error) {
	order, err := flags.order()
	if err != nil {
		return job{}, err
	}
	c, err := a.connect()
	if err != nil {
		return job{}, err
	}
	order.Host = c.host(host)
	read := func(ctx context.Context) (documents, error) { return flags.read(ctx, a.streams.In) }
	return job{cluster: c, order: order, read: read}, nil
}

func (a *app) applyCommand() *cobra.Command {
	var (
		input orderFlags
		run   runFlags
		watch bool
	)
	cmd := &cobra.Command{
		Use:   "apply HOST (-f FILE|DIR|- | -k DIR)",
		Short: "Make the cluster match the manifests, and prune what left them",
		Example: `  tplsync apply web -n shop -f manifests/ --wait
  helm template web ./chart -n shop --no-hooks | tplsync apply web -n shop -f -
  tplsync apply web -n shop -k overlays/dev --watch`,
		Args: oneHost,
		RunE: func(cmd *cobra.Command, args []string) error {
			if watch && (run.dryRun || run.wait || slices.Contains(input.files, "-")) {
				return errors.New("--watch cannot be used with --dry-run, --wait or -f -")
			}
			j, err := a.newJob(args[0], &input)
			switch {
			case err != nil:
				return err
			case !watch:
				return a.apply(cmd.Context(), j, run)
			case cmd.Flags().Changed("timeout"):
				return a.watch(cmd.Context(), j, &input, run.timeout)
			default:
				return a.watch(cmd.Context(), j, &input, 0)
			}
		},
	}
	input.register(cmd.Flags())
	run.register(cmd.Flags())
	cmd.Flags().BoolVar(&watch, "watch", false, "stay, heal drift, and apply again when the files change")
	return cmd
}

func (a *app) apply(ctx context.Context, j job, flags runFlags) error {
	if flags.dryRun {
		plan, err := j.plan(ctx, flags.timeout)
		if besidesObjects(err) != nil {
			return besidesObjects(err)
		}
		a.show(plan.Result, display.Style{DryRun: true})
		if err != nil {
			return &exitError{code: exitUnfinished}
		}
		return nil
	}

	bar := a.newBar(flags.wait)
	// Starting first lets the connection be made while the files are parsed.
	s, err := j.cluster.start(ctx, synchronizer.Options{OneShot: true, Progress: bar.step})
	if err != nil {
		return err
	}
	defer s.stop()
	read, err := j.read(ctx)
	if err != nil {
		return err
	}
	j.order.Templates = read.templates()
	j.order.Wait = synchronizer.WaitForApplied
	if flags.wait {
		j.order.Wait = synchronizer.WaitForHealthy
	}

	var result report.Result
	err = s.within(flags.timeout, func(ctx context.Context) (err error) {
		defer bar.Show("applying " + j.order.Host.String())()
		result, err = s.Submit(ctx, j.order)
		return read.locate(err)
	})
	return a.conclude(result, err, display.Style{Health: flags.wait})
}

func (j job) plan(ctx context.Context, limit timeout) (plan report.Plan, err error) {
	s, err := j.cluster.open(synchronizer.Options{OneShot: true})
	if err != nil {
		return plan, err
	}
	read, err := j.read(ctx)
	if err != nil {
		return plan, err
	}
	j.order.Templates = read.templates()
	err = limit.bound(ctx, func(ctx context.Context) (err error) {
		plan, err = s.Plan(ctx, j.order)
		return read.locate(err)
	})
	return plan, err
}
