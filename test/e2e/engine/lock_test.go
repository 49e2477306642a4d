package engine_test

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tplsync/tplsync/internal/testcluster/apiproxy"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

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

func TestARunThatOutlastsItsLockGoesOnIfNobodyTookIt(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("slow-changed"), configMap("old"))
	isRenewal := func(r request) bool { return isRecord(r) && r.Verb == "patch" }
	renewals := e.hang(isRenewal)
	// These land, but have no answer by the time that the lock lapses and they are given up.
	unanswered := e.proxy.InterceptN(2, writeOf("slow"), func(x apiproxy.Exchange) {
		x.Server.ServeHTTP(httptest.NewRecorder(), x.HTTP)
		<-x.HTTP.Context().Done()
		renewals.Remove()
	})
	e.submit(configMap("slow-changed", value("2")), configMap("slow-new"), job("later")).ok().
		want("ConfigMap/slow-changed", report.Updated).want("ConfigMap/slow-new", report.Created).
		want("Job/later", report.Created).want("ConfigMap/old", report.Pruned)
	e.awaitHits(unanswered, 2)
	e.wantQuiet()
}

func TestACallerWhoseOrderAnotherProcessReplacesIsToldSo(t *testing.T) {
	for name, replace := range map[string]func(*env){
		"by an order": func(e *env) { e.with(untilApplied).submit(configMap("other")).ok() },
		"by a purge":  func(e *env) { e.purge() },
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			waiting := e.with(untilHealthy).begin(deployment("web"))
			e.awaitLive("Deployment/web")
			replace(e.spawn(e.user))
			waiting.answer().failsWith(synchronizer.ErrSuperseded)
		})
	}
}
