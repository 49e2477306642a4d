package preview

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/worker"
	"github.com/tplsync/tplsync/pkg/extension"
)

func TestMain(m *testing.M) {
	worker.Main()
	os.Exit(m.Run())
}

type files = map[string]string

// url is never dialled: every revision comes from the checkout.
const url = "https://127.0.0.1:1/fleet.git"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newCheckout commits base, and then makes the edits. An empty text deletes a file.
func newCheckout(t *testing.T, base, edits files) string {
	t.Helper()
	dir := t.TempDir()
	write := func(content files) {
		for name, text := range content {
			name = filepath.Join(dir, name)
			must(t, os.MkdirAll(filepath.Dir(name), 0o750))
			must(t, os.WriteFile(name, []byte(text), 0o600))
			if text == "" {
				must(t, os.Remove(name))
			}
		}
	}
	write(base)
	for _, line := range []string{"init -q -b main", "add -A", "-c user.name=a -c user.email=a@example.com commit -q -m base"} {
		git := exec.CommandContext(t.Context(), "git", strings.Fields(line)...)
		git.Dir = dir
		git.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		must(t, git.Run())
	}
	write(edits)
	return dir
}

func subscription(name string, more ...string) string {
	return fmt.Sprintf("{apiVersion: tplsync.io/v1alpha1, kind: Subscription, metadata: {name: %s}, spec: {source: {git: {url: %q, path: %[1]s}}, %[3]s}}",
		name, url, strings.Join(more, ", "))
}

func object(kind, name, more string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s}, %s}", kind, name, more)
}

func annotated(name, annotation string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {%s}}}", name, annotation)
}

func member(name, labels string) string {
	return fmt.Sprintf("{apiVersion: tplsync.io/v1alpha1, kind: MemberCluster, metadata: {name: %s, labels: {%s}}, spec: {mode: Pull}}\n---\n", name, labels)
}

// describe has a line for each failure and each object that is not unchanged.
func describe(r Report) []string {
	var lines []string
	for _, sub := range r.Subscriptions {
		for _, outcome := range sub.Outcomes {
			for _, o := range outcome.Objects {
				line := fmt.Sprintf("%s: %s %s %s", strings.TrimPrefix(sub.Place(outcome), "default/"), o.Action, o.Name, o.Hook)
				if o.DataLoss != "" {
					line += "(data loss)"
				}
				if o.Action != "unchanged" {
					lines = append(lines, strings.TrimSpace(line))
				}
			}
		}
	}
	for _, failure := range r.Failures() {
		lines = append(lines, failure.Place+" fails")
	}
	return lines
}

