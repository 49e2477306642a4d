package service

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/preview"
	"github.com/tplsync/tplsync/internal/testing/testsource"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// layout is a repository: a root with some children, and ConfigMaps that they share out.
type layout struct {
	children map[string]bool
	objects  map[string]placedObject
	// region is in a ConfigMap of the root's, and a variable of the children.
	region string
}

type placedObject struct{ owner, text string }

var (
	childNames = []string{"a", "b", "c"}
	// An object's name says how it behaves.
	objectNames = []string{"plain-1", "plain-2", "plain-3", "plain-4", "immutable", "variable"}
)

func (l layout) mutated(random *rand.Rand) layout {
	next := layout{children: maps.Clone(l.children), objects: maps.Clone(l.objects), region: l.region}
	toggled := childNames[1+random.IntN(len(childNames)-1)]
	next.children[toggled] = !next.children[toggled]
	if random.IntN(3) == 0 {
		next.region = fmt.Sprint("region-", random.IntN(1000))
	}
	owners := []string{"nobody"}
	for _, child := range childNames {
		if next.children[child] {
			owners = append(owners, child, child)
		}
	}
	for _, name := range objectNames {
		object := next.objects[name]
		if random.IntN(2) == 0 || !next.children[object.owner] {
			object.owner = owners[random.IntN(len(owners))]
		}
		if random.IntN(3) == 0 || object.text == "" {
			object.text = fmt.Sprint("text-", random.IntN(1000))
		}
		if name == "immutable" {
			object.text += "x" // It is recreated whenever it stays.
		}
		next.objects[name] = object
	}
	return next
}

func (l layout) files(url string) files {
	content := files{"root/settings.yaml": fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {REGION: %s}}", l.region)}
	for child, exists := range l.children {
		if exists {
			spec := git(url, "path: "+child) + ", recreate: true, variablesFrom: [{kind: ConfigMap, name: settings}]"
			content["root/"+child+".yaml"] = subscription(child, spec)
			content[child+"/anchor.yaml"] = manifest("anchor-"+child, "1")
			content[child+"/hook.yaml"] = configMap("hook-"+child, "1", "annotations: {tplsync.io/hook: post-apply}")
		}
	}
	for name, object := range l.objects {
		text := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, immutable: %t, data: {text: %q}}", name, name == "immutable", object.text)
		if name == "variable" {
			text = manifest(name, object.text+" ${REGION}")
		}
		if l.children[object.owner] {
			content[object.owner+"/"+name+".yaml"] = text
		}
	}
	return content
}

func (n *tenant) configMaps() map[string]corev1.ConfigMap {
	var list corev1.ConfigMapList
	must(n.t, n.Client.List(n.t.Context(), &list, client.InNamespace(n.namespace)))
	byName := map[string]corev1.ConfigMap{}
	for _, item := range list.Items {
		byName[item.Name] = item
	}
	return byName
}

// hasSettled checks that only the layout's Subscriptions exist, and that each has applied a commit and the region.
func (n *tenant) hasSettled(l layout, commit string) error {
	for name, object := range n.configMaps() {
		isStale := name == "variable" && !strings.HasSuffix(object.Data["text"], l.region)
		isBetweenOwners := name != "kube-root-ca.crt" && object.Annotations[extension.AnnotationHost] == ""
		if isStale || isBetweenOwners {
			return fmt.Errorf("%s has not settled:\n%s", name, toYAML(object))
		}
	}
	var list v1alpha1.SubscriptionList
	must(n.t, n.Client.List(n.t.Context(), &list, client.InNamespace(n.namespace)))
	for _, sub := range list.Items {
		isReady := meta.IsStatusConditionTrue(sub.Status.Conditions, v1alpha1.ConditionReady)
		if sub.Name != "root" && !l.children[sub.Name] || !isReady || !strings.HasSuffix(sub.Status.AppliedRevision, commit) {
			return fmt.Errorf("%s has not settled:\n%s", sub.Name, toYAML(sub.Status))
		}
	}
	return nil
}

