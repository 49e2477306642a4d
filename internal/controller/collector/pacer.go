package collector

import (
	"time"

	"github.com/tplsync/tplsync/internal/base/backoff"
)

const (
	// evaluationPause bounds the work for an object that changes all the time in other fields.
	evaluationPause = 500 * time.Millisecond
	// quietPeriod is how long the values must stay the same for the pauses to start short again.
	quietPeriod = time.Minute
)

// changePause follows each change of the values, and so bounds the writes to the hub.
var changePause = backoff.Policy{First: time.Second, Max: 30 * time.Second}

// pacer spaces the evaluations. A rare change is reported at once, and constant change twice
// a minute. The zero value allows an evaluation.
type pacer struct {
	// changes counts those since the last quiet period.
	changes   int
	changedAt time.Time
	dueAt     time.Time
}

// wait returns the time until the next evaluation is allowed. It is not positive if one is.
func (p *pacer) wait(now time.Time) time.Duration { return p.dueAt.Sub(now) }

// evaluated notes an evaluation, and whether it has changed the values.
func (p *pacer) evaluated(now time.Time, changed bool) {
	if !changed {
		p.dueAt = now.Add(evaluationPause)
		return
	}
	if now.Sub(p.changedAt) >= quietPeriod {
		p.changes = 0
	}
	p.changes++
	p.changedAt = now
	p.dueAt = now.Add(changePause.Pause(p.changes))
}
