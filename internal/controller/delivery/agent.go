package delivery

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/agenttoken"
	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
)

// Agent returns a Member that watches its own Deliveries on the hub that config reaches.
func Agent(config *rest.Config, options Options) (manager.Runnable, error) {
	if agenttoken.Renews(config, options.Name) {
		keeper, err := agenttoken.NewKeeper(agenttoken.KeeperOptions{Name: options.Name, Hub: config, Member: options.Cluster, Namespace: options.Namespace})
		if err != nil {
			return nil, err
		}
		options.keeper = keeper
		config = keeper.HubConfig()
	}
	hub, err := fleet.NewHubClient(config)
	if err != nil {
		return nil, err
	}
	watchLoop := runner.New()
	options.Hub = hub
	// A watch on a dead connection stays silent, so restart it when the heartbeats fail or recover.
	options.HubContactChanged = watchLoop.Interrupt
	member, err := New(options)
	if err != nil {
		return nil, err
	}
	return manager.RunnableFunc(func(ctx context.Context) error {
		var running sync.WaitGroup
		defer running.Wait()
		if options.keeper != nil {
			running.Go(func() { options.keeper.Run(ctx) })
		}
		running.Go(func() { member.Run(ctx) })
		watchLoop.Run(ctx, func(ctx context.Context) (time.Duration, error) { return watchDeliveries(ctx, hub, member) })
		return nil
	}), nil
}

// watchDeliveries lists and watches a member's Deliveries once.
func watchDeliveries(ctx context.Context, hub client.WithWatch, member *Member) (time.Duration, error) {
	var list v1alpha1.DeliveryList
	listed := func() {
		member.SetDeliveries(list.Items)
		member.InvalidateCache()
	}
	changed := func(d *v1alpha1.Delivery, deleted bool) {
		list.Items = slices.DeleteFunc(slices.Clone(list.Items), func(other v1alpha1.Delivery) bool { return other.Name == d.Name })
		if !deleted {
			list.Items = append(list.Items, *d)
		}
		member.SetDeliveries(list.Items)
	}
	return runner.Follow(ctx, hub, &list, listed, changed, client.InNamespace(fleet.Namespace(member.options.Name)))
}
