package cli_test

import (
	"strings"
	"testing"
)

func TestDiff(t *testing.T) {
	sh := newShell(t)
	sh.write("1.yaml", configMap("same", "1"), configMap("changed", "1"), configMap("gone", "1"), configMap("fixed", "1")+"immutable: true\n")
	sh.write("2.yaml", configMap("same", "1"), configMap("changed", "2"), configMap("new", "3"), configMap("fixed", "4"))
	sh.run(0, "apply web -f 1.yaml")
	wantEqual(t, sh.run(0, "diff web -f 1.yaml").output(), "")

	before := sh.configMaps(version)
	sh.run(2, "diff web -f 2.yaml").says("failed ConfigMap "+sh.namespace+"/fixed", `+ key: "2"`, "hint: --recreate")
	p := sh.run(1, "diff web -f 2.yaml --recreate").
		says("recreated ConfigMap", "--- /dev/null", "+++ /dev/null", "- name: gone", "1 created, 1 updated, 1 recreated, 1 pruned, 1 unchanged").
		omits("/same", "tplsync.io", "managedFields", "resourceVersion", "uid", "\x1b")
	const change = `updated     ConfigMap ns/changed
--- live/ConfigMap/ns/changed
+++ wanted/ConfigMap/ns/changed
@@ -1,6 +1,6 @@
 apiVersion: v1
 data:
-  key: "1"
+  key: "2"
 kind: ConfigMap
`
	if got := strings.ReplaceAll(p.stdout.String(), sh.namespace, "ns"); !strings.Contains(got, change) {
		t.Errorf("got:\n%s\nwant in it:\n%s", got, change)
	}
	wantEqual(t, sh.configMaps(version), before)

	planned := sh.run(1, "diff web -f 2.yaml --recreate -o json").says(`"diff": "--- live/`).actions()
	wantEqual(t, sh.run(0, "apply web -f 2.yaml --recreate -o json").actions(), planned)
}

func TestDiffOnAnEmptyCluster(t *testing.T) {
	sh := newCase(t, "crd-prune")
	proxy := sh.cluster.Proxy(t)
	sh.through(proxy.Kubeconfig).run(1, "diff web -f 1.yaml").
		says("+kind: Namespace", "+kind: CustomResourceDefinition", "+kind: Widget").omits("failed", "waiting")
	if writes := proxy.Requests().Writes(); len(writes) > 0 {
		t.Errorf("wrote:\n%s", writes)
	}
}