// happened describes each ConfigMap that differs between two moments.
func happened(before, after map[string]corev1.ConfigMap) map[string]string {
	facts := map[string]string{}
	for name, old := range before {
		if _, exists := after[name]; !exists && !strings.HasPrefix(old.Name, "hook-") {
			facts[name] = "pruned"
		}
	}
	for name, now := range after {
		old, existed := before[name]
		host := now.Annotations[extension.AnnotationHost]
		switch {
		case strings.HasPrefix(name, "hook-") && old.UID != now.UID:
			facts[name] = "ran"
		case !existed:
			facts[name] = "created"
		case old.UID != now.UID:
			facts[name] = "recreated"
		case old.Annotations[extension.AnnotationHost] != host:
			facts[name] = "moved to " + host
		case !maps.Equal(old.Data, now.Data):
			facts[name] = "updated"
		}
		if facts[name] != "" && facts[name] != "ran" && !maps.Equal(old.Data, now.Data) {
			facts[name] += " with " + now.Data["text"] + now.Data["REGION"]
		}
	}
	return facts
}

// foretold describes a report as happened does.
func foretold(r preview.Report) map[string]string {
	facts := map[string]string{}
	for _, sub := range r.Subscriptions {
		for _, outcome := range sub.Outcomes {
			for _, object := range outcome.Objects {
				isHook := strings.HasPrefix(object.Name, "hook-")
				switch {
				case object.Kind != "ConfigMap" || !object.Differs() || object.MovesTo != "":
				case object.IsHookRun():
					facts[object.Name] = "ran"
				case isHook:
				case object.Action == preview.Moved:
					facts[object.Name] = "moved to " + sub.String() + newValue(object.Diff)
				default:
					facts[object.Name] = string(object.Action) + newValue(object.Diff)
				}
			}
		}
	}
	return facts
}

func newValue(diff string) string {
	for line := range strings.Lines(diff) {
		if field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field == "+  text" || field == "+  REGION" {
			return " with " + strings.Trim(value, `"`)
		}
	}
	return ""
}

// preview runs the command, and checks its exit code against its report.
func (c terminal) preview(arguments string) preview.Report {
	c.t.Helper()
	cmd := c.command("preview -o json " + arguments)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, _ := cmd.Output() // The exit code is checked below.
	var r preview.Report
	if err := json.Unmarshal(output, &r); err != nil || strings.Contains(string(output), secretValue) {
		c.t.Fatalf("preview %s: %v, want a report with no secret:\n%s%s", arguments, err, output, &stderr)
	}
	code := 0
	if r.Differs() {
		code = 1
	}
	if len(r.Failures()) > 0 {
		code = 2
	}
	must(c.t, equal("the exit code of preview "+arguments, cmd.ProcessState.ExitCode(), code))
	return r
}

func basesOf(r preview.Report) string {
	var bases []string
	for _, sub := range r.Subscriptions {
		for _, outcome := range sub.Outcomes {
			bases = append(bases, string(outcome.ComparedWith))
		}
	}
	return strings.Join(slices.Compact(bases), " ")
}

var previewSeeds = flag.Uint64("preview-seeds", 2, "how many random repositories to preview")

func TestPreviewSaysWhatTheApplyThenDoes(t *testing.T) {
	t.Parallel()
	for seed := range *previewSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { previewRandomCommits(t, rand.New(rand.NewPCG(seed, 16))) })
	}
}

