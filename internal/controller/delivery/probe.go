package delivery

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/base/backoff"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/kube/capabilities"
	"github.com/tplsync/tplsync/internal/status"
)

const (
	// answerTimeout bounds a probe of the cluster, and a heartbeat.
	answerTimeout = 10 * time.Second
	// probeRetry is the pause after a first failed probe.
	probeRetry      = time.Second
	rediscoverEvery = 10 * time.Minute
)

// prober finds out whether the member's cluster answers, and what its version and APIs are.
type prober struct {
	cluster    *discovery.DiscoveryClient
	scalePaths scalePathReader
	interval   time.Duration
	// probed is called for each result that the hub should hear of. It must not block.
	probed func()
	// refreshing lets all of a member's charts share one discovery.
	refreshing sync.Mutex

	mu sync.Mutex
	// result is the next heartbeat, without its times.
	result fleet.Heartbeat
	// discovered is what result says of the cluster, as of discoveredAt.
	discovered   capabilities.Cluster
	discoveredAt time.Time
}

func newProber(config *rest.Config, interval time.Duration, probed func()) (*prober, error) {
	config = rest.CopyConfig(config)
	config.Timeout = time.Minute
	config.QPS = -1
	cluster, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	return &prober{cluster: cluster, scalePaths: scalePathReader{cluster: cluster.RESTClient()}, interval: interval, probed: probed}, nil
}

// awaitContact returns true once the cluster answers, or false when ctx ends.
func (p *prober) awaitContact(ctx context.Context) bool {
	retry := backoff.Policy{First: probeRetry, Max: p.interval}
	for failures := 1; ; failures++ {
		err := p.probe(ctx)
		if err == nil {
			return true
		}
		p.recordFailure(ctx, err)
		if !sleep(ctx, retry.Pause(failures)) {
			return false
		}
	}
}

// awaitLoss returns once the cluster has failed two probes in a row, or ctx has ended.
func (p *prober) awaitLoss(ctx context.Context) {
	for sleep(ctx, p.interval) {
		err := p.probe(ctx)
		if err != nil && sleep(ctx, probeRetry) {
			err = p.probe(ctx)
		}
		if err != nil {
			p.recordFailure(ctx, err)
			return
		}
	}
}

func (p *prober) probe(ctx context.Context) error {
	requestCtx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	version, err := p.cluster.ServerVersionWithContext(requestCtx)
	if err != nil && requestCtx.Err() != nil {
		return fmt.Errorf("no answer in %s", answerTimeout)
	}
	if err != nil {
		return err
	}
	if p.needsDiscovery(version.GitVersion) {
		if err := p.discover(ctx); err != nil {
			return err
		}
	}
	p.probed()
	return nil
}

func (p *prober) needsDiscovery(version string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.result.Problem != "" || p.result.Version != version || time.Since(p.discoveredAt) > rediscoverEvery
}

func (p *prober) discover(ctx context.Context) error {
	cluster, err := capabilities.Discover(ctx, p.cluster)
	if err != nil {
		return fmt.Errorf("discovering its kinds: %w", err)
	}
	paths, err := p.scalePaths.read(ctx, cluster)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result = fleet.Heartbeat{Version: cluster.Version, APIs: fleet.PackAPIs(cluster.APIs), Scalable: fleet.PackScalePaths(paths)}
	p.discovered = cluster
	p.discoveredAt = time.Now()
	return nil
}

// capabilities returns the cluster's version and APIs. It asks for them again if they are older than maxAge.
func (p *prober) capabilities(ctx context.Context, maxAge time.Duration) (capabilities.Cluster, error) {
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	if cluster, at := p.lastDiscovery(); time.Since(at) < maxAge {
		return cluster, nil
	}
	if err := p.discover(ctx); err != nil {
		return capabilities.Cluster{}, err
	}
	cluster, _ := p.lastDiscovery()
	return cluster, nil
}

func (p *prober) lastDiscovery() (capabilities.Cluster, time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.discovered, p.discoveredAt
}

func (p *prober) recordFailure(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.result.Problem == "" {
		klog.FromContext(ctx).Error(err, "The member's cluster does not answer")
	}
	p.result.Problem = status.Clip("its API server: " + err.Error())
	p.probed()
}

func (p *prober) lastResult() fleet.Heartbeat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.result
}

// sleep waits for about d. It returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(wait.Jitter(d, 0.1)):
		return true
	case <-ctx.Done():
		return false
	}
}
