package notify

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/backoff"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/controller/notify/receiver"
)

const (
	// maxQueued bounds the messages that wait for one receiver of one Subscription.
	maxQueued = 32
	// maxAttempts gives a message about ten minutes.
	maxAttempts = 15
	// maxThrottledPause bounds the pause that a receiver may ask for.
	maxThrottledPause = 5 * time.Minute
	// drainTimeout is how long a manager that stops goes on delivering.
	drainTimeout = 5 * time.Second
)

var (
	retryBackoff = backoff.Policy{First: time.Second, Max: time.Minute, Jitter: 0.1}

	errQueueIsFull = errors.New("too many newer notices wait for the receiver")
	errStopped     = errors.New("the manager has stopped")
)

// queueKey is one receiver of one Subscription.
type queueKey struct {
	sub    types.NamespacedName
	kind   v1alpha1.ReceiverType
	secret string
}

// queues delivers messages. Each receiver of each Subscription has a queue, with a goroutine
// while it is not empty. So it gets its messages in order, and delays no other.
type queues struct {
	send     func(context.Context, delivery) error
	reporter reporter

	// sending ends the requests, and retrying the pauses between them.
	sending      context.Context
	stopSending  context.CancelFunc
	retrying     context.Context
	stopRetrying context.CancelFunc
	workers      sync.WaitGroup

	mu sync.Mutex
	// waiting has a key for each goroutine. It lacks the message that is being delivered.
	waiting map[queueKey][]delivery
}

func newQueues(ctx context.Context, send func(context.Context, delivery) error, reporter reporter) *queues {
	q := &queues{send: send, reporter: reporter, waiting: map[queueKey][]delivery{}}
	q.sending, q.stopSending = context.WithCancel(context.WithoutCancel(ctx))
	q.retrying, q.stopRetrying = context.WithCancel(q.sending)
	return q
}

// add does not block. A full queue drops its oldest message, since the newest says what holds now.
func (q *queues) add(d delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.retrying.Err() != nil {
		q.reporter.failed(d, errStopped)
		return
	}
	key := queueKey{sub: client.ObjectKeyFromObject(d.sub), kind: d.to.Type, secret: d.to.SecretRef.Name}
	waiting, isBusy := q.waiting[key]
	if isBusy && d.isRepeat {
		return // The message before it has the same alerts, or newer ones.
	}
	if len(waiting) == maxQueued {
		q.reporter.failed(waiting[0], errQueueIsFull)
		waiting = waiting[1:]
	}
	q.waiting[key] = append(waiting, d)
	if !isBusy {
		q.workers.Go(func() { q.work(key) })
	}
}

func (q *queues) work(key queueKey) {
	for {
		d, found := q.take(key)
		if !found {
			return
		}
		if err := q.deliver(d); err != nil {
			q.reporter.failed(d, err)
		} else {
			q.reporter.delivered(d)
		}
	}
}

// take returns a queue's next message, or removes the queue if it is empty.
func (q *queues) take(key queueKey) (delivery, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting[key]
	if len(waiting) == 0 {
		delete(q.waiting, key)
		return delivery{}, false
	}
	q.waiting[key] = waiting[1:]
	return waiting[0], true
}

// deliver returns the last error if it gives up. A repeat has one attempt, as another follows anyway.
func (q *queues) deliver(d delivery) error {
	for attempt := 1; ; attempt++ {
		err := panics.Catch(q.sending, func() error { return q.send(q.sending, d) })
		if err == nil || failure.IsTerminal(err) || d.isRepeat || attempt == maxAttempts {
			return err
		}
		if attempt == 1 {
			q.reporter.delayed(d, err)
		}
		select {
		case <-time.After(pauseAfter(attempt, err)):
		case <-q.retrying.Done():
			return errStopped
		}
	}
}

func pauseAfter(attempt int, err error) time.Duration {
	throttled, _ := errors.AsType[receiver.ThrottledError](err)
	return max(retryBackoff.Pause(attempt), min(throttled.Pause, maxThrottledPause))
}

// shutDown gives each queued message one attempt, for up to drainTimeout in all.
func (q *queues) shutDown() {
	q.mu.Lock()
	q.stopRetrying()
	q.mu.Unlock()
	deadline := time.AfterFunc(drainTimeout, q.stopSending)
	defer deadline.Stop()
	q.workers.Wait()
	q.stopSending()
}
