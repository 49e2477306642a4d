// Package agenttoken renews the token with which an edge's agent reaches the hub.
//
//  1. The agent's Keeper stores its token on the member, and then names it in each heartbeat.
//  2. When that token is due, the hub's issuer creates another, and names it on the heartbeat's Lease.
//  3. The Keeper reads the new token, tries it, stores it, and then names it in its heartbeats.
//  4. The issuer deletes every other token in the member's namespace.
//
// No token expires, and the issuer deletes tokens only after it has seen that the one which
// the agent has stored still exists. So no absence, kill or lost answer locks an edge out.
//
// On the hub it touches only the members' namespaces and status.token. On a member it touches one Secret.
package agenttoken

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

// offerLife is how long an agent has to take an offer. A new offer follows, so that a damaged one cannot stop the renewals.
const offerLife = time.Hour

// facts is what the hub knows about an edge that is in contact.
type facts struct {
	// status is nil until the agent has named a token.
	status *v1alpha1.AgentToken
	// inUse is the Secret that the last heartbeat names, and onLease the offer that the agent is shown.
	inUse, onLease string
	// period is how long a token is used, or 0 for ever.
	period time.Duration
	now    time.Time
}

// action is the issuer's next step.
type action int

const (
	wait action = iota
	// adopt records the first token that an agent names. Its period starts then, and not at its
	// creation, so an agent that was just upgraded can still go back to a release that does not renew.
	adopt
	// revoke deletes all tokens but the one in use, and then records that one.
	revoke
	// reserve records the name of the next token, so that an offer that is repeated creates no second token.
	reserve
	// offer creates the reserved token, and shows it to the agent.
	offer
	// withdraw takes a finished offer off the Lease.
	withdraw
)

func (f facts) action() action {
	switch {
	case f.inUse == "":
		return wait
	case f.status == nil:
		return adopt
	case f.status.SecretName != f.inUse:
		return revoke
	case f.needsNewOffer():
		return reserve
	case f.onLease == offeredName(f.status):
		return wait
	case f.status.Offer == nil:
		return withdraw
	}
	return offer
}

func (f facts) needsNewOffer() bool {
	if f.period == 0 {
		return false
	}
	if f.status.Offer != nil {
		return f.now.Sub(f.status.Offer.Time.Time) >= offerLife
	}
	return f.now.Sub(f.status.Since.Time) >= f.period
}

// recorded returns the status after adopt or revoke.
func (f facts) recorded() *v1alpha1.AgentToken {
	return &v1alpha1.AgentToken{SecretName: f.inUse, Since: metav1.NewTime(f.now)}
}

// reserved returns the status after reserve.
func (f facts) reserved() *v1alpha1.AgentToken {
	status := f.status.DeepCopy()
	status.Offer = &v1alpha1.TokenOffer{SecretName: fleet.NewTokenSecretName(), Time: metav1.NewTime(f.now)}
	return status
}

func offeredName(status *v1alpha1.AgentToken) string {
	if status.Offer == nil {
		return ""
	}
	return status.Offer.SecretName
}
