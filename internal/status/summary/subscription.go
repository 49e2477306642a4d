// Package summary reduces Subscriptions and their members to what a user wants
// to know. It makes no request and prints nothing. The JSON form of its types is
// the output of "tplsync status -o json".
package summary

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// Subscription is the summary of a Subscription.
type Subscription struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Revision is the last revision that was applied in full.
	Revision          string `json:"revision"`
	AttemptedRevision string `json:"attemptedRevision"`
	Applied           bool   `json:"applied"`
	Healthy           bool   `json:"healthy"`
	// Reason and Message say why the Subscription is not ready.
	Reason   string             `json:"reason"`
	Message  string             `json:"message"`
	Failures []v1alpha1.Failure `json:"failures,omitempty"`
	// Members counts the member clusters, if the Subscription has a placement.
	Members *v1alpha1.Members `json:"members,omitempty"`
	// Clusters lists the member clusters, if the caller has added them from OfMembers.
	Clusters []Member              `json:"clusters,omitempty"`
	State    *v1alpha1.StateStatus `json:"state,omitempty"`
	Counts   v1alpha1.Counts       `json:"counts"`
	// Feedback sums up the members' feedback.
	Feedback []v1alpha1.FeedbackSummary `json:"feedback,omitempty"`
	// Deleting is set while the Subscription is being deleted.
	Deleting bool `json:"-"`
}

// OfSubscription summarizes a Subscription. It does not read the spec.
func OfSubscription(s *v1alpha1.Subscription) Subscription {
	summary := Subscription{
		Namespace:         s.Namespace,
		Name:              s.Name,
		Revision:          s.Status.AppliedRevision,
		AttemptedRevision: s.Status.AttemptedRevision,
		Applied:           meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionApplied),
		Healthy:           meta.IsStatusConditionTrue(s.Status.Conditions, v1alpha1.ConditionHealthy),
		Failures:          s.Status.Failures,
		Members:           s.Status.Members,
		State:             s.Status.State,
		Counts:            s.Status.Counts,
		Feedback:          s.Status.Feedback,
		Deleting:          s.DeletionTimestamp != nil,
	}
	ready := meta.FindStatusCondition(s.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || s.Status.ObservedGeneration != s.Generation:
		summary.Applied = false
		summary.Reason = v1alpha1.ReasonPending
		summary.Message = "the manager has not seen this spec yet"
	case ready.Status != metav1.ConditionTrue:
		summary.Reason = ready.Reason
		summary.Message = ready.Message
	}
	return summary
}

// ShortRevision shortens the hash at the end of a revision, as Git does. It returns "-" for no revision.
func ShortRevision(revision string) string {
	const fullHash, shortHash = 40, 12
	if revision == "" {
		return "-"
	}
	hashStart := len(strings.TrimRight(revision, "0123456789abcdef"))
	if len(revision)-hashStart < fullHash {
		return revision
	}
	return revision[:hashStart+shortHash]
}
