package plan

import "github.com/tplsync/tplsync/api/v1alpha1"

// feedbackFor returns the feedback rules that a member's Delivery should have. They pass no
// gate and follow no rollout, because they change no object.
func feedbackFor(s *Snapshot, m *Member) []v1alpha1.FeedbackRule {
	var sent []v1alpha1.FeedbackRule
	if m.Delivery != nil {
		sent = m.Delivery.Spec.Feedback
	}
	switch {
	case m.Deliverer == OldDeliverer || m.LacksSecrets:
		return nil
	case m.Deliverer == UnknownDeliverer || s.Frozen.Reason == v1alpha1.ReasonInvalidSpec:
		return sent
	case m.Delivery != nil && !m.Unreachable().IsZero():
		// It could not acknowledge new rules, and a rollout would then count it as failed.
		return sent
	}
	return s.Subscription.Spec.Feedback
}
