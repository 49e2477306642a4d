package service

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// hasHistory waits until a history reads like "3 Healthy to 1, 2 Failed, 1 Healthy".
func (n *tenant) hasHistory(name, want string) (sub *v1alpha1.Subscription) {
	n.t.Helper()
	n.eventually(func() error {
		sub = n.get(name)
		var entries []string
		for _, entry := range sub.Status.History {
			text := fmt.Sprint(entry.Number, " ", entry.Outcome)
			if entry.RollbackTo != 0 {
				text += fmt.Sprint(" to ", entry.RollbackTo)
			}
			entries = append(entries, text)
		}
		if got := strings.Join(entries, ", "); got != want {
			return fmt.Errorf("the history is %q, want %q:\n%s", got, want, toYAML(sub.Status))
		}
		return nil
	})
	return sub
}

func (n *tenant) setAnnotation(name, key, value string) {
	n.t.Helper()
	n.patch(&v1alpha1.Subscription{ObjectMeta: n.meta(name)}, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, key, value))
}

func (n *tenant) historySecrets() []corev1.Secret {
	n.t.Helper()
	var list corev1.SecretList
	must(n.t, n.Client.List(n.t.Context(), &list, client.InNamespace(n.namespace), client.MatchingFields{"type": mark.HistorySecretType}))
	return list.Items
}

// hasCompared waits until a commit has been seen, and then returns the Subscription.
func (n *tenant) hasCompared(name, commit string) *v1alpha1.Subscription {
	n.t.Helper()
	n.eventually(func() error { return containsAll(n.get(name).Status.AttemptedRevision, commit) })
	return n.get(name)
}

func TestEachChangeLeavesAnEntryAnEventAndALogLine(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"a.yaml": manifest("a", "1"), "b.yaml": manifest("b", "1")})
	n.subscribe("shop", git(repository.URL), "historyLimit: 2")
	n.hasHistory("shop", "1 Healthy")

	content := files{"a.yaml": manifest("a", "2"), "c.yaml": manifest("c", "1")}
	commit := repository.Commit(content)
	entry := n.hasHistory("shop", "2 Healthy, 1 Healthy").Status.History[0]
	must(t, containsAll(toYAML(entry), commit, "subject: change", "author: test", "created: 1", "changed: 1", "pruned: 1", "healthyTime"))
	summary := "1 created, 1 changed, 1 pruned (ConfigMap " + n.namespace + "/b)"
	n.event(v1alpha1.ReasonApplied, commit, summary)
	must(t, n.logged(summary))

	t.Log("a commit that changes no object adds no entry, and asks for no Secret")
	secretRequests := func() int { return len(n.requests().Where(apiproxy.Like(apiproxy.Request{Resource: "secrets"}))) }
	before := secretRequests()
	content["README.md"] = "new"
	n.ready("shop", repository.Commit(content))
	n.hasHistory("shop", "2 Healthy, 1 Healthy")
	must(t, equal("requests for Secrets", secretRequests(), before))

	t.Log("the storage is bounded, and goes with the Subscription")
	content["a.yaml"] = manifest("a", "3")
	repository.Commit(content)
	n.hasHistory("shop", "3 Healthy, 2 Healthy")
	n.eventually(func() error { return equal("Secrets", len(n.historySecrets()), 2) })
	n.unsubscribe("shop")
	n.eventually(func() error { return equal("Secrets", len(n.historySecrets()), 0) })
}

func TestAnObjectThatIsKeptIsNotReportedAsPruned(t *testing.T) {
	n := newTenant(t)
	n.subscribe("shop", inline(configMap("a", "1"), configMap("b", "1"), configMap("c", "1")))
	n.ready("shop")
	n.patch(&corev1.ConfigMap{ObjectMeta: n.meta("b")}, `{"metadata": {"annotations": {"tplsync.io/deletion-policy": "Release"}}}`)
	n.subscribe("shop", inline(configMap("a", "1")))
	n.event(v1alpha1.ReasonApplied, "entry 2", "1 pruned (ConfigMap "+n.namespace+"/c)")
}

