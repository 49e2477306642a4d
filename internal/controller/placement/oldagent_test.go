package placement

import (
	"slices"
	"strings"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/pipeline"
)

func TestAnOldAgentIsWarnedAboutOrRefused(t *testing.T) {
	withSecrets := pipeline.Output{Secrets: []string{"hunter2"}}

	sent, err := adaptForOldAgent(withSecrets, v1alpha1.SubscriptionSpec{})
	if err != nil || sent.Secrets != nil || !slices.Equal(sent.Notes, []string{oldAgentSecretsNote}) {
		t.Errorf("for a chart's values: got %+v, %v", sent, err)
	}
	for want, spec := range map[string]v1alpha1.SubscriptionSpec{
		"too old to mask": {Decryption: &v1alpha1.Decryption{}},
		"state[0].target": {State: []v1alpha1.StateRule{{Target: v1alpha1.Selector{Kind: "Network", Namespace: "edge"}}}},
	} {
		if _, err := adaptForOldAgent(withSecrets, spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnAgentThatWouldHealIsNotSentThePolicyReport(t *testing.T) {
	for name, tc := range map[string]struct {
		member plan.Member
		policy v1alpha1.DriftPolicy
		want   string
	}{
		"an agent that reports":        {plan.Member{Deliverer: plan.CurrentDeliverer, ReportsDrift: true}, v1alpha1.DriftReport, ""},
		"an agent that renders only":   {plan.Member{Deliverer: plan.CurrentDeliverer}, v1alpha1.DriftReport, v1alpha1.ReasonDeliveryFailed},
		"an agent with no heartbeat":   {plan.Member{}, v1alpha1.DriftReport, v1alpha1.ReasonUnreachable},
		"an old agent that is to heal": {plan.Member{Deliverer: plan.OldDeliverer}, v1alpha1.DriftHeal, ""},
	} {
		if got := checkDriftPolicy(&tc.member, tc.policy).Reason; got != tc.want {
			t.Errorf("%s: the reason is %q, want %q", name, got, tc.want)
		}
	}
}
