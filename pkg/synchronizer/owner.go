package synchronizer

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/engine/run"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/registry"
)

// owner is the processor's view of one source of one host. It has one run at a time.
// Its methods only change it, and the scheduler acts on what they say.
type owner struct {
	mark.Owner
	phase ownerPhase
	// state persists between runs. Only the goroutine of the current run may access it.
	state run.State
	// current is nil between runs.
	current *currentRun
	// last is the outcome of the last run.
	last run.Outcome
	next nextRun

	// queue has the tickets that have not started, and waiting those whose callers want more than one run.
	queue, waiting []*ticket
	// orderedAt is when the last registered order was made, and purgedAt when the last purge came, even if it never ran.
	orderedAt, purgedAt time.Time
	// reportedQueued is set if a status has said that an order is queued, so that its run changes the status.
	reportedQueued bool
}

// ownerPhase is where an owner is in its life.
type ownerPhase int

const (
	// ownerNew was made for a call, and has had no run.
	ownerNew ownerPhase = iota
	// ownerResuming was made for a record that was found, and has had no run.
	ownerResuming
	// ownerActive follows an order.
	ownerActive
	// ownerPurging follows a purge that has not finished.
	ownerPurging
	// ownerGone has nothing left, not even a record.
	ownerGone
)

func phaseAfter(outcome run.Outcome) ownerPhase {
	switch {
	case outcome.Over:
		return ownerGone
	case outcome.Source.Purging:
		return ownerPurging
	default:
		return ownerActive
	}
}

type currentRun struct {
	request run.Request
	// ticket is nil for a run that no caller has asked for.
	ticket *ticket
	// cancelWait postpones a run without a ticket, if that is waiting for a new watch.
	cancelWait context.CancelFunc
}

// nextRun is what has happened since the last run started.
type nextRun struct {
	wakeup
	// reload and unrecorded are as in run.Request.
	reload, unrecorded bool
	// kindsChanged is set if discovery has changed for one of the owner's kinds.
	kindsChanged bool
	// The timers are nil unless they have been started.
	retryTimer, debounceTimer *time.Timer
}

