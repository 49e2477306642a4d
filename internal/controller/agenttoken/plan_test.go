package agenttoken

import (
	"slices"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func TestAction(t *testing.T) {
	const period = 24 * time.Hour
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	used := func(age time.Duration) *v1alpha1.AgentToken {
		return &v1alpha1.AgentToken{SecretName: "old", Since: metav1.NewTime(now.Add(-age))}
	}
	offered := func(age time.Duration) *v1alpha1.AgentToken {
		status := used(period + age)
		status.Offer = &v1alpha1.TokenOffer{SecretName: "new", Time: metav1.NewTime(now.Add(-age))}
		return status
	}
	for name, test := range map[string]struct {
		facts facts
		want  action
	}{
		"an agent that does not renew":   {facts{status: used(100 * period), period: period}, wait},
		"the first token":                {facts{inUse: "old", period: period}, adopt},
		"before the period ends":         {facts{status: used(period - time.Second), inUse: "old", period: period}, wait},
		"when it ends":                   {facts{status: used(period), inUse: "old", period: period}, reserve},
		"with renewals off":              {facts{status: used(100 * period), inUse: "old"}, wait},
		"a reserved token":               {facts{status: offered(0), inUse: "old", period: period}, offer},
		"a Lease with an earlier offer":  {facts{status: offered(0), inUse: "old", onLease: "earlier", period: period}, offer},
		"an offer that is not taken yet": {facts{status: offered(0), inUse: "old", onLease: "new", period: period}, wait},
		"an offer that was not taken":    {facts{status: offered(offerLife), inUse: "old", onLease: "new", period: period}, reserve},
		"an offer that is taken late":    {facts{status: offered(period), inUse: "new", onLease: "new", period: period}, revoke},
		"a token from another join":      {facts{status: used(0), inUse: "joined", period: period}, revoke},
		"a finished offer on the Lease":  {facts{status: used(0), inUse: "old", onLease: "old", period: period}, withdraw},
	} {
		test.facts.now = now
		if got := test.facts.action(); got != test.want {
			t.Errorf("%s: got action %d, want %d", name, got, test.want)
		}
	}
}

func TestTheStoreKeepsTheLatestTokensOnce(t *testing.T) {
	var tokens []string
	for i := range keptTokens + 10 {
		tokens = withFirst(tokens, strconv.Itoa(i))
	}
	if len(tokens) != keptTokens || tokens[keptTokens-1] != "10" {
		t.Fatalf("got %v", tokens)
	}
	want := slices.Concat([]string{"10"}, tokens[:keptTokens-1])
	if got := withFirst(tokens, "10"); !slices.Equal(got, want) {
		t.Errorf("after a return to the oldest: got %v, want %v", got, want)
	}
}
