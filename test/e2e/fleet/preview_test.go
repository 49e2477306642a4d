package fleet

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPreviewShowsMembersWithTheSameOutcomeOnce(t *testing.T) {
	n := newTenant(t)
	berlin, oslo, rome := n.push("berlin", shared.a), n.push("oslo", shared.b), n.push("rome", shared.c)
	n.subscribe("app", inline(configMap("a", "1"), configMap("b", "1")), n.everywhere())
	n.ready("app")
	file := filepath.Join(t.TempDir(), "app.yaml")
	preview := func(spec []string, arguments ...string) string {
		t.Helper()
		must(t, os.WriteFile(file, []byte(subscription("app", spec...)), 0o600))
		return n.tplsync(1, append([]string{"preview", "-f", file}, arguments...)...)
	}

	changed := []string{inline(configMap("a", "2")), n.everywhere()}
	berlin.link.Reset()
	must(t, says(preview(changed), "app on "+berlin.name+" and 2 others: 1 updated, 1 pruned", "compared with the live cluster"))
	must(t, equal("writes to a member", len(berlin.link.Requests().Where(isWork).Writes()), 0))

	// Oslo gets a patch of its own, and Rome loses the Subscription while it does not answer.
	mend := rome.cut()
	split := []string{
		inline(configMap("a", "2")),
		"placement: {clusterSelector: {matchLabels: {test: " + n.id + "}, matchExpressions: [{key: name, operator: NotIn, values: [rome]}]}}",
		`patches: [{target: {name: a}, patch: '{data: {text: "3"}}', clusterSelector: {matchLabels: {name: oslo}}}]`,
	}
	must(t, says(preview(split), "app on "+berlin.name+": 1 updated, 1 pruned", "app on "+oslo.name+": 1 updated, 1 pruned", `+ text: "3"`,
		"app on "+rome.name+": 2 pruned compared with the last delivery, not with the live cluster"))
	mend()

	must(t, says(preview(split, "--kubeconfig", n.user.Kubeconfig),
		"app: 1 updated, 1 pruned", "app on members with name=oslo: 1 updated, 1 pruned", "you may not list the members", "its placement changes"))

	n.subscribe("app", split...)
	berlin.reaches(texts{"a": "2"})
	oslo.reaches(texts{"a": "3"})
	rome.reaches(texts{})
}

func TestPreviewForetellsTheShares(t *testing.T) {
	n := newTenant(t)
	a, b, c := n.push("a", shared.a), n.edge("b", shared.b), n.push("c", shared.c)
	for _, m := range []*member{a, b, c} {
		m.reachable(true)
	}
	spec := func(size int, placement ...string) []string {
		return []string{n.everywhere(placement...), inline(crew(size), healthyClaim, configMap("hook", "1", "annotations: {tplsync.io/hook: pre-apply}"))}
	}
	file := filepath.Join(t.TempDir(), "shop.yaml")
	preview := func(code int, spec []string, arguments ...string) string {
		t.Helper()
		must(t, os.WriteFile(file, []byte(subscription("shop", spec...)), 0o600))
		return n.tplsync(code, append([]string{"preview", "-f", file}, arguments...)...)
	}
	// apply checks the outcome of a spec, after which a preview of it must find nothing to do.
	apply := func(spec []string, crews string) {
		t.Helper()
		n.subscribe("shop", spec...)
		n.eventually(func() error { return crewsAre(crews, a, b, c) })
		n.ready("shop")
		preview(0, spec)
	}
	apply(spec(8, twoOneOne), "4 2 2")

	t.Log("one member keeps the Subscription, and the others their claims")
	single := spec(8, "count: 1", twoOneOne)
	output := preview(1, single)
	must(t, says(output, "shop on "+a.name+": 1 updated", "- size: 4 + size: 8", "a share moves from "+b.name+", "+c.name+" to "+a.name,
		"shop on "+b.name+": 1 pruned, 1 unchanged", "shop on "+c.name+": 2 pruned, 1 unchanged", "a move deletes no claim"))
	must(t, equal("a hook's run or a claim is listed", strings.Contains(output, "created") || strings.Contains(output, "PersistentVolumeClaim"), false))
	apply(single, "8 - -")

	t.Log("a cordoned member is not chosen, with or without the right to read the schedule")
	n.patch(c.cluster(), `{"spec": {"unschedulable": true}}`)
	two := spec(9, "count: 2", twoOneOne)
	n.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
		roleRef: {kind: ClusterRole, name: tplsync-fleet-reader}, subjects: [{kind: ServiceAccount, name: default, namespace: %[1]s}]}`, n.namespace)
	must(t, says(preview(1, two), "- size: 8 + size: 6", "shop on "+b.name, "+ size: 3"))
	must(t, says(preview(2, spec(9, "replicas: {divide: Capacity}")), "needs room for 9 more replicas"))
	must(t, says(preview(1, two, "--kubeconfig", n.user.Kubeconfig), "shop on "+b.name, "may not read its schedule"))
	apply(two, "6 3 -")
}
