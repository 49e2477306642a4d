package delivery

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/collector"
	"github.com/tplsync/tplsync/internal/controller/diagnosis"
	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/controller/statesync"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// session is a synchronizer, and a worker for each Delivery. A new session starts whenever
// contact with the cluster is back, so that no old back-off or dead watch delays it.
// Resuming from the records rewrites nothing. Member.mu guards a session.
type session struct {
	options     Options
	engine      *synchronizer.Synchronizer
	heartbeater *heartbeater
	workers     map[synchronizer.Host]*worker
	running     *runner.Group[synchronizer.Host]
}

func newSession(ctx context.Context, options Options, engine *synchronizer.Synchronizer, heartbeater *heartbeater) *session {
	return &session{
		options:     options,
		engine:      engine,
		heartbeater: heartbeater,
		workers:     map[synchronizer.Host]*worker{},
		running:     runner.NewGroup[synchronizer.Host](ctx),
	}
}

// assign gives each Delivery to its worker, and cancels the workers that are left without one.
func (s *session) assign(deliveries []v1alpha1.Delivery) {
	assigned := map[synchronizer.Host]bool{}
	for i := range deliveries {
		d := &deliveries[i]
		host := fleet.Host(d)
		if d.Name != fleet.DeliveryName(host) {
			continue // A copy under another name would compete with the original for the host.
		}
		assigned[host] = true
		if w, ok := s.workers[host]; ok {
			w.setDelivery(d)
		} else {
			s.startWorker(host, d)
		}
	}
	for host := range s.workers {
		if !assigned[host] {
			s.running.Cancel(host)
			delete(s.workers, host)
		}
	}
}

func (s *session) startWorker(host synchronizer.Host, d *v1alpha1.Delivery) {
	w := newWorker(d)
	s.workers[host] = w
	s.running.Go(host, func(ctx context.Context) {
		ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("subscription", host))
		stateSyncer := statesync.New(ctx, statesync.Options{
			Member: s.options.Name, Host: host, Hub: s.options.Hub, Cluster: s.options.Cluster, Wake: w.loop.Wake,
		})
		defer stateSyncer.Stop()
		diagnoser := diagnosis.New(ctx, s.options.Cluster, s.engine, func(synchronizer.Host) { w.loop.Wake() })
		feedback := collector.New(ctx, collector.Options{
			Member: s.options.Name, Host: host, Cluster: s.options.Cluster, Engine: s.engine, Wake: w.loop.Wake,
		})
		defer feedback.Stop()
		driver := &hostDriver{engine: s.engine, host: host}
		r := &reconciler{
			driver: driver,
			state:  stateSyncer,
			applier: applier{
				driver:      driver,
				state:       stateSyncer,
				hub:         s.options.Hub,
				cluster:     s.options.Cluster,
				publishAPIs: s.heartbeater.publishAPIs,
				scalePaths:  s.heartbeater.scalePaths,
				charts:      chartRenderer{driver: driver, cluster: s.options.Cluster, renderer: s.options.Renderer},
				apis:        apiChecker{driver: driver, prober: s.heartbeater.prober},
			},
			remover:      remover{driver: driver, state: stateSyncer},
			diagnoser:    diagnoser,
			collector:    feedback,
			acknowledger: acknowledger{hub: s.options.Hub},
		}
		w.run(ctx, r)
	})
}

func (s *session) wake(host synchronizer.Host) {
	if w, ok := s.workers[host]; ok {
		w.loop.Wake()
	}
}

func (s *session) invalidateCaches() {
	for _, w := range s.workers {
		w.invalidateCache()
	}
}