func TestARollbackNeedsNoSourceAndLastsUntilTheObjectsDiffer(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	good := repository.Commit(files{"a.yaml": manifest("a", "good"), "b.yaml": manifest("b", "1")})
	n.subscribe("parent", inline(subscription("shop", git(repository.URL))))
	n.ready("parent")
	content := files{"a.yaml": manifest("a", "bad")}
	repository.Commit(content)
	n.hasHistory("shop", "2 Healthy, 1 Healthy")

	repository.SetDown(true)
	n.setAnnotation("shop", v1alpha1.AnnotationRollbackTo, "1")
	sub := n.hasHistory("shop", "3 Healthy to 1, 2 Healthy, 1 Healthy")
	must(t, containsAll(sub.Status.AppliedRevision, good))
	rolledBack := files{"a": "good", "b": "1"}
	n.holds(rolledBack)
	n.event(v1alpha1.ReasonApplied, "a rollback to entry 1: 1 created, 1 changed, 0 pruned")
	n.heals("a", rolledBack)

	t.Log("neither an unrelated commit, a sync nor the parent undoes it")
	repository.SetDown(false)
	content["README.md"] = "new"
	commit := repository.Commit(content)
	n.syncNow("parent")
	n.syncNow("shop")
	n.hasCompared("shop", commit)
	n.await("shop", v1alpha1.ReasonRolledBack, "entry 1", good)
	n.holds(rolledBack)
	n.ready("parent")

	t.Log("a request ends it")
	n.setAnnotation("shop", v1alpha1.AnnotationRollbackTo, v1alpha1.RollbackToSource)
	n.ready("shop", commit)
	n.holds(files{"a": "bad"})

	t.Log("and so does a fix")
	n.setAnnotation("shop", v1alpha1.AnnotationRollbackTo, "1/again")
	n.reaches(rolledBack)
	n.ready("shop", repository.Commit(files{"a.yaml": manifest("a", "fixed")}))
	n.holds(files{"a": "fixed"})
}

func TestARollbackRestoresTheSpecsPartInTheObjects(t *testing.T) {
	n := newTenant(t)
	n.subscribe("shop", inline(configMap("a", "${text}")), "variables: {text: good}")
	n.ready("shop")
	n.subscribe("shop", inline(configMap("a", "${text}")), "variables: {text: bad}", "kustomize: {namePrefix: x-}")
	n.ready("shop")
	n.subscribe("shop", inline(configMap("a", "${text}")), "variables: {text: bad}", "kustomize: {namePrefix: x-}", closedWindow, "approval: Manual")
	n.setAnnotation("shop", v1alpha1.AnnotationRollbackTo, "1")
	n.hasHistory("shop", "3 Healthy to 1, 2 Healthy, 1 Healthy")
	n.holds(files{"a": "good"})
}

func TestARollbackThatCannotBeDoneChangesNothing(t *testing.T) {
	n := newTenant(t)
	n.subscribe("shop", inline(configMap("a", "1")))
	n.ready("shop")
	first := n.historySecrets()[0]
	n.subscribe("shop", inline(configMap("a", "2")))
	n.ready("shop")

	n.setAnnotation("shop", v1alpha1.AnnotationRollbackTo, "7")
	n.event(v1alpha1.ReasonRollbackFailed, "entry 7", "no such entry")
	n.ready("shop")

	first.Data["history"] = []byte("something else")
	must(t, n.Client.Update(t.Context(), &first))
	n.setAnnotation("shop", v1alpha1.AnnotationRollbackTo, "1")
	n.await("shop", v1alpha1.ReasonRollbackFailed, first.Name, "has been changed")
	n.holds(files{"a": "2"})
}

func TestAHistoryThatCannotBeStoredDelaysNoChange(t *testing.T) {
	n := newTenant(t)
	quota := &corev1.ResourceQuota{ObjectMeta: n.meta("none"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"secrets": resource.MustParse("0")}}}
	must(t, n.Client.Create(t.Context(), quota))
	// This stands in for the quota controller, which does not run.
	quota.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: quota.Spec.Hard}
	must(t, n.Client.Status().Update(t.Context(), quota))
	n.eventually(func() error {
		err := n.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: n.meta("probe")}, client.DryRunAll)
		return containsAll(fmt.Sprint(err), "exceeded quota")
	})
	n.subscribe("shop", inline(configMap("a", "1")))
	n.ready("shop")
	n.event(v1alpha1.ReasonHistoryFailed, "No rollback can return")
}

func TestTheHistoryIsNotCopiedAsALiveObject(t *testing.T) {
	n := newTenant(t)
	_, target := n.neighbour()
	n.credentials("password", map[string][]byte{"key": []byte(secretValue)})
	n.subscribe("copy", "source: {objects: [{apiVersion: v1, kind: Secret, selector: {}}]}", target)
	n.ready("copy")
	n.syncNow("copy")
	must(t, equal("objects", n.hasHistory("copy", "1 Healthy").Status.Counts.Objects, 1))
}

