package synchronizer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/engine/record"
	"github.com/tplsync/tplsync/internal/engine/run"
	"github.com/tplsync/tplsync/internal/engine/watch"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// processor is the one goroutine that takes in calls and events, and has the owners.
// It never waits on the network: runs and rediscovery do, in goroutines of their own.
type processor struct {
	options Options
	engine  *run.Engine
	inputs  *inputs

	owners     *ownerSet
	scheduler  *scheduler
	background *sync.WaitGroup
	// rediscovering is set while a rediscovery is under way.
	rediscovering atomic.Bool

	// listErr is why the records have not been listed yet.
	listErr error
	// deferred has the queries that wait for a host to be resumed.
	deferred []*statusQuery
}

// inputs is what the processor shares with other goroutines.
type inputs struct {
	calls   chan *call
	queries chan *statusQuery
	events  *eventQueue
	// knowsAllOwners is set once the processor has an owner for every record.
	knowsAllOwners atomic.Bool
}

func (p *processor) loop(ctx context.Context) {
	rediscover := time.NewTicker(p.options.DiscoveryInterval)
	defer rediscover.Stop()
	resync := time.NewTicker(p.options.ResyncInterval)
	defer resync.Stop()
	p.rediscover(ctx)
	for ctx.Err() == nil {
		select {
		case call := <-p.inputs.calls:
			p.accept(ctx, call)
		case finished := <-p.scheduler.finished:
			p.finish(ctx, finished)
		case <-p.inputs.events.ready:
			p.handleEvents(ctx)
		case query := <-p.inputs.queries:
			p.handleQuery(ctx, query)
		case <-rediscover.C:
			p.rediscover(ctx)
		case <-resync.C:
			p.scheduler.resync(ctx)
		case <-ctx.Done():
		}
	}
}

// newProcessor starts following the records, in background.
func newProcessor(ctx context.Context, s *Synchronizer, background *sync.WaitGroup) (*processor, error) {
	events := s.inputs.events
	listener := watch.Listener{Changed: events.objectChanged, Edited: events.objectEdited, Missed: events.eventsMissed}
	watches, err := watch.New(ctx, s.engine.Client, s.engine.Observer, listener)
	if err != nil {
		return nil, err
	}
	if !s.options.OneShot {
		background.Go(func() {
			err := s.engine.Records.Follow(ctx, record.Follower{Changed: events.recordChanged, Synced: events.recordsListed})
			if err != nil {
				events.recordsListed(err)
			}
		})
	}
	owners := newOwnerSet()
	scheduler := &scheduler{
		engine:     s.engine,
		oneShot:    s.options.OneShot,
		owners:     owners,
		watches:    watches,
		events:     events,
		announce:   s.startAnnouncing(ctx, background),
		background: background,
		finished:   make(chan finishedRun),
	}
	return &processor{options: s.options, engine: s.engine, inputs: &s.inputs, owners: owners, scheduler: scheduler, background: background}, nil
}

// accept gives each of a call's owners a ticket.
func (p *processor) accept(ctx context.Context, c *call) {
	names := c.owners(p.options.ID, p.owners.byHost[c.host])
	if c.isPurge() && len(names) > 1 {
		for _, name := range names {
			c.request.Spec.Siblings = append(c.request.Spec.Siblings, name.Hash)
		}
	}
	for i, t := range c.split(len(names)) {
		o := p.owners.byHash[names[i].Hash]
		if o == nil {
			o = p.owners.add(names[i], ownerNew)
			o.next.unrecorded = p.inputs.knowsAllOwners.Load()
		}
		o.enqueue(t)
		p.scheduler.advance(ctx, o)
	}
}

func (p *processor) finish(ctx context.Context, finished finishedRun) {
	p.scheduler.finish(ctx, finished)
	p.answerDeferred()
}

// handleEvents acts on what watches and timers have posted.
func (p *processor) handleEvents(ctx context.Context) {
	events := p.inputs.events.take()
	for name, gone := range events.records {
		p.recordChanged(ctx, name, gone)
	}
	if events.recordsListed && !p.options.OmitTemplates {
		p.inputs.knowsAllOwners.Store(true)
	}
	if events.listErr != nil {
		klog.FromContext(ctx).Error(events.listErr, "Cannot resume from the records yet")
	}
	if events.recordsListed || events.listErr != nil {
		p.listErr = events.listErr
		p.answerDeferred()
	}
	if events.kindsChanged {
		p.scheduler.resolveKinds(ctx, p.options.ID)
	}
	for hash, edited := range events.edits {
		if o := p.owners.byHash[hash]; o != nil && o.mayReportDrift() {
			events.wake(hash, run.NoCause).changed.Merge(edited)
		}
	}
	for hash, wakeup := range events.wakeups {
		if o := p.owners.byHash[hash]; o != nil {
			o.next.changed.Merge(wakeup.changed)
			p.scheduler.wake(ctx, o, wakeup.cause)
		}
	}
}

// recordChanged has an owner reload its record. An unknown owner is resumed, if records have its templates.
func (p *processor) recordChanged(ctx context.Context, name mark.Owner, gone bool) {
	o := p.owners.byHash[name.Hash]
	if o == nil {
		if gone || p.options.OmitTemplates {
			return
		}
		o = p.owners.add(name, ownerResuming)
	}
	o.next.reload = true
	o.next.unrecorded = false
	p.scheduler.wake(ctx, o, run.Woken)
}

// rediscover starts a discovery, unless one is under way.
func (p *processor) rediscover(ctx context.Context) {
	if p.rediscovering.Swap(true) {
		return
	}
	kinds := p.engine.Kinds
	first := kinds.Last() == nil
	p.background.Go(func() {
		defer p.rediscovering.Store(false)
		err := panics.Catch(ctx, func() (err error) {
			if first {
				_, err = kinds.Get(ctx) // This shares a discovery that an order may have started.
			} else {
				_, err = kinds.Since(ctx, time.Now())
			}
			return err
		})
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Going on with the kinds that were known")
		}
	})
}

// shutDown waits for the runs, which have been told to stop, and answers every caller.
func (p *processor) shutDown(ctx context.Context) {
	for p.scheduler.running > 0 {
		p.finish(ctx, <-p.scheduler.finished)
	}
	for len(p.inputs.calls) > 0 {
		p.accept(ctx, <-p.inputs.calls)
	}
	for _, o := range p.owners.byHash {
		o.next.stopTimers()
		o.closeWaiting(ErrStopped)
		for _, t := range o.queue {
			t.close(ErrStopped)
		}
	}
	p.scheduler.watches.Wait()
}
