package fleet

import (
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func TestAMembersPodsExplainItsWorkload(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.a)
	n.subscribe("shop", on(m), inline(configMap("settings", "1"), `{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: web}},
		spec: {restartPolicy: Never, containers: [{name: app, image: a}]}}`))
	m.ReportPod(t, m.namespace, "web", `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: Insufficient memory}]`)

	const problem = "Unschedulable: Insufficient memory (Pod web)"
	n.await("shop", v1alpha1.ReasonProgressing, problem)
	delivery := m.delivery("shop")
	must(t, n.load(delivery))
	must(t, says(toYAML(delivery.Status.Conditions), problem))
	must(t, equal("the failure", delivery.Status.Failures[0].Message, problem))

	screen := n.tplsync(0, "--kubeconfig", n.user.Kubeconfig, "status", "shop")
	t.Log("\n" + screen)
	must(t, says(screen, "Cause: "+m.name+": Pod "+n.namespace+"/web: "+problem, "--context "+m.name, "ConfigMap "+n.namespace+"/settings applied healthy"))
}
