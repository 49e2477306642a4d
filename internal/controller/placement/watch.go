package placement

import (
	"context"
	"errors"
	"maps"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

// subscriptionIndex indexes Deliveries and Secrets by the fleet.Hash of their Subscription.
const subscriptionIndex = "subscription"

// watchHub adds the indexes, and wakes the workers that an event on the hub concerns.
func (p *Placer) watchHub(ctx context.Context, mgr manager.Manager) error {
	index := func(object client.Object) []string { return []string{subscriptionHash(object)} }
	secrets := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}

	deliveryChanged := func(d *v1alpha1.Delivery) { p.wakeHash(subscriptionHash(d)) }
	secretChanged := func(secret *metav1.PartialObjectMetadata) {
		savedByMember := secret.Labels[fleet.LabelHolds] == state.HoldsEntry && secret.Namespace != p.options.Namespace
		if savedByMember {
			p.wakeHash(subscriptionHash(secret))
		}
	}
	memberChanged := func(*v1alpha1.MemberCluster) { p.wakeNamespace(metav1.NamespaceAll) }
	roomChanged := func(*v1alpha1.MemberCluster) { p.wakeUsersOfRoom() }
	agentChanged := func(*coordinationv1.Lease) { p.wakeNamespace(metav1.NamespaceAll) }
	namespaceChanged := func(namespace *corev1.Namespace) { p.wakeNamespace(namespace.Name) }
	sameLabels := func(a, b *corev1.Namespace) bool { return maps.Equal(a.Labels, b.Labels) }

	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Delivery{}, subscriptionIndex, index),
		mgr.GetFieldIndexer().IndexField(ctx, secrets, subscriptionIndex, index),
		watch(ctx, mgr, &v1alpha1.Delivery{}, nil, deliveryChanged),
		watch(ctx, mgr, secrets, nil, secretChanged),
		watch(ctx, mgr, &v1alpha1.MemberCluster{}, sameExceptContactAndRoom, memberChanged),
		watch(ctx, mgr, &v1alpha1.MemberCluster{}, sameRoom, roomChanged),
		watch(ctx, mgr, &coordinationv1.Lease{}, sameAbilities, agentChanged),
		watch(ctx, mgr, &corev1.Namespace{}, sameLabels, namespaceChanged),
	)
}

func subscriptionHash(object client.Object) string {
	return object.GetLabels()[fleet.LabelSubscription]
}

// watch calls changed for each event. If same is not nil, it skips the updates for which that is true.
func watch[T client.Object](ctx context.Context, mgr manager.Manager, kind T, same func(a, b T) bool, changed func(T)) error {
	informer, err := mgr.GetCache().GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	notify := func(item any) {
		if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		changed(item.(T))
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		DeleteFunc: notify,
		UpdateFunc: func(before, after any) {
			if same == nil || !same(before.(T), after.(T)) {
				notify(after)
			}
		},
	})
	return err
}

func sameExceptContactAndRoom(a, b *v1alpha1.MemberCluster) bool {
	statusA := a.Status
	statusA.LastContact = b.Status.LastContact
	statusA.Room = b.Status.Room
	statusA.RoomProblem = b.Status.RoomProblem
	return a.UID == b.UID &&
		a.Generation == b.Generation &&
		maps.Equal(a.Labels, b.Labels) &&
		equality.Semantic.DeepEqual(statusA, b.Status)
}

// sameAbilities is false for the heartbeats before and after an agent's upgrade, or a new kind
// with a scale subresource. Neither need change a member's status.
func sameAbilities(a, b *coordinationv1.Lease) bool {
	before, after := fleet.HeartbeatOf(a), fleet.HeartbeatOf(b)
	return before.RendersCharts == after.RendersCharts && before.ReportsDrift == after.ReportsDrift && before.Scalable == after.Scalable
}
