package service

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// onCall runs the command line in a tenant's namespace, through a proxy.
type onCall struct {
	terminal
	namespace string
	proxy     *testcluster.Proxy
}

// onCall may act on the namespace's Subscriptions, and has no other rights than more.
func (n *tenant) onCall(name string, more ...rbacv1.PolicyRule) onCall {
	n.t.Helper()
	rules := append(more, allow("subscriptions", "get", "list", "watch", "patch"))
	proxy := n.ServiceAccount(n.t, n.namespace, name, rules...).Proxy(n.t)
	return onCall{terminal: newTerminal(n.t, proxy.Kubeconfig), namespace: n.namespace, proxy: proxy}
}

func (c onCall) run(code int, line string, parts ...string) (stdout string) {
	c.t.Helper()
	return c.terminal.run(code, "-n "+c.namespace+" "+line, parts...)
}

// unpolled is a source that only a sync checks.
func unpolled(repository *testsource.Git) string {
	return fmt.Sprintf("interval: 1h, source: {git: {url: %q}}", repository.URL)
}

func TestSyncWaitsForTheOutcome(t *testing.T) {
	n := newTenant(t)
	cli := n.onCall("on-call")
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"a.yaml": manifest("a", "1")})
	n.subscribe("shop", unpolled(repository))
	n.ready("shop")

	second := repository.Commit(files{"a.yaml": manifest("a", "2")})
	cli.run(0, "sync shop --revision "+second[:7], "applied and healthy at main@sha1:"+second[:12])
	n.holds(files{"a": "2"})
	lists := cli.proxy.Requests().Where(apiproxy.Like(apiproxy.Request{Verb: "list", Resource: "subscriptions"}))
	must(t, equal("lists during a wait", len(lists), 1))

	repository.Commit(files{"a.yaml": "kind: ["})
	cli.proxy.InterceptN(1, apiproxy.Like(apiproxy.Request{Verb: "list"}), apiproxy.Fail(http.StatusBadGateway))
	cli.run(1, "sync shop", "cannot watch", v1alpha1.ReasonRenderFailed, "tplsync status shop")

	repository.Commit(files{"a.yaml": configMap("a", "3", `annotations: {tplsync.io/failed: "true"}`)})
	var document struct {
		Subscriptions []struct{ Name, State, Reason string }
	}
	must(t, json.Unmarshal([]byte(cli.run(3, "sync -l !absent -o json")), &document))
	must(t, equal("the JSON output", fmt.Sprint(document.Subscriptions), "[{shop unhealthy Unhealthy}]"))

	cli.run(2, "sync shop typo", "there is no Subscription "+n.namespace+"/typo")
	must(t, equal("the completions", strings.Fields(cli.run(0, "__complete sync sh"))[0], "shop"))
}

func TestAForcedSyncUpgradesAChart(t *testing.T) {
	n := newTenant(t)
	cli := n.onCall("on-call")
	n.subscribe("shop", newChartRepository(t, lifeCycleTemplates()).source())
	n.ready("shop")
	installed := n.trace()

	cli.run(0, "sync shop")
	must(t, equal("the release after a sync", n.trace(), installed))
	cli.run(0, "sync shop --force")
	n.upgraded(installed, 2)
}

func TestRollbackGoesFurtherBackEachTime(t *testing.T) {
	n := newTenant(t)
	cli := n.onCall("on-call", allow("secrets", "get"))
	secret := func(suffix string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: %s}}", secretValue+suffix)
	}
	repository := testsource.NewGit(t, testsource.Options{})
	first := repository.Commit(files{"a.yaml": manifest("a", "1"), "b.yaml": manifest("b", "1"), "login.yaml": secret("1")})
	n.subscribe("shop", unpolled(repository))
	n.ready("shop")
	cli.run(2, "rollback shop", "no earlier entry")
	second := repository.Commit(files{"a.yaml": manifest("a", "2"), "login.yaml": secret("2")})
	cli.run(0, "sync shop")
	repository.Commit(files{"a.yaml": manifest("a", "3"), "login.yaml": secret("2")})
	cli.run(0, "sync shop")

	cli.run(0, "history shop", first[:12], "3 created", "2 changed, 1 pruned", "change")
	cli.run(0, "history shop --diff "+second[:7], `-  text: "1"`, `+  text: "2"`, "pruned      ConfigMap "+n.namespace+"/b", "(after)")
	n.onCall("no-secrets").run(2, "history shop --diff 2", "needs the right to get Secrets")

	repository.SetDown(true)
	cli.run(0, "rollback shop", "to #2", "rolled back to main@sha1:"+second[:12])
	n.holds(files{"a": "2"})
	cli.run(0, "rollback shop", "to #1", "further back")
	n.holds(files{"a": "1", "b": "1"})
	cli.run(2, "rollback shop", "no earlier entry")
	cli.run(0, "rollback shop --to "+first[:7], "rolled back already")
	cli.run(0, "history shop", "(rollback to #2)", "the rollback to #1 lasts")

	repository.SetDown(false)
	cli.run(1, "sync shop", v1alpha1.ReasonRolledBack)
	cli.run(0, "suspend shop --reason incident")
	cli.run(2, "rollback shop --to 2", `suspended ("incident")`)
	cli.run(0, "resume shop", `the suspension ("incident") and the rollback to #1`, "applies again what was rolled back: #3")
	n.holds(files{"a": "3"})
}

