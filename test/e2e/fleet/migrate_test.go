package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

const untouched = "[one two], made 2, destroyed 0, overlaps []"

// workload is two Networks, and the cloud that has their resources.
type workload struct {
	*tenant
	cloud   *cloud
	members []*member
	ids     [2]string
	// keys are those of the Networks' Secrets, if a Campus has created them.
	keys [2]string
}

// start runs a workload on the first of the members.
func (n *tenant) start(quiet string, members ...*member) workload {
	n.t.Helper()
	w := workload{tenant: n, cloud: newCloud(members...), members: members}
	n.provision(members[0], quiet, "one", "two")
	w.ids = [2]string{members[0].runs("one"), members[0].runs("two")}
	n.settled(members[0], 2)
	return w
}

func (w workload) sendTo(m *member) {
	w.t.Helper()
	w.patch(w.subscription("infra"), `{"spec": {"placement": {"cluster": %q}}}`, m.name)
}

// arrivesAt waits for the end of a migration, and checks all that it promises.
func (w workload) arrivesAt(m *member) {
	w.t.Helper()
	must(w.t, equal("step", w.settled(m, 2).State.Step, ""))
	must(w.t, errors.Join(equal("IDs", [2]string{m.runs("one"), m.runs("two")}, w.ids), equal("the ledger", w.cloud.String(), untouched)))
	for _, other := range w.members {
		if other != m {
			must(w.t, other.has(texts{}))
			for _, name := range []string{"one", "two"} {
				must(w.t, equal(name+" has left "+other.name, apierrors.IsNotFound(other.load(other.network(name))), true))
			}
		}
	}
}

// mute drops the acknowledgements of a member that is pushed to, which holds a migration at its step.
func (m *member) mute() (unmute func()) {
	rule := m.tenant.hub.proxy.Intercept(apiproxy.Like(apiproxy.Request{Namespace: m.delivery("").Namespace, Subresource: "status"}), apiproxy.Hang())
	m.t.Cleanup(rule.Remove)
	return rule.Remove
}

func (m *member) holds(name string, restored bool) {
	m.t.Helper()
	network := m.network(name)
	m.eventually(func() error {
		return errors.Join(m.load(network), equal("held", isHeld(network), true), equal("it has its state", idOf(network) != "" || !restored, true))
	})
}

func TestAMigrationStepByStep(t *testing.T) {
	n := newTenant(t)
	a, b := n.push("a", shared.a), n.push("b", shared.b)
	w := n.start("3s", a, b)
	must(t, says(n.tplsync(2, "migrate", "infra", "--to", "nowhere"), "there is no member nowhere"))

	unmuteSource, unmuteDestination := a.mute(), b.mute()
	must(t, says(n.tplsync(1, "migrate", "infra", "--to", b.name, "--timeout", "1s"), "timed out"))
	a.holds("one", true)
	must(t, says(toYAML(n.await("infra", v1alpha1.ReasonMigrating, "step: Holding").State), "epoch: 2"))
	must(t, says(n.tplsync(0, "status", "infra"), "ago Holding"))
	must(t, b.has(texts{}))
	unmuteSource()

	b.holds("one", true)
	b.holds("two", true)
	n.await("infra", v1alpha1.ReasonMigrating, "step: Restoring")
	// The hold is healed, and the source keeps its finalizer until the destination has acknowledged.
	b.patch(b.network("two"), `{"metadata": {"annotations": {%q: null}}}`, paused)
	b.holds("two", true)
	source := a.network("one")
	must(t, errors.Join(a.load(source), equal("finalizers", len(source.GetFinalizers()), 1)))
	a.patch(source, `{"metadata": {"finalizers": [%q, "another.example/own"]}}`, cleanup)
	unmuteDestination()

	n.await("infra", v1alpha1.ReasonMigrating, "step: Retiring", "another.example/own")
	must(t, errors.Join(a.load(source), equal("finalizers", fmt.Sprint(source.GetFinalizers()), "[another.example/own]")))
	a.patch(source, `{"metadata": {"finalizers": null}}`)
	w.arrivesAt(b)

	t.Log("what the controller writes just after the hold goes along")
	a.apply("%s", configMap("a", "somebody else's"))
	unmuteSource = b.mute()
	w.sendTo(a)
	b.holds("one", true)
	changed := time.Now()
	b.setState("one", `{"late": true}`)
	unmuteSource()
	a.holds("one", true)
	must(t, equal("it waited for quiet", time.Since(changed) >= 3*time.Second, true))

	t.Log("a destination that refuses part of the workload is not let go")
	n.await("infra", v1alpha1.ReasonApplyFailed, "step: Restoring", "NotOwned")
	a.remove(&corev1.ConfigMap{ObjectMeta: a.meta("a")})
	n.patch(n.subscription("infra"), `{"metadata": {"annotations": {%q: "1"}}}`, v1alpha1.AnnotationSyncNow)
	must(t, says(n.tplsync(0, "migrate", "infra", "--to", a.name), "Done it runs on "+a.name))
	w.arrivesAt(a)
	must(t, says(a.Kubectl(t, "get", "network", "one", "-n", n.namespace, "-o", "yaml"), "late: true"))
}

