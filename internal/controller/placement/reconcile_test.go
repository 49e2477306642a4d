package placement

import (
	"testing"
	"time"
)

func TestATimeThatPassesDuringAStepStillCausesAnother(t *testing.T) {
	began := time.Now().Add(-time.Minute)
	if got := untilFirst(began, time.Time{}, began.Add(-time.Second)); got != 0 {
		t.Errorf("for times from before the step: got %s", got)
	}
	if got := untilFirst(began, began.Add(time.Hour), began.Add(time.Second)); got != time.Millisecond {
		t.Errorf("for a time within the step: got %s", got)
	}
}
