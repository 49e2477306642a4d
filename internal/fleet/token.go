package fleet

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	// AgentAccount names an agent's ServiceAccount, Role and RoleBinding in its member's namespace on the hub.
	AgentAccount = "agent"
	// AnnotationOfferedToken on a heartbeat's Lease names the Secret with the agent's next token.
	// The hub sets it, and the agent sees it in the answer to each heartbeat.
	AnnotationOfferedToken = "tplsync.io/offered-token"
)

// TokenClaims is what a ServiceAccount's token says about itself, if it is stored in a Secret.
// Such a token does not expire. It is valid while that Secret holds it and the account exists.
type TokenClaims struct {
	Namespace  string    `json:"kubernetes.io/serviceaccount/namespace"`
	Secret     string    `json:"kubernetes.io/serviceaccount/secret.name"`
	Account    string    `json:"kubernetes.io/serviceaccount/service-account.name"`
	AccountUID types.UID `json:"kubernetes.io/serviceaccount/service-account.uid"`
}

// ClaimsOf returns the zero value for any other kind of token. It checks no signature.
func ClaimsOf(token string) TokenClaims {
	parts := strings.SplitN(token, ".", 3)
	if len(parts) != 3 {
		return TokenClaims{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return TokenClaims{}
	}
	var claims TokenClaims
	if err := json.Unmarshal(payload, &claims); err != nil {
		return TokenClaims{}
	}
	return claims
}

// TokenIn returns the token that a Secret keeps valid, or "". Like the API server, it ignores the Secret's type.
func TokenIn(secret *corev1.Secret) string {
	token := string(secret.Data[corev1.ServiceAccountTokenKey])
	claims := ClaimsOf(token)
	if secret.DeletionTimestamp != nil || claims.Namespace != secret.Namespace || claims.Secret != secret.Name {
		return ""
	}
	return token
}

// NewTokenSecretName returns a name that no token has had. A token is computed from its Secret's
// name and its account, so a name that is used again makes a revoked token valid again.
func NewTokenSecretName() string { return AgentAccount + "-" + rand.String(10) }

// NewTokenSecret returns a Secret that the hub's token controller fills with a token for a member's agent.
// The account must not list it in its field "secrets": Kubernetes revokes such tokens if they go unused.
func NewTokenSecret(member, name string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   Namespace(member),
			Name:        name,
			Annotations: map[string]string{corev1.ServiceAccountNameKey: AgentAccount},
		},
		Type: corev1.SecretTypeServiceAccountToken,
	}
}
