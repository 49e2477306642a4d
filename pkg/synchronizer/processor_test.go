package synchronizer

import (
	"fmt"
	"testing"

	"github.com/tplsync/tplsync/internal/mark"
	"github.com/tplsync/tplsync/internal/run"
)

func TestAResyncSkipsOnlyWhatTheWatchesCover(t *testing.T) {
	const each = 100
	owners := map[mark.Hash]*owner{}
	for i := range each {
		owners[mark.Hash(fmt.Sprint("covered", i))] = &owner{last: run.Outcome{Covered: true}}
		owners[mark.Hash(fmt.Sprint("running", i))] = &owner{last: run.Outcome{Covered: true}, current: &currentRun{}}
		owners[mark.Hash(fmt.Sprint("unwatched", i))] = &owner{}
	}
	for denied, want := range map[bool]int{false: spotChecks, true: each} {
		due, covered := dueAtResync(owners, denied), 0
		for _, o := range due {
			if o.last.Covered && o.current == nil {
				covered++
			}
		}
		if covered != want || len(due)-covered != 2*each {
			t.Errorf("with a watch denied %v, %d covered owners and %d others are due", denied, covered, len(due)-covered)
		}
	}
}