func TestTwoRevisions(t *testing.T) {
	claim := object("PersistentVolumeClaim", "data", "")
	base := files{
		"root/a.yaml": subscription("a"), "root/b.yaml": subscription("b"), "root.yaml": subscription("root"),
		"a/data.yaml": claim, "a/one.yaml": object("ConfigMap", "one", ""), "b/two.yaml": object("ConfigMap", "two", ""),
	}
	everywhere := "placement: {clusterSelector: {matchLabels: {env: prod}}}"
	fleet := files{
		"root/members.yaml": member("berlin", "env: prod") + member("oslo", "env: prod") + member("paris", "env: prod") + member("rome", "env: prod"),
		"root/b.yaml":       subscription("b", everywhere),
	}
	chart := files{
		"b/two.yaml": "", "b/Chart.yaml": "{apiVersion: v2, name: b, version: 1.0.0}",
		"b/templates/random.yaml": object("Secret", "random", "stringData: {password: {{ randAlpha 20 }} }"),
		"b/templates/hooks.yaml":  annotated("up", "helm.sh/hook: pre-upgrade") + "\n---\n" + annotated("in", "helm.sh/hook: pre-install"),
	}
	itself := func(more ...string) files {
		return files{"root.yaml": "", "root/root.yaml": subscription("root", more...)}
	}
	pinned := strings.Replace(subscription("a"), "path:", "ref: {tag: v1}, path:", 1)

	cases := []struct {
		name        string
		more, edits files
		names       []string
		given       string
		want        []string
	}{
		{name: "a commit that changes no object", edits: files{"README": "new"}},
		{name: "a deletion", edits: files{"a/data.yaml": ""}, want: []string{"a: pruned data (data loss)"}},
		{name: "a move", edits: files{"a/data.yaml": "", "b/data.yaml": claim}, want: []string{"a: moved data", "b: moved data"}},
		{name: "a move to one that is not named", edits: files{"a/data.yaml": "", "b/data.yaml": claim}, names: []string{"a"}, want: []string{"a: moved data"}},
		{
			name:  "a move to a suspended Subscription",
			more:  files{"root/b.yaml": subscription("b", "suspend: true")},
			edits: files{"a/data.yaml": "", "b/data.yaml": claim},
			want:  []string{"a: moved data (data loss)", "b: moved data"},
		},
		{
			name:  "a child is deleted with its objects",
			more:  files{"a/hook.yaml": annotated("bye", "tplsync.io/hook: pre-purge")},
			edits: files{"root/a.yaml": ""},
			want:  []string{"a: pruned data (data loss)", "a: pruned one", "a: created bye pre-purge", "root: pruned a"},
		},
		{
			name:  "a child that releases its objects",
			more:  files{"root/a.yaml": subscription("a", "deletionPolicy: Release")},
			edits: files{"root/a.yaml": ""},
			want:  []string{"a: released data", "a: released one", "root: pruned a"},
		},
		{
			name:  "a child is renamed",
			edits: files{"root/b.yaml": subscription("c"), "b/two.yaml": "", "c/two.yaml": base["b/two.yaml"]},
			want:  []string{"b: moved two", "c: moved two", "root: created c", "root: pruned b"},
		},
		{
			name:  "a child's spec changes",
			edits: files{"root/b.yaml": subscription("b", "kustomize: {namePrefix: x-}, prune: Never")},
			want:  []string{"b: created x-two", "b: kept two", "root: updated b"},
		},
		{
			name: "a sibling changes a variable",
			more: files{
				"root/a.yaml": subscription("a", "variablesFrom: [{kind: ConfigMap, name: two}]"),
				"a/one.yaml":  object("ConfigMap", "one", "data: {v: '${V}'}"), "b/two.yaml": object("ConfigMap", "two", "data: {V: old}"),
			},
			edits: files{"b/two.yaml": object("ConfigMap", "two", "data: {V: new}")},
			want:  []string{"a: updated one", "b: updated two"},
		},
		{
			name:  "an object that is not pruned is wanted with other content",
			more:  files{"root/a.yaml": subscription("a", "prune: Never")},
			edits: files{"a/one.yaml": "", "b/one.yaml": object("ConfigMap", "one", "data: {a: a}")},
			want:  []string{"a: moved one", "b: moved one"},
		},
		{
			name:  "an object that another still wants is wanted with other content",
			edits: files{"a/two.yaml": object("ConfigMap", "two", "data: {a: a}")},
			want:  []string{"a: failed two", "default/a fails"},
		},
		{name: "one that applies itself is unchanged", more: itself(), edits: files{"README": "new"}},
		{
			name:  "one that applies itself changes its spec",
			more:  itself(),
			edits: itself("filter: {exclude: [{name: b}]}"),
			want:  []string{"b: pruned two", "root: updated root", "root: pruned b"},
		},
		{name: "a pinned Subscription", more: files{"root/a.yaml": pinned}, edits: files{"a/data.yaml": ""}},
		{
			name:  "a base that does not render",
			more:  files{"b/two.yaml": "a: ["},
			edits: files{"b/two.yaml": base["b/two.yaml"]},
			want:  []string{"b: created two"},
		},
		{
			name:  "a base whose inputs are missing",
			more:  files{"root/a.yaml": subscription("a", "variablesFrom: [{kind: Secret, name: absent}]")},
			edits: files{"root/a.yaml": subscription("a"), "a/data.yaml": ""},
			want:  []string{"root: updated a", "default/a fails"},
		},
		{name: "an emptied file", edits: files{"a/data.yaml": "\n"}, want: []string{"default/a fails"}},
		{name: "a child that is not valid", edits: files{"root/b.yaml": subscription("b", "prune: never")}, want: []string{"root: failed b", "default/root fails"}},
		{
			name:  "two Subscriptions create one object",
			edits: files{"a/new.yaml": object("ConfigMap", "new", "data: {a: a}"), "b/new.yaml": object("ConfigMap", "new", "data: {b: b}")},
			want:  []string{"a: created new", "b: failed new", "default/b fails"},
		},
		{
			name:  "a given file is edited",
			edits: files{"root/b.yaml": subscription("b", "filter: {exclude: [{name: three}]}")},
			more:  files{"b/three.yaml": object("ConfigMap", "three", "")},
			given: "root/b.yaml",
			want:  []string{"b: pruned three"},
		},
		{name: "an unchanged chart keeps its random values", more: chart, edits: files{"README": "new"}},
		{name: "a changed chart", more: chart, edits: files{"b/values.yaml": "a: 1"}, want: []string{"b: updated random", "b: created up pre-apply"}},
		{
			name: "a fleet, of which one member is relabelled",
			more: fleet,
			edits: files{
				"root/members.yaml": strings.Replace(fleet["root/members.yaml"], "prod", "test", 1),
				"b/two.yaml":        object("ConfigMap", "two", "data: {a: a}"),
			},
			want: []string{"b on oslo and 2 others: updated two", "b on berlin: pruned two", "root: updated berlin"},
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			content := files{}
			for _, part := range []files{base, c.more} {
				maps.Copy(content, part)
			}
			dir := newCheckout(t, content, c.edits)
			options := Options{Names: c.names, Namespace: "default", AllNamespaces: true, Dir: dir, Base: "main"}
			if c.given != "" {
				var err error
				options.Documents, err = manifest.Read(manifest.Input{Paths: []string{filepath.Join(dir, c.given)}})
				must(t, err)
			}
			r, err := Run(t.Context(), options)
			must(t, err)
			if diff := cmp.Diff(c.want, describe(r)); diff != "" {
				t.Errorf("(-want +got):\n%s\n%s", diff, r.Markdown())
			}
		})
	}
}

