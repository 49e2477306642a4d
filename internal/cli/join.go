package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/cli/join"
)

// The flags that only one of join's two forms takes.
var (
	edgeFlags = []string{"image", "hub-server"}
	pushFlags = []string{"member-kubeconfig", "member-server", "replace", "allow-hub", "wait"}
)

type joinFlags struct {
	labels            map[string]string
	namespaceSelector string
	timeout           timeout

	image, hubServer string

	memberContext, memberKubeconfig, memberServer string
	replace, allowHub, wait                       bool
}

func (a *app) joinCommand() *cobra.Command {
	var flags joinFlags
	cmd := &cobra.Command{
		Use:   "join NAME (--member-context CONTEXT | --image IMAGE)",
		Short: "Add a member cluster to the fleet of this cluster",
		Long: `Add a member cluster to the fleet of this cluster, the hub.

With --member-context, the hub pushes to the member. join creates a ServiceAccount on the
member, stores that account's token on the hub, and waits until the hub reaches the member.
Your own credentials are not copied. If the manager is not in ` + config.Namespace + `, name its
namespace with -n.

With --image, the member pulls from the hub. Apply the printed manifests to the member: they
install an agent, and contain its credentials for the hub. The agent goes into the member's
namespace ` + config.Namespace + `, or into the one given by -n.

Running join again changes only what differs. What you leave out stays as it is.`,
		Example: `  tplsync join berlin --member-context berlin --labels env=prod --namespace-selector team=shop

  tplsync join oslo --image example.com/tplsync:1.0 --labels env=prod --namespace-selector team=shop |
    kubectl --context oslo apply -f -`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkJoinForm(cmd.Flags()); err != nil {
				return err
			}
			member, err := flags.member(args[0], cmd.Flags())
			if err != nil {
				return err
			}
			ctx, cancel := flags.timeout.context(cmd.Context())
			defer cancel()
			if flags.memberContext != "" {
				return a.joinPushed(ctx, member, flags)
			}
			return a.joinEdge(ctx, member, flags)
		},
	}
	flags.register(cmd.Flags())
	return cmd
}

func (f *joinFlags) register(flags *pflag.FlagSet) {
	flags.StringToStringVar(&f.labels, "labels", nil, "labels for the MemberCluster")
	flags.StringVar(&f.namespaceSelector, "namespace-selector", "", `a label selector for the namespaces whose Subscriptions may use the member, besides the manager's namespace; "" for all`)
	f.timeout.register(flags)

	flags.StringVar(&f.image, "image", "", "add an edge, whose agent has this container image, the same as the manager's")
	flags.StringVar(&f.hubServer, "hub-server", "", "the URL at which an edge reaches the hub (default: the server in the kubeconfig)")

	flags.StringVar(&f.memberContext, "member-context", "", "add a pushed member, which this kubeconfig context leads to")
	flags.StringVar(&f.memberKubeconfig, "member-kubeconfig", "", "the kubeconfig file with --member-context (default: the hub's)")
	flags.StringVar(&f.memberServer, "member-server", "", "the URL at which the hub reaches a pushed member (default: the one it has, or else the context's)")
	flags.BoolVar(&f.replace, "replace", false, "let NAME stand for this cluster, if it stands for another pushed one")
	flags.BoolVar(&f.allowHub, "allow-hub", false, "let the pushed member be the hub itself")
	flags.BoolVar(&f.wait, "wait", true, "wait until the hub reaches a pushed member")
}

// checkJoinForm refuses the flags of the other form.
func checkJoinForm(flags *pflag.FlagSet) error {
	for _, name := range []string{"member-context", "member-kubeconfig", "member-server"} {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	isPushed := flags.Changed("member-context")
	for _, name := range edgeFlags {
		if isPushed && flags.Changed(name) {
			return fmt.Errorf("--%s is for an edge, and cannot be used with --member-context", name)
		}
	}
	for _, name := range pushFlags {
		if !isPushed && flags.Changed(name) {
			return fmt.Errorf("--%s needs --member-context", name)
		}
	}
	if !isPushed && !flags.Changed("image") {
		return errors.New("--image is required for an edge, and --member-context for a member that the hub pushes to")
	}
	return nil
}

func (f *joinFlags) member(name string, flags *pflag.FlagSet) (join.Member, error) {
	member := join.Member{Name: name, Labels: f.labels}
	if flags.Changed("namespace-selector") {
		selector, err := metav1.ParseToLabelSelector(f.namespaceSelector)
		if err != nil {
			return join.Member{}, fmt.Errorf("--namespace-selector: %w", err)
		}
		member.NamespaceSelector = selector
	}
	return member, member.Check()
}

func (a *app) joinEdge(ctx context.Context, member join.Member, flags joinFlags) error {
	if err := checkImage(flags.image); err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	kubeconfig, err := join.AgentKubeconfig(c.config, flags.hubServer)
	if err != nil {
		return err
	}
	namespace := cmp.Or(*a.kube.Namespace, config.Namespace)
	rendered, err := renderConfig("agent", namespace, flags.image)
	if err != nil {
		return err
	}
	hub, err := c.typedClient()
	if err != nil {
		return err
	}
	cluster, err := join.RegisterEdge(ctx, hub, member)
	if err != nil {
		return causeIfEnded(ctx, err)
	}
	token, err := join.GrantAgent(ctx, hub, cluster)
	if err != nil {
		return withCode(exitUnfinished, fmt.Errorf("the member %s is registered, but its agent has no credentials: %w", member.Name, err))
	}

	objects := []any{}
	for _, document := range rendered {
		objects = append(objects, document.Object)
	}
	return a.printManifests(append(objects, join.AgentSecret(member.Name, namespace, kubeconfig, token)))
}
