package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/display"
)

// completionTimeout is how long completion may keep a shell waiting.
const completionTimeout = 3 * time.Second

// addCompletions adds shell completion to a command and its subcommands.
func (a *app) addCompletions(cmd *cobra.Command) {
	switch {
	case strings.Contains(cmd.Use, "HOST"):
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			if strings.Contains(cmd.Use, "SUBSCRIPTION") {
				return a.completeFrom(a.hostAndSubscriptionNames)(cmd, args, typed)
			}
			return a.completeFrom(a.hostNames)(cmd, args, typed)
		}
	case cmd.Runnable() && cmd.ValidArgsFunction == nil:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	register := func(flag *pflag.Flag) {
		if complete := a.flagCompletion(flag); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // it fails only for a flag that has one already
		}
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
	for _, child := range cmd.Commands() {
		a.addCompletions(child)
	}
}

func (a *app) flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	if words, ok := flag.Value.(*choice); ok {
		return cobra.FixedCompletions(words.allowed, cobra.ShellCompDirectiveNoFileComp)
	}
	switch flag.Name {
	case "filename", "values":
		return cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt)
	case "kustomize", "source":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case "context", "hub-context", "member-context":
		return a.completeFrom(a.contextNames)
	case "namespace", "record-namespace":
		return a.completeFrom(a.namespaceNames)
	}
	return nil
}

// completeFrom offers the names from list, or none if it fails. It leaves out
// names with control characters, because the shell prints them unescaped.
func (a *app) completeFrom(list func(context.Context, *cobra.Command) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, _ := list(ctx, cmd)
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || !display.IsPlain(name)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) contextNames(context.Context, *cobra.Command) ([]string, error) {
	kubeconfig, err := a.kube.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(kubeconfig.Contexts)), err
}

func (a *app) namespaceNames(ctx context.Context, _ *cobra.Command) ([]string, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	return c.objectNames(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), metav1.NamespaceNone)
}

func (a *app) subscriptionNames(ctx context.Context, _ *cobra.Command) ([]string, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	return c.objectNames(ctx, v1alpha1.GroupVersion.WithResource("subscriptions"), c.namespace)
}

func (c cluster) objectNames(ctx context.Context, resource schema.GroupVersionResource, namespace string) ([]string, error) {
	client, err := metadata.NewForConfig(c.config)
	if err != nil {
		return nil, err
	}
	list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	names := make([]string, len(list.Items))
	for i, item := range list.Items {
		names[i] = item.Name
	}
	return names, nil
}

// hostAndSubscriptionNames returns those that can be read, even if the others cannot.
func (a *app) hostAndSubscriptionNames(ctx context.Context, cmd *cobra.Command) ([]string, error) {
	hosts, hostsErr := a.hostNames(ctx, cmd)
	subscriptions, err := a.subscriptionNames(ctx, cmd)
	names := slices.Concat(hosts, subscriptions)
	slices.Sort(names)
	return slices.Compact(names), errors.Join(hostsErr, err)
}

func (a *app) hostNames(ctx context.Context, cmd *cobra.Command) ([]string, error) {
	c, err := a.connect()
	if err != nil {
		return nil, err
	}
	// A command that lacks these flags reads the command line's own records.
	var records recordFlags
	records.id, _ = cmd.Flags().GetString("synchronizer")
	records.namespace, _ = cmd.Flags().GetString("record-namespace")
	s, err := c.open(records.options())
	if err != nil {
		return nil, err
	}
	hosts, err := s.Hosts(ctx)
	var names []string
	for _, host := range hosts {
		if host.Namespace == c.namespace {
			names = append(names, host.Name)
		}
	}
	return names, err
}
