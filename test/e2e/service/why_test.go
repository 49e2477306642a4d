package service

import (
	"strings"
	"testing"

	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func TestWhyNamesTheSubscriptionItsParentAndTheCommit(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	first := repository.Commit(files{"apps/a.yaml": manifest("a", "1"), "apps/b.yaml": manifest("b", "1")})
	n.subscribe("root", inline(subscription("shop", git(repository.URL))))
	n.ready("root")
	n.ready("shop", first)
	second := repository.Commit(files{"apps/a.yaml": manifest("a", "1"), "apps/b.yaml": manifest("b", "2")})
	n.ready("shop", second)

	why := func(object string) string {
		output := n.runProgram(testcluster.Build(t, "cmd/tplsync"), "why", object)
		return strings.Join(strings.Fields(output), " ")
	}
	must(t, containsAll(why("cm/a"),
		"Managed by: Subscription "+n.namespace+"/shop", "Parent: Subscription "+n.namespace+"/root", "File: apps/a.yaml", second[:7], "Last change: #1", first[:7]))
	must(t, containsAll(why("cm/b"), "Last change: #2"))
	must(t, containsAll(why("subscription/shop"), "File: spec.source.inline[0]"))
}
