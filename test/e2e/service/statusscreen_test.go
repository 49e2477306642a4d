package service

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/statusview"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

func deploymentOf(name, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}},
		template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %q}]}}}}`, name, image)
}

// statusScreen returns the output of "tplsync status", with one space for each run of them.
func (n *tenant) statusScreen(kubeconfig, arguments string) string {
	n.t.Helper()
	output := newTerminal(n.t, kubeconfig).run(0, "status -n "+n.namespace+" "+arguments)
	return strings.Join(strings.FieldsFunc(output, func(r rune) bool { return r == ' ' }), " ")
}

func TestStatusFollowsChildrenAndDependenciesToAPod(t *testing.T) {
	n := newTenant(t)
	n.credentials("release", map[string][]byte{"TAG": []byte(secretValue)})
	n.subscribe("db", inline(deploymentOf("db", "db:${TAG}")), "variablesFrom: [{kind: Secret, name: release}]")
	n.subscribe("root", inline(configMap("settings", "1"), subscription("apps", inline(configMap("app", "1"))+", dependsOn: [{name: db}]")))
	pod := n.ReportPod(t, n.namespace, "db", "containerStatuses: [{name: app, state: {waiting: {reason: ErrImagePull, message: denied}}}]")
	problem := "ImagePullBackOff: cannot pull db:***: denied (container app of Pod " + pod.Name + ")"

	n.await("db", v1alpha1.ReasonProgressing, problem)
	podRequests := n.requests().Where(apiproxy.Like(apiproxy.Request{Resource: "pods"}))
	for _, request := range podRequests {
		must(t, equal("the reader of the Pods", request.As, "system:serviceaccount:"+n.namespace+":default"))
	}
	// The pauses double, so even on a slow machine there have been only a few.
	if len(podRequests) == 0 || len(podRequests) > 5 {
		t.Errorf("the manager's requests for Pods:\n%s", podRequests)
	}

	n.await("apps", v1alpha1.ReasonDependencyNotReady)
	n.await("root", v1alpha1.ReasonProgressing, "waiting for Subscription db")
	for kubeconfig, origin := range map[string]statusview.Origin{n.Kubeconfig: statusview.FromRecord, n.user.Kubeconfig: statusview.FromHistory} {
		screen := strings.ReplaceAll(n.statusScreen(kubeconfig, "root"), n.namespace, "NS")
		must(t, containsAll(screen,
			"Cause: in child NS/apps > dependency NS/db\n Deployment NS/db: "+problem+"\n $ kubectl describe pod/"+pod.Name+" -n NS\n",
			"Last change: ", "$ tplsync history root --diff 1 -n NS\n",
			"CHILD REVISION APPLIED HEALTHY MESSAGE\nNS/apps - no no DependencyNotReady",
			"ConfigMap NS/settings applied healthy\n"))

		var document struct{ Subscription statusview.Subscription }
		must(t, json.Unmarshal([]byte(n.statusScreen(kubeconfig, "db -o json")), &document))
		must(t, equal("objectsFrom", document.Subscription.ObjectsFrom, origin))
		must(t, equal("the object's message", document.Subscription.Objects[0].HealthMessage, problem))
	}
}

func TestStatusNamesCommandsThatWork(t *testing.T) {
	n := newTenant(t)
	var objects []string
	for i := range 20 {
		objects = append(objects, configMap(fmt.Sprintf("c%02d", i), "1"))
	}
	const policies = "drift: Report, approval: OnPrune"
	n.subscribe("shop", inline(objects...), policies)
	n.ready("shop")
	must(t, equal("requests for Pods", n.requests().Where(apiproxy.Like(apiproxy.Request{Resource: "pods"})).String(), ""))
	newTerminal(t, n.user.Kubeconfig).run(0, "__complete status -n "+n.namespace+" s", "shop\n")
	// runAfter runs the command that the screen has after a label.
	runAfter := func(label string, parts ...string) {
		t.Helper()
		screen := n.statusScreen(n.user.Kubeconfig, "shop")
		must(t, containsAll(screen, append(parts, label)...))
		_, rest, _ := strings.Cut(screen, label)
		_, rest, _ = strings.Cut(rest, "$ tplsync ")
		command, _, _ := strings.Cut(rest, "\n")
		newTerminal(t, n.user.Kubeconfig).run(0, command)
	}

	n.edit("c19", "edited")
	n.eventually(func() error { return equal("drifted", n.get("shop").Status.Counts.Drifted, 1) })
	must(t, containsAll(n.statusScreen(n.Kubeconfig, "shop --full"), "/c18 applied healthy", "/c19 drifted"))
	runAfter("Drift: ", "MESSAGE\nConfigMap "+n.namespace+"/c19 drifted healthy .data.text changed by somebody", "and 8 more (--full lists them)")
	must(t, equal("the healed text", n.text("c19"), "1"))

	n.subscribe("shop", inline(objects[1:]...), policies)
	n.await("shop", v1alpha1.ReasonAwaitingApproval)
	runAfter("To approve: ", "1 pruned (ConfigMap "+n.namespace+"/c00)")
	runAfter("Last change: ", "#2 ", "; healthy")

	newTerminal(t, n.user.Kubeconfig).run(0, "rollback shop -n "+n.namespace)
	newTerminal(t, n.user.Kubeconfig).run(0, "suspend shop --reason incident -n "+n.namespace)
	must(t, containsAll(n.statusScreen(n.user.Kubeconfig, "shop"), "Suspended: incident\n $ tplsync resume shop", "Rolled back: from #2 ", "a rollback to #1"))
}

func TestAFailedJobIsReportedWithItsCause(t *testing.T) {
	n := newTenant(t)
	n.subscribe("shop", inline(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0,
		template: {metadata: {labels: {app: migrate}}, spec: {restartPolicy: Never, containers: [{name: app, image: a}]}}}}`))
	n.ReportPod(t, n.namespace, "migrate", "{phase: Failed, containerStatuses: [{name: app, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]}")
	// The Event is written once, with the first status that has the failure.
	n.event(v1alpha1.ReasonUnhealthy, "backoff limit; OOMKilled: ran out of memory")
}

func TestAMissingRightToListPodsIsAWarning(t *testing.T) {
	t.Parallel()
	n := sharedService(t).tenant(t, allow("deployments", "*"))
	n.subscribe("blind", inline(deploymentOf("blind", "a")))
	n.eventually(func() error {
		return containsAll(strings.Join(n.get("blind").Status.Warnings, "\n"), "its Pods cannot be examined: pods is forbidden")
	})
}

func TestAQuotaExplainsADeployment(t *testing.T) {
	n := newTenant(t)
	none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: n.meta("none"), Spec: corev1.ResourceQuotaSpec{Hard: none}}
	must(t, n.Client.Create(t.Context(), quota))
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none} // Its controller does not run.
	must(t, n.Client.Status().Update(t.Context(), quota))
	n.eventually(func() error {
		probe := &corev1.Pod{ObjectMeta: n.meta("probe"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "a"}}}}
		return containsAll(fmt.Sprint(n.Client.Create(t.Context(), probe, client.DryRunAll)), "exceeded quota")
	})

	n.subscribe("web", inline(deploymentOf("web", "a")))
	n.await("web", v1alpha1.ReasonProgressing, "/web: FailedCreate: ", "exceeded quota: none")
}
