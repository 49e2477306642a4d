// Package delivery carries out one member's Deliveries, and acknowledges them.
// The hub runs a Member for each cluster that it pushes to, and an agent runs one
// for its own cluster. The code is the same for both.
//
// On the hub it touches nothing outside the member's namespace.
package delivery

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/agenttoken"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/kube/celhealth"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// health is shared, so that an expression is compiled once for the whole fleet.
var health = celhealth.New()

// Options says where a Member works.
type Options struct {
	// Name is the name of the MemberCluster.
	Name string
	// Hub must not read from a cache.
	Hub client.Client
	// Cluster reaches the member's API server.
	Cluster *rest.Config
	// Namespace is where the records are on the member.
	Namespace string
	// Heartbeat is the interval between heartbeats.
	Heartbeat time.Duration
	// Renderer renders the charts.
	Renderer *render.Renderer
	// CloseConnections, if set, is called after the cluster has stopped answering.
	CloseConnections func()
	// HubContactChanged, if set, is called when contact with the hub is lost, and when it is back.
	HubContactChanged func()
	// KubeconfigDigest is sent with each heartbeat of a pushed member.
	KubeconfigDigest string

	// keeper is set for an agent that renews its token.
	keeper *agenttoken.Keeper
}

// Member delivers to one cluster.
type Member struct {
	options     Options
	heartbeater *heartbeater

	mu         sync.Mutex
	deliveries []v1alpha1.Delivery
	// hasDeliveries is set by the first call of SetDeliveries.
	hasDeliveries bool
	// session is nil while the cluster does not answer.
	session *session
}

// New returns a Member that makes no request until Run.
func New(options Options) (*Member, error) {
	heartbeater, err := newHeartbeater(options)
	if err != nil {
		return nil, err
	}
	return &Member{options: options, heartbeater: heartbeater}, nil
}

// SetDeliveries replaces the member's Deliveries. The caller must not change them afterwards.
// The objects of a Delivery that has disappeared are still healed: only spec.remove deletes.
func (m *Member) SetDeliveries(deliveries []v1alpha1.Delivery) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deliveries = deliveries
	m.hasDeliveries = true
	if m.session != nil {
		m.session.assign(deliveries)
	}
}

// InvalidateCache drops all that is remembered of the hub. Call it if events may have been missed.
func (m *Member) InvalidateCache() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session != nil {
		m.session.invalidateCaches()
	}
}

// Run works until ctx ends.
func (m *Member) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("member", m.options.Name))
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { m.heartbeater.run(ctx) })
	for m.heartbeater.prober.awaitContact(ctx) {
		m.serveUntilContactIsLost(ctx)
		if m.options.CloseConnections != nil {
			m.options.CloseConnections()
		}
	}
}

func (m *Member) serveUntilContactIsLost(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.serve(ctx); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot start the member's synchronizer")
		}
	})
	running.Go(func() { m.heartbeater.room.Run(ctx) })
	m.heartbeater.prober.awaitLoss(ctx)
	cancel()
	running.Wait()
}

// serve runs one session until ctx ends.
func (m *Member) serve(ctx context.Context) error {
	engine, err := synchronizer.New(m.options.Cluster, synchronizer.Options{
		ID:        fleet.SynchronizerID(m.options.Name),
		Namespace: m.options.Namespace,
		Hooks: extension.Hooks{
			Health:   health,
			Reporter: extension.ReporterFunc(m.statusChanged),
			Prune:    extension.PruneGateFunc(m.gatePrunes),
		},
		// Discovery can be rare, because each resync looks for the kinds that an order waits for.
		DiscoveryInterval: rediscoverEvery,
		ResyncInterval:    time.Minute,
	})
	if err != nil {
		return err
	}
	s := newSession(ctx, m.options, engine, m.heartbeater)
	defer s.running.Shutdown()
	m.setSession(s)
	defer m.setSession(nil)
	return engine.Start(ctx)
}

func (m *Member) setSession(s *session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.session = s
	if s != nil {
		s.assign(m.deliveries)
	}
}

// statusChanged is the synchronizer's reporter.
func (m *Member) statusChanged(_ context.Context, changed report.Status) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session != nil {
		m.session.wake(changed.Host)
	}
	return nil
}

// gatePrunes is the synchronizer's prune gate. After a restart it blocks every prune until
// the Deliveries are known, because the record does not store spec.holdPrunes.
func (m *Member) gatePrunes(_ context.Context, prune extension.Prune) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := fleet.DeliveryName(prune.Host)
	blocked := slices.ContainsFunc(m.deliveries, func(d v1alpha1.Delivery) bool { return d.Name == name && d.Spec.HoldPrunes })
	if m.hasDeliveries && !blocked {
		return nil
	}
	return slices.Repeat([]string{"not deleted until the hub has made sure that it has not moved to another Subscription"}, len(prune.Orphans))
}
