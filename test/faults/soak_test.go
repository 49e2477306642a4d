//go:build soak

package faults_test

import (
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/tplsync/tplsync/internal/testcluster"
)

var soakFaults = flag.Int("faults", 1000, "how many faults TestSoak injects at least")

const (
	// The histories of one round, which are played at once.
	managerHistories, commandHistories, libraryHistories = 6, 4, 4
	// After the first rounds the manager is no longer killed, so that a leak can add up.
	killRounds, steadyRounds = 2, 4
	// The manager at rest may differ by this much from what it was after its first steady round.
	goroutineSlack = 5
	heapSlack      = 1.15
)

func TestSoak(t *testing.T) {
	s := &soak{t: t, cluster: testcluster.Shared(t), seed: *firstSeed, program: testcluster.Build(t, "cmd/tplsync")}
	s.manager = startManager(t, s.cluster, &s.total)
	defer func() { t.Log(s.total.String()) }()

	var first usage
	for round := 1; round <= killRounds+steadyRounds || s.total.faultCount() < *soakFaults; round++ {
		began := time.Now()
		s.manager.weather.spare.Store(round > killRounds)
		s.manager.weather.hasMisled.Store(false)
		if s.round(); t.Failed() {
			t.Fatalf("the end of the manager's log:\n%s", s.manager.process().LogTail())
		}
		now := s.manager.usage()
		t.Logf("round %d took %s; %d faults so far; the manager at rest has %d goroutines and %.1f MiB of live heap",
			round, time.Since(began).Round(time.Second), s.total.faultCount(), now.goroutines, now.heap/(1<<20))
		if round == killRounds+1 {
			first = now
		}
		if round > killRounds && (now.pid != first.pid || now.goroutines > first.goroutines+goroutineSlack || now.heap > first.heap*heapSlack) {
			t.Fatalf("the manager has gone from %+v to %+v", first, now)
		}
	}
}

type soak struct {
	t       *testing.T
	cluster *testcluster.Cluster
	total   tally
	seed    int
	program string
	manager *manager
}

// round plays a batch of histories, and kills the API server in the middle of them.
func (s *soak) round() {
	var playing sync.WaitGroup
	defer playing.Wait()
	for i := range managerHistories + commandHistories + libraryHistories {
		seed := s.seed
		s.seed++
		h := anyHistory.Example(seed)
		drive := h.library()
		if i < managerHistories {
			drive = s.manager.drive
		} else if i < managerHistories+commandHistories {
			drive = commandLine(s.program, s.t.TempDir())
		}
		playing.Go(func() {
			if err := play(s.t.Context(), s.cluster, &s.total, h, drive); err != nil {
				s.t.Errorf("seed %d: %v", seed, err)
			}
		})
	}
	time.Sleep(8 * time.Second)
	s.restartAPIServer()
}

func (s *soak) restartAPIServer() {
	serving.Lock()
	defer serving.Unlock()
	for _, found := range worlds.Range {
		w := found.(*world)
		w.note("  FAULT the API server is killed")
		w.weather.hasMisled.Store(true) // It answers before it knows the CRDs and the roles.
	}
	s.total.addFault("kill -9 of the API server")
	s.cluster.ControlPlane.StopAPIServer()
	if err := s.cluster.ControlPlane.StartAPIServer(s.t.Context()); err != nil {
		s.t.Error(err)
	}
}
