package join

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

// contactPollInterval is long enough for a wait of minutes.
const contactPollInterval = time.Second

// Contact says whether the hub reaches a member.
type Contact struct {
	Reachable bool
	// Version is set if it does. Otherwise Message says why not.
	Version, Message string
	// Failed is set if the hub has tried to reach it, and could not.
	Failed bool
}

var notTried = Contact{Message: "waiting for the manager"}

// Await waits until the hub has reached the member with the kubeconfig that Run has stored.
// It calls changed for each new reason why not, and returns the last one with an error.
func (p *Push) Await(ctx context.Context, changed func(Contact)) (Contact, error) {
	var last Contact
	err := wait.PollUntilContextCancel(ctx, contactPollInterval, true, func(ctx context.Context) (bool, error) {
		var cluster v1alpha1.MemberCluster
		if err := p.options.Hub.Get(ctx, client.ObjectKey{Name: p.options.Member.Name}, &cluster); err != nil {
			return false, err
		}
		var lease coordinationv1.Lease
		err := p.options.Hub.Get(ctx, client.ObjectKey{Namespace: fleet.Namespace(cluster.Name), Name: fleet.LeaseName}, &lease)
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
		contact := contactOf(&cluster, fleet.HeartbeatOf(&lease), fleet.KubeconfigDigest(p.kubeconfig))
		if contact != last && !contact.Reachable {
			changed(contact)
		}
		last = contact
		return contact.Reachable, nil
	})
	return last, err
}

// contactOf also needs the heartbeat, because the status may still be about an earlier kubeconfig.
func contactOf(cluster *v1alpha1.MemberCluster, heartbeat fleet.Heartbeat, digest string) Contact {
	reachable := meta.FindStatusCondition(cluster.Status.Conditions, v1alpha1.ConditionReachable)
	switch {
	case reachable == nil || reachable.ObservedGeneration != cluster.Generation:
		return notTried
	case reachable.Reason == v1alpha1.ReasonNamespaceUnavailable || heartbeat.Time.IsZero():
		return Contact{Message: reachable.Message}
	// A manager of the first release sends no digest.
	case heartbeat.KubeconfigDigest != "" && heartbeat.KubeconfigDigest != digest:
		return notTried
	case heartbeat.Problem != "":
		return Contact{Message: heartbeat.Problem, Failed: true}
	case reachable.Status != metav1.ConditionTrue:
		return Contact{Message: reachable.Message}
	}
	return Contact{Reachable: true, Version: heartbeat.Version}
}
