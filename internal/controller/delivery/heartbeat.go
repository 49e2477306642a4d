package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/base/version"
	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/kube/room"
	"github.com/tplsync/tplsync/internal/status"
)

const firstRoomWait = 5 * time.Second

// heartbeater sends the result of each probe to the hub. It has its own loop, so that a
// slow hub delays no probe.
type heartbeater struct {
	options Options
	prober  *prober
	room    *room.Tracker
	loop    *runner.Loop

	// mu is locked for the whole of a send, which keeps heartbeats in order.
	mu      sync.Mutex
	hubLost bool
}

func newHeartbeater(options Options) (*heartbeater, error) {
	loop := runner.New()
	prober, err := newProber(options.Cluster, options.Heartbeat, loop.Wake)
	if err != nil {
		return nil, err
	}
	tracker, err := room.NewTracker(options.Cluster)
	if err != nil {
		return nil, err
	}
	return &heartbeater{options: options, prober: prober, room: tracker, loop: loop}, nil
}

// run sends heartbeats until ctx ends.
func (h *heartbeater) run(ctx context.Context) {
	awaitRoom := sync.OnceFunc(func() { h.awaitRoom(ctx) })
	h.loop.Run(ctx, func(ctx context.Context) (time.Duration, error) {
		if h.prober.lastResult().Version != "" {
			awaitRoom()
		}
		return 0, h.send(ctx)
	})
}

// awaitRoom delays the first heartbeat a little. A new member that is reachable before its
// room is known would be left out of a division by capacity.
func (h *heartbeater) awaitRoom(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstRoomWait)
	defer cancel()
	h.room.Await(ctx)
}

// describeRoom returns a heartbeat's Room and RoomProblem.
func (h *heartbeater) describeRoom() (packed, problem string) {
	free, err := h.room.Room()
	if errors.Is(err, room.ErrNotCounted) {
		return "", ""
	}
	if err != nil {
		return "", status.Clip(err.Error())
	}
	return fleet.PackRoom(free.MilliCPU, free.Memory, free.Pods), ""
}

// publishAPIs discovers the cluster's APIs now, and returns once the hub has them.
func (h *heartbeater) publishAPIs(ctx context.Context) error {
	h.prober.scalePaths.expire()
	if err := h.prober.discover(ctx); err != nil {
		return err
	}
	return h.send(ctx)
}

// scalePaths returns the paths of the custom kinds that have a scale subresource. If the last
// discovery lacks one of kinds, it first discovers again, and tells the hub.
func (h *heartbeater) scalePaths(ctx context.Context, kinds []schema.GroupKind) (fleet.ScalePaths, error) {
	cluster, _ := h.prober.lastDiscovery()
	isNew := func(kind schema.GroupKind) bool { return !cluster.Serves(kind) }
	if slices.ContainsFunc(kinds, isNew) {
		if err := h.publishAPIs(ctx); err != nil {
			return nil, err
		}
	}
	return fleet.UnpackScalePaths(h.prober.lastResult().Scalable), nil
}

func (h *heartbeater) send(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	heartbeat := h.prober.lastResult()
	if heartbeat == (fleet.Heartbeat{}) {
		return nil // The first probe has not ended yet.
	}
	heartbeat.RendersCharts = true
	heartbeat.ReportsDrift = true
	heartbeat.Release = version.Get()
	heartbeat.Room, heartbeat.RoomProblem = h.describeRoom()
	heartbeat.Time = time.Now()
	// A member stays reachable through two lost heartbeats, or one slow probe.
	heartbeat.ValidFor = max(3*h.options.Heartbeat, answerTimeout)
	heartbeat.KubeconfigDigest = h.options.KubeconfigDigest
	keeper := h.options.keeper
	if keeper != nil {
		heartbeat.TokenSecret = keeper.InUse()
	}

	requestCtx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	lease := heartbeat.Lease(h.options.Name)
	err := h.options.Hub.Apply(requestCtx, lease, fleet.FieldOwner, client.ForceOwnership)
	if ctx.Err() == nil {
		h.setHubLost(err != nil)
	}
	if err != nil {
		return fmt.Errorf("sending a heartbeat: %w", err)
	}
	if keeper != nil {
		keeper.Offered(lease.Annotations[fleet.AnnotationOfferedToken])
	}
	return nil
}

func (h *heartbeater) setHubLost(lost bool) {
	changed := lost != h.hubLost
	h.hubLost = lost
	if changed && h.options.HubContactChanged != nil {
		h.options.HubContactChanged()
	}
}
