package webhook

import (
	"context"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/flight"
	"github.com/tplsync/tplsync/internal/controller/tenant"
	"github.com/tplsync/tplsync/internal/pipeline/account"
	"github.com/tplsync/tplsync/internal/source/transport"
	"github.com/tplsync/tplsync/internal/status"
)

const (
	tokenKey = "token"
	// tokenLifetime is how long a token, or the lack of one, is remembered. Anyone can send an
	// event, so this is what bounds the requests to the API server.
	tokenLifetime = 10 * time.Second

	reasonWebhookFailed = "WebhookFailed"
)

// tokens reads the Secrets that webhooks name.
type tokens struct {
	accounts tenant.Accounts
	events   events.EventRecorder
	known    *cache.Expiring
	reads    flight.Group[string]
}

func newTokens(accounts tenant.Accounts, recorder events.EventRecorder) *tokens {
	return &tokens{accounts: accounts, events: recorder, known: cache.NewExpiring()}
}

// of implements tokenFunc.
func (t *tokens) of(ctx context.Context, sub *v1alpha1.Subscription) string {
	if ctx.Err() != nil {
		return ""
	}
	// The key has the account, because another account may lack the right to read the Secret.
	key := path.Join(sub.Namespace, sub.Spec.Webhook.SecretRef.Name, t.accounts.Name(sub))
	// A sender that hangs up must not cancel the read, or it could cause one read after another.
	token, _ := t.reads.Do(context.WithoutCancel(ctx), key, func(ctx context.Context) (string, error) {
		if known, found := t.known.Get(key); found {
			return known.(string), nil
		}
		token, err := t.read(ctx, sub)
		if err != nil {
			t.events.Eventf(sub, nil, corev1.EventTypeWarning, reasonWebhookFailed, "Verify", "%s", status.Clip("A push event cannot be verified: "+err.Error()))
		}
		t.known.Set(key, token, tokenLifetime)
		return token, nil
	})
	return token
}

func (t *tokens) read(ctx context.Context, sub *v1alpha1.Subscription) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	name := sub.Spec.Webhook.SecretRef.Name
	secret, err := account.Read(ctx, t.accounts.Config(sub), sub.Namespace, v1alpha1.ValuesSecret, name)
	if err != nil {
		return "", err
	}
	token := transport.Credentials(secret.Keys).Text(tokenKey)
	if token == "" {
		return "", fmt.Errorf("the Secret %s has no value under the key %q", name, tokenKey)
	}
	return token, nil
}
