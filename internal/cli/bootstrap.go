package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/cli/bootstrap"
	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

func (a *app) bootstrapCommand() *cobra.Command {
	var flags bootstrapFlags
	cmd := &cobra.Command{
		Use:   "bootstrap --url URL --path DIR --image IMAGE",
		Short: "Install the manager, and make the cluster follow a Git repository",
		Long: `Install the manager, and make the cluster follow a directory of a Git repository. That is
done by the Subscription "` + bootstrap.Name + `", whose ServiceAccount is a cluster administrator.

The repository is fetched and rendered first, so a wrong URL, path or credential changes
nothing. Nothing is written to the repository.

Run it again to upgrade the manager, or to change a setting. A branch, a tag, credentials
or an age key that you leave out stay as they are. Another URL or path needs --change-source.

It all goes into the namespace ` + config.Namespace + `, or into the one given by -n.`,
		Example: `  tplsync bootstrap --url https://git.example.com/platform.git --path clusters/prod \
    --image example.com/tplsync:1.0 --password-file token.txt --wait`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmptyValues(cmd.Flags()); err != nil {
				return err
			}
			ctx, cancel := flags.timeout.context(cmd.Context())
			defer cancel()
			b, err := a.newBootstrapper(ctx, flags)
			if err != nil {
				return causeIfEnded(ctx, err)
			}
			return b.run(ctx)
		},
	}
	flags.register(cmd.Flags())
	return cmd
}

// bootstrapper is one run of the bootstrap command.
type bootstrapper struct {
	*app
	flags   bootstrapFlags
	cluster cluster
	client  client.Client
	root    bootstrap.Root
	// revision is the one that was checked, or empty.
	revision string
	// hosts are the manager's and the root's, in the sequence in which they are applied.
	hosts []*bootstrapHost
}

// bootstrapHost is a set of objects that bootstrap applies.
type bootstrapHost struct {
	order     synchronizer.Order
	templates []*unstructured.Unstructured
	split     bootstrap.Split
	// results has one entry for each plan that was shown, or order that was applied.
	results []report.Result
}

// newBootstrapper reads the flags' files and the cluster, and writes nothing.
func (a *app) newBootstrapper(ctx context.Context, flags bootstrapFlags) (*bootstrapper, error) {
	settings, err := interruptible(ctx, flags.settings)
	if err != nil {
		return nil, err
	}
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	c.namespace = cmp.Or(*a.kube.Namespace, config.Namespace)
	typed, err := c.typedClient()
	if err != nil {
		return nil, err
	}
	settings.Owner = mark.NewOwner(cliID, c.host(bootstrap.Host), "")
	root, err := bootstrap.NewRoot(ctx, typed, settings)
	if err != nil {
		return nil, err
	}
	documents, err := renderConfig(".", c.namespace, flags.image)
	if err != nil {
		return nil, err
	}

	manager := &bootstrapHost{order: synchronizer.Order{Host: c.host(installHost), Adopt: flags.adopt}}
	for _, document := range documents {
		manager.templates = append(manager.templates, document.Object)
	}
	// The root's host prunes nothing, so that no mistake in the flags can delete a credential.
	rootOrder := synchronizer.Order{Host: settings.Owner.Host, Adopt: flags.adopt, Prune: synchronizer.PruneNever}
	hosts := []*bootstrapHost{manager, {order: rootOrder, templates: root.Templates}}
	return &bootstrapper{app: a, flags: flags, cluster: c, client: typed, root: root, hosts: hosts}, nil
}

func (b *bootstrapper) run(ctx context.Context) error {
	if err := b.check(ctx); err != nil {
		return causeIfEnded(ctx, err)
	}
	defer b.showJSON()
	if b.flags.dryRun {
		return nil
	}
	for i, host := range b.hosts {
		err := b.applyHost(ctx, host)
		if err != nil && i > 0 {
			return afterWrites(err)
		}
		if err != nil {
			return err
		}
	}
	if b.flags.wait {
		return b.awaitRoot(ctx)
	}
	b.screen.Hint(fmt.Sprintf("to see how far the manager is, run: tplsync status -n %s", b.cluster.namespace))
	return nil
}

// afterWrites keeps an error's exit code from saying that nothing was changed.
func afterWrites(err error) error {
	if _, hasCode := errors.AsType[*exitError](err); !hasCode {
		return withCode(exitUnfinished, err)
	}
	return err
}

// currentOrder leaves out the objects that are left to a Subscription.
func (h *bootstrapHost) currentOrder() synchronizer.Order {
	order := h.order
	order.Wait = synchronizer.WaitForApplied
	order.AllowEmpty = true
	for _, template := range h.split.Own {
		order.Templates = append(order.Templates, template)
	}
	if len(h.split.Claimed) > 0 {
		// If a claim has gone since it was read, the object must stay all the same.
		order.Prune = synchronizer.PruneNever
	}
	return order
}

// planHost fails if an object would. It shows the plan of a dry run.
func (b *bootstrapper) planHost(ctx context.Context, host *bootstrapHost) error {
	s, err := b.cluster.open(synchronizer.Options{OneShot: true})
	if err != nil {
		return err
	}
	plan, err := s.Plan(ctx, host.currentOrder())
	if err != nil {
		b.advise(plan.Objects)
		return fmt.Errorf("cannot apply %s, so nothing was changed:\n%w", host.order.Host, err)
	}
	if b.flags.dryRun {
		b.showHost(host, plan.Result, display.Style{DryRun: true})
	}
	return nil
}

func (b *bootstrapper) applyHost(ctx context.Context, host *bootstrapHost) error {
	s, err := b.cluster.open(synchronizer.Options{OneShot: true})
	if err != nil {
		return err
	}
	started := start(ctx, s)
	defer started.stop()
	result, err := started.submit(host.currentOrder())
	if !changedNothing(result, err) {
		b.showHost(host, result, display.Style{})
	}
	return exitFor(result, err, false)
}

// showHost shows a result at once, unless it is for the one JSON document.
func (b *bootstrapper) showHost(host *bootstrapHost, result report.Result, style display.Style) {
	host.results = append(host.results, result)
	if b.printsData() {
		b.advise(result.Objects)
	} else {
		b.show(result, style)
	}
}

func (b *bootstrapper) showJSON() {
	var output struct {
		Hosts []resultJSON `json:"hosts"`
	}
	for _, host := range b.hosts {
		for _, result := range host.results {
			output.Hosts = append(output.Hosts, toJSON(result))
		}
	}
	if b.printsData() && len(output.Hosts) > 0 {
		b.screen.Data(output)
	}
}
