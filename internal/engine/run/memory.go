package run

import (
	"time"

	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// memory is what one run tells the next about an object. For most objects it is the zero value.
type memory struct {
	// seen is what a run itself last read or wrote, until a watch has caught up with that.
	seen *observe.Object
	// cached is an outcome that took requests to reach, and cachedFor the observation that it is valid for.
	cached    *outcome
	cachedFor *observe.Object
	heals     *healHistory
	// tookOver is set once this order has taken the object over.
	tookOver bool
	// owesHeal is set while a heal that was asked for has failed, and is being retried.
	owesHeal bool
	// probe is set for one of the few forbidden objects whose requests are always sent.
	probe bool
	// deniedVerb is the verb that an access review has denied for the object.
	deniedVerb string
}

// cachedOutcome returns the cached outcome, or nil if there is none or the object has changed since.
func (it *item) cachedOutcome() *outcome {
	if it.memory.cached == nil || !observe.SameButHealth(it.memory.cachedFor, it.Object) {
		return nil
	}
	if it.memory.cached.compared && it.Object != nil && it.Object.Edits != it.memory.cachedFor.Edits {
		return nil
	}
	return it.memory.cached
}

func (it *item) cacheOutcome() {
	it.memory.cached = new(it.outcome)
	it.memory.cachedFor = it.Object
	if it.Fresh {
		it.memory.cachedFor = it.memory.seen // That is what the next run will observe.
	}
}

// dropOutdatedMemory forgets what the item's new outcome contradicts.
func (it *item) dropOutdatedMemory() {
	m := &it.memory
	if m.cached != nil && (m.cached.action != it.outcome.action || m.cached.message != it.outcome.message) {
		m.cached = nil
		m.cachedFor = nil
	}
	if it.outcome.reason != report.ReasonForbidden {
		m.probe = false
		m.deniedVerb = ""
	}
}

// memoryToKeep returns what the next run needs of an item's memory.
func (it *item) memoryToKeep(spec inventory.Spec, now time.Time) memory {
	if it.forgotten {
		return memory{}
	}
	kept := it.memory
	if kept.heals.expired(now) {
		kept.heals = nil
	}
	if len(spec.TakeFrom) == 0 {
		kept.tookOver = false
	}
	return kept
}

// memories has the memories that are not zero. It may be nil.
type memories map[mark.Key]memory

func (m *memories) set(key mark.Key, value memory) {
	if value == (memory{}) {
		delete(*m, key)
		return
	}
	if *m == nil {
		*m = memories{}
	}
	(*m)[key] = value
}

// failuresOnly returns what outlasts a reload of the same order.
//
// Each try at an object locks the record, which makes every other process that follows the
// record reload it. If those forgot their failures, they would try too, and so on without end.
func (m memories) failuresOnly() memories {
	var failures memories
	for key, kept := range m {
		if kept.cached != nil && kept.cached.action == report.Failed {
			failures.set(key, memory{cached: kept.cached, cachedFor: kept.cachedFor})
		}
	}
	return failures
}
