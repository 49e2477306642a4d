package main

import (
	"context"
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// addProbes makes a replica ready once it could take over. It need not lead, or
// a rolling update would wait for ever.
func addProbes(ctx context.Context, mgr manager.Manager) error {
	subscriptions, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.Subscription{})
	if err != nil {
		return err
	}
	return errors.Join(
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("subscriptions", func(*http.Request) error {
			if !subscriptions.HasSynced() {
				return errors.New("not listed yet")
			}
			return nil
		}),
	)
}
