package engine_test

import (
	"testing"

	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

func installed(t *testing.T) *env {
	t.Helper()
	e := serialEnv(t).with(recreate)
	e.submit(configMap("changed"), configMap("frozen", immutable), secret("old")).ok()
	return e
}

func TestAKillAtEveryRequestOfARun(t *testing.T) {
	killAtEveryRequest(t, installed,
		func(e *env) *call {
			return e.with(revision("2")).begin(configMap("changed", value("2")), configMap("frozen", immutable, value("2")), secret("new"))
		},
		func(e *env) {
			// With no order, the host ends wholly at whichever order the record holds.
			e.awaitApplied()
			if e.status().Sources[0].Revision == "2" {
				e.wantField("ConfigMap/changed", key, "2")
				e.wantField("ConfigMap/frozen", key, "2")
				e.wantLive("Secret/new")
				e.wantGone("Secret/old")
			} else {
				e.wantField("ConfigMap/changed", key, "1")
				e.wantLive("Secret/old")
			}
			e.purge()
			e.wantGone("ConfigMap/changed", "ConfigMap/frozen", "Secret/old", "Secret/new")
			e.wantNoRecord()
		})
}

func TestAKillAtEveryRequestOfAPurge(t *testing.T) {
	killAtEveryRequest(t, installed,
		func(e *env) *call { return e.beginPurge(synchronizer.PurgeOptions{}) },
		func(e *env) {
			e.purge()
			e.wantGone("ConfigMap/changed", "ConfigMap/frozen", "Secret/old")
			e.wantNoRecord()
		})
}

func TestAKillAtEveryRequestOfAFirstOneShotRun(t *testing.T) {
	killAtEveryRequest(t,
		func(t *testing.T) *env { return serialEnv(t, oneShot) },
		func(e *env) *call { return e.begin(configMap("a"), configMap("b")) },
		func(e *env) {
			e.with(untilApplied).submit(secret("other")).ok()
			e.wantGone("ConfigMap/a", "ConfigMap/b")
		})
}

func TestAKillAtEveryRequestOfARunThatCreatesANamespace(t *testing.T) {
	killAtEveryRequest(t,
		func(t *testing.T) *env { return serialCaseEnv(t, omitTemplates) },
		func(e *env) *call { return e.begin(configMap("a")) },
		func(e *env) {
			e.await("the Namespace is gone or going", func() bool {
				e.tryPurge(synchronizer.PurgeOptions{})
				live := e.lookup(e.stub(ownNamespace))
				return live == nil || live.GetDeletionTimestamp() != nil
			})
		})
}

func TestAKillAtEveryRequestOfAChangeToAShardedRecord(t *testing.T) {
	killAtEveryRequest(t,
		func(t *testing.T) *env {
			e := serialEnv(t)
			e.submit(bulky(5)...).ok()
			return e
		},
		func(e *env) *call { return e.begin(append(bulky(5), configMap("new"))...) },
		func(e *env) {
			e.awaitApplied()
			e.purge()
			e.wantGone("ConfigMap/bulk-0", "ConfigMap/new")
			e.wantNoRecord()
		})
}

func TestAfterAKillAStatusTellsOfTheChangesThatWereNotMade(t *testing.T) {
	e := newEnv(t, oneShot, omitTemplates)
	e.submit(configMap("changed"), configMap("same")).ok()
	held := e.hang(writeOf("changed"))
	running := e.begin(configMap("changed", value("2")), configMap("same"))
	e.awaitHits(held, 1)
	e.kill()
	<-running.done
	held.Remove()
	e.start()
	e.standing().want("ConfigMap/changed", report.Waiting, report.ReasonInterrupted).want("ConfigMap/same", report.Unchanged)

	// Going back to the order before leaves nothing of the note.
	e.with(untilApplied).submit(configMap("changed"), configMap("same")).ok().only(2, report.Unchanged)
	e.restart()
	e.standing().only(2, report.Unchanged)
}
