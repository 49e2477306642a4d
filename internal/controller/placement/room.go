package placement

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func sameRoom(a, b *v1alpha1.MemberCluster) bool {
	return a.Status.RoomProblem == b.Status.RoomProblem && equality.Semantic.DeepEqual(a.Status.Room, b.Status.Room)
}

// dependsOnRoom reports whether a member's room can matter to a Subscription.
func dependsOnRoom(sub *v1alpha1.Subscription, member *v1alpha1.MemberCluster) bool {
	placement := sub.Spec.Placement
	dividesByCapacity := placement.Replicas != nil && placement.Replicas.Divide == v1alpha1.DivideCapacity
	return dividesByCapacity && selects(placement, member)
}
