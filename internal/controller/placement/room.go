package placement

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func sameRoom(a, b *v1alpha1.MemberCluster) bool {
	return a.Status.RoomProblem == b.Status.RoomProblem && equality.Semantic.DeepEqual(a.Status.Room, b.Status.Room)
}

// wakeUsersOfRoom wakes the Subscriptions that divide their replicas by capacity.
func (p *Placer) wakeUsersOfRoom() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.workers {
		order, _ := w.currentOrder()
		if dividesByCapacity(order.Subscription.Spec.Placement) {
			w.loop.Wake()
		}
	}
}

func dividesByCapacity(placement *v1alpha1.Placement) bool {
	return placement != nil && placement.Replicas != nil && placement.Replicas.Divide == v1alpha1.DivideCapacity
}
