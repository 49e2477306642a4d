package receiver

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/notify/notice"
)

// Webhook is a notice as JSON. It is signed if the Secret has a token.
type Webhook struct {
	// ID is the same in every attempt, so that a receiver can drop a repeat.
	ID           string
	Subscription types.NamespacedName
	Notice       notice.Notice
}

// webhookBody is documented, so its fields must stay.
type webhookBody struct {
	ID           string              `json:"id"`
	Kind         v1alpha1.NoticeKind `json:"kind"`
	Time         time.Time           `json:"time"`
	Cluster      string              `json:"cluster,omitempty"`
	Namespace    string              `json:"namespace"`
	Subscription string              `json:"subscription"`
	Summary      string              `json:"summary"`
	Revision     string              `json:"revision"`
	Entry        int64               `json:"entry,omitempty"`
	Subject      string              `json:"subject,omitempty"`
	Author       string              `json:"author,omitempty"`
	Changes      *v1alpha1.Changes   `json:"changes,omitempty"`
	Reason       string              `json:"reason,omitempty"`
	Message      string              `json:"message,omitempty"`
	From         string              `json:"from,omitempty"`
	Automatic    bool                `json:"automatic,omitempty"`
}

func (w Webhook) request(to target) (request, error) {
	n := w.Notice
	prepared, err := post(to.address, webhookBody{
		ID:           w.ID,
		Kind:         n.Kind,
		Time:         n.Time.UTC().Truncate(time.Second),
		Cluster:      to.cluster,
		Namespace:    w.Subscription.Namespace,
		Subscription: w.Subscription.Name,
		Summary:      n.Summary(to.nameOf(w.Subscription)),
		Revision:     n.Revision,
		Entry:        n.Entry,
		Subject:      n.Subject,
		Author:       n.Author,
		Changes:      n.Changes,
		Reason:       n.Reason,
		Message:      n.Message,
		From:         n.From,
		Automatic:    n.Automatic,
	})
	if to.token != "" {
		mac := hmac.New(sha256.New, []byte(to.token))
		mac.Write(prepared.body)
		prepared.header.Set("X-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	return prepared, err
}
