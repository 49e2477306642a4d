package room

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const unfinishedPods = "status.phase!=Succeeded,status.phase!=Failed"

// ErrNotCounted means that the first lists have not ended yet.
var ErrNotCounted = errors.New("its Nodes and Pods are not counted yet")

// Tracker follows one cluster's room. It is safe for concurrent use.
type Tracker struct {
	nodes *mirror[*corev1.Node, node]
	pods  *mirror[*corev1.Pod, pod]

	// mu is locked before the mirrors'.
	mu       sync.Mutex
	reported count
}

// NewTracker returns a Tracker that makes no request until Run.
func NewTracker(config *rest.Config) (*Tracker, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS = -1
	config.Timeout = 0
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Tracker{
		nodes: newMirror(core.RESTClient(), "nodes", "", nodeOf),
		pods:  newMirror(core.RESTClient(), "pods", unfinishedPods, podOf),
	}, nil
}

// Run lists and then watches until ctx ends. It may be called again afterwards.
func (t *Tracker) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { t.nodes.run(ctx) })
	t.pods.run(ctx)
}

// Await returns once the first lists have succeeded or failed, or ctx has ended.
func (t *Tracker) Await(ctx context.Context) {
	for _, tried := range []chan struct{}{t.nodes.tried, t.pods.tried} {
		select {
		case <-tried:
		case <-ctx.Done():
		}
	}
}

// Room returns the room, or why it is not known. It makes no request. The amount changes
// at once with the usable Nodes, and otherwise only when it is off by more than 5%.
func (t *Tracker) Room() (Amount, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nodes.mu.Lock()
	defer t.nodes.mu.Unlock()
	t.pods.mu.Lock()
	defer t.pods.mu.Unlock()
	if t.nodes.problem != nil {
		return Amount{}, t.nodes.problem
	}
	if t.pods.problem != nil {
		return Amount{}, t.pods.problem
	}
	t.reported = settle(t.reported, countOf(t.nodes.items, t.pods.items))
	return t.reported.free, nil
}
