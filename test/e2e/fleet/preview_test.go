package fleet

import (
	"os"
	"path/filepath"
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
