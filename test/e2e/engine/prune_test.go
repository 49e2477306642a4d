package engine_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tplsync/tplsync/internal/testcluster"
	"github.com/tplsync/tplsync/internal/testcluster/apiproxy"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

func TestWhatLeftWhileTheProcessWasDownIsPruned(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("stays"), configMap("leaves"), service("kind-leaves-too"))
	e.restart()
	e.sync(configMap("stays")).want("ConfigMap/stays", report.Unchanged).count(report.Pruned, 2)
	e.wantGone("ConfigMap/leaves", "Service/kind-leaves-too")
}

func TestAFailedTemplateIsStillWanted(t *testing.T) {
	e := newEnv(t)
	e.sync(service("web"), configMap("old"))
	sameUID := e.pin(uid, "Service/web")
	e.try(invalidService("web")).want("ConfigMap/old", report.Waiting, report.ReasonPruneBlocked).says("ConfigMap/old", "web")
	e.restart()
	e.standing().want("Service/web", report.Failed).want("ConfigMap/old", report.Waiting, report.ReasonPruneBlocked)
	e.wantLive("ConfigMap/old")

	e.with(prune(synchronizer.PruneDespiteFailures)).try(invalidService("web")).lasting().want("ConfigMap/old", report.Pruned)
	sameUID()
	e.purge().only(1, report.Pruned)
	e.wantGone("Service/web", "ConfigMap/old")
}

func TestPruneNeverKeepsOrphansForLater(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("a"), configMap("b"), configMap("c"))
	e.with(prune(synchronizer.PruneNever)).sync(configMap("a")).count(report.Kept, 2).want("ConfigMap/b", report.Kept, report.ReasonPolicy)
	e.restart()
	e.edit("ConfigMap/c", value("edited"))
	e.holdsField("ConfigMap/c", key, "edited")
	e.sync(configMap("a"), configMap("b")).want("ConfigMap/b", report.Unchanged).want("ConfigMap/c", report.Pruned)
}

func TestAPurgeCanOnlyRelease(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("a", labelled("team", "blue")), deployment("web"))
	sameUIDs, sameSpec := e.pin(uid, "ConfigMap/a", "Deployment/web"), e.pin(".spec", "Deployment/web")
	e.tryPurge(synchronizer.PurgeOptions{Release: true}).ok().only(2, report.Released)
	e.wantUnmarked("ConfigMap/a")
	e.wantUnmarked("Deployment/web")
	e.wantField("ConfigMap/a", key, "1")
	e.wantField("ConfigMap/a", label("team"), "blue")
	e.wantNoRecord()
	e.wantNoWrites(func() { e.edit("ConfigMap/a", value("edited")) })
	sameUIDs()
	sameSpec()
	e.try(configMap("a")).want("ConfigMap/a", report.Failed, report.ReasonNotOwned)
}

func TestDeletionPolicyRelease(t *testing.T) {
	e := newEnv(t)
	release := annotated(extension.AnnotationDeletionPolicy, "Release")
	e.sync(configMap("template", release), configMap("live"), configMap("purged", release))
	e.edit("ConfigMap/live", release)
	e.sync(configMap("purged", release)).
		want("ConfigMap/template", report.Released, report.ReasonPolicy).want("ConfigMap/live", report.Released, report.ReasonPolicy)
	e.purge().only(1, report.Released)
	for _, ref := range []string{"ConfigMap/template", "ConfigMap/live", "ConfigMap/purged"} {
		e.wantUnmarked(ref)
		e.wantField(ref, key, "1")
	}
}

func TestAPruneTakesTheDependentsAlong(t *testing.T) {
	e := newEnv(t)
	// A Job's Pods are orphaned unless the delete says otherwise.
	e.sync(job("work"))
	e.create(configMap("dependent", e.ownedBy("Job/work")))
	e.with(allowEmpty).sync().only(1, report.Pruned)
	e.awaitGone("ConfigMap/dependent")
}

func (e *env) ownedBy(ref string) string {
	e.t.Helper()
	o := e.get(ref)
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q}]}", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID())
}