func TestSubscriptionsOfOneHostWaitForEachOther(t *testing.T) {
	appliedBy := func(namespace, owner string) *node {
		sub := &v1alpha1.Subscription{}
		sub.Labels = map[string]string{extension.LabelOwner: owner}
		return &node{key: key{Namespace: namespace}, was: sub, sub: sub}
	}
	cases := []struct {
		name         string
		giver, taker *node
		want         bool
	}{
		{"one host", appliedBy("shop", "a"), appliedBy("shop", "a"), true},
		{"two hosts", appliedBy("shop", "a"), appliedBy("shop", "b"), false},
		{"no host", appliedBy("shop", ""), appliedBy("shop", ""), false},
		{"two namespaces", appliedBy("shop", "a"), appliedBy("bank", "a"), false},
	}
	for _, c := range cases {
		if got := waitsFor(c.giver, c.taker); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}

func TestChooseRepository(t *testing.T) {
	const one, two, chart = "git example.com/one", "git example.com/two", "helm https://example.com/charts db"
	cases := []struct {
		url            string
		remotes, inUse []string
		want           string
	}{
		{inUse: []string{one, chart, ""}, want: one},
		{inUse: []string{chart}, want: chart},
		{inUse: []string{one, two}, remotes: []string{"https://example.com/fork", "git@example.com:Two.git"}, want: two},
		{inUse: []string{one, two}, remotes: []string{"https://user:token@example.com/one"}, want: one},
		{inUse: []string{one, two}, remotes: []string{"https://example.com/one"}, url: "example.com/two", want: two},
		{inUse: []string{one, two}, want: "pass --repo with one of example.com/one, example.com/two"},
		{inUse: []string{one}, url: "https://example.com/two", want: "no Subscription follows"},
		{inUse: []string{""}, want: "none of the Subscriptions has a source with revisions"},
	}
	for _, c := range cases {
		got, err := chooseRepository(c.url, c.remotes, sets.New(c.inUse...))
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
