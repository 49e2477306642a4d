package summary

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// Cluster is the summary of a member cluster, over all of its Subscriptions.
type Cluster struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Mode   v1alpha1.Mode     `json:"mode"`
	// Version is that of Kubernetes.
	Version      string       `json:"version,omitempty"`
	AgentVersion string       `json:"agentVersion,omitempty"`
	Reachable    bool         `json:"reachable"`
	LastContact  *metav1.Time `json:"lastContact,omitempty"`
	// Message says why the member is not reachable.
	Message     string         `json:"message,omitempty"`
	Scheduling  Scheduling     `json:"scheduling"`
	Room        *v1alpha1.Room `json:"room,omitempty"`
	RoomProblem string         `json:"roomProblem,omitempty"`
	// Subscriptions is nil if the member's Deliveries are not known.
	Subscriptions *Delivered `json:"subscriptions,omitempty"`
}

// Scheduling says whether a member takes shares.
type Scheduling string

// The values. A member is Drained once it runs no share any more.
const (
	Schedulable Scheduling = "schedulable"
	Cordoned    Scheduling = "cordoned"
	Draining    Scheduling = "draining"
	Drained     Scheduling = "drained"
)

// Delivered is what a member reports of its Subscriptions.
type Delivered struct {
	Total   int       `json:"total"`
	Failing []Failing `json:"failing"`
}

// Failing is a Subscription that fails on a member.
type Failing struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

// OfCluster summarizes a member without its Subscriptions.
func OfCluster(member *v1alpha1.MemberCluster) Cluster {
	unseen := status.Progressing(v1alpha1.ReasonPending, "the manager has not seen it yet")
	notReachable := status.Read(member.Status.Conditions, v1alpha1.ConditionReachable, unseen)
	cluster := Cluster{
		Name:         member.Name,
		Labels:       member.Labels,
		Mode:         member.Spec.Mode,
		Version:      member.Status.Version,
		AgentVersion: member.Status.AgentVersion,
		Reachable:    notReachable.IsZero(),
		LastContact:  member.Status.LastContact,
		Message:      notReachable.Message,
		Scheduling:   Schedulable,
		Room:         member.Status.Room,
		RoomProblem:  member.Status.RoomProblem,
	}
	if member.Spec.Drain {
		cluster.Scheduling = Draining
	} else if member.Spec.Unschedulable {
		cluster.Scheduling = Cordoned
	}
	return cluster
}

// With returns the summary with what all of the member's Deliveries say.
func (c Cluster) With(deliveries []v1alpha1.Delivery) Cluster {
	c.Subscriptions = &Delivered{Total: len(deliveries), Failing: []Failing{}}
	runsShare := false
	for i := range deliveries {
		d := &deliveries[i]
		if cause := failureOf(d); !cause.IsZero() {
			failing := Failing{Namespace: d.Spec.Subscription.Namespace, Name: d.Spec.Subscription.Name, Reason: cause.Reason, Message: cause.Message}
			c.Subscriptions.Failing = append(c.Subscriptions.Failing, failing)
		}
		if d.Spec.Share != nil && !IsDrained(d, c.Reachable) {
			runsShare = true
		}
	}
	if c.Scheduling == Draining && !runsShare {
		c.Scheduling = Drained
	}
	return c
}

// failureOf returns the zero value for a Delivery that is well, or is only under way. It takes
// the last acknowledgement, since a failure lasts until the member has acted on a newer spec.
func failureOf(d *v1alpha1.Delivery) status.NotReady {
	if stalled := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil && stalled.Status == metav1.ConditionTrue {
		return status.Stalled(stalled.Reason, stalled.Message)
	}
	notApplied := status.Read(d.Status.Conditions, v1alpha1.ConditionApplied, status.NotReady{})
	switch notApplied.Reason {
	case v1alpha1.ReasonPending, v1alpha1.ReasonProgressing, v1alpha1.ReasonPruneHeld, v1alpha1.ReasonPurging,
		v1alpha1.ReasonSuspended, v1alpha1.ReasonMigrating:
		return status.NotReady{}
	default:
		return notApplied
	}
}
