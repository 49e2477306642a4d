package preview

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/kube/celhealth"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// probeTimeout is how long a member has to answer.
const probeTimeout = 10 * time.Second

// cluster is one whose records and objects the engine can look at.
type cluster struct {
	config *rest.Config
	engine *synchronizer.Synchronizer
	// accounts has a function for each user's name, which tries once to impersonate it.
	accounts sync.Map
}

func newCluster(config *rest.Config, id, recordNamespace string) (*cluster, error) {
	options := synchronizer.Options{ID: id, Namespace: recordNamespace, OneShot: true}
	options.Hooks.Health = celhealth.New()
	engine, err := synchronizer.New(config, options)
	return &cluster{config: config, engine: engine}, err
}

// as returns access as a ServiceAccount, or nil if the caller may not impersonate it.
func (c *cluster) as(ctx context.Context, namespace, account string) (*rest.Config, error) {
	if c.config.Impersonate.UserName != "" {
		return nil, nil // A request can impersonate only one user.
	}
	user := serviceaccount.MakeUsername(namespace, account)
	try, _ := c.accounts.LoadOrStore(user, sync.OnceValues(func() (*rest.Config, error) { return c.impersonate(ctx, user) }))
	return try.(func() (*rest.Config, error))()
}

func (c *cluster) impersonate(ctx context.Context, user string) (*rest.Config, error) {
	config := rest.CopyConfig(c.config)
	config.Impersonate.UserName = user
	err := probe(ctx, config)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return config, err
}

// probe asks for the server's version, which every user may.
func probe(ctx context.Context, config *rest.Config) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return server.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
}

// hub is the manager's own cluster.
type hub struct {
	*cluster
	client           client.Reader
	managerNamespace string
	// listedNamespace is set if only its Subscriptions could be listed.
	listedNamespace string
	// members has a function for each member's name, which connects once.
	members sync.Map
}

func newHub(options Options) (*hub, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	reader, err := client.New(options.Cluster, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	own, err := newCluster(options.Cluster, mark.ManagerID, options.ManagerNamespace)
	return &hub{cluster: own, client: reader, managerNamespace: options.ManagerNamespace}, err
}

// complete reads a node's present Subscription if it is in a namespace that was not listed. The hub may be nil.
func (h *hub) complete(ctx context.Context, n *node) error {
	if h == nil || n.was != nil || h.listedNamespace == "" || h.listedNamespace == n.key.Namespace {
		return nil
	}
	var present v1alpha1.Subscription
	if err := h.client.Get(ctx, n.key, &present); err != nil {
		return client.IgnoreNotFound(err)
	}
	n.was = &present
	n.sub = &present
	return nil
}

// notLiveError says why the engine cannot decide against a cluster. It names no member, so that those with one cause are shown once.
type notLiveError string

func (e notLiveError) Error() string { return string(e) }

// member connects to a member as the hub does.
func (h *hub) member(ctx context.Context, m *v1alpha1.MemberCluster) (*cluster, error) {
	connect, _ := h.members.LoadOrStore(m.Name, sync.OnceValues(func() (*cluster, error) { return h.connect(ctx, m) }))
	return connect.(func() (*cluster, error))()
}

func (h *hub) connect(ctx context.Context, m *v1alpha1.MemberCluster) (*cluster, error) {
	if m.Spec.Mode != v1alpha1.ModePush || m.Spec.KubeconfigSecretRef == nil {
		return nil, notLiveError("the member pulls its objects, and cannot be asked")
	}
	if meta.IsStatusConditionFalse(m.Status.Conditions, v1alpha1.ConditionReachable) {
		return nil, notLiveError("the hub cannot reach the member")
	}
	var secret corev1.Secret
	err := h.client.Get(ctx, client.ObjectKey{Namespace: h.managerNamespace, Name: m.Spec.KubeconfigSecretRef.Name}, &secret)
	switch {
	case apierrors.IsForbidden(err):
		return nil, notLiveError("you may not read the member's kubeconfig")
	case apierrors.IsNotFound(err):
		return nil, notLiveError("the member's kubeconfig is missing")
	case err != nil:
		return nil, fmt.Errorf("reading the member's kubeconfig: %w", err)
	}
	config, err := fleet.ParseKubeconfig(secret.Data[fleet.KubeconfigKey])
	if err != nil {
		return nil, notLiveError("the member's kubeconfig " + err.Error())
	}
	config.QPS = h.config.QPS
	config.UserAgent = h.config.UserAgent
	if err := probe(ctx, config); err != nil {
		return nil, notLiveError("the member does not answer from here")
	}
	return newCluster(config, fleet.SynchronizerID(m.Name), h.managerNamespace)
}
