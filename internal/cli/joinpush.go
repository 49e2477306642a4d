package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/cli/join"
	"github.com/tplsync/tplsync/pkg/report"
)

// joinJSON is what -o json prints for a pushed member.
type joinJSON struct {
	Name    string        `json:"name"`
	Server  string        `json:"server"`
	Objects []join.Change `json:"objects"`
	// Reachable is not set if the command did not wait.
	Reachable *bool    `json:"reachable,omitempty"`
	Version   string   `json:"version,omitempty"`
	Message   string   `json:"message,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

func (a *app) joinPushed(ctx context.Context, member join.Member, flags joinFlags) error {
	options, err := a.pushOptions(member, flags)
	if err != nil {
		return err
	}
	// A client's first request is for discovery, which cannot be cancelled.
	push, err := interruptible(ctx, func() (*join.Push, error) { return join.PreparePush(ctx, options) })
	if err != nil {
		return causeIfEnded(ctx, err)
	}
	result := &joinJSON{Name: member.Name, Server: push.Server(), Objects: []join.Change{}, Warnings: push.Warnings()}
	for _, warning := range result.Warnings {
		a.screen.Warning(warning)
	}
	if a.printsData() {
		defer a.screen.Data(result)
	}

	changes, err := push.Run(ctx)
	result.Objects = append(result.Objects, changes...)
	for _, change := range slices.DeleteFunc(changes, func(c join.Change) bool { return c.Action == report.Unchanged }) {
		a.resultLine(change.String())
	}
	if err != nil {
		return withCode(exitUnfinished, fmt.Errorf("%w\nthe join is unfinished, and running it again continues it", err))
	}
	if !flags.wait {
		a.resultLine(fmt.Sprintf("%s is registered at %s", result.Name, result.Server))
		return nil
	}
	return a.awaitPushed(ctx, push, result)
}

func (a *app) awaitPushed(ctx context.Context, push *join.Push, result *joinJSON) error {
	hint := sync.OnceFunc(func() {
		if join.IsLoopback(result.Server) {
			a.screen.Hint("to the manager, " + result.Server + " is its own Pod")
		}
		a.screen.Hint("--member-server gives the member's URL as the hub sees it")
	})
	contact, err := push.Await(ctx, func(contact join.Contact) {
		a.screen.Note(result.Name + ": " + contact.Message)
		if contact.Failed {
			hint()
		}
	})
	result.Reachable = &contact.Reachable
	result.Version = contact.Version
	result.Message = contact.Message
	switch {
	case err == nil:
		a.resultLine(fmt.Sprintf("%s is reachable at %s, with Kubernetes %s", result.Name, result.Server, contact.Version))
		return nil
	case ctx.Err() != nil:
		unreachable := fmt.Errorf("%s is registered at %s, but not reachable: %s", result.Name, result.Server, cmp.Or(contact.Message, "the hub has not answered"))
		return withCode(exitUnhealthy, errors.Join(context.Cause(ctx), unreachable))
	}
	return withCode(exitUnfinished, fmt.Errorf("%s is registered, but its status cannot be read: %w", result.Name, err))
}

// pushOptions reads the kubeconfigs. It makes no request.
func (a *app) pushOptions(member join.Member, flags joinFlags) (join.PushOptions, error) {
	hub, err := a.connect()
	if err != nil {
		return join.PushOptions{}, err
	}
	joining, err := a.connectTo(flags.memberKubeconfig, flags.memberContext)
	if err != nil {
		return join.PushOptions{}, fmt.Errorf("--member-context: %w", err)
	}
	options := join.PushOptions{
		Member:        member,
		ClusterConfig: joining.config,
		Namespace:     cmp.Or(*a.kube.Namespace, config.Namespace),
		Server:        flags.memberServer,
		Replace:       flags.replace,
		AllowHub:      flags.allowHub,
	}
	options.Hub, err = hub.typedClient()
	if err != nil {
		return join.PushOptions{}, err
	}
	options.Cluster, err = joining.typedClient()
	if err != nil {
		return join.PushOptions{}, fmt.Errorf("--member-context: %w", err)
	}
	documents, err := renderConfig("member", options.Namespace, config.Image)
	for _, document := range documents {
		options.Account = append(options.Account, document.Object)
	}
	return options, err
}
