package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/pkg/report"
)

func TestApplyPrintsWhatChangedAndASummary(t *testing.T) {
	sh := newShell(t)
	sh.write("app.yaml", configMap("a", "1"), configMap("b", "1"), configMap("c", "1"))
	sh.run(0, "apply web -f app.yaml").says("created ConfigMap "+sh.namespace+"/a", sh.namespace+"/web: 3 created\n")

	sh.write("app.yaml", configMap("a", "1"), configMap("b", "2"))
	p := sh.run(0, "apply web -f app.yaml")
	wantEqual(t, strings.ReplaceAll(p.stdout.String(), sh.namespace, "ns"), `updated     ConfigMap ns/b
pruned      ConfigMap ns/c
ns/web: 1 updated, 1 pruned, 1 unchanged
`)
	wantEqual(t, p.stderr.String(), "")
	sh.wantConfigMaps("a=1 b=2")
}

func TestJSONListsEveryObjectWithEveryField(t *testing.T) {
	sh := newShell(t).fed(configMap("a", "1"))
	for _, step := range []struct{ line, action, health string }{
		{"apply web -f -", "created", "healthy"},
		{"apply web -f -", "unchanged", "healthy"},
		{"purge web", "pruned", ""},
	} {
		var got map[string]any
		sh.run(0, step.line+" -o json").decode(&got)
		wantEqual(t, got, map[string]any{"host": sh.namespace + "/web", "objects": []any{map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "namespace": sh.namespace, "name": "a",
			"action": step.action, "health": step.health, "reason": "", "message": "",
		}}})
	}
	sh.run(0, "purge web -o json").says(`"objects": []`)
}

func TestInputs(t *testing.T) {
	sh := newShell(t)
	sh.write("app/a.yml", configMap("a", "1"))
	sh.write("app/README.md", "# Notes")
	sh.write("app/deep/b.YAML", configMap("b", "1"))
	sh.fed(configMap("c", "1")).run(0, "apply web -f app -R -f -")
	sh.wantConfigMaps("a=1 b=1 c=1")

	sh.write("base/a.yaml", configMap("a", "2"))
	sh.write("base/kustomization.yaml", "resources: [a.yaml]\n")
	sh.write("dev/kustomization.yaml", "resources: [../base]\nnamePrefix: dev-\n")
	sh.run(1, "diff web -k dev").says("+ name: dev-a")
	sh.run(0, "apply web -k dev")
	sh.wantConfigMaps("dev-a=2")
	sh.run(2, "apply web -f base").says("kustomization.yaml:1", "use -k")
	sh.run(2, "apply web -k app")
}

func TestBadUsageExitsWith2AndWritesNothing(t *testing.T) {
	sh := newShell(t)
	proxy := sh.cluster.Proxy(t)
	sh.write("a.yaml", configMap("a", "1"))
	sh.write("twice.yaml", configMap("a", "1"), strings.Replace(configMap("a", "2"), "  name:", "  namespace: "+sh.namespace+"\n  name:", 1))
	for line, want := range map[string]string{
		"aply web":                              "Did you mean",
		"apply -f a.yaml":                       "name the host",
		"apply web":                             "-f or -k",
		"apply web -f a.yaml b.yaml":            "each file needs its own -f",
		"apply shop/web -f a.yaml":              "has a slash",
		"apply web -f gone.yaml":                "gone.yaml: no such file",
		"apply web -f a.yaml --filename=":       "a value is empty",
		"apply web -f a.yaml -f -":              "stdin: it is empty",
		"apply web -f -":                        "no objects in stdin",
		"apply web -f twice.yaml":               "twice.yaml:1 and twice.yaml:9",
		"apply web -f a.yaml -k .":              "-k cannot be used with -f",
		"apply web -f a.yaml --prune=maybe":     "after-success, despite-failures, never",
		"apply web -f a.yaml --take-from other": "NAMESPACE/HOST",
		"apply web -f a.yaml --timeout 5":       "such as 30s",
		"apply web -f a.yaml -o xml":            "text, json, yaml",
		"apply web -f a.yaml --watch --dry-run": "--watch cannot",
		"apply web -f - --watch":                "--watch cannot",
		"apply web -f gone.yaml --watch":        "no such file",
		"apply web -f a.yaml --context gone":    "gone",
		"diff web --wait":                       "unknown flag",
		"install":                               "--image is required",
		"purge":                                 "name the host",
		"status web -A":                         "-A cannot",
		"status web":                            "there is no host",
	} {
		p := sh.through(proxy.Kubeconfig).run(2, line).says(want)
		wantEqual(t, p.stdout.String(), "")
	}
	if writes := proxy.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}