func TestApproveNamesTheVeryRevision(t *testing.T) {
	n := newTenant(t)
	cli := n.onCall("on-call")
	repository := testsource.NewGit(t, testsource.Options{})
	first := repository.Commit(files{"a.yaml": manifest("a", "1")})
	n.subscribe("shop", unpolled(repository), "approval: Manual")
	n.await("shop", v1alpha1.ReasonAwaitingApproval)
	cli.run(2, "approve shop", "it would create 1", "tplsync approve shop "+first[:12])
	cli.run(2, "approve shop main", "is not main")

	// Another commit arrives between the command's read and its write.
	second := repository.Commit(files{"a.yaml": manifest("a", "2")})
	held := cli.proxy.Intercept(apiproxy.Like(apiproxy.Request{Verb: "patch"}), apiproxy.Hang())
	var output strings.Builder
	overtaken := cli.command("approve shop " + first[:7] + " -n " + n.namespace)
	overtaken.Stderr = &output
	must(t, overtaken.Start())
	n.eventually(func() error { return equal("held writes", held.Hits(), 1) })
	n.syncNow("shop")
	n.await("shop", v1alpha1.ReasonAwaitingApproval, second)
	held.Remove()
	_ = overtaken.Wait() // The exit code says how it ended.
	must(t, containsAll(output.String(), "is not "+first[:7], second[:12]))
	must(t, equal("the exit code", overtaken.ProcessState.ExitCode(), 2))
	n.holds(files{})

	cli.run(0, "approve shop "+second[:7], "applied and healthy")
	n.holds(files{"a": "2"})
}

func TestAParentDoesNotUndoASuspensionSilently(t *testing.T) {
	n := newTenant(t)
	cli := n.onCall("on-call")
	child := func(name, annotations, suspend string) string {
		return fmt.Sprintf("{apiVersion: tplsync.io/v1alpha1, kind: Subscription, metadata: {name: %s, annotations: {%s}}, spec: {%s, %s}}",
			name, annotations, inline(configMap(name, "1")), suspend)
	}
	n.subscribe("parent", inline(
		child("plain", "", ""),
		child("ignored", "tplsync.io/ignore: .spec.suspend", "suspend: false"),
		child("pinned", "", "suspend: false"),
		child("exact", "tplsync.io/mode: exact", ""),
		child("paused", "", "suspend: true"),
	))
	n.applied("parent")
	suspended := func(want string) func() error {
		return func() error {
			var names []string
			for _, name := range []string{"plain", "ignored", "pinned", "exact", "paused"} {
				if n.get(name).Spec.Suspend {
					names = append(names, name)
				}
			}
			return equal("the suspended children", strings.Join(names, " "), want)
		}
	}

	cli.run(2, "suspend pinned exact", "parent would undo this at once", "sets spec.suspend", "mode exact")
	cli.run(2, "resume paused", "parent would undo this at once")
	cli.run(0, "suspend plain ignored --reason incident")

	// The refusals are right: once the parent heals again, it undoes just those.
	cli.run(0, "suspend parent")
	cli.run(0, "suspend pinned exact", "will undo this later")
	cli.run(0, "resume paused", "will undo this later")
	must(t, suspended("plain ignored pinned exact")())
	cli.run(0, "resume parent --wait=false")
	n.eventually(suspended("plain ignored paused"))
	n.syncNow("parent")
	must(t, suspended("plain ignored paused")())
}

func TestAHostIsNotMistakenForASubscription(t *testing.T) {
	n := newTenant(t)
	cli := n.onCall("on-call", testcluster.Everything)
	cli.write(files{"a.yaml": manifest("a", "1")})
	cli.run(0, "apply web -f a.yaml")
	cli.run(2, "rollback web", "is a host of the command line")
}
