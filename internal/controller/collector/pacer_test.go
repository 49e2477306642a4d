package collector

import (
	"testing"
	"time"
)

func TestConstantChangeIsReportedTwiceAMinute(t *testing.T) {
	var p pacer
	start := time.Unix(1e9, 0)
	now := start
	writes := 0
	for ; now.Sub(start) < time.Hour; now = now.Add(100 * time.Millisecond) {
		if p.wait(now) > changePause.Max {
			t.Fatalf("a value waits for %s", p.wait(now))
		}
		if p.wait(now) <= 0 {
			p.evaluated(now, true)
			writes++
		}
	}
	if writes < 120 || writes > 125 {
		t.Errorf("%d writes in an hour", writes)
	}

	now = now.Add(quietPeriod)
	if p.wait(now) > 0 {
		t.Errorf("a change after a quiet period waits for %s", p.wait(now))
	}
	p.evaluated(now, true)
	if p.wait(now) != changePause.First {
		t.Errorf("the change after that waits for %s", p.wait(now))
	}
}
