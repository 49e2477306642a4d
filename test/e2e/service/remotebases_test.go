package service

import (
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func TestARemoteBaseIsFollowedAndItsOutageDeletesNothing(t *testing.T) {
	n := newTenant(t)
	base := testsource.NewGit(t, testsource.Options{})
	publish := func(value string) {
		base.Commit(files{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": manifest("a", value)})
	}
	publish("1")
	charts := testsource.NewChartRepository(t, testsource.Options{})
	charts.Publish(testsource.Chart("shop", "1.0.0", files{"b.yaml": manifest("b", "{{ .Chart.Version }}")}))
	repository := testsource.NewGit(t, testsource.Options{})
	content := files{"shop/kustomization.yaml": "resources: ['" + base.URL + "//base?ref=main']\n" +
		"helmCharts: [{name: shop, version: 1.x, repo: '" + charts.URL + "'}]"}
	repository.Commit(content)

	n.subscribe("shop", git(repository.URL))
	n.await("shop", v1alpha1.ReasonRenderFailed, "shop/kustomization.yaml", "kustomize.allowRemote")
	must(t, equal("requests without the option", base.Requests()+charts.Requests(), 0))

	n.subscribe("shop", git(repository.URL), "kustomize: {allowRemote: true}")
	n.reaches(files{"a": "1", "b": "1.0.0"})
	n.settled("shop")

	t.Log("Checks of unchanged references download and write nothing.")
	downloads := func() int { return repository.Downloads() + base.Downloads() + charts.Downloads() }
	polls, writes := base.Requests(), len(n.requests().Writes())
	n.eventually(func() error { return equal("polled again", base.Requests() >= polls+3, true) })
	must(t, equal("downloads", downloads(), 3))
	must(t, equal("writes after polls", len(n.requests().Writes()), writes))

	t.Log("A moved branch and a new chart version arrive, though the source has not changed.")
	publish("2")
	charts.Publish(testsource.Chart("shop", "1.1.0", files{"b.yaml": manifest("b", "{{ .Chart.Version }}")}))
	good := files{"a": "2", "b": "1.1.0"}
	n.reaches(good)
	applied := n.ready("shop").Status.AppliedRevision

	t.Log("While the base is down, a new commit waits, and the last one is healed.")
	base.SetDown(true)
	n.await("shop", v1alpha1.ReasonSourceUnreachable, "the remote base "+base.URL+"//base", "shop/kustomization.yaml")
	content["c.yaml"] = manifest("c", "1")
	commit := repository.Commit(content)
	n.syncNow("shop")
	n.eventually(func() error { return containsAll(n.get("shop").Status.AttemptedRevision, commit) })
	n.heals("a", good)
	must(t, equal("applied revision", n.await("shop", v1alpha1.ReasonSourceUnreachable).Status.AppliedRevision, applied))

	base.SetDown(false)
	n.syncNow("shop")
	n.reaches(files{"a": "2", "b": "1.1.0", "c": "1"})
}