func TestAnEntryIsForgottenOnlyOnceItsObjectIsGone(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("a"), configMap("held", finalizer), configMap("refused"))
	refusal := e.proxy.Intercept(writeOf("refused"), apiproxy.Fail(http.StatusForbidden))
	e.submit(configMap("a")).want("ConfigMap/refused", report.Failed, report.ReasonForbidden).
		want("ConfigMap/held", report.Terminating, report.ReasonFinalizer).says("ConfigMap/held", "example.com/cleanup")
	e.stop()
	refusal.Remove()
	e.start()
	e.awaitGone("ConfigMap/refused")
	e.awaitAction("ConfigMap/held", report.Terminating)
	e.wantQuiet()
	e.edit("ConfigMap/held", noFinalizer)
	e.awaitApplied().want("ConfigMap/held", report.Pruned)
	e.sync(configMap("a")).only(1, report.Unchanged)
}

func TestAWantedObjectIsMadeAnewAfterItsFinalizer(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("a"))
	e.edit("ConfigMap/a", finalizer)
	e.remove("ConfigMap/a")
	e.awaitAction("ConfigMap/a", report.Terminating, report.ReasonFinalizer)
	e.edit("ConfigMap/a", noFinalizer)
	e.awaitLive("ConfigMap/a")
	e.awaitApplied()
}

func TestAPurgeGoesOnAfterARestart(t *testing.T) {
	e := newEnv(t)
	e.sync(job("held", finalizer), configMap("settings"))
	e.tryPurge(synchronizer.PurgeOptions{}).unfinished().want("ConfigMap/settings", report.Waiting, report.ReasonDeletionOrder)
	e.restart()
	e.edit("Job/held", noFinalizer)
	e.await("the record is gone", func() bool { return len(e.records("head")) == 0 })
	e.wantGone("Job/held", "ConfigMap/settings")
}

func TestAnOrderReplacesTheRemainderOfAPurge(t *testing.T) {
	e := newEnv(t)
	e.sync(job("held", finalizer), configMap("settings"))
	sameUID := e.pin(uid, "ConfigMap/settings")
	e.tryPurge(synchronizer.PurgeOptions{}).unfinished()
	e.try(configMap("settings")).want("ConfigMap/settings", report.Unchanged).want("Job/held", report.Terminating)
	e.edit("Job/held", noFinalizer)
	e.awaitApplied()
	sameUID()
}

func TestAMissingNamespaceIsCreatedAndRecorded(t *testing.T) {
	e := newEnv(t)
	const made = "Namespace/$NS-new"
	away := configMaps("away", 3, inNamespace("$NS-new"))
	e.sync(append(away, configMap("home"))...).only(5, report.Created).want(made, report.Created, report.ReasonMissingNamespace)
	e.wantOwned(made)
	e.wantUnmarked(ownNamespace)
	e.restart()
	e.wantNoWrites(func() { e.sync(append(away, configMap("home"))...).only(5, report.Unchanged) })
	e.with(untilApplied).sync(configMap("home")).count(report.Pruned, 4).want(made, report.Pruned)
	e.wantGone(made)
}

func TestANamespaceMadeForOneHostStaysForAnother(t *testing.T) {
	e := caseEnv(t)
	a, b := e.with(host("a")), e.with(host("b"))
	a.sync(configMap("a")).want(ownNamespace, report.Created, report.ReasonMissingNamespace)
	b.sync(configMap("b"))
	a.purge()
	e.wantLive(ownNamespace, "ConfigMap/b")
}

func TestANamespaceThatWasMadeForUsCanJoinTheOrder(t *testing.T) {
	e := caseEnv(t)
	e.sync(configMap("a"))
	e.sync(configMap("a"), namespace("$NS", labelled("team", "blue"))).want(ownNamespace, report.Updated)
	e.wantField(ownNamespace, label("team"), "blue")
}

