package placement

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet"
)

// observer reads the facts that every step needs.
type observer struct {
	hub              hubClient
	deliveries       *deliveryStore
	managerNamespace string
}

// listMembers returns every member with its Delivery, sorted by name.
func (o observer) listMembers(ctx context.Context) ([]*plan.Member, error) {
	var namespace corev1.Namespace
	if err := o.hub.cache.Get(ctx, client.ObjectKey{Name: o.hub.host.Namespace}, &namespace); err != nil {
		return nil, err
	}
	var clusters v1alpha1.MemberClusterList
	if err := o.hub.cache.List(ctx, &clusters, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	deliveries, err := o.deliveries.list(ctx)
	if err != nil {
		return nil, err
	}

	var members []*plan.Member
	for i := range clusters.Items {
		cluster := &clusters.Items[i]
		if cluster.DeletionTimestamp != nil {
			continue
		}
		m := &plan.Member{
			Cluster:          cluster,
			Delivery:         deliveries[cluster.Status.Namespace],
			RecentlyRepaired: o.deliveries.untilRepair(cluster.Name) > 0,
		}
		heartbeat := o.hub.cachedHeartbeat(ctx, m)
		m.Deliverer = delivererOf(cluster, heartbeat)
		m.ReportsDrift = isOwnMember(cluster) || heartbeat.ReportsDrift
		m.Scalable = heartbeat.Scalable
		m.LacksSecrets = m.Delivery != nil && slices.Contains(m.Delivery.Spec.Notes, oldAgentSecretsNote)
		m.Stranded = m.Delivery == nil && deliveries[fleet.Namespace(cluster.Name)] != nil
		m.Admission, m.Problem = plan.Admit(m, &namespace, o.managerNamespace)
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b *plan.Member) int { return cmp.Compare(a.Name(), b.Name()) })
	return members, nil
}

// isOwnMember reports whether this process pushes to a member, whoever sent the last heartbeat.
func isOwnMember(cluster *v1alpha1.MemberCluster) bool {
	return cluster.Spec.Mode == v1alpha1.ModePush && cluster.Labels[v1alpha1.LabelShard] == ""
}

func delivererOf(cluster *v1alpha1.MemberCluster, heartbeat fleet.Heartbeat) plan.Deliverer {
	switch {
	case isOwnMember(cluster) || heartbeat.RendersCharts:
		return plan.CurrentDeliverer
	case heartbeat.Time.IsZero():
		return plan.UnknownDeliverer
	}
	return plan.OldDeliverer
}