func TestAChartThatIsNotHealthyInTimeIsRolledBackOnce(t *testing.T) {
	n := newTenant(t)
	repository := newChartRepository(t, files{
		"app.yaml":      configMap("app", "{{ .Values.tag }}", `annotations: {tplsync.io/health: "object.data.text != 'bad'"}`),
		"password.yaml": manifest("password", "{{ $p := randAlphaNum 12 }}{{ $p }}") + "  url: db://{{ $p }}@{{ .Values.tag }}\n",
		"undo.yaml":     configMap("undo", "{{ .Values.tag }}", "annotations: {helm.sh/hook: pre-rollback}"),
	})
	repository.change(files{"chart/values.yaml": "tag: good"})
	n.subscribe("shop", repository.source(), "progressDeadline: 3s", "onFailure: Rollback")
	n.ready("shop")
	firstPassword := n.text("password")

	n.subscribe("shop", repository.source(), "progressDeadline: 1s")
	bad := repository.change(files{"chart/values.yaml": "tag: bad"})
	n.await("shop", v1alpha1.ReasonProgressDeadlineExceeded, "not healthy after 1s", "ConfigMap")
	password := n.text("password")
	must(t, equal("the upgrade has made a password", password != firstPassword, true))

	n.subscribe("shop", repository.source(), "progressDeadline: 3s", "onFailure: Rollback")
	n.hasHistory("shop", "3 Healthy to 1, 2 Failed, 1 Healthy")
	n.await("shop", v1alpha1.ReasonRolledBack, bad, "not healthy after")
	n.holds(files{"app": "good", "password": password, "undo": "good"})
	must(t, equal("the URL", read(n, "password", &corev1.ConfigMap{}).Data["url"], "db://"+password+"@good"))

	n.hasCompared("shop", repository.change(files{"chart/values.yaml": "tag: bad # only the password would differ"}))
	n.hasHistory("shop", "3 Healthy to 1, 2 Failed, 1 Healthy")
	n.holds(files{"app": "good", "password": password, "undo": "good"})

	t.Log("a sync tries the bad revision again")
	n.syncNow("shop")
	n.hasHistory("shop", "5 Healthy to 3, 4 Failed, 3 Healthy to 1, 2 Failed, 1 Healthy")
}

func TestARollbackKeepsThePasswordInUseAndNotOneThatWasNeverApplied(t *testing.T) {
	n := newTenant(t)
	repository := newChartRepository(t, files{
		"password.yaml": `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "{{ randAlphaNum 12 }}"}}`,
		"migrate.yaml":  hookPod("migrate", "helm.sh/hook: pre-upgrade"),
	})
	n.subscribe("shop", repository.source(), "onFailure: Rollback")
	n.ready("shop")
	before := read(n, "db", &corev1.Secret{})
	repository.change(files{"chart/values.yaml": "tag: bad"})
	n.endHook("migrate", corev1.PodFailed)
	n.hasHistory("shop", "3 Healthy to 1, 2 Failed, 1 Healthy")
	must(t, equal("the Secret's version", read(n, "db", &corev1.Secret{}).ResourceVersion, before.ResourceVersion))
}

func TestARequestRendersAnUnchangedChartAgain(t *testing.T) {
	n := newTenant(t)
	repository := newChartRepository(t, lifeCycleTemplates())
	n.subscribe("shop", repository.source())
	n.ready("shop")
	installed := n.trace()
	n.setAnnotation("shop", v1alpha1.AnnotationRenderNow, "1")
	upgraded := n.upgraded(installed, 2)
	n.syncNow("shop")
	must(t, equal("the release after a sync", n.trace(), upgraded))
}

func TestManualApprovalIsForOneRevision(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	first := repository.Commit(files{"a.yaml": manifest("a", "1")})
	n.subscribe("shop", git(repository.URL), "approval: Manual")
	outdated := n.await("shop", v1alpha1.ReasonAwaitingApproval, first, "create 1").Status.PendingApproval

	content := files{"a.yaml": manifest("a", "2")}
	pending := n.await("shop", v1alpha1.ReasonAwaitingApproval, repository.Commit(content)).Status.PendingApproval
	n.setAnnotation("shop", v1alpha1.AnnotationApprove, outdated.ID)
	n.syncNow("shop")
	n.holds(files{})

	n.setAnnotation("shop", v1alpha1.AnnotationApprove, pending.ID)
	must(t, equal("the pending approval", n.ready("shop").Status.PendingApproval, nil))
	n.holds(files{"a": "2"})

	content["README.md"] = "changes no object"
	n.ready("shop", repository.Commit(content))
}

