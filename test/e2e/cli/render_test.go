package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// newOfflineShell has no cluster.
func newOfflineShell(t *testing.T) shell {
	t.Parallel()
	return shell{t: t, dir: t.TempDir(), kubeconfig: "none"}
}

// gitSubscription names a server that does not exist. more is YAML for further fields of the spec.
func gitSubscription(name, path, more string) string {
	return fmt.Sprintf("apiVersion: tplsync.io/v1alpha1\nkind: Subscription\nmetadata: {name: %s}\nspec: {source: {git: {url: 'https://127.0.0.1:1/a.git', path: %s}}, %s}\n", name, path, more)
}

func TestRenderSaysWhatItCannotUse(t *testing.T) {
	sh := newOfflineShell(t)
	sh.write("app/a.yaml", configMap("a", "1"), "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}\n")
	render := func(code int, documents ...string) *process {
		t.Helper()
		sh.write("sub.yaml", documents...)
		return sh.run(code, "render -f sub.yaml --source .")
	}
	good := gitSubscription("good", "app", "targetNamespace: shop")

	signed := strings.Replace(good, "path: app", "path: app, secretRef: {name: login}, verify: {secretRef: {name: keys}}", 1)
	render(0, "\uFEFF"+strings.ReplaceAll(signed, "\n", "\r\n"), configMap("spare", "1"), "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n").
		says("namespace: shop", "verify is skipped", "ConfigMap spare is given, but is not used", "Namespace shop is skipped", "if they are namespaced: Widget")
	render(2, gitSubscription("a", "app", "patchs: []"), gitSubscription("b", "app", "prune: never"), strings.Replace(good, "kind: Subscription", "kind: Subskription", 1)).
		says(`sub.yaml:1: Subscription a: unknown field "spec.patchs"`, "Subscription b: spec.prune: Unsupported value", "Subskription good: a Subscription has")
	render(2, good, "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringdata: {a: hunter2}}\n").says(`unknown field "stringdata"`).omits("hunter2")
	render(2, good, strings.Replace(gitSubscription("other", "app", ""), "a.git", "b.git", 1)).says("good, other have different ones")
	sh.run(0, "render other -f sub.yaml --source .").says("default/other: 2 objects")
	wantEqual(t, render(2, good, gitSubscription("lost", "ap", "")).says("default/lost: no such path").stdout.String(), "")
	sh.run(2, "render good").says("no cluster is chosen")

	server := testsource.NewGit(t, testsource.Options{})
	commit := server.Commit(map[string]string{"app/a.yaml": configMap("fetched", "1")})
	sh.fed(strings.Replace(good, "https://127.0.0.1:1/a.git", server.URL, 1)).run(0, "render -f -").says("no cluster is chosen", commit, "name: fetched")
}

func TestRenderFromADirectoryReadsNothingElse(t *testing.T) {
	sh := newOfflineShell(t)
	server := testsource.NewGit(t, testsource.Options{})
	sh.write("outside.yaml", configMap("outside", "1"))
	sh.write("repo/linked/a.yaml", configMap("a", "1"))
	sh.must(os.Symlink("../../outside.yaml", filepath.Join(sh.dir, "repo/linked/b.yaml")))
	sh.write("repo/lfs/kustomization.yaml", "configMapGenerator: [{name: a, files: [big.txt]}]\n")
	sh.write("repo/lfs/big.txt", testsource.LFSPointer("content"))
	sh.write("repo/.gitmodules", "[submodule \"base\"]\npath = modules/base\n")
	sh.write("repo/modules/a.yaml", configMap("a", "1"))
	sh.must(os.Mkdir(filepath.Join(sh.dir, "repo/modules/base"), 0o750))
	sh.write("repo/chart/Chart.yaml", fmt.Sprintf("{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, repository: %q}]}", server.URL))
	sh.write("repo/remote/kustomization.yaml", fmt.Sprintf("resources: [%q]\n", server.URL+"//base?ref=main"))

	sh.write("subs.yaml", gitSubscription("linked", "linked", ""), gitSubscription("lfs", "lfs", ""), gitSubscription("modules", "modules", ""),
		gitSubscription("chart", "chart", ""), gitSubscription("remote", "remote", "kustomize: {allowRemote: true}"))
	for name, cause := range map[string]string{
		"linked": "linked/b.yaml", "lfs": "Git LFS pointer", "modules": "modules/base is not checked out", "chart": "needs the network", "remote": "needs the network",
	} {
		sh.run(2, "render -f subs.yaml --source repo "+name).says(cause)
	}
	wantEqual(t, server.Requests(), 0)
}

func TestRenderForAClusterThatIsNotRead(t *testing.T) {
	sh := newOfflineShell(t)
	sh.write("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}")
	sh.write("chart/templates/a.yaml", configMap("a", "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `apps/v1/Deployment` }} {{ .Capabilities.APIVersions.Has `example.com/v1` }}"))
	sh.write("app/a.yaml", configMap("berlin", "1"), configMap("paris", "1"))
	sh.write("member.yaml", "{apiVersion: tplsync.io/v1alpha1, kind: MemberCluster, metadata: {name: berlin, labels: {size: large}}, spec: {mode: Pull}}")
	const patches = `patches: [
  {target: {kind: ConfigMap}, clusterSelector: {matchLabels: {size: large}}, patch: 'data: {large: a}'},
  {target: {kind: ConfigMap}, clusterSelector: {matchLabels: {size: small}}, patch: 'data: {small: a}'}]`
	sh.write("subs.yaml", gitSubscription("chart", "chart", ""),
		gitSubscription("placed", "chart", "placement: {cluster: berlin}"),
		gitSubscription("split", "chart", "placement: {clustersFrom: object.metadata.name}"),
		gitSubscription("selected", "app", "placement: {clusterSelector: {matchLabels: {size: small}}}, "+patches),
		gitSubscription("routed", "app", "placement: {clustersFrom: object.metadata.name}, "+patches))
	const render = "render -f subs.yaml --source . "

	sh.run(0, render+"chart").says("true false", "the chart sees Kubernetes v1.", "first install")
	sh.run(0, render+"chart --kube-version 1.33.0 --api-versions example.com/v1").says("key: 33 true true")
	sh.run(0, render+"placed").says("first install")
	sh.run(0, render+"split --member a").says("random values differ")
	sh.run(2, render+"selected").says("--member")
	sh.run(2, render+"selected --member berlin").says("MemberCluster berlin is not given")
	sh.run(0, render+"selected --member berlin -f member.yaml").says("2 objects", "large: a", "does not select berlin").omits("small: a")
	sh.run(0, render+"routed --member berlin -f member.yaml").says("name: berlin", "large: a").omits("paris", "small: a")
}