func previewRandomCommits(t *testing.T, random *rand.Rand) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	current := layout{children: map[string]bool{"a": true, "b": true}, objects: map[string]placedObject{}, region: "north"}.mutated(random)
	root := subscription("root", git(repository.URL, "path: root"))
	proxy := n.Proxy(t)
	admin := newTerminal(t, proxy.Kubeconfig)
	// A status may lag behind a hook or a handover, so this also waits until a preview has nothing left to say.
	settle := func(l layout, commit string) {
		n.eventually(func() error {
			if err := n.hasSettled(l, commit); err != nil {
				return err
			}
			left := admin.preview("--ref main -n " + n.namespace)
			return errors.Join(equal("what is left:\n"+toYAML(left), left.Differs(), false), n.hasSettled(l, commit))
		})
	}
	first := repository.Commit(current.files(repository.URL))
	n.apply(root)
	settle(current, first)

	offline := newTerminal(t, "none")
	offline.write(files{"root.yaml": root})
	viewers := []struct {
		terminal
		arguments string
		basis     preview.Basis
	}{
		{admin, "", preview.Live},
		{newTerminal(t, n.user.Kubeconfig), "", preview.LastDelivery},
		{offline, "--base main -f root.yaml", preview.BaseRevision},
	}
	for round := range 3 {
		next := current.mutated(random)
		repository.CommitOn("next", next.files(repository.URL))
		before := n.configMaps()
		var reports []preview.Report
		for _, viewer := range viewers {
			reports = append(reports, viewer.preview("--ref next -n "+n.namespace+" "+viewer.arguments))
		}
		must(t, equal("writes", len(proxy.Requests().Writes()), 0))

		settle(next, repository.Commit(next.files(repository.URL)))
		want := happened(before, n.configMaps())
		for i, viewer := range viewers {
			got := foretold(reports[i])
			// Only a server knows that a field is immutable.
			if viewer.basis != preview.Live && strings.HasPrefix(want["immutable"], "recreated") && got["immutable"] != "" {
				_, value, _ := strings.Cut(got["immutable"], " with ")
				got["immutable"] = "recreated with " + value
			}
			if diff := cmp.Diff(want, got); diff != "" || basesOf(reports[i]) != string(viewer.basis) {
				t.Fatalf("round %d, compared with %s (-happened +foretold):\n%s\n%s", round, viewer.basis, diff, toYAML(reports[i]))
			}
		}
		t.Logf("round %d: %v", round, want)
		current = next
	}
}

func TestPreviewShowsFailuresAndDataLossButNoSecret(t *testing.T) {
	n := newTenant(t)
	secret := func(name, value string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {password: %s}}", name, value)
	}
	repository := testsource.NewGit(t, protected)
	credentials := n.credentials("git", repository.Credentials())
	repository.Commit(files{
		"a/login.yaml": secret("login", secretValue), "a/old.yaml": secret("old", secretValue), "a/moving.yaml": secret("moving", secretValue),
		"b/b.yaml": manifest("b", "1"),
	})
	n.subscribe("a", git(repository.URL, "path: a", credentials))
	n.subscribe("b", git(repository.URL, "path: b", credentials))
	n.ready("a")
	n.ready("b")
	changed := files{"a/login.yaml": secret("login", secretValue+"-2"), "b/moving.yaml": secret("moving", secretValue), "b/b.yaml": manifest("b", "1")}
	repository.CommitOn("next", changed)

	inNamespace := " -n " + n.namespace
	admin := newTerminal(t, n.Kubeconfig).with("PATH=" + os.Getenv("PATH"))
	text := admin.run(1, "preview a --ref next"+inNamespace, "*** (after)", "Secret "+n.namespace+"/moving: to "+n.namespace+"/b", "1 of 1 Subscription would change")
	must(t, equal("lines about data loss", strings.Count(text, "data loss: "), 1))
	newTerminal(t, n.user.Kubeconfig).run(1, "preview --ref next -o markdown"+inNamespace,
		"Possible data loss (1)", "**`Secret "+n.namespace+"/old`**", "not with the live cluster", "*** (after)")

	changed["b/invalid.yaml"] = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 0}]}}"
	changed["b/forbidden.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: elsewhere, namespace: kube-system}}"
	admin.write(changed)
	admin.run(2, "preview --source ."+inNamespace, "failed      Service "+n.namespace+"/web", "failed      ConfigMap kube-system/elsewhere", "with 2 failures")

	admin.write(files{"sub.yaml": subscription("b", git(repository.URL, "path: b", credentials)+", kustomize: {namePrefix: new-}, approval: OnPrune")})
	admin.run(1, "preview -f sub.yaml"+inNamespace, "created     ConfigMap "+n.namespace+"/new-b", "pruned      ConfigMap "+n.namespace+"/b", "waits for tplsync approve")
	admin.run(2, "preview a --ref absent"+inNamespace, `no branch or tag "absent"`)
	admin.run(2, "preview c --ref next"+inNamespace, "there is no Subscription c")
}