func TestNoClusterExitsWith2(t *testing.T) {
	sh := newShell(t).fed(configMap("a", "1"))
	down, rejecting := sh.cluster.Proxy(t), sh.cluster.Proxy(t)
	down.Intercept(apiproxy.Any, func(apiproxy.Exchange) { panic(http.ErrAbortHandler) })
	rejecting.Intercept(apiproxy.Any, apiproxy.Fail(http.StatusUnauthorized))
	for _, line := range []string{"apply web -f -", "diff web -f -", "status", "purge web", "install --image example.com/tplsync:1.0"} {
		sh.through(rejecting.Kubeconfig).run(2, line+" --timeout 1m").says("error:").omits("timed out")
	}
	sh.through(down.Kubeconfig).run(2, "apply web -f - --timeout 1m").says("error:").omits("timed out")
	sh.run(2, "status --kubeconfig gone").says("gone")
}

func TestAStopSaysWhetherAnythingChanged(t *testing.T) {
	sh := newShell(t)
	sh.write("app.yaml", configMap("a", "1"), configMap("b", "1"))
	silent, stuck := sh.cluster.Proxy(t), sh.cluster.Proxy(t)
	silent.Intercept(apiproxy.Any, apiproxy.Hang())
	for _, line := range []string{"apply web -f app.yaml", "diff web -f app.yaml", "status", "purge web"} {
		sh.through(silent.Kubeconfig).run(2, line+" --timeout 300ms").says("timed out after 300ms")
	}

	stuck.Intercept(apiproxy.Like(apiproxy.Request{Name: "b"}), apiproxy.Hang())
	for _, step := range []struct{ line, state string }{{"apply web -f app.yaml", "a=1"}, {"purge web", "b=1"}} {
		p := sh.through(stuck.Kubeconfig).start(step.line)
		sh.awaitConfigMaps(step.state)
		p.signal(os.Interrupt).wait(1).says("waiting ConfigMap " + sh.namespace + "/b")
		sh.run(0, "apply web -f app.yaml")
	}
}

func TestKubectlFlags(t *testing.T) {
	sh := newShell(t).fed(configMap("a", "1"))
	kubeconfig, err := clientcmd.LoadFromFile(sh.kubeconfig)
	sh.must(err)
	shop := *kubeconfig.Contexts[kubeconfig.CurrentContext]
	shop.Namespace = sh.namespace
	kubeconfig.Contexts["shop"] = &shop
	sh.must(clientcmd.WriteToFile(*kubeconfig, filepath.Join(sh.dir, "mine")))

	sh.run(2, "apply web -f - --as nobody").says("nobody")
	sh.wantConfigMaps("")
	sh.in("").run(0, "apply web -f - --kubeconfig mine --context shop")
	sh.wantConfigMaps("a=1")
}

func TestDryRunWritesNothing(t *testing.T) {
	sh := newShell(t)
	sh.fed(configMap("a", "1")).run(0, "apply web -f -")
	proxy := sh.cluster.Proxy(t)
	dry := sh.through(proxy.Kubeconfig)
	dry.fed(configMap("b", "1")).run(0, "apply web -f - --dry-run").says("1 created, 1 pruned (dry run)")
	dry.fed(invalidService).run(1, "apply web -f - --dry-run").says("failed Service", "70000")
	if writes := proxy.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}