func (n *nextRun) stopTimers() {
	for _, timer := range []*time.Timer{n.retryTimer, n.debounceTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
}

// ownerAction is what the scheduler is to do for an owner.
type ownerAction int

const (
	doNothing ownerAction = iota
	runTicket
	runInBackground
	forgetOwner
)

func (o *owner) nextAction(oneShot bool, now time.Time) ownerAction {
	// After a panic only a call may start a run before the retry is due, or every event would panic again.
	pausedByPanic := panics.Is(o.last.Source.Err) && now.Before(o.last.RetryAt)
	switch {
	case o.current != nil:
		return doNothing
	case len(o.queue) > 0:
		return runTicket
	case o.phase == ownerNew: // Its only call was cancelled.
		return forgetOwner
	case o.phase == ownerGone && !o.next.reload:
		return forgetOwner
	case oneShot && len(o.waiting) == 0:
		return forgetOwner
	case o.next.cause != run.NoCause && !pausedByPanic:
		return runInBackground
	default:
		return doNothing
	}
}

func (o *owner) registryKey() registry.Owner { return registry.Owner{Host: o.Host, Source: o.Source} }

// isBusy reports whether the owner has a run, or will have one without a further event or retry.
func (o *owner) isBusy() bool {
	return o.current != nil || len(o.queue) > 0 || o.next.cause != run.NoCause || o.next.debounceTimer != nil
}

// mayReportDrift reports whether the owner's order only reports drift, or its current run may find that it does.
func (o *owner) mayReportDrift() bool {
	startsReporting := o.current != nil && o.current.request.Spec.ReportDrift
	return o.last.Source.ReportsDrift || startsReporting || o.phase == ownerResuming
}

// hasQueuedOrder reports whether an order or a purge has not finished its first run.
func (o *owner) hasQueuedOrder() bool {
	if o.current != nil && o.current.request.Cause == run.Ordered {
		return true
	}
	return slices.ContainsFunc(o.queue, func(t *ticket) bool { return t.call.request.Cause == run.Ordered })
}

// enqueue adds a ticket. An order replaces one that is last in the queue, so it never passes a purge.
func (o *owner) enqueue(t *ticket) {
	if t.call.isPurge() {
		o.purgedAt = time.Now()
	}
	o.queue = append(o.queue, t)
	o.dropCancelled()
	n := len(o.queue)
	if n > 1 && o.queue[n-1] == t && t.call.isOrder() && o.queue[n-2].call.isOrder() {
		o.queue[n-2].close(ErrSuperseded)
		o.queue = slices.Delete(o.queue, n-2, n-1)
	}
	if o.current != nil {
		o.current.cancelWait()
	}
}

func (o *owner) dropCancelled() {
	o.queue = slices.DeleteFunc(o.queue, func(t *ticket) bool {
		err := t.call.ctx.Err()
		if err != nil {
			t.close(err)
		}
		return err != nil
	})
}

// dequeue returns the next ticket. If that is an order or a purge, it ends the waits for the last one.
func (o *owner) dequeue() *ticket {
	t := o.queue[0]
	o.queue = slices.Delete(o.queue, 0, 1)
	switch {
	case t.call.isOrder():
		o.orderedAt = t.call.request.Since
		o.closeWaiting(ErrSuperseded)
	case t.call.isPurge() && o.phase != ownerPurging: // A repeated purge goes on as it was, and its callers keep waiting.
		o.closeWaiting(ErrSuperseded)
	}
	return t
}

func (o *owner) closeWaiting(cause error) {
	for _, t := range o.waiting {
		t.close(cause)
	}
	o.waiting = nil
}

// answerWaiting gives the waiting callers the last outcome, and closes the tickets of those that wait no longer.
// stopped is set if shutdown has cut the run short. The callers then get ErrStopped later, with the error before it.
func (o *owner) answerWaiting(stopped bool) {
	o.waiting = slices.DeleteFunc(o.waiting, func(t *ticket) bool {
		if o.last.Overtaken && t.call.request.Cause == run.Ordered {
			t.close(ErrSuperseded)
			return true
		}
		t.update(o.last, stopped)
		if stopped || t.keepsWaiting(o.last) {
			return false
		}
		t.close(t.call.ctx.Err())
		return true
	})
}

// ownerSet has the owners by their hashes, and by their hosts in the order of their sources.
type ownerSet struct {
	byHash map[mark.Hash]*owner
	byHost map[Host][]*owner
}

func newOwnerSet() *ownerSet {
	return &ownerSet{byHash: map[mark.Hash]*owner{}, byHost: map[Host][]*owner{}}
}

func (s *ownerSet) add(name mark.Owner, phase ownerPhase) *owner {
	o := &owner{Owner: name, phase: phase, state: run.State{Owner: name}}
	s.byHash[name.Hash] = o
	s.byHost[name.Host] = append(s.byHost[name.Host], o)
	slices.SortFunc(s.byHost[name.Host], func(a, b *owner) int { return strings.Compare(a.Source, b.Source) })
	return o
}

func (s *ownerSet) remove(o *owner) {
	delete(s.byHash, o.Hash)
	s.byHost[o.Host] = slices.DeleteFunc(s.byHost[o.Host], func(other *owner) bool { return other == o })
	if len(s.byHost[o.Host]) == 0 {
		delete(s.byHost, o.Host)
	}
}

// staying returns a host's owners whose order is newer than any purge of them.
func (s *ownerSet) staying(host Host) []mark.Hash {
	var staying []mark.Hash
	for _, o := range s.byHost[host] {
		if o.orderedAt.After(o.purgedAt) {
			staying = append(staying, o.Hash)
		}
	}
	return staying
}

func (s *ownerSet) countBusy() int {
	busy := 0
	for _, o := range s.byHash {
		if o.isBusy() {
			busy++
		}
	}
	return busy
}
