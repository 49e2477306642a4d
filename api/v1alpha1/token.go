package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AgentToken says which token an edge's agent uses. The tokens are Secrets in the member's namespace on the hub.
type AgentToken struct {
	// SecretName names the token that the agent has stored and uses.
	SecretName string `json:"secretName"`
	// Since is when the hub first saw the agent use it.
	Since metav1.Time `json:"since"`
	// Offer is set during a renewal.
	// +optional
	Offer *TokenOffer `json:"offer,omitempty"`
}

// TokenOffer is a new token that the agent has not begun to use.
type TokenOffer struct {
	// SecretName names the token.
	SecretName string `json:"secretName"`
	// Time is when it was offered.
	Time metav1.Time `json:"time"`
}
