package plan_test

import (
	"testing"

	"github.com/tplsync/tplsync/internal/engine/plan"
)

func TestARollbackDiffersOnlyInKeepingWhatWasTakenOver(t *testing.T) {
	kept := 0
	for o := range every(orphan) {
		usual := o.Decide().Step
		o.Rollback = true
		if got := o.Decide().Step; got != usual {
			t.Fatalf("a rollback takes the step %s, and not %s, for %+v", got, usual, o)
		}
		o.Entry.Adopted = true
		got := o.Decide().Step
		if got == plan.Delete || got != usual && got != plan.KeepAdopted {
			t.Fatalf("a rollback takes the step %s for %+v", got, o)
		}
		if got == plan.KeepAdopted {
			kept++
		}
	}
	if kept == 0 {
		t.Error("no case keeps the object")
	}
}
