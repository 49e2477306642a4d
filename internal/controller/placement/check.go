package placement

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/feedback"
	"github.com/tplsync/tplsync/internal/fleet/state"
)

// Check validates what the CRD cannot in a Subscription with a placement.
func Check(spec *v1alpha1.SubscriptionSpec) error {
	if _, err := metav1.LabelSelectorAsSelector(spec.Placement.ClusterSelector); err != nil {
		return fmt.Errorf("placement.clusterSelector: %w", err)
	}
	for i, patch := range spec.Patches {
		if _, err := metav1.LabelSelectorAsSelector(patch.ClusterSelector); err != nil {
			return fmt.Errorf("patches[%d].clusterSelector: %w", i, err)
		}
	}
	if division := spec.Placement.Replicas; division != nil {
		for i := range division.Weights {
			if _, err := metav1.LabelSelectorAsSelector(&division.Weights[i].ClusterSelector); err != nil {
				return fmt.Errorf("placement.replicas.weights[%d].clusterSelector: %w", i, err)
			}
		}
	}
	if rollout := spec.Placement.Rollout; rollout != nil {
		for i := range rollout.Groups {
			if _, err := metav1.LabelSelectorAsSelector(&rollout.Groups[i]); err != nil {
				return fmt.Errorf("placement.rollout.groups[%d]: %w", i, err)
			}
		}
	}
	if err := feedback.Check(spec.Feedback); err != nil {
		return err
	}
	_, err := state.Parse(spec.State, spec.TargetNamespace)
	return err
}
