package run

import (
	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// The functions in this file return a block: the outcome that one set of objects
// gets while it waits for another. It is undecided if there is nothing to wait for.

// waveBlock returns the block for the templates after a wave. It names the
// first object that needs help if there is one, and else the first that is not ready.
func waveBlock(wave []*item, self mark.Hash) outcome {
	var block outcome
	for _, it := range wave {
		health := it.awaitedHealth(self)
		var state string
		var needsHelp bool
		switch {
		case !it.outcome.action.Done():
			state = string(it.outcome.action)
			needsHelp = it.outcome.failedForGood()
		case !isHealthy(health):
			state = string(health)
			needsHelp = health == report.Unhealthy
		default:
			continue
		}
		if block.decided() && !needsHelp {
			continue
		}
		block = waitingf(report.ReasonWave, "waits for wave %d: %s is %s", it.entry.Wave, it.entry.Key, state)
		if needsHelp {
			return block
		}
		block.transient = true
	}
	return block
}

// healthBlock returns the block for the orphans while a wanted object is not healthy.
func healthBlock(wanted []*item, self mark.Hash) outcome {
	var block outcome
	for _, it := range wanted {
		health := it.awaitedHealth(self)
		ready := it.outcome.action.Done() && isHealthy(health)
		switch {
		case it.forgotten || ready:
		case health == report.Unhealthy:
			return waitingf(report.ReasonPruneBlocked, "not pruned until %s is healthy; it is unhealthy", it.entry.Key)
		case !block.decided():
			block = waitingf(report.ReasonPruneBlocked, "not pruned until %s is healthy", it.entry.Key).asTransient()
		}
	}
	return block
}

// isHealthy also holds for an ignored object, which has no health.
func isHealthy(health report.Health) bool { return health == "" || health == report.Healthy }

// pruneBlock returns the block for the orphans that follows from the prune policy and from what was applied.
func pruneBlock(wanted []*item, policy inventory.Prune) outcome {
	if policy == inventory.PruneNever {
		return outcome{action: report.Kept, reason: report.ReasonPolicy, message: "it has left the order, which does not prune"}
	}
	despiteFailures := policy == inventory.PruneDespiteFailures
	for _, it := range wanted {
		notApplied := it.outcome.action == report.Failed || it.outcome.reason == report.ReasonUnknownKind
		if notApplied && !despiteFailures {
			return waitingf(report.ReasonPruneBlocked, "not pruned while %s is not applied (%s); fix that, or prune despite failures",
				it.entry.Key, it.outcome.action)
		}
	}
	for _, it := range wanted {
		// A wave that waits for a lasting failure counts as a failure.
		waitIsIgnored := despiteFailures && !it.outcome.transient
		if it.outcome.reason == report.ReasonWave && !waitIsIgnored {
			return waitingf(report.ReasonPruneBlocked, "not pruned until wave %d is applied", it.entry.Wave)
		}
	}
	return outcome{}
}
