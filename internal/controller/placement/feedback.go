package placement

import (
	"fmt"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet/feedback"
)

// summarizeFeedback sums up what the selected members last reported.
func summarizeFeedback(s *plan.Snapshot) []v1alpha1.FeedbackSummary {
	rules := s.Subscription.Spec.Feedback
	if len(rules) == 0 {
		return nil
	}
	var members []feedback.Member
	for _, m := range s.Selected() {
		if m.HasLiveDelivery() {
			members = append(members, feedback.Member{Name: m.Name(), Delivery: m.Delivery})
		}
	}
	return feedback.Summarize(rules, members)
}

// feedbackWarnings has one line for all the members whose agents cannot report feedback.
func feedbackWarnings(s *plan.Snapshot) []string {
	if len(s.Subscription.Spec.Feedback) == 0 {
		return nil
	}
	var old []string
	for _, m := range s.Selected() {
		if m.Deliverer == plan.OldDeliverer {
			old = append(old, m.Name())
		}
	}
	if len(old) == 0 {
		return nil
	}
	warning := old[0] + ": its agent is too old to report feedback; upgrade the agent"
	if len(old) > 1 {
		warning += fmt.Sprintf(" (and %d more)", len(old)-1)
	}
	return []string{warning}
}
