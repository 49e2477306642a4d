package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/status/summary"
)

const (
	// requestsAtOnce is also the most members whose Deliveries are listed namespace by namespace.
	requestsAtOnce = 16
	deliveryPage   = 1000
)

// SelectMembers returns the chosen members, each once. It fails if a name is wrong. It ignores the namespace.
func (c Client) SelectMembers(ctx context.Context, selection Selection) ([]v1alpha1.MemberCluster, error) {
	if len(selection.Names) == 0 {
		var list v1alpha1.MemberClusterList
		if err := c.API.List(ctx, &list, &client.ListOptions{LabelSelector: selection.Labels}); err != nil {
			return nil, explainMemberRead("cannot list the members", err)
		}
		return list.Items, nil
	}
	names := slices.Compact(slices.Sorted(slices.Values(selection.Names)))
	members := make([]v1alpha1.MemberCluster, len(names))
	errs := make([]error, len(names))
	inParallel(len(names), func(i int) { errs[i] = c.getMember(ctx, names[i], &members[i]) })
	return members, cmp.Or(errs...)
}

func (c Client) getMember(ctx context.Context, name string, member *v1alpha1.MemberCluster) error {
	err := c.API.Get(ctx, client.ObjectKey{Name: name}, member)
	if apierrors.IsNotFound(err) {
		return errors.New("there is no member " + name)
	}
	if err != nil {
		return explainMemberRead("cannot read the member "+name, err)
	}
	return nil
}

func explainMemberRead(what string, err error) error {
	switch {
	case meta.IsNoMatchError(err):
		return errors.New("the cluster is no hub: the manager is not installed")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s, which needs the ClusterRole tplsync-fleet-reader: %w", what, err)
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
}

// Summarize returns each member with its Subscriptions. If it cannot list the
// Deliveries of some, it still returns all of the members, and also an error.
func (c Client) Summarize(ctx context.Context, members []v1alpha1.MemberCluster) ([]summary.Cluster, error) {
	clusters := make([]summary.Cluster, len(members))
	for i := range members {
		clusters[i] = summary.OfCluster(&members[i])
	}
	if len(members) > requestsAtOnce {
		byNamespace, err := c.deliveries(ctx, "")
		if err != nil {
			return clusters, err
		}
		for i, cluster := range clusters {
			clusters[i] = cluster.With(byNamespace[fleet.Namespace(cluster.Name)])
		}
		return clusters, nil
	}
	errs := make([]error, len(members))
	inParallel(len(members), func(i int) {
		var deliveries []v1alpha1.Delivery
		deliveries, errs[i] = c.deliveriesOf(ctx, clusters[i].Name)
		if errs[i] == nil {
			clusters[i] = clusters[i].With(deliveries)
		}
	})
	return clusters, cmp.Or(errs...)
}

func (c Client) deliveriesOf(ctx context.Context, member string) ([]v1alpha1.Delivery, error) {
	byNamespace, err := c.deliveries(ctx, fleet.Namespace(member))
	return byNamespace[fleet.Namespace(member)], err
}

// deliveries lists those of one namespace or of all, and returns them by their namespace.
func (c Client) deliveries(ctx context.Context, namespace string) (map[string][]v1alpha1.Delivery, error) {
	byNamespace := map[string][]v1alpha1.Delivery{}
	token := ""
	for {
		var page v1alpha1.DeliveryList
		if err := c.API.List(ctx, &page, client.InNamespace(namespace), client.Limit(deliveryPage), client.Continue(token)); err != nil {
			return nil, explainMemberRead("cannot list Deliveries", err)
		}
		for _, delivery := range page.Items {
			delivery.ManagedFields = nil
			byNamespace[delivery.Namespace] = append(byNamespace[delivery.Namespace], delivery)
		}
		token = page.Continue
		if token == "" {
			return byNamespace, nil
		}
	}
}

// inParallel calls do for each index below count.
func inParallel(count int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i := range count {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
}
