package service

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func TestPreviewReadsInputsAsTheAccount(t *testing.T) {
	n := newTenant(t)
	private := testsource.NewGit(t, protected)
	private.Commit(files{"a.yaml": manifest("a", "1")})
	source := git(private.URL, n.credentials("git", private.Credentials()))
	n.apply(manifest("settings", "1"))
	admin := newTerminal(t, n.Kubeconfig)
	inNamespace := " -n " + n.namespace
	refused := `User "system:serviceaccount:` + n.namespace + `:team" cannot `

	const asTeam = ", serviceAccountName: team"
	for _, spec := range []string{
		source,
		inline(configMap("a", "1")) + ", variablesFrom: [{kind: Secret, name: git}]",
		"source: {objects: [{apiVersion: v1, kind: ConfigMap, name: settings}]}, targetNamespace: elsewhere",
	} {
		admin.write(files{"sub.yaml": subscription("team", spec+asTeam)})
		admin.run(2, "preview -f sub.yaml"+inNamespace, "team: would fail", refused)
	}

	repository := testsource.NewGit(t, testsource.Options{})
	content := files{"root/anchor.yaml": manifest("anchor", "1")}
	repository.Commit(content)
	n.subscribe("root", git(repository.URL, "path: root"))
	n.ready("root")
	bindingOf := func(account string) string {
		return `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: team},
			roleRef: {kind: Role, name: team}, subjects: [{kind: ServiceAccount, name: ` + account + `}]}`
	}
	content["root/team.yaml"] = subscription("team", source+asTeam)
	content["root/role.yaml"] = `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: team},
		rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}`
	content["root/binding.yaml"] = bindingOf("another")
	admin.write(content)
	admin.run(2, "preview root --source ."+inNamespace, "team: would fail", refused)
	must(t, equal("requests to the source's server", private.Requests(), 0))

	admin.write(files{"root/binding.yaml": bindingOf("team")})
	admin.run(1, "preview root --source ."+inNamespace, "team: 1 created", "this change alters roles or bindings")
}

func TestPreviewOfACommitThatResumesAChild(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	content := func(more string) files {
		return files{
			"root/by-commit.yaml": subscription("by-commit", inline(configMap("a", "1"))+more),
			"root/by-hand.yaml":   subscription("by-hand", inline(configMap("b", "1"))+strings.Replace(more, "suspend", "adopt", 1)),
		}
	}
	repository.Commit(content(", suspend: true"))
	n.subscribe("root", git(repository.URL, "path: root"))
	n.applied("root")
	n.patch(n.ready("by-hand"), `{"spec": {"suspend": true}}`)

	repository.CommitOn("next", content(""))
	foretold := map[string]bool{}
	for _, sub := range newTerminal(t, n.Kubeconfig).preview("--ref next -n " + n.namespace).Subscriptions {
		foretold[sub.Name] = strings.Contains(toYAML(sub.Notes), "it is suspended")
	}
	must(t, equal("who is suspended", toYAML(foretold), "by-commit: false\nby-hand: true\nroot: false\n"))

	repository.Commit(content(""))
	n.eventually(func() error { return equal("adopt", n.get("by-hand").Spec.Adopt, false) })
	n.ready("by-commit")
	must(t, equal("suspend", n.get("by-hand").Spec.Suspend, true))
}

func TestPreviewOfAMoveFromASubscriptionThatDoesNotPrune(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"a/a.yaml": manifest("a", "1"), "b/b.yaml": manifest("b", "1"), "a/x.yaml": manifest("x", "1")})
	n.subscribe("a", git(repository.URL, "path: a"), "prune: Never")
	n.subscribe("b", git(repository.URL, "path: b"))
	n.ready("a")
	n.ready("b")

	next := files{"a/a.yaml": manifest("a", "1"), "b/b.yaml": manifest("b", "1"), "b/x.yaml": manifest("x", "2")}
	repository.CommitOn("next", next)
	for _, kubeconfig := range []string{n.Kubeconfig, n.user.Kubeconfig} {
		newTerminal(t, kubeconfig).run(1, "preview --ref next -n "+n.namespace, "a: 1 moved, 1 unchanged", "b: 1 moved, 1 unchanged")
	}
	before := n.configMaps()
	n.ready("b", repository.Commit(next))
	must(t, equal("what happened", happened(before, n.configMaps())["x"], "moved to "+n.namespace+"/b with 2"))
}

func TestPreviewMasksTheSecretsOfAParentThatItDoesNotReach(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"a.yaml": manifest("a", "old ${WORD}")})
	repository.CommitOn("next", files{"a.yaml": manifest("a", "1"), "b.yaml": manifest("b", "new ${WORD}")})
	n.credentials("words", map[string][]byte{"PASSWORD": []byte(secretValue)})
	child := subscription("child", git(repository.URL)+", variables: {WORD: '${PASSWORD}'}")
	n.subscribe("root", inline(child), "variablesFrom: [{kind: Secret, name: words}]")
	root := n.ready("root")
	n.ready("child")

	admin := newTerminal(t, n.Kubeconfig)
	command := "preview child --ref next -n " + n.namespace
	admin.run(1, command, "new ***")

	must(t, n.Client.Delete(t.Context(), &corev1.Secret{ObjectMeta: n.meta(root.Status.History[0].Content.Name + "-0")}))
	text := admin.run(1, command, "1 created, 1 updated", "no diff is shown", "those of "+n.namespace+"/root are not known")
	must(t, equal("whether there is a diff", strings.Contains(text, "@@"), false))
}

func TestPreviewOfASubscriptionAmongItsOwnObjects(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	rootAt := func(path, more string) string {
		return subscription("root", git(repository.URL, "path: "+path)+", adopt: true, deletionPolicy: Release"+more)
	}
	content := files{"a/root.yaml": rootAt("a", ""), "a/one.yaml": manifest("one", "1"), "a/two.yaml": manifest("two", "1")}
	repository.Commit(content)
	n.apply(rootAt("a", ""))
	n.ready("root")

	withoutItself := files{"a/one.yaml": manifest("one", "2")}
	cases := []struct {
		content files
		code    int
		want    string
	}{
		{content, 0, "root: 3 unchanged"},
		{files{"a/root.yaml": rootAt("a", ", prune: Never"), "a/one.yaml": content["a/one.yaml"]}, 1, "may be deleted before its Subscription"},
		{withoutItself, 1, "root: 1 updated, 2 released"},
		{files{"a/root.yaml": rootAt("b", ""), "b/root.yaml": rootAt("a", "")}, 2, "do not settle"},
	}
	for _, c := range cases {
		for _, kubeconfig := range []string{n.Kubeconfig, n.user.Kubeconfig} {
			viewer := newTerminal(t, kubeconfig)
			viewer.write(c.content)
			viewer.run(c.code, "preview --source . -n "+n.namespace, c.want)
		}
	}

	repository.Commit(withoutItself)
	n.gone("root", &v1alpha1.Subscription{})
	n.reaches(files{"one": "2", "two": "1"})
}