func TestPreviewKeepsAChartsRandomValuesAndRespectsARollback(t *testing.T) {
	n := newTenant(t)
	chart := func(text, unrelated string) files {
		return files{
			"db/Chart.yaml":            "{apiVersion: v2, name: db, version: 1.0.0}",
			"db/templates/random.yaml": manifest("random", "{{ randAlphaNum 20 }}"),
			"db/templates/fixed.yaml":  manifest("fixed", text),
			"db/templates/hook.yaml":   configMap("migrate", "1", "annotations: {helm.sh/hook: pre-upgrade}"),
			"README":                   unrelated,
		}
	}
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(chart("1", ""))
	n.subscribe("db", git(repository.URL, "path: db"))
	n.ready("db")
	repository.CommitOn("docs", chart("1", "more"))
	repository.CommitOn("bad", chart("2", ""))
	repository.CommitOn("fix", chart("3", ""))

	arguments := "db -n " + n.namespace + " --ref "
	admin := newTerminal(t, n.Kubeconfig)
	for _, viewer := range []terminal{admin, newTerminal(t, n.user.Kubeconfig)} {
		must(t, equal("whether a commit beside the chart differs", viewer.preview(arguments+"docs").Differs(), false))
		viewer.run(1, "preview "+arguments+"bad", "2 updated, 1 hook would run")
	}

	n.ready("db", repository.Commit(chart("2", "")))
	n.patch(n.get("db"), fmt.Sprintf(`{"metadata": {"annotations": {%q: "1"}}}`, v1alpha1.AnnotationRollbackTo))
	n.eventually(func() error {
		return equal("the text after the rollback", n.configMaps()["fixed"].Data["text"], "1")
	})
	admin.run(0, "preview "+arguments+"bad", "nothing is applied: a rollback is in force")
	fix := admin.preview(arguments + "fix").Subscriptions[0]
	must(t, containsAll(toYAML(fix), "this ends the rollback", string(report.Updated)))
}

func TestPreviewOfANewChildWhoseRightsAndKindsComeWithIt(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	content := files{"root/anchor.yaml": manifest("anchor", "1")}
	repository.Commit(content)
	n.Grant(t, n.user, "", allow("customresourcedefinitions", "*"))
	n.subscribe("root", git(repository.URL, "path: root"))
	n.ready("root")

	group := n.namespace + ".example.com"
	content["root/team.yaml"] = subscription("team", git(repository.URL, "path: team")+", serviceAccountName: team")
	content["root/account.yaml"] = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: team}}"
	content["root/role.yaml"] = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team},
		rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}`
	content["root/binding.yaml"] = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
		roleRef: {kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: team}]}`
	content["root/crd.yaml"] = fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: toys.%s},
		spec: {group: %[1]s, scope: Namespaced, names: {kind: Toy, plural: toys},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, group)
	content["root/inline.yaml"] = subscription("inline", inline("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: "+secretValue+"}}"))
	content["team/a.yaml"] = manifest("a", "1")
	content["team/toy.yaml"] = "{apiVersion: " + group + "/v1, kind: Toy, metadata: {name: ball}}"

	admin := newTerminal(t, n.Kubeconfig)
	admin.write(content)
	admin.run(1, "preview --source . -n "+n.namespace,
		"root: 6 created, 1 unchanged", "inline: 1 created", "team: 2 created", "this change alters roles or bindings", "has created its CRD")
}
