package member

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/delivery"
	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/render"
)

const secretIndex = "spec.kubeconfigSecretRef.name"

// PushOptions says which members a manager pushes to, and how.
type PushOptions struct {
	// Namespace is the manager's own. The kubeconfigs are in it on the hub, and the records on each member.
	Namespace string
	// Shard is the value of the members' shard label, or empty for those without it.
	Shard     string
	Heartbeat time.Duration
	// Renderer renders the charts of all these members.
	Renderer *render.Renderer
}

// pusher runs a delivery.Member for each member that this manager pushes to.
type pusher struct {
	options PushOptions
	cache   client.Reader
	hub     client.Client
	// running is keyed by the member's name. The manager waits for it at shutdown, and so
	// keeps its leader lease until every member's records are unlocked.
	running *runner.Group[string]

	mu          sync.Mutex
	connections map[string]*connection
}

// connection is what was made from one member's kubeconfig.
type connection struct {
	memberUID  types.UID
	kubeconfig []byte
	// secretVersion is the resourceVersion at which the kubeconfig was last read.
	secretVersion string
	// member is nil if the kubeconfig cannot be used.
	member *delivery.Member
}

// AddPush runs the controller that delivers to the members in push mode.
func AddPush(ctx context.Context, mgr manager.Manager, options PushOptions) error {
	hub, err := fleet.NewHubClient(mgr.GetConfig())
	if err != nil {
		return err
	}
	p := &pusher{
		options:     options,
		cache:       mgr.GetClient(),
		hub:         hub,
		running:     runner.NewGroup[string](klog.NewContext(ctx, klog.Background())),
		connections: map[string]*connection{},
	}
	if err := mgr.Add(p.running); err != nil {
		return err
	}
	err = mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.MemberCluster{}, secretIndex, func(object client.Object) []string {
		if ref := object.(*v1alpha1.MemberCluster).Spec.KubeconfigSecretRef; ref != nil {
			return []string{ref.Name}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("watching MemberClusters (is their CRD installed?): %w", err)
	}
	return builder.ControllerManagedBy(mgr).
		Named("push").
		For(&v1alpha1.MemberCluster{}).
		Watches(&v1alpha1.Delivery{}, byNamespace(client.Object.GetNamespace)).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(p.usersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(p)
}

// usersOf returns the members whose kubeconfig is in a Secret.
func (p *pusher) usersOf(ctx context.Context, secret client.Object) []reconcile.Request {
	if secret.GetNamespace() != p.options.Namespace {
		return nil
	}
	var members v1alpha1.MemberClusterList
	_ = p.cache.List(ctx, &members, client.MatchingFields{secretIndex: secret.GetName()}) // A cache that has synced cannot fail.
	var requests []reconcile.Request
	for _, member := range members.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: member.Name}})
	}
	return requests
}

// Reconcile makes no request to a member, so a slow member delays no other.
func (p *pusher) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var member v1alpha1.MemberCluster
	if err := p.cache.Get(ctx, req.NamespacedName, &member); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if !p.pushesTo(&member) {
		p.disconnect(req.Name)
		return reconcile.Result{}, nil
	}
	conn, err := p.ensureConnection(ctx, &member)
	if err != nil || conn.member == nil {
		return reconcile.Result{}, err
	}
	var deliveries v1alpha1.DeliveryList
	if err := p.cache.List(ctx, &deliveries, client.InNamespace(member.Status.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	conn.member.SetDeliveries(deliveries.Items)
	return reconcile.Result{}, nil
}

func (p *pusher) pushesTo(member *v1alpha1.MemberCluster) bool {
	return member.Spec.Mode == v1alpha1.ModePush &&
		member.Labels[v1alpha1.LabelShard] == p.options.Shard &&
		member.DeletionTimestamp == nil &&
		member.Status.Namespace != ""
}

// ensureConnection returns the member's connection, and replaces it if the kubeconfig has changed.
func (p *pusher) ensureConnection(ctx context.Context, member *v1alpha1.MemberCluster) (*connection, error) {
	key := client.ObjectKey{Namespace: p.options.Namespace, Name: member.Spec.KubeconfigSecretRef.Name}
	cached := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	if err := p.cache.Get(ctx, key, cached); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	conn := p.connectionOf(member)
	if conn != nil && conn.secretVersion == cached.ResourceVersion {
		return conn, nil
	}

	var secret corev1.Secret
	getErr := p.hub.Get(ctx, key, &secret)
	if client.IgnoreNotFound(getErr) != nil {
		return nil, getErr
	}
	kubeconfig := secret.Data[fleet.KubeconfigKey]
	if conn != nil && conn.member != nil && bytes.Equal(conn.kubeconfig, kubeconfig) {
		conn.secretVersion = secret.ResourceVersion
		return conn, nil
	}

	p.disconnect(member.Name)
	started, problem := p.start(member.Name, kubeconfig)
	if apierrors.IsNotFound(getErr) {
		problem = errors.New("does not exist")
	}
	if problem != nil {
		if err := p.reportUnusable(ctx, member.Name, fmt.Sprintf("the kubeconfig in Secret %s %v", key, problem)); err != nil {
			return nil, err
		}
	}
	conn = &connection{memberUID: member.UID, kubeconfig: kubeconfig, secretVersion: secret.ResourceVersion, member: started}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections[member.Name] = conn
	return conn, nil
}

// connectionOf returns nil if there is no connection, or only that of a deleted member with the same name.
func (p *pusher) connectionOf(member *v1alpha1.MemberCluster) *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	conn := p.connections[member.Name]
	if conn == nil || conn.memberUID != member.UID {
		return nil
	}
	return conn
}

// disconnect stops delivering to a member, and waits until that has ended.
func (p *pusher) disconnect(name string) {
	p.running.Stop(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.connections, name)
}

// start begins to deliver to a member. Its error says what is wrong with the kubeconfig.
func (p *pusher) start(name string, kubeconfig []byte) (*delivery.Member, error) {
	cluster, closeConnections, err := connect(kubeconfig)
	if err != nil {
		return nil, err
	}
	member, err := delivery.New(delivery.Options{
		Name:             name,
		Hub:              p.hub,
		Cluster:          cluster,
		Namespace:        p.options.Namespace,
		Heartbeat:        p.options.Heartbeat,
		Renderer:         p.options.Renderer,
		CloseConnections: closeConnections,
		KubeconfigDigest: fleet.KubeconfigDigest(kubeconfig),
	})
	if err != nil {
		return nil, errors.New("has no usable server")
	}
	p.running.Go(name, func(ctx context.Context) {
		defer closeConnections()
		member.Run(ctx)
	})
	return member, nil
}

// reportUnusable sends one heartbeat with a problem, which the member's status then shows.
func (p *pusher) reportUnusable(ctx context.Context, name, problem string) error {
	heartbeat := fleet.Heartbeat{Time: time.Now(), ValidFor: time.Second, Problem: problem, RendersCharts: true, ReportsDrift: true}
	return p.hub.Apply(ctx, heartbeat.Lease(name), fleet.FieldOwner, client.ForceOwnership)
}