func TestTheTargetChangesHalfWay(t *testing.T) {
	n := newTenant(t)
	a, b, c := n.push("a", shared.a), n.push("b", shared.b), n.push("c", shared.c)
	w := n.start("100ms", a, b, c)
	// stop sends the workload off, and returns when the migration is stuck at a step.
	stop := func(step v1alpha1.MigrationStep, from, to *member) (goOn func()) {
		t.Logf("from %s to %s, up to %s", from.name, to.name, step)
		switch step {
		case v1alpha1.StepHolding:
			goOn = from.mute()
			w.sendTo(to)
			from.holds("one", true)
		case v1alpha1.StepRestoring:
			goOn = to.mute()
			w.sendTo(to)
			to.holds("one", true)
		default:
			rule := from.link.Intercept(apiproxy.Like(apiproxy.Request{Verb: "delete", Resource: "networks"}), apiproxy.Hang())
			goOn = rule.Remove
			w.sendTo(to)
			hit(t, rule)
		}
		n.await("infra", v1alpha1.ReasonMigrating, "step: "+string(step))
		return goOn
	}
	for _, step := range []v1alpha1.MigrationStep{v1alpha1.StepHolding, v1alpha1.StepRestoring, v1alpha1.StepRetiring} {
		for _, finally := range []*member{a, c} { // Back to the source, and on to a third.
			goOn := stop(step, a, b)
			epoch := n.await("infra", v1alpha1.ReasonMigrating).State.Epoch
			w.sendTo(finally)
			n.eventually(func() error {
				sub := n.subscription("infra")
				return errors.Join(n.load(sub), equal("epoch", sub.Status.State.Epoch, epoch+1))
			})
			goOn()
			w.arrivesAt(finally)
		}
		a, c = c, a
	}

	t.Log("deleted half way, the source's controller destroys its resources, once")
	goOn := stop(v1alpha1.StepRestoring, a, b)
	n.remove(n.subscription("infra"))
	n.await("infra", v1alpha1.ReasonPurging)
	goOn()
	n.goes(n.subscription("infra"))
	must(t, equal("the ledger", w.cloud.String(), "[], made 2, destroyed 2, overlaps []"))
}

// afterEachWrite lets the server carry out each write that matches, and then
// strikes before the answer arrives. stop ends that, and counts the blows.
func afterEachWrite(t *testing.T, proxy *apiproxy.Proxy, match apiproxy.Match, strike func()) (stop func() int) {
	var (
		mu    sync.Mutex
		count int
		over  bool
	)
	rule := proxy.Intercept(func(r apiproxy.Request) bool { return r.IsWrite() && match(r) }, func(e apiproxy.Exchange) {
		mu.Lock()
		defer mu.Unlock()
		// One that waited here belongs to a process or a connection that is dead by now.
		if !over && e.HTTP.Context().Err() == nil {
			answer := httptest.NewRecorder()
			// Another blow must not cut it short, or it might land uncounted.
			e.Server.ServeHTTP(answer, e.HTTP.WithContext(context.WithoutCancel(e.HTTP.Context())))
			if answer.Code < http.StatusMultipleChoices {
				count++
				strike()
			}
		}
		panic(http.ErrAbortHandler)
	})
	stop = func() int {
		rule.Remove()
		mu.Lock()
		defer mu.Unlock()
		over = true
		return count
	}
	t.Cleanup(func() { stop() })
	return stop
}

