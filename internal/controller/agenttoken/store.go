package agenttoken

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	storePrefix = "tplsync-hub-tokens-"
	storeKey    = "tokens"
	// keptTokens is how many tokens are stored. A hub that is restored from a backup knows only an earlier one.
	keptTokens = 64
)

// store is the Secret on the member that has the agent's tokens, the one in use first. It is not
// among the agent's manifests, so applying or healing those does not bring an old token back.
type store struct {
	member client.Client
	// secret is as it was last read or written. Its resourceVersion is empty if it does not exist.
	secret *corev1.Secret
}

func loadStore(ctx context.Context, member client.Client, key client.ObjectKey) (*store, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if err := member.Get(ctx, key, secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading the agent's tokens from the Secret %s: %w", key, fleet.Redact(err))
	}
	return &store{member: member, secret: secret}, nil
}

func (s *store) tokens() []string { return strings.Fields(string(s.secret.Data[storeKey])) }

// putFirst makes no request if the token is first already.
func (s *store) putFirst(ctx context.Context, token string) error {
	tokens := withFirst(s.tokens(), token)
	if slices.Equal(tokens, s.tokens()) {
		return nil
	}
	secret := s.secret.DeepCopy()
	secret.Data = map[string][]byte{storeKey: []byte(strings.Join(tokens, "\n"))}
	var err error
	if secret.ResourceVersion == "" {
		err = s.member.Create(ctx, secret)
	} else {
		err = s.member.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("storing the agent's token in the Secret %s: %w", client.ObjectKeyFromObject(secret), fleet.Redact(err))
	}
	s.secret = secret
	return nil
}

// withFirst moves or adds a token to the front, and drops the oldest beyond keptTokens.
func withFirst(tokens []string, first string) []string {
	result := []string{first}
	for _, token := range tokens {
		if token != first && len(result) < keptTokens {
			result = append(result, token)
		}
	}
	return result
}