func TestRenderWithMemberVariablesAndShares(t *testing.T) {
	sh := newOfflineShell(t)
	sh.write("chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}")
	sh.write("chart/templates/a.yaml", configMap("a", "{{ .Values.text | upper }}"))
	sh.write("app/a.yaml", configMap("a", "${member_name}"))
	sh.write("member.yaml", "{apiVersion: tplsync.io/v1alpha1, kind: MemberCluster, metadata: {name: berlin, labels: {size: large}}, spec: {mode: Pull}}")
	const values = "values: {text: '${member_label_size:=small}'}"
	sh.write("subs.yaml", gitSubscription("named", "app", "variables: {A: a}, placement: {cluster: berlin}"),
		gitSubscription("labelled", "chart", values+", placement: {cluster: berlin}"),
		gitSubscription("all", "chart", values+", placement: {clusterSelector: {}}"),
		gitSubscription("local", "app", "variables: {A: a}"),
		gitSubscription("divided", "web", "placement: {clusterSelector: {}, count: 2, replicas: {divide: Weighted}}"))
	sh.write("web/a.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 6}}")
	const render = "render -f subs.yaml --source . "

	sh.run(0, render+"named").says("key: berlin")
	sh.run(2, render+"labelled").says("MemberCluster berlin is not given")
	sh.run(0, render+"labelled -f member.yaml").says("key: LARGE")
	sh.run(2, render+"all").says("it uses member_label_size", "--member")
	sh.run(2, render+"local").says("member variables need a placement")

	sh.run(0, render+"divided").says("replicas: 6", "the replicas are the totals", "placement.count is 2")
	sh.write("web/b.yaml", "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {scaleTargetRef: {kind: Deployment, name: web}}}")
	sh.run(2, render+"divided").says("cannot be divided")
}

func TestRenderReadsFilesAsApplyDoes(t *testing.T) {
	sh, key := newOfflineShell(t).withAgeKey("keys.txt")
	keyless := sh
	keyless.env = nil
	const source = " --source ."
	sh.write("app/a.yaml", configMap("a", "${key}"))
	sh.write("clusters/prod/sub.yaml", gitSubscription("web", "app", "variablesFrom: [{kind: ConfigMap, name: settings}]"))
	sh.write("clusters/prod/kustomization.yaml", "namespace: shop\nresources: [sub.yaml]\n"+
		"configMapGenerator: [{name: settings, literals: [key=generated], options: {disableNameSuffixHash: true}}]")
	sh.write("website.yaml", "{apiVersion: example.tplsync.io/v1, kind: Website, metadata: {name: w}}")

	sh.run(2, "render -f clusters/prod"+source).says("use -k")
	sh.run(0, "render -k clusters/prod -f website.yaml"+source).says("shop/web: 1 object", "key: generated", "Website w is skipped")
	sh.run(0, "render -R -f clusters"+source).says("key: generated")

	sealed := key.Encrypt(t, "a.yaml", configMap("settings", "hunter2"), "--encrypted-regex", "^data$")
	sh.write("flat/sub.yaml", gitSubscription("web", "app", ""))
	sh.write("flat/edited.sops.yaml", strings.Replace(sealed, "name: settings", "name: edited", 1))
	sh.run(0, "render -f flat"+source).says("edited.sops.yaml was changed without SOPS")
	keyless.run(2, "render -f flat"+source).says("only SOPS_AGE_KEY_FILE decrypts", "--exclude")
	keyless.run(0, "render -f flat --exclude *.sops.yaml"+source).says("default/web: 1 object")

	sh.write("sealed.yaml", key.Encrypt(t, "a.yaml", gitSubscription("web", "app", "prune: hunter2"), "--encrypted-regex", "^prune$"))
	sh.run(2, "render -f sealed.yaml"+source).says("spec.prune: Unsupported value").omits("hunter2")
}

func TestRenderNamesTheCauseOfAMistake(t *testing.T) {
	sh := newOfflineShell(t)
	sh.write("app/a.yaml", configMap("a", "1"))
	sh.write("sub.yaml", gitSubscription("web", "app", ""))
	sh.write("numbers.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {PODS: 40, NAME: a}}")

	sh.run(2, "render sub.yaml --source .").says("sub.yaml is a file: give it with -f")
	sh.run(2, "render clusters/prod --source .").says(`"clusters/prod" is not the name of a Subscription`)
	sh.run(2, "render -f sub.yaml --source app").says("no such path", "--source names the root")
	sh.run(2, "render -f sub.yaml -f numbers.yaml --source .").says("data.PODS is not a string: quote it")
	sh.run(2, "render web --exclude a").says("need -f")
}