// Every step of a migration is a write, so a blow after each write meets every step in turn.
func TestAMigrationSurvivesABlowAfterEachWrite(t *testing.T) {
	t.Parallel()
	restart := func(t *testing.T, d *daemon) func() {
		return func() {
			if err := d.restart(); err != nil {
				t.Error(err)
			}
		}
	}
	atLeast := func(t *testing.T, want int, stops ...func() int) {
		t.Helper()
		for _, stop := range stops {
			got := stop()
			t.Logf("%d interruptions", got)
			if got < want {
				t.Errorf("want at least %d", want)
			}
		}
	}
	butHeartbeats := func(r apiproxy.Request) bool { return r.Resource != "leases" }

	t.Run("hub", func(t *testing.T) {
		t.Parallel()
		setUp(t)
		// A hub of its own, on a cluster that is no member here.
		n := newHub(t, shared.c.Cluster).tenant(t)
		t.Cleanup(n.hub.manager.kill)
		a, b := n.push("a", shared.a), n.push("b", shared.b)
		w := n.start("100ms", a, b)
		var stocked atomic.Int32
		stop := afterEachWrite(t, n.hub.proxy, func(r apiproxy.Request) bool {
			// What comes before a Delivery is made anew after each blow, so there the blows have to end.
			copiesState := r.Verb == "create" && r.Resource == "secrets" && stocked.Add(1) <= 2
			return copiesState || r.Resource == "deliveries" && r.Subresource == "" || strings.HasPrefix(r.Name, "custody-") || strings.HasPrefix(r.Name, "state-")
		}, restart(t, n.hub.manager))
		a.setState("one", `{"late": true}`)
		w.sendTo(b)
		w.arrivesAt(b)
		must(t, says(b.Kubectl(t, "get", "network", "one", "-n", n.namespace, "-o", "yaml"), "late: true"))
		atLeast(t, 10, stop)

		t.Log("and back, with the links to the members cut")
		cut := func(m *member) func() int {
			// An apply is made again until it is answered, so there too the blows have to end.
			var applies atomic.Int32
			return afterEachWrite(t, m.link.Proxy, func(r apiproxy.Request) bool {
				return r.Resource == "networks" && (!strings.Contains(r.URI, "force=true") || applies.Add(1) <= 2)
			}, m.link.Disconnect)
		}
		destination, source := cut(a), cut(b)
		w.sendTo(a)
		w.arrivesAt(a)
		atLeast(t, 2, source, destination)
	})

	t.Run("agents and links", func(t *testing.T) {
		n := newTenant(t)
		a, b := n.edge("a", shared.a), n.edge("b", shared.b)
		w := n.start("100ms", a, b)

		source, destination := afterEachWrite(t, a.link.Proxy, butHeartbeats, a.link.Disconnect), afterEachWrite(t, b.link.Proxy, butHeartbeats, b.link.Disconnect)
		w.sendTo(b)
		w.arrivesAt(b)
		atLeast(t, 2, source, destination)

		// A kill in the synchronizer's own writes costs the wait for its lock, and has tests of its own.
		keeping := apiproxy.Like(apiproxy.Request{URI: "fieldManager=tplsync-state"})
		var stops []func() int
		for _, m := range []*member{a, b} {
			stops = append(stops, afterEachWrite(t, m.link.Proxy, butHeartbeats, restart(t, m.agent)), afterEachWrite(t, m.local.Proxy, keeping, restart(t, m.agent)))
		}
		w.sendTo(a)
		w.arrivesAt(a)
		atLeast(t, 2, stops...)
	})
}

func TestForceGoesOnWithoutTheSource(t *testing.T) {
	n := newTenant(t)
	a, b := n.edge("a", shared.a), n.push("b", shared.b)
	w := n.start("100ms", a, b)
	mend := a.cut()
	a.setState("one", `{"stale": true}`)
	w.sendTo(b)
	n.await("infra", v1alpha1.ReasonMigrating, "step: Holding", "no heartbeat since")
	must(t, b.has(texts{}))

	must(t, says(n.tplsync(0, "migrate", "infra", "--to", b.name, "--force"), "two controllers are active", "the old member stops it"))
	must(t, equal("IDs", [2]string{b.runs("one"), b.runs("two")}, w.ids))
	value := `{"id":"` + w.ids[0] + `"}`
	n.savedAs("one", value, "")

	// It comes back with its old order, and saves under its old epoch before it hears of the new.
	deaf := a.link.Intercept(apiproxy.Like(apiproxy.Request{Resource: "deliveries"}), apiproxy.Hang())
	mend()
	a.setState("one", `{"staler": true}`)
	n.eventually(func() error {
		var saved string
		for _, secret := range n.secrets(a.delivery("").Namespace, "infra", "state") {
			saved += string(secret.Data["state"])
		}
		return says(saved, "staler")
	})
	deaf.Remove()
	must(t, equal("step", n.settled(b, 2).State.Step, ""))
	a.goes(a.network("one"))
	n.savedAs("one", value, "")
	must(t, says(w.cloud.String(), "[one two], made 2, destroyed 0"))

	t.Log("the force counts once")
	unmute := b.mute()
	w.sendTo(a)
	must(t, equal("forced", n.await("infra", v1alpha1.ReasonMigrating, "step: Holding").State.Forced, false))
	unmute()
	must(t, equal("ID", a.runs("one"), w.ids[0]))
}
