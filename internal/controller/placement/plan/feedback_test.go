package plan

import (
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

func TestNewFeedbackRulesPassTheGateAndSendNoPayload(t *testing.T) {
	isOffline := func(m *Member) { m.Cluster.Status.Conditions = nil }
	for name, tc := range map[string]struct {
		deliverer Deliverer
		traits    []trait
		frozen    string
		want      string
		wantRule  string
	}{
		"current":     {deliverer: CurrentDeliverer, want: "a: update", wantRule: "edited"},
		"suspended":   {deliverer: CurrentDeliverer, frozen: v1alpha1.ReasonSuspended, want: "a: update", wantRule: "edited"},
		"invalid":     {deliverer: CurrentDeliverer, frozen: v1alpha1.ReasonInvalidSpec, wantRule: "sent"},
		"unreachable": {deliverer: CurrentDeliverer, traits: []trait{isOffline}, wantRule: "sent"},
		"unknown":     {deliverer: UnknownDeliverer, wantRule: "sent"},
		"old":         {deliverer: OldDeliverer, want: "a: update"},
		"upgraded":    {deliverer: CurrentDeliverer, traits: []trait{func(m *Member) { m.LacksSecrets = true }}, want: "a: update"},
	} {
		m := member("a", append([]trait{selected, has("new"), done}, tc.traits...)...)
		m.Deliverer = tc.deliverer
		m.Delivery.Spec.Feedback = []v1alpha1.FeedbackRule{{Name: "sent"}}
		s := snapshot(closedGate, m)
		s.Frozen = status.NotReady{Reason: tc.frozen}
		s.Subscription.Spec.Feedback = []v1alpha1.FeedbackRule{{Name: "edited"}}

		p := Deliveries(s)
		var gotRule string
		for _, rule := range p.Changes[0].Amend(m.Delivery.Spec).Feedback {
			gotRule += rule.Name
		}
		if writes(p) != tc.want || gotRule != tc.wantRule {
			t.Errorf("%s: got %q with the rule %q, want %q with %q", name, writes(p), gotRule, tc.want, tc.wantRule)
		}
	}
}
