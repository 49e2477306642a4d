// Package notify tells a Subscription's receivers what happens to it. Package notice decides
// what to tell, and package receiver how. This one delivers, in the background.
//
// It follows the statuses in the manager's cache, so it tells only what has been stored, even
// if the answer to that write was lost. It reads the receivers' Secrets as the Subscription's
// account, and writes only Events.
package notify

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/notify/receiver"
	"github.com/tplsync/tplsync/internal/controller/tenant"
)

// Notifier turns changes of Subscriptions into deliveries. It is a manager.Runnable.
type Notifier struct {
	queues *queues

	// mu also keeps an alert from being sent again after its resolution is queued.
	mu sync.Mutex
	// firing has the deliveries that keep each Subscription's alerts firing.
	firing map[types.UID][]delivery
}

// Add runs a Notifier in mgr. The controller of Subscriptions must watch them with its Handler.
func Add(ctx context.Context, mgr manager.Manager, accounts tenant.Accounts) (*Notifier, error) {
	sender := newSender(accounts)
	failures := reporter{events: mgr.GetEventRecorder("tplsync.io/manager"), log: mgr.GetLogger()}
	n := newNotifier(newQueues(ctx, sender.send, failures))
	return n, mgr.Add(n)
}

func newNotifier(queues *queues) *Notifier {
	return &Notifier{queues: queues, firing: map[types.UID][]delivery{}}
}

// Handler neither blocks nor queues a reconcile. As one of a controller's watches, it sees
// every status that this leader writes, and none while another replica leads.
func (n *Notifier) Handler() handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	return handler.Funcs{
		CreateFunc: func(_ context.Context, created event.CreateEvent, _ queue) {
			// A status that is there from the start has been told by an earlier leader.
			sub := created.Object.(*v1alpha1.Subscription)
			n.observe(sub, sub)
		},
		UpdateFunc: func(_ context.Context, updated event.UpdateEvent, _ queue) {
			before := updated.ObjectOld.(*v1alpha1.Subscription)
			after := updated.ObjectNew.(*v1alpha1.Subscription)
			if before.UID != after.UID {
				// The watch has missed a deletion.
				n.forget(before)
				before = &v1alpha1.Subscription{}
			}
			n.observe(before, after)
		},
		DeleteFunc: func(_ context.Context, deleted event.DeleteEvent, _ queue) {
			n.forget(deleted.Object.(*v1alpha1.Subscription))
		},
	}
}

func (n *Notifier) observe(before, after *v1alpha1.Subscription) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, d := range deliveriesBetween(before, after, time.Now()) {
		n.queues.add(d)
	}
	delete(n.firing, after.UID)
	if repeats := repeatsOf(after); len(repeats) > 0 {
		n.firing[after.UID] = repeats
	}
}

// forget resolves the alerts of a Subscription that has gone.
func (n *Notifier) forget(sub *v1alpha1.Subscription) {
	gone := *sub
	gone.Spec.Notify = nil
	n.observe(sub, &gone)
}

// Start keeps alerts firing until ctx ends, and then delivers what it can of the queued messages.
func (n *Notifier) Start(ctx context.Context) error {
	ticker := time.NewTicker(receiver.ResendInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			n.repeatAlerts()
		case <-ctx.Done():
			n.queues.shutDown()
			return nil
		}
	}
}

func (n *Notifier) repeatAlerts() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, repeats := range n.firing {
		for _, d := range repeats {
			n.queues.add(d)
		}
	}
}
