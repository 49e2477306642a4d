package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/tplsync/tplsync/bench/internal/objects"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

const (
	hubLimit = 1024 * mebibyte
	// growthLimit is how much more one edge may cost in the larger fleet. It is above 1 only
	// because heartbeats have jitter, so that a span of time has a few more of them, or a few less.
	growthLimit = 1.1
)

// hubCost is what a hub has spent in some time.
type hubCost struct {
	took time.Duration
	// managerCPU and serverCPU are those of the manager and of the hub's API server.
	managerCPU, serverCPU time.Duration
	// byManager and byAgents are the requests to the hub's API server.
	byManager, byAgents apiproxy.Requests
}

func (c hubCost) String() string {
	return fmt.Sprintf("%s; CPU of the manager %s, of its API server %s; requests of the manager %s, of the agents %s",
		duration(c.took), duration(c.managerCPU), duration(c.serverCPU), summary(c.byManager), summary(c.byAgents))
}

// edgeFigures is what was measured with one size of fleet.
type edgeFigures struct {
	size int
	// change is the repetition with the median time.
	change, idle hubCost
	// resident is the manager's memory while it is idle, and peak is its highest.
	resident, peak memory
}

func measureEdges(ctx context.Context, s *settings, results *table) error {
	var figures []edgeFigures
	for _, size := range []int{s.edges / 10, s.edges} {
		log.Printf("edges: %d are joining", size)
		err := withEdgeFleet(ctx, s, size, func(f *edgeFleet) error {
			measured, err := f.measure(ctx)
			figures = append(figures, measured)
			return err
		})
		if err != nil {
			return err
		}
		figures[len(figures)-1].report(results)
	}
	reportGrowth(results, figures[0], figures[1])
	return nil
}

func (f *edgeFleet) measure(ctx context.Context) (figures edgeFigures, err error) {
	figures.size = f.size
	set := objects.New(recordsNamespace, perEdge)
	// The first delivery also starts the edges' watches, so it does not count.
	took, err := f.deliver(ctx, set)
	if err != nil {
		return figures, err
	}
	log.Printf("edges: the first delivery took %s", duration(took))

	changes := map[time.Duration]hubCost{}
	var times []time.Duration
	for range f.reps {
		set = set.Changed(perEdge)
		cost, err := f.costOf(func() (time.Duration, error) { return f.deliver(ctx, set) })
		if err != nil {
			return figures, err
		}
		log.Printf("edges: a change took %v", cost)
		changes[cost.took] = cost
		times = append(times, cost.took)
	}
	figures.change = changes[percentile(times, 50)]
	if err := f.verifyAll(ctx, set); err != nil {
		return figures, err
	}

	figures.idle, err = f.costOf(func() (time.Duration, error) { return f.edgeRest, sleep(ctx, f.edgeRest) })
	if err != nil {
		return figures, err
	}
	log.Printf("edges: idle for %v", figures.idle)
	figures.resident, err = f.manager.resident(ctx)
	if err != nil {
		return figures, err
	}
	figures.peak, err = f.manager.peakResident(ctx)
	return figures, err
}

// costOf returns what the hub spends during work, which returns its own duration.
func (f *edgeFleet) costOf(work func() (time.Duration, error)) (hubCost, error) {
	apiServer, _ := f.plane.Servers()
	f.proxy.Reset()
	f.agentProxy.Reset()
	managerBefore := cpuOf(f.manager.PID())
	serverBefore := cpuOf(apiServer.PID())
	took, err := work()
	return hubCost{
		took:       took,
		managerCPU: cpuOf(f.manager.PID()) - managerBefore,
		serverCPU:  cpuOf(apiServer.PID()) - serverBefore,
		byManager:  f.proxy.Reset(),
		byAgents:   f.agentProxy.Reset(),
	}, err
}

func (e edgeFigures) report(results *table) {
	name := count(e.size) + " edges"
	results.rowWithoutTarget(fmt.Sprintf("%s: a change to all %d objects of each, until all have acknowledged", name, perEdge), e.change.String())
	results.rowWithoutTarget(name+": idle", e.idle.String())
	results.row(name+": the manager's memory", fmt.Sprintf("%v resident while idle, and %v at its peak", e.resident, e.peak),
		fmt.Sprintf("under %v", hubLimit), e.peak < hubLimit)
}

func reportGrowth(results *table, small, large edgeFigures) {
	g := growth{results: results, small: small.size, large: large.size}
	milliseconds := func(d time.Duration) float64 { return ratio(d, time.Millisecond) }
	// Heartbeats go on during a change, and a larger fleet's change lasts longer. They count as idle.
	forChange := func(c hubCost) float64 {
		isWork := func(r apiproxy.Request) bool { return !isHeartbeat(r) }
		return float64(len(c.byManager.Where(isWork)) + len(c.byAgents.Where(isWork)))
	}
	all := func(c hubCost) float64 { return float64(len(c.byManager) + len(c.byAgents)) }

	g.row("the manager's peak memory", ratio(small.peak, mebibyte), ratio(large.peak, mebibyte), "%.2f MiB")
	g.row("the manager's CPU for a change", milliseconds(small.change.managerCPU), milliseconds(large.change.managerCPU), "%.1f ms")
	g.row("requests to the hub for a change, without heartbeats", forChange(small.change), forChange(large.change), "%.2f")
	g.row("the manager's CPU while idle", milliseconds(small.idle.managerCPU), milliseconds(large.idle.managerCPU), "%.1f ms")
	g.row("requests to the hub while idle", all(small.idle), all(large.idle), "%.2f")
}

// growth compares two sizes of fleet.
type growth struct {
	results      *table
	small, large int
}

// row judges whether a cost grows no faster than the fleet. format prints one edge's part of it.
func (g growth) row(cost string, ofSmall, ofLarge float64, format string) {
	before := ofSmall / float64(g.small)
	after := ofLarge / float64(g.large)
	g.results.row(
		fmt.Sprintf("From %s to %s edges: %s", count(g.small), count(g.large), cost),
		fmt.Sprintf(format+" and "+format+" for each edge", before, after),
		fmt.Sprintf("at most %g× as much for each edge", growthLimit),
		after <= growthLimit*before,
	)
}