func TestAdoptTakeFromAndRecreate(t *testing.T) {
	sh := newShell(t)
	sh.kubectl("create configmap a --from-literal key=theirs")
	first := sh.configMaps(uid)
	sh.write("1.yaml", configMap("a", "1"))
	sh.run(1, "apply web -f 1.yaml").says("failed ConfigMap", "hint: --adopt")
	sh.wantConfigMaps("a=theirs")
	sh.run(0, "apply web -f 1.yaml --adopt")

	sh.write("2.yaml", configMap("a", "2")+"immutable: true\n")
	sh.run(1, "apply api -f 2.yaml").says(sh.namespace+"/web", "hint: --take-from")
	sh.run(0, "apply api -f 2.yaml --take-from "+sh.namespace+"/web")
	sh.wantConfigMaps("a=2")
	wantEqual(t, sh.configMaps(uid), first)

	sh.run(1, "apply api -f 1.yaml").says("hint: --recreate")
	sh.run(0, "apply api -f 1.yaml --recreate").says("1 recreated")
	sh.wantConfigMaps("a=1")
}

func TestPruneNeverAndAllowEmpty(t *testing.T) {
	sh := newShell(t)
	sh.fed(configMap("a", "1")).run(0, "apply web -f -")
	sh.fed(configMap("b", "1")).run(0, "apply web -f - --prune=never").says("kept ConfigMap")
	sh.wantConfigMaps("a=1 b=1")
	sh.run(0, "apply web -f - --allow-empty").says("2 pruned")
	sh.wantConfigMaps("")
}

func TestUnknownKindFailsAtOnce(t *testing.T) {
	sh := newShell(t).fed("apiVersion: nowhere.example/v1\nkind: Gadget\nmetadata: {name: g}\n---\n" + configMap("a", "1"))
	p := sh.run(1, "apply web -f - -o json --timeout 1m").omits("timed out")
	wantEqual(t, p.actions(), map[string]report.Action{"g": report.Failed, "a": report.Created})
}

func TestWait(t *testing.T) {
	sh := newShell(t).fed(configMap("a", "1", healthyWhenReady))
	sh.run(0, "apply web -f -")
	p, limit := sh.timesOut(3, "apply web -f - --wait", "1 not healthy")
	p.says("progressing ConfigMap", "labels.ready", "timed out after "+limit.String())

	waiting := sh.fed(configMap("a", "2", healthyWhenReady)).start("apply web -f - --wait")
	sh.awaitConfigMaps("a=2")
	sh.kubectl("label configmap a ready=yes")
	waiting.wait(0).says("1 updated; all healthy")

	sh.fed(configMap("a", "2", `tplsync.io/health: "1 +"`)).run(3, "apply web -f - --wait").says("unhealthy ConfigMap", "is invalid").omits("timed out")
	sh.fed(configMap("a", "2", `tplsync.io/failed: "has(object.data)"`)).run(3, "apply web -f - --wait").says("will not become healthy").omits("timed out")
}

func TestWavesAreFollowedUntilInterrupted(t *testing.T) {
	sh := newShell(t)
	sh.write("app.yaml", configMap("a", "1", healthyWhenReady), configMap("b", "1", `tplsync.io/wave: "1"`))
	interrupted := sh.start("apply web -f app.yaml")
	sh.awaitConfigMaps("a=1")
	interrupted.signal(os.Interrupt).wait(1).says("waiting ConfigMap "+sh.namespace+"/b", "interrupt")

	following := sh.start("apply web -f app.yaml")
	sh.kubectl("label configmap a ready=yes")
	following.wait(0)
	sh.wantConfigMaps("a=1 b=1")
}

func manyConfigMaps(prefix string, n int, value string) (documents []string, state string) {
	for i := range n {
		documents = append(documents, configMap(fmt.Sprint(prefix, i), value))
		state += fmt.Sprintf("%s%d=%s ", prefix, i, value)
	}
	return documents, state
}

