package cli_test

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestDryRunTakesKubectlsValues(t *testing.T) {
	sh := newShell(t).fed(configMap("a", "1"))
	for _, flag := range []string{"--dry-run", "--dry-run=server", "--dry-run=true"} {
		sh.run(0, "apply web -f - "+flag).says("1 created (dry run)")
	}
	sh.run(2, "apply web -f - --dry-run=client").says("use --dry-run=server")
	sh.run(2, "apply web -f - --dry-run=").says("must be server or none")
	sh.run(2, "apply web -f - --dry-run server").says("write --dry-run=server")
	sh.wantConfigMaps("")

	sh.run(0, "apply web -f - --dry-run=none").omits("dry run")
	sh.wantConfigMaps("a=1")
}

func TestAPurgesDryRunSaysWhatThePurgeDoes(t *testing.T) {
	for name, tc := range map[string]struct {
		flags      string
		loseRecord bool
		want       string
	}{
		"delete":      {want: "would run"},
		"release":     {flags: " --release", want: "released ConfigMap"},
		"lost record": {loseRecord: true, want: "pruned ConfigMap"},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			sh.write("web.yaml", configMap("a", "1"), configMap("kept", "1", "helm.sh/resource-policy: keep"),
				configMap("farewell", "1", "helm.sh/hook: pre-delete"))
			sh.run(0, "apply web -f web.yaml")
			if tc.loseRecord {
				sh.kubectl("delete secrets --all")
			}

			proxy := sh.cluster.Proxy(t)
			reader := sh.through(proxy.Kubeconfig)
			reader.run(0, "purge web --dry-run"+tc.flags).says(tc.want, "(dry run)")
			planned := reader.run(0, "purge web --dry-run=server -o json"+tc.flags).actions()
			if writes := proxy.Requests().Writes(); len(writes) > 0 {
				t.Errorf("wrote:\n%s", writes)
			}
			done := sh.run(0, "purge web -o json"+tc.flags).actions()
			// A purge also reports that it has deleted the object of a hook that it ran.
			delete(done, "farewell")
			delete(planned, "farewell")
			wantEqual(t, done, planned)
		})
	}
}

func TestYAMLHasTheValuesOfJSON(t *testing.T) {
	sh := newShell(t).fed(configMap("a", "1"))
	sh.run(0, "apply web -f -")
	for _, line := range []string{"apply web -f -", "diff web -f -", "status", "status web", "purge web --dry-run", "version"} {
		var fromJSON, fromYAML map[string]any
		sh.run(0, line+" -o json").decode(&fromJSON)
		text := sh.run(0, line+" -o yaml").stdout.String()
		sh.must(yaml.Unmarshal([]byte(text), &fromYAML))
		wantEqual(t, fromYAML, fromJSON)
		if strings.HasPrefix(text, "{") {
			t.Errorf("%s printed JSON:\n%s", line, text)
		}
	}
}

func TestAPurgesDryRunSaysWhichNamespaceIsKept(t *testing.T) {
	sh := newShell(t)
	sh = sh.in(sh.namespace + "-new")
	sh.fed(configMap("a", "1")).run(0, "apply web -f -")
	sh.run(0, "purge web --dry-run").says("pruned Namespace " + sh.namespace)

	sh.kubectl("create configmap theirs")
	sh.run(0, "purge web --dry-run").says("kept Namespace "+sh.namespace, "/theirs", "1 pruned, 1 kept (dry run)")
	sh.wantConfigMaps("a=1 theirs=")
}
