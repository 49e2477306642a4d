package fleet

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// historyIs checks that a history reads like "3 Healthy to 1, 2 Failed, 1 Healthy".
func (n *tenant) historyIs(name, want string) error {
	sub := n.subscription(name)
	must(n.t, n.load(sub))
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
}

func (n *tenant) hasHistory(name, want string) {
	n.t.Helper()
	n.eventually(func() error { return n.historyIs(name, want) })
}

func TestAFailedRolloutReturnsTheMembersThatTookIt(t *testing.T) {
	n := newTenant(t)
	edge, pushed := n.edge("a", shared.b), n.push("b", shared.c)
	edge.reachable(true)
	pushed.reachable(true)
	r := newChartRepository(t, texts{
		"app.yaml":    configMap("app", "{{ .Values.size }}", `annotations: {tplsync.io/failed: "object.data.text == '2'"}`),
		"random.yaml": life["random.yaml"],
		"undo.yaml":   configMap("undo", "{{ .Release.Revision }}", "annotations: {helm.sh/hook: post-rollback}"),
	})
	n.subscribe("shop", n.everywhere("rollout: {maxConcurrent: 1}"), r.source())
	n.hasHistory("shop", "1 Healthy")
	untouched := texts{"app": "1", "random": pushed.text("random")}

	r.change(texts{"chart/values.yaml": "size: 2"})
	n.hasHistory("shop", "2 Failed, 1 Healthy")
	password := edge.text("random")
	r.SetDown(true)
	n.subscribe("shop", n.everywhere("rollout: {maxConcurrent: 1}"), r.source(), "onFailure: Rollback")
	n.hasHistory("shop", "3 Healthy to 1, 2 Failed, 1 Healthy")
	must(t, errors.Join(edge.has(texts{"app": "1", "random": password, "undo": "3"}), pushed.has(untouched)))

	t.Log("an unrelated commit does not end the rollback, and a fix does")
	r.SetDown(false)
	r.files["README.md"] = "new"
	n.await("shop", v1alpha1.ReasonRolledBack, "attemptedRevision: main@sha1:"+r.Commit(r.files))
	r.change(texts{"chart/values.yaml": "size: 3"})
	n.hasHistory("shop", "4 Healthy, 3 Healthy to 1, 2 Failed, 1 Healthy")
	n.ready("shop", "summary: 2/2")
}

func TestAnOfflineMemberRollsNothingBack(t *testing.T) {
	n := newTenant(t)
	online, offline := n.push("a", shared.b), n.push("b", shared.c)
	n.subscribe("shop", n.everywhere(), inline(configMap("a", "1")), "onFailure: Rollback")
	n.ready("shop", "summary: 2/2")
	offline.cut()
	offline.reachable(false)
	n.subscribe("shop", n.everywhere(), inline(configMap("a", "2")), "onFailure: Rollback")
	n.hasHistory("shop", "2 Healthy, 1 Healthy")
	must(t, online.has(texts{"a": "2"}))

	t.Log("not even if it halts the rollout")
	canaryFirst := n.everywhere("rollout: {groups: [{matchLabels: {name: b}}]}")
	n.subscribe("shop", canaryFirst, inline(configMap("a", "3")), "onFailure: Rollback", "progressDeadline: 1s")
	entry := n.await("shop", v1alpha1.ReasonRolloutHalted, "number: 3").History[0]
	must(t, equal("the deadline counts", entry.ProgressingSince != nil, false))
}

func TestARollbackTakesNoWaitingChangeAlongAndReachesEveryMember(t *testing.T) {
	n := newTenant(t)
	members := []*member{n.push("a", shared.a), n.push("b", shared.b), n.push("c", shared.c)}
	paced := "rollout: {maxConcurrent: 1}"
	n.subscribe("shop", n.everywhere(paced), inline(configMap("a", "good")))
	n.ready("shop", "summary: 3/3")
	n.subscribe("shop", n.everywhere(paced), inline(configMap("a", "bad")))
	n.hasHistory("shop", "2 Healthy, 1 Healthy")

	withoutC := fmt.Sprintf("placement: {%s, clusterSelector: {matchLabels: {test: %s}, matchExpressions: [{key: name, operator: NotIn, values: [c]}]}}", paced, n.id)
	n.subscribe("shop", withoutC, inline(configMap("a", "newer")), "approval: Manual")
	n.await("shop", v1alpha1.ReasonAwaitingApproval)
	n.annotate("shop", v1alpha1.AnnotationRollbackTo, "1")
	n.hasHistory("shop", "3 Healthy to 1, 2 Healthy, 1 Healthy")
	n.await("shop", v1alpha1.ReasonAwaitingApproval)
	must(t, errors.Join(members[0].has(texts{"a": "good"}), members[1].has(texts{"a": "good"}), members[2].has(texts{"a": "bad"})))
}

