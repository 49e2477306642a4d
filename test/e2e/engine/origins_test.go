package engine_test

import (
	"crypto/rand"
	"maps"
	"testing"

	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

func TestOriginsAreRecordedWithNoRequestOfTheirOwn(t *testing.T) {
	e := newEnv(t)
	from := func(origins map[string]string) *env {
		return e.with(func(o *synchronizer.Order) { o.Origins = origins })
	}
	wantRecorded := func(want map[string]string) {
		t.Helper()
		last, err := e.LastOrder(e.ctx(), e.base.Host, "")
		if err != nil || !maps.Equal(last.Origins, want) {
			t.Errorf("the record has %d origins and the error %v, want %v", len(last.Origins), err, want)
		}
	}
	first, moved := map[string]string{"a": "a.yaml"}, map[string]string{"a": "b.yaml"}

	t.Log("a record that has none gets them with its next write")
	e.sync(configMap("a"))
	e.settle("configmaps")
	e.wantNoWrites(func() { from(first).sync(configMap("a")) })
	from(first).sync(configMap("a", value("2")))
	wantRecorded(first)

	writes := e.writesCausedBy(func() { from(moved).sync(configMap("a", value("2"))).only(1, report.Unchanged) })
	e.wantRequests(1, "writes for a move", writes)
	wantRecorded(moved)

	tooLarge := map[string]string{}
	for range 5000 {
		tooLarge[rand.Text()] = rand.Text()
	}
	from(tooLarge).sync(configMap("a", value("2")))
	wantRecorded(nil)
}