func TestEventsDefaultsAndDependentsDoNotKeepANamespace(t *testing.T) {
	e := caseEnv(t)
	e.sync(namespace("$NS"), deployment("web"), service("web"), configMap("a"))
	e.awaitField("Deployment/web", ".status.updatedReplicas", "1")
	// The finalizer keeps the garbage collector from finishing before the Namespace is checked.
	e.create(configMap("child", e.ownedBy("ConfigMap/a"), finalizer))
	e.create(configMap("grandchild", e.ownedBy("ConfigMap/child")))
	call := e.beginPurge(synchronizer.PurgeOptions{Wait: true})
	e.awaitField(ownNamespace, ".status.phase", "Terminating")
	e.edit("ConfigMap/child", noFinalizer)
	call.answer().ok().only(4, report.Pruned)
}

func TestWhatWasReleasedKeepsItsNamespaceAndCRD(t *testing.T) {
	e := caseEnv(t)
	e.sync(namespace("$NS"), crd(), widget("precious", annotated(extension.AnnotationDeletionPolicy, "Release")))
	e.purge().want("Widget/precious", report.Released).
		want(widgetsCRD, report.Kept, report.ReasonInUse).want(ownNamespace, report.Kept, report.ReasonInUse)
	e.wantLive("Widget/precious", widgetsCRD, ownNamespace)
}

func TestACRDStaysWhileTheOrderHasItsObjects(t *testing.T) {
	e := newEnv(t)
	e.sync(crd(), widget("one"))
	e.sync(widget("one")).want(widgetsCRD, report.Kept, report.ReasonInUse)
	e.wantLive(widgetsCRD, "Widget/one")
	e.with(allowEmpty, untilApplied).sync().only(2, report.Pruned)
}

func TestWhatCouldNotBeCheckedIsKept(t *testing.T) {
	t.Run("a list is refused", func(t *testing.T) {
		e := caseEnv(t)
		e.sync(namespace("$NS"), crd())
		e.proxy.Intercept(func(r request) bool { return r.Verb == "list" && r.Resource == "widgets" }, apiproxy.Fail(http.StatusForbidden))
		e.with(allowEmpty).submit().want(ownNamespace, report.Kept, report.ReasonUnchecked).want(widgetsCRD, report.Kept, report.ReasonUnchecked)
		e.wantLive(ownNamespace, widgetsCRD)
	})
	t.Run("a group is dead", func(t *testing.T) {
		e := newEnv(t)
		e.installCRD()
		e.sync(namespace("$NS-own"))
		e.killGroup()
		e.restart()
		e.with(allowEmpty).submit().want("Namespace/$NS-own", report.Kept, report.ReasonUnchecked)
		e.wantLive("Namespace/$NS-own")
	})
	t.Run("a kind is newer than the last discovery", func(t *testing.T) {
		e := caseEnv(t)
		e.sync(namespace("$NS"))
		e.create(crd(), widget("theirs"))
		e.with(allowEmpty).sync().want(ownNamespace, report.Kept, report.ReasonInUse)
	})
}

func TestTheRecordsNamespaceComesFirstAndGoesLast(t *testing.T) {
	t.Parallel()
	e := bareEnv(t, testcluster.Shared(t))
	e = e.spawn(e.cluster.User, recordsIn(e.ns))
	elsewhere := configMap("$NS", inNamespace("default"))
	e.sync(namespace("$NS", labelled("team", "blue")), elsewhere).only(2, report.Created)
	e.wantOwned(ownNamespace)
	e.wantField(ownNamespace, label("team"), "blue")

	e.sync(elsewhere).count(report.Pruned, 0)
	e.wantLive(ownNamespace)
	e.purge().only(2, report.Pruned)
	e.wantGone(ownNamespace, "ConfigMap/default/$NS")
	e.wantQuiet()
	e.wantGone(ownNamespace)
}

func TestTheRecordsNamespaceStaysForOtherRecords(t *testing.T) {
	t.Parallel()
	e := bareEnv(t, testcluster.Shared(t))
	e = e.spawn(e.cluster.User, recordsIn(e.ns))
	other := e.with(host("other"))
	e.sync(configMap("a")).want(ownNamespace, report.Created, report.ReasonMissingNamespace)
	other.sync(configMap("$NS", inNamespace("default")))
	e.purge().want(ownNamespace, report.Kept, report.ReasonInUse)
	e.wantLive(ownNamespace)
	other.purge().want("ConfigMap/default/$NS", report.Pruned)
}