func TestAFleetsChangeWaitsForApproval(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(texts{"a.yaml": shows("a", "1"), "b.yaml": shows("b", "1")})
	spec := fmt.Sprintf("approval: OnPrune, interval: 1s, source: {git: {url: %q}}", repository.URL)
	n.subscribe("shop", n.everywhere(), spec)
	n.ready("shop")

	repository.Commit(texts{"a.yaml": shows("a", "2")})
	pending := n.await("shop", v1alpha1.ReasonAwaitingApproval, "prune 1").PendingApproval
	repository.SetDown(true)
	n.await("shop", v1alpha1.ReasonSourceUnreachable, pending.ID)
	must(t, m.has(texts{"a": "1", "b": "1"}))
	repository.SetDown(false)
	n.annotate("shop", v1alpha1.AnnotationApprove, pending.ID)
	n.ready("shop")
	must(t, m.has(texts{"a": "2"}))

	t.Log("a placement that drops a member deletes objects too")
	n.subscribe("shop", "placement: {clusterSelector: {matchLabels: {test: none}}}", spec)
	pending = n.await("shop", v1alpha1.ReasonAwaitingApproval).PendingApproval
	must(t, m.has(texts{"a": "2"}))
	n.annotate("shop", v1alpha1.AnnotationApprove, pending.ID)
	m.reaches(texts{})
}

// interruption is a Subscription whose work stops at a certain write, until the manager is killed.
type interruption struct {
	*tenant
	target  place
	start   func()
	rule    *apiproxy.Rule
	history string
	objects texts
}

// stopAfter lets the manager make a number of writes about the tenant and its members, and holds the rest.
func (n *tenant) stopAfter(writes int) *apiproxy.Rule {
	var seen atomic.Int64
	return n.hub.proxy.Intercept(func(r apiproxy.Request) bool {
		isOurs := r.Namespace == n.namespace || strings.Contains(r.Namespace, n.id)
		isWrite := len(apiproxy.Requests{r}.Writes()) > 0
		return isOurs && isWrite && isWork(r) && seen.Add(1) > int64(writes)
	}, apiproxy.Hang())
}

// Each point of interruption has a Subscription of its own, so that one kill covers them all.
func TestARollbackAndAnApprovalSurviveAKillAtAnyWrite(t *testing.T) {
	setUp(t)
	var interruptions []*interruption
	for _, placed := range []bool{false, true} {
		for writes := range 6 {
			interruptions = append(interruptions, interruptedRollback(t, placed), interruptedApproval(t, placed))
			for _, i := range interruptions[len(interruptions)-2:] {
				i.rule = i.stopAfter(writes)
				t.Cleanup(i.rule.Remove)
				i.start()
			}
		}
	}
	for _, i := range interruptions {
		i.eventually(func() error {
			if i.rule.Hits() > 0 {
				return nil
			}
			return i.historyIs("shop", i.history)
		})
	}
	shared.hub.manager.kill()
	for _, i := range interruptions {
		i.rule.Remove()
	}
	must(t, shared.hub.manager.restart())
	for _, i := range interruptions {
		i.hasHistory("shop", i.history)
		must(t, i.target.has(i.objects))
	}
}

// newInterruption returns a tenant that has applied "a: 1" and "b: 1", and the spec's fields for its target.
func newInterruption(t *testing.T, placed bool) (i *interruption, placement string) {
	t.Helper()
	n := shared.hub.tenant(t)
	t.Cleanup(n.leave)
	i = &interruption{tenant: n, target: n.place}
	placement = "adopt: false"
	if placed {
		m := n.push("a", shared.b)
		i.target = m.place
		placement = on(m)
	}
	n.subscribe("shop", placement, inline(configMap("a", "1"), configMap("b", "1")))
	n.hasHistory("shop", "1 Healthy")
	return i, placement
}

func interruptedRollback(t *testing.T, placed bool) *interruption {
	t.Helper()
	i, placement := newInterruption(t, placed)
	i.subscribe("shop", placement, inline(configMap("a", "2")))
	i.hasHistory("shop", "2 Healthy, 1 Healthy")
	i.start = func() { i.annotate("shop", v1alpha1.AnnotationRollbackTo, "1") }
	i.history = "3 Healthy to 1, 2 Healthy, 1 Healthy"
	i.objects = texts{"a": "1", "b": "1"}
	return i
}

func interruptedApproval(t *testing.T, placed bool) *interruption {
	t.Helper()
	i, placement := newInterruption(t, placed)
	i.subscribe("shop", placement, inline(configMap("a", "2")), "approval: Manual")
	pending := i.await("shop", v1alpha1.ReasonAwaitingApproval).PendingApproval
	i.start = func() { i.annotate("shop", v1alpha1.AnnotationApprove, pending.ID) }
	i.history = "2 Healthy, 1 Healthy"
	i.objects = texts{"a": "2"}
	return i
}
