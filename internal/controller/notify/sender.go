package notify

import (
	"context"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/limit"
	"github.com/tplsync/tplsync/internal/controller/notify/receiver"
	"github.com/tplsync/tplsync/internal/controller/tenant"
	"github.com/tplsync/tplsync/internal/pipeline/account"
	"github.com/tplsync/tplsync/internal/source/transport"
)

// maxRequests bounds the requests under way with one Secret, which many Subscriptions may share.
const maxRequests = 4

// sender makes single attempts to deliver.
type sender struct {
	accounts tenant.Accounts
	network  transport.Network
	requests *limit.PerNamespace
}

func newSender(accounts tenant.Accounts) sender {
	return sender{accounts: accounts, network: transport.NewNetwork(), requests: limit.NewPerNamespace(maxRequests)}
}

// send reads the Secret at each attempt, so a corrected one takes effect at once.
func (s sender) send(ctx context.Context, d delivery) error {
	release, err := s.requests.Acquire(ctx, d.sub.Namespace+"/"+d.to.SecretRef.Name)
	if err != nil {
		return err
	}
	defer release()
	secret, err := account.Read(ctx, s.accounts.Config(d.sub), d.sub.Namespace, v1alpha1.ValuesSecret, d.to.SecretRef.Name)
	if err != nil {
		return err
	}
	return receiver.Send(ctx, s.network, secret.Keys, d.message)
}
