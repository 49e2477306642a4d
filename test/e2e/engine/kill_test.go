package engine_test

import (
	"testing"
	"time"

	"github.com/tplsync/tplsync/internal/testcluster/apiproxy"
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

func TestAProcessDoesNotBringBackWhatAnotherHasPurged(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("a"), deployment("web"))
	e.wantNoWrites(func() { e.spawn(e.user).purge().only(2, report.Pruned) })
	e.wantGone("ConfigMap/a", "Deployment/web")
	e.await("the first process has forgotten the host", func() bool { return len(e.status().Sources) == 0 })
}

func TestTwoProcessesOnOneOwnerExcludeEachOther(t *testing.T) {
	e := newEnv(t)
	second := e.spawn(e.user)
	running, release := e.busy()
	waiting := second.with(untilApplied).begin(configMap("second"))

	// The lock of a live process outlasts the time in which a dead one's lapses.
	time.Sleep(17 * time.Second)
	e.wantRequests(0, "writes of objects by the second process", second.proxy.Requests().Where(isObjectWrite))
	release()
	running.answer().ok()
	waiting.answer().ok().want("ConfigMap/second", report.Created).want("ConfigMap/slow", report.Pruned)
	e.wantQuiet()
	e.wantGone("ConfigMap/slow")
}

func TestAProcessDoesNotHealForARecordThatAnotherHasAdvanced(t *testing.T) {
	for name, settings := range map[string][]setting{"with templates": nil, "without": {omitTemplates}} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t, settings...)
			e.sync(configMap("changed"), configMap("old"))
			e.settle("configmaps")
			second := e.spawn(e.user, settings...)
			seen := e.during(func() {
				second.with(untilApplied).submit(configMap("changed", value("2"))).ok()
				e.holdsField("ConfigMap/changed", key, "2")
				e.settle()
			})
			e.wantRequests(0, "writes of objects by the first process", seen.Where(isObjectWrite))
			e.wantGone("ConfigMap/old")

			// Its own next order counts, though it is the same as its last.
			second.stop()
			e.with(untilApplied).submit(configMap("changed"), configMap("old")).ok()
			e.wantField("ConfigMap/changed", key, "1")
			e.wantLive("ConfigMap/old")
		})
	}
}

func TestAProcessThatLostItsLockWritesNoMore(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("a"))
	held := e.hang(writeOf("a"))
	stale := e.begin(configMap("a", value("stale")), job("stale"))
	e.awaitHits(held, 1)
	partition := e.proxy.Intercept(isRecord, apiproxy.Hang())

	e.spawn(e.user).with(untilApplied).submit(configMap("a", value("3"))).ok()
	held.Remove()
	partition.Remove()
	if answer := stale.answer(); answer.err == nil {
		answer.fail("want an error")
	}
	e.wantQuiet()
	e.wantField("ConfigMap/a", key, "3")
	e.wantGone("Job/stale")
}
