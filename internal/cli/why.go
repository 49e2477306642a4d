package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/cli/why"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

type whyFlags struct {
	hubContext, hubKubeconfig string
	recordNamespace           string
	timeout                   timeout
}

func (f whyFlags) namesHub() bool { return f.hubContext != "" || f.hubKubeconfig != "" }

func (a *app) whyCommand() *cobra.Command {
	var flags whyFlags
	cmd := &cobra.Command{
		Use:   "why KIND/NAME",
		Short: "Say who manages an object, from which file and revision, and who last changed it",
		Long: `Say which Subscription or host manages an object, from which file and revision, and who last changed it.
An object that a controller has made is followed upwards, such as a Pod to its Deployment.
The exit code is 1 if tplsync does not manage the object.`,
		Example: `  tplsync why deploy/web -n shop
  tplsync why pod/web-6d4b75cb6d-x7k2p -n shop

  # On a member of a fleet, whose Subscriptions are on the hub:
  tplsync why cm/flags -n shop --context berlin --hub-context hub`,
		RunE: func(cmd *cobra.Command, args []string) error {
			kind, name, _ := strings.Cut(strings.Join(args, "/"), "/")
			if kind == "" || name == "" || strings.Contains(name, "/") {
				return errors.New("name one object as KIND/NAME, such as deployment/web")
			}
			return flags.timeout.bound(cmd.Context(), func(ctx context.Context) error { return a.why(ctx, kind, name, flags) })
		},
	}
	cmd.Flags().StringVar(&flags.hubContext, "hub-context", "", "on a member of a fleet, read the Subscription and its history through this context")
	cmd.Flags().StringVar(&flags.hubKubeconfig, "hub-kubeconfig", "", "the kubeconfig file that has the hub (default: the same as the member's)")
	cmd.Flags().StringVar(&flags.recordNamespace, "record-namespace", config.Namespace, "on a member of a fleet, the namespace of its records")
	flags.timeout.register(cmd.Flags())
	return cmd
}

func (a *app) why(ctx context.Context, kindName, name string, flags whyFlags) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	finder, err := a.newFinder(c, flags)
	if err != nil {
		return err
	}
	kind, err := interruptible(ctx, func() (schema.GroupVersionKind, error) { return c.resolveKind(kindName) })
	if err != nil {
		return err
	}
	answer, err := finder.Find(ctx, kind, client.ObjectKey{Namespace: c.namespace, Name: name})
	if err != nil {
		return fmt.Errorf("cannot read the %s %s: %w", kind.Kind, name, err)
	}

	if a.printsData() {
		a.screen.Data(answer)
	} else {
		a.showAnswer(answer)
	}
	onMember := answer.Manager != nil && answer.Manager.Member != ""
	switch {
	case answer.Manager == nil:
		return &exitError{code: exitUnfinished}
	case onMember && !flags.namesHub():
		a.screen.Hint("the Subscription is on the hub: --hub-context adds what its history says, such as the file and the commit")
	case !onMember && flags.namesHub():
		a.screen.Warning("the hub was not asked, because the object did not come from one")
	}
	return nil
}

func (a *app) newFinder(c cluster, flags whyFlags) (why.Finder, error) {
	records := func(host why.Host) (release.Records, error) {
		options := synchronizer.Options{ID: host.Synchronizer, Namespace: host.Namespace, OneShot: true}
		if host.Member != "" {
			options.Namespace = flags.recordNamespace
		}
		return c.open(options)
	}
	reader, err := c.typedClient()
	finder := why.Finder{Cluster: reader, Records: records}
	if err != nil || !flags.namesHub() {
		return finder, err
	}

	hub, err := a.connectTo(flags.hubKubeconfig, flags.hubContext)
	if err != nil {
		return finder, fmt.Errorf("the hub: %w", err)
	}
	finder.Hub, err = hub.typedClient()
	return finder, err
}

// resolveKind takes what kubectl does: a kind, a resource or a short name, each with or without its group.
func (c cluster) resolveKind(name string) (schema.GroupVersionKind, error) {
	server, err := discovery.NewDiscoveryClientForConfig(c.config)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	cached := memory.NewMemCacheClient(server)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)

	withVersion, withoutVersion := schema.ParseResourceArg(strings.ToLower(name))
	if withVersion != nil {
		if kind, err := mapper.KindFor(*withVersion); err == nil {
			return kind, nil
		}
	}
	kind, err := mapper.KindFor(withoutVersion.WithVersion(""))
	if meta.IsNoMatchError(err) {
		return kind, fmt.Errorf("the cluster has no kind or resource %q", name)
	}
	return kind, err
}
