// Package tenant says whose rights a Subscription acts with. Whatever the
// service reads on a Subscription's behalf, it reads through Config.
package tenant

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/pipeline"
)

// Accounts maps Subscriptions to the accounts that they act as.
type Accounts struct {
	// Manager is the manager's own access.
	Manager *rest.Config
	// Namespace is the manager's, and the only one whose Subscriptions may be privileged.
	Namespace string
	// Kinds maps the kinds of the manager's cluster to resources.
	Kinds meta.RESTMapper
}

// Name returns the ServiceAccount in the Subscription's namespace, or "" for the manager's own rights.
func (a Accounts) Name(sub *v1alpha1.Subscription) string {
	return pipeline.AccountOf(sub, a.Namespace)
}

// Config returns access as the Subscription's account. Clients made from it
// share the manager's connections.
func (a Accounts) Config(sub *v1alpha1.Subscription) *rest.Config {
	config := rest.CopyConfig(a.Manager)
	if name := a.Name(sub); name != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(sub.Namespace, name)}
	}
	return config
}
