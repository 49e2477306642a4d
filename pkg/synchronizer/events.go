package synchronizer

import (
	"sync"
	"time"

	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/engine/run"
	"github.com/tplsync/tplsync/internal/engine/watch"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// eventQueue carries events from watches and timers to the processor. Posting never
// blocks. The events of one owner are merged, so the queue cannot outgrow the owners.
type eventQueue struct {
	// ready has a token while there are events.
	ready chan struct{}

	mu      sync.Mutex
	pending events
}

// events is everything that was posted since the processor last took it.
type events struct {
	wakeups map[mark.Hash]*wakeup
	// edits has the objects in which only others' fields have changed. They wake only an owner that reports drift.
	edits map[mark.Hash]run.ChangedObjects
	// records has the owners whose records another process has written, with true for those that are gone.
	records map[mark.Owner]bool
	// recordsListed is set once the records have been listed. listErr is why the last try failed.
	recordsListed bool
	listErr       error
	kindsChanged  bool
}

// wakeup is why an owner should run. With NoCause it can wait for more events.
type wakeup struct {
	cause   run.Cause
	changed run.ChangedObjects
}

func (w *wakeup) raise(cause run.Cause) { w.cause = max(w.cause, cause) }

func (w *wakeup) merge(other wakeup) {
	w.raise(other.cause)
	w.changed.Merge(other.changed)
}

// wake returns an owner's wakeup, with at least that cause.
func (e *events) wake(owner mark.Hash, cause run.Cause) *wakeup {
	if e.wakeups[owner] == nil {
		e.wakeups[owner] = &wakeup{}
	}
	e.wakeups[owner].raise(cause)
	return e.wakeups[owner]
}

func newEventQueue() *eventQueue { return &eventQueue{ready: make(chan struct{}, 1)} }

func (q *eventQueue) post(add func(*events)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pending.wakeups == nil {
		q.pending.wakeups = map[mark.Hash]*wakeup{}
		q.pending.edits = map[mark.Hash]run.ChangedObjects{}
		q.pending.records = map[mark.Owner]bool{}
	}
	add(&q.pending)
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *eventQueue) take() events {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.pending
	q.pending = events{}
	return taken
}

// wakeAfter wakes an owner once a time has passed.
func (q *eventQueue) wakeAfter(d time.Duration, owner mark.Hash, cause run.Cause) *time.Timer {
	return time.AfterFunc(d, func() {
		q.post(func(e *events) { e.wake(owner, cause) })
	})
}

// objectChanged wakes an object's owner and those who claim it. Only what may be drift is urgent:
// changes of health come in bursts, and an object that appears is the owner's own write.
func (q *eventQueue) objectChanged(change watch.Change) {
	cause := run.NoCause
	if change.Before != nil && !observe.SameButHealth(change.Before, change.After) {
		cause = run.Woken
	}
	q.post(func(e *events) {
		for _, object := range []*observe.Object{change.Before, change.After} {
			if object == nil {
				continue
			}
			owner := e.wake(object.Owner, cause)
			owner.changed.Add(change.Name)
			if change.After == nil && object.Health == report.Unhealthy {
				owner.changed.AddDeletedUnhealthy(object.UID)
			}
			if change.After == nil && object.Completion != observe.NoCompletion {
				owner.changed.AddCompletion(object.UID, object.Completion)
			}
			for _, claim := range object.Claims {
				e.wake(claim.Owner, cause).changed.Add(change.Name)
			}
		}
	})
}

func (q *eventQueue) objectEdited(owner mark.Hash, name string) {
	q.post(func(e *events) {
		edited := e.edits[owner]
		edited.Add(name)
		e.edits[owner] = edited
	})
}

func (q *eventQueue) eventsMissed(owner mark.Hash) {
	q.post(func(e *events) { e.wake(owner, run.NoCause).changed.AddAll() })
}

func (q *eventQueue) recordChanged(owner mark.Owner, gone bool) {
	q.post(func(e *events) { e.records[owner] = gone })
}

func (q *eventQueue) recordsListed(err error) {
	q.post(func(e *events) {
		e.listErr = err
		if err == nil {
			e.recordsListed = true
		}
	})
}

func (q *eventQueue) kindsChanged() {
	q.post(func(e *events) { e.kindsChanged = true })
}