func TestApprovalOnPruneIsOnlyForChangesThatDelete(t *testing.T) {
	n := newTenant(t)
	n.subscribe("shop", inline(configMap("a", "1"), configMap("b", "1"), configMap("c", "1")), "approval: OnPrune")
	n.ready("shop")
	n.subscribe("shop", inline(configMap("a", "2"), configMap("b", "1")), "approval: OnPrune", "prune: Never")
	n.ready("shop")

	t.Log("what prune: Never has kept is not deleted without approval either")
	n.subscribe("shop", inline(configMap("a", "2"), configMap("b", "1")), "approval: OnPrune")
	n.setAnnotation("shop", v1alpha1.AnnotationApprove, n.await("shop", v1alpha1.ReasonAwaitingApproval).Status.PendingApproval.ID)
	n.ready("shop")

	t.Log("a change can be approved ahead of its window")
	n.subscribe("shop", inline(configMap("a", "3")), "approval: OnPrune", closedWindow)
	pending := n.await("shop", v1alpha1.ReasonAwaitingApproval, "prune 1 (ConfigMap "+n.namespace+"/b)").Status.PendingApproval
	n.setAnnotation("shop", v1alpha1.AnnotationApprove, pending.ID)
	n.await("shop", v1alpha1.ReasonWindowClosed)
	n.holds(files{"a": "2", "b": "1"})
	n.subscribe("shop", inline(configMap("a", "3")), "approval: OnPrune")
	n.reaches(files{"a": "3"})
}

func TestASiblingDoesNotDelayARollbacksPrunes(t *testing.T) {
	n := newTenant(t)
	repository := newMonorepo(t, nil)
	n.subscribe("a", repository.eager("a"))
	n.subscribe("b", repository.eager("b"))
	n.ready("a")
	n.ready("b")
	repository.commit(files{"a/new.yaml": manifest("new", "1"), "b/old.yaml": manifest("old", "1")})
	n.hasHistory("a", "2 Healthy, 1 Healthy")
	n.hasHistory("b", "2 Healthy, 1 Healthy")
	n.setAnnotation("a", v1alpha1.AnnotationRollbackTo, "1")
	n.reaches(files{"a": "1", "b": "1", "old": "1"})

	t.Log("nor does the rollback delay the sibling's")
	repository.commit(files{"a/new.yaml": manifest("new", "1")})
	n.reaches(files{"a": "1", "b": "1"})
}

func TestARollbackDoesNotDeleteWhatTheChangeTookOver(t *testing.T) {
	n := newTenant(t)
	repository := newMonorepo(t, files{"a/data.yaml": manifest("data", "1")})
	n.subscribe("a", repository.eager("a"))
	n.subscribe("b", repository.eager("b"))
	n.ready("a")
	n.ready("b")
	uid := n.uid("data")
	commit := repository.commit(files{"b/data.yaml": manifest("data", "1"), "b/new.yaml": manifest("new", "1")})
	n.ownedBy("b", "data", uid)
	n.ready("b", commit)

	n.setAnnotation("b", v1alpha1.AnnotationRollbackTo, "1")
	status := n.hasHistory("b", "3 Healthy to 1, 2 Healthy, 1 Healthy").Status
	must(t, containsAll(strings.Join(status.Warnings, "\n"), "data", "taken over"))
	n.holds(files{"a": "1", "b": "1", "data": "1"})

	t.Log("the next change does, so it needs approval")
	n.subscribe("b", repository.eager("b"), "approval: OnPrune")
	repository.commit(files{"b/newer.yaml": manifest("newer", "1")})
	n.setAnnotation("b", v1alpha1.AnnotationApprove, n.await("b", v1alpha1.ReasonAwaitingApproval).Status.PendingApproval.ID)
	n.reaches(files{"a": "1", "b": "1", "newer": "1"})
}

func TestTheAnswerToASyncDuringARollbackIncludesTheFix(t *testing.T) {
	n := newTenant(t)
	repository := newMonorepo(t, nil)
	n.subscribe("a", repository.idle("a"))
	n.ready("a")
	repository.commit(files{"a/a.yaml": manifest("a", "bad")})
	n.syncNow("a")
	n.setAnnotation("a", v1alpha1.AnnotationRollbackTo, "1")
	n.hasHistory("a", "3 Healthy to 1, 2 Healthy, 1 Healthy")
	repository.commit(files{"a/a.yaml": manifest("a", "fixed")})
	n.syncNow("a")
	must(t, equal("the rollback", n.get("a").Status.Rollback, nil))
}