func TestRequestsDoNotGrowWithUnchangedObjects(t *testing.T) {
	sh := newShell(t)
	proxy := sh.cluster.Proxy(t)
	sh = sh.through(proxy.Kubeconfig)
	onConfigMaps := apiproxy.Like(apiproxy.Request{Resource: "configmaps"})
	documents, _ := manyConfigMaps("c", 50, "1")
	sh.write("app.yaml", documents...)
	sh.run(0, "apply web -f app.yaml")
	wantEqual(t, len(proxy.Reset().Where(onConfigMaps).Writes()), 50)

	sh.run(0, "apply web -f app.yaml").says("50 unchanged")
	if requests := proxy.Reset(); len(requests.Writes()) > 0 || len(requests.Where(onConfigMaps)) != 1 || len(requests) > 6 {
		t.Errorf("want discovery, the record, the namespace and one list; got:\n%s", requests)
	}

	sh.write("app.yaml", append(documents[2:], configMap("c0", "2"))...)
	sh.run(0, "apply web -f app.yaml").says("1 updated, 1 pruned, 48 unchanged")
	requests := proxy.Reset().Where(func(r apiproxy.Request) bool { return !r.Renewal })
	if len(requests.Where(onConfigMaps).Writes()) != 2 || len(requests.Writes()) > 4 {
		t.Errorf("want two writes for the objects and at most two for the record; got:\n%s", requests)
	}
}

func TestTwoProcessesOnOneHostTakeTurns(t *testing.T) {
	sh := newShell(t)
	first, _ := manyConfigMaps("a", 10, "1")
	second, state := manyConfigMaps("b", 10, "2")
	sh.write("1.yaml", first...)
	sh.write("2.yaml", second...)

	slow, other := sh.cluster.Proxy(t), sh.cluster.Proxy(t)
	held := slow.Intercept(apiproxy.Like(apiproxy.Request{Verb: "patch", Name: "a5"}), apiproxy.Hang())
	one := sh.through(slow.Kubeconfig).start("apply web -f 1.yaml")
	awaitHit(t, held)
	two := sh.through(other.Kubeconfig).start("apply web -f 2.yaml")
	testcluster.Eventually(t, func() error {
		if reads := other.Requests().Where(apiproxy.Like(apiproxy.Request{Resource: "secrets"})); len(reads) < 3 {
			return fmt.Errorf("the second process has not come back to the record:\n%s", reads)
		}
		return nil
	})
	if writes := other.Requests().Writes().Where(apiproxy.Like(apiproxy.Request{Resource: "configmaps"})); len(writes) > 0 {
		t.Errorf("the second process wrote while the first held the host:\n%s", writes)
	}
	held.Remove()
	one.wait(0)
	two.wait(0)
	sh.wantConfigMaps(state)
}

func awaitHit(t *testing.T, rule *apiproxy.Rule) {
	t.Helper()
	testcluster.Eventually(t, func() error {
		if rule.Hits() == 0 {
			return fmt.Errorf("no request has matched")
		}
		return nil
	})
}

func TestRightsInOneNamespaceSuffice(t *testing.T) {
	admin := newShell(t)
	sh := admin.through(admin.cluster.ServiceAccount(t, admin.namespace, "tenant", testcluster.Everything).Kubeconfig)
	sh.write("app.yaml", configMap("a", "1"), configMap("b", "1"))
	sh.run(1, "diff web -f app.yaml")
	sh.run(0, "apply web -f app.yaml --dry-run")
	wantEqual(t, sh.run(0, "apply web -f app.yaml --wait").stderr.String(), "")
	wantEqual(t, sh.run(0, "status").says(sh.namespace+"/web 2/2 2/2").stderr.String(), "")
	sh.run(0, "status web").says("ConfigMap " + sh.namespace + "/a applied healthy")

	sh.write("app.yaml", configMap("a", "2"))
	watching := sh.start("apply web -f app.yaml --watch")
	watching.await("watching")
	sh.kubectl("delete configmap a")
	sh.awaitConfigMaps("a=2")
	watching.signal(os.Interrupt).wait(0).omits("error", "forbidden")

	sh.run(0, "purge web")
	sh.wantConfigMaps("")
	wantEqual(t, sh.kubectl("get secrets -o name"), "")
}
