package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/status/summary"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

type purgeFlags struct {
	release, skipHooks, yes bool
	dryRun                  bool
	timeout                 timeout
	records                 recordFlags
}

// options purges with the user's own rights. Only another synchronizer's record can name a
// service account, and Privileged, which sets that aside, also skips the hooks.
func (f purgeFlags) options() synchronizer.PurgeOptions {
	return synchronizer.PurgeOptions{
		Release:          f.release,
		Privileged:       f.records.id != cliID,
		DeleteUnrecorded: true,
		Wait:             true,
		SkipHooks:        f.skipHooks,
		RetryHooks:       true,
	}
}

func (a *app) purgeCommand() *cobra.Command {
	var flags purgeFlags
	cmd := &cobra.Command{
		Use:   "purge HOST",
		Short: "Delete all objects of a host, and tplsync's record of them",
		Long:  "Delete all objects of a host, and tplsync's record of them. The host's delete hooks run\nbefore and after. Purging again retries a hook that has failed.\n\n" + hostHelp,
		Example: `  tplsync purge web -n shop --dry-run
  tplsync purge web -n shop

  # Delete the objects that a deleted Subscription left behind:
  tplsync purge shop -n team-a --synchronizer manager`,
		Args: oneHost,
		RunE: func(cmd *cobra.Command, args []string) error { return a.purge(cmd.Context(), args[0], flags) },
	}
	cmd.Flags().BoolVar(&flags.release, "release", false, "leave the objects in place, and only remove tplsync's labels and annotations")
	cmd.Flags().BoolVar(&flags.skipHooks, "skip-hooks", false, "run no delete hooks; this is the way out if one cannot succeed")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "do not ask for confirmation")
	registerDryRun(cmd.Flags(), &flags.dryRun)
	flags.timeout.register(cmd.Flags())
	flags.records.register(cmd.Flags())
	return cmd
}

func (a *app) purge(ctx context.Context, name string, flags purgeFlags) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	bar := a.newBar(false)
	options := flags.records.options()
	options.Progress = bar.step
	s, err := c.open(options)
	if err != nil {
		return err
	}

	host := c.host(name)
	if err := a.checkUnsubscribed(ctx, c, s, host, flags); err != nil {
		return err
	}
	if flags.dryRun {
		return flags.timeout.bound(ctx, func(ctx context.Context) error {
			return a.finishDryRun(s.PlanPurge(ctx, host, flags.options()))
		})
	}
	if !flags.yes && display.IsTerminal(a.streams.In) {
		if err := a.confirm(ctx, s, host, c.config.Host, flags); err != nil {
			return err
		}
	}

	// The time that the user takes to confirm does not count.
	ctx, cancel := flags.timeout.context(ctx)
	defer cancel()
	started := start(ctx, s)
	defer started.stop()
	hideBar := bar.Show("purging " + host.String())
	result, err := started.purge(host, flags.options())
	hideBar()
	exit := a.finish(result, err, display.Style{IncompleteSearch: len(result.Warnings) > 0})
	if slices.ContainsFunc(result.Objects, isUnfinishedHook) {
		a.screen.Hint("--skip-hooks purges without the delete hooks")
	}
	if flags.options().Privileged && !flags.release && !flags.skipHooks {
		a.screen.Hint("no delete hooks were run, because those of another synchronizer's host must not have your rights")
	}
	return exit
}

func isUnfinishedHook(object report.Object) bool { return object.Hook != "" && !object.Action.Done() }

// checkUnsubscribed refuses to purge an existing Subscription, because the manager
// would create its objects again. A host of the command line with the same name may be purged.
func (a *app) checkUnsubscribed(ctx context.Context, c cluster, s *synchronizer.Synchronizer, host synchronizer.Host, flags purgeFlags) error {
	if flags.records.id != managerID && flags.records.id != cliID {
		return nil
	}
	var named []summary.Subscription
	err := flags.timeout.bound(ctx, func(ctx context.Context) (err error) {
		named, err = c.subscriptions(ctx, host.Namespace, host.Name)
		return err
	})
	if err != nil || len(named) == 0 || named[0].Deleting {
		return err
	}
	howTo := fmt.Sprintf("the Subscription %s still exists. Deleting it purges its objects, or leaves them if its deletionPolicy is Release: "+
		"kubectl delete subscriptions.tplsync.io %s -n %s", host, host.Name, host.Namespace)
	if flags.records.id == managerID {
		return errors.New(howTo)
	}
	status, err := statusWithin(ctx, s, host, flags.timeout)
	// A tenant may read Subscriptions and have no right to any record.
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if len(status.Sources) == 0 {
		return errors.New(howTo)
	}
	a.screen.Hint("this purges only what was applied from the command line; " + howTo)
	return nil
}

func (a *app) confirm(ctx context.Context, s *synchronizer.Synchronizer, host synchronizer.Host, server string, flags purgeFlags) error {
	status, err := statusWithin(ctx, s, host, flags.timeout)
	if err != nil {
		return err
	}
	verb := "Delete"
	if flags.release {
		verb = "Release"
	}
	question := fmt.Sprintf("%s %s of %s on %s?", verb, display.Count(len(status.Objects), "object"), host, server)
	if len(status.Sources) == 0 {
		question = fmt.Sprintf("%s has no record on %s. %s any objects that are labelled as its own?", host, server, verb)
	}
	a.screen.Prompt(question + " [y/N] ")
	answer, err := interruptible(ctx, func() (string, error) { return bufio.NewReader(a.streams.In).ReadString('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return errors.New("not confirmed, so nothing was changed")
	}
	return nil
}

func statusWithin(ctx context.Context, s *synchronizer.Synchronizer, host synchronizer.Host, limit timeout) (report.Status, error) {
	ctx, cancel := limit.context(ctx)
	defer cancel()
	status, err := s.Status(ctx, host)
	return status, causeIfEnded(ctx, err)
}
