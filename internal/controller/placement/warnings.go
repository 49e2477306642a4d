package placement

import (
	"fmt"
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/status"
)

// placementWarnings says what the placement asks for in vain.
func placementWarnings(s *plan.Snapshot) []string {
	placement := s.Subscription.Spec.Placement
	switch {
	case !s.Unmoved.IsZero():
		return slices.Concat([]string{s.Unmoved.Message}, s.Schedule.Notes) // Another cause may hide it in the conditions.
	case s.Schedule != nil:
		return slices.Concat(s.Schedule.Notes, weightWarnings(s))
	case placement.Failover == nil || placement.Count > 0 || placement.Replicas != nil:
		return nil
	case s.HasState():
		return []string{"placement.failover has no effect: a Subscription with state never fails over by itself; change placement.cluster to migrate it"}
	}
	return []string{"placement.failover has no effect without placement.count or placement.replicas"}
}

func weightWarnings(s *plan.Snapshot) []string {
	if s.Schedule.Policy.Divide != v1alpha1.DivideWeighted || len(s.Schedule.Weights) == 0 {
		return nil
	}
	for _, weight := range s.Schedule.Weights {
		if weight > 0 {
			return nil
		}
	}
	return []string{"placement.replicas.weights gives none of the members a weight, so they get equal shares"}
}

// tooFewMembers says that the count is not met.
func tooFewMembers(s *plan.Snapshot) status.NotReady {
	if s.Schedule == nil || len(s.Schedule.Members) >= int(s.Schedule.Policy.Count) {
		return status.NotReady{}
	}
	message := fmt.Sprintf("placement.count is %d, but only %d can be chosen; a member has to match, admit this namespace, and not be cordoned",
		s.Schedule.Policy.Count, len(s.Schedule.Members))
	return status.Progressing(v1alpha1.ReasonNoMembers, message)
}
