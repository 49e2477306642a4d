package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

// podTemplate is a workload's field "template". more goes into the Pod's spec.
func podTemplate(app, more string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: app, image: shop:2}], %s}}", app, more)
}

func appsWorkload(kind, name, more string) string {
	return fmt.Sprintf("apiVersion: apps/v1\nkind: %s\nmetadata: {name: %s}\nspec: {selector: {matchLabels: {app: %[2]s}}, %s}\n", kind, name, podTemplate(name, more))
}

func jobWorkload(name, annotations, more string) string {
	return fmt.Sprintf("apiVersion: batch/v1\nkind: Job\nmetadata: {name: %s, annotations: {%s}}\nspec: {backoffLimit: 0, %s}\n",
		name, annotations, podTemplate(name, "restartPolicy: Never, "+more))
}

// addPod does the work of the controllers that need nodes, and so do not run.
func (s shell) addPod(kind, name string) {
	s.t.Helper()
	uid := types.UID(s.kubectl("get " + kind + " " + name + " -o jsonpath={.metadata.uid}"))
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, UID: uid, Controller: new(true)}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name + "-0", Labels: map[string]string{"app": name}, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "shop:2"}}},
	}
	// The namespace's default account may not exist yet.
	testcluster.Eventually(s.t, func() error { return s.cluster.Client.Create(s.t.Context(), pod) })
}

func TestWorkloadsAreExplainedByTheirPods(t *testing.T) {
	sh := newShell(t)
	// The server refuses these Pods as it refuses those beyond a quota, which needs a controller that does not run.
	const refused = "priorityClassName: missing"
	sh.write("app.yaml", appsWorkload("Deployment", "web", ""), appsWorkload("Deployment", "refused", refused),
		appsWorkload("StatefulSet", "db", ""), appsWorkload("DaemonSet", "agent", ""), jobWorkload("batch", "", refused))
	proxy := sh.cluster.Proxy(t)
	sh.through(proxy.Kubeconfig).run(0, "apply shop -f app.yaml")
	wantEqual(t, proxy.Requests().Where(apiproxy.Like(apiproxy.Request{Resource: "pods"})).String(), "")

	watch := sh.start("status shop --watch")
	watch.await("As of ")
	web := sh.cluster.ReportPod(t, sh.namespace, "web", "containerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff}}}]")
	sh.addPod("StatefulSet", "db")
	sh.cluster.ReportPod(t, sh.namespace, "db", `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: Insufficient cpu}]`)
	sh.addPod("DaemonSet", "agent")
	agent := sh.cluster.ReportPod(t, sh.namespace, "agent", "containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]")
	sh.must(sh.cluster.Client.Create(t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: sh.namespace, Name: "mount"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: sh.namespace, Name: agent.Name, UID: agent.UID},
		Type:           corev1.EventTypeWarning, Reason: "FailedMount", Message: `secret "tls" not found`,
	}))
	explanations := []string{
		"/web applied progressing ImagePullBackOff: cannot pull shop:2 (container app of Pod " + web.Name + ")\n",
		"/db applied progressing Unschedulable: Insufficient cpu (Pod db-0)\n",
		`/agent applied progressing FailedMount: secret "tls" not found (Pod agent-0)`,
		`/refused applied progressing FailedCreate: pods "refused-`,
		`/batch applied progressing FailedCreate: pods "batch-`,
	}
	for _, text := range explanations {
		watch.await(text)
	}
	watch.signal(os.Interrupt).wait(0)

	sh.run(0, "status shop").says(explanations...).says("hint: to see more about ", "kubectl describe ")
	sh.run(0, "status").says(" 5/5 0/5 ").omits("Available: ", "Replicas: ")
	p, _ := sh.timesOut(3, "apply shop -f app.yaml --wait", "5 not healthy")
	p.says("progressing Deployment " + sh.namespace + "/web: ImagePullBackOff")

	noPods := rbacv1.PolicyRule{Verbs: []string{"get", "list"}, APIGroups: []string{"*"}, Resources: []string{"secrets", "deployments", "statefulsets", "daemonsets", "jobs"}}
	reader := sh.through(sh.cluster.ServiceAccount(t, sh.namespace, "reader", noPods).Kubeconfig)
	reader.run(0, "status shop").says("/web applied progressing Available: 0/1", "/web: its Pods cannot be examined: pods is forbidden")
}

func TestAFailedHookIsExplainedByItsPod(t *testing.T) {
	sh := newShell(t)
	sh.write("app.yaml", configMap("a", "1"), jobWorkload("migrate", "tplsync.io/hook: pre-apply", ""))
	apply := sh.start("apply shop -f app.yaml")
	pod := sh.cluster.ReportPod(t, sh.namespace, "migrate", "{phase: Failed, containerStatuses: [{name: app, state: {terminated: {exitCode: 7, message: password}}}]}")
	apply.wait(1).says("Error: exited with code 7 (container app of Pod "+pod.Name+")", "kubectl logs "+pod.Name+" -c app -n "+sh.namespace).omits("password")
}

func TestAWatchPrintsOnlyChanges(t *testing.T) {
	sh := newShell(t)
	sh.run(2, "status web --watch").says("there is no host")
	sh.fed(configMap("a", "1")).run(0, "apply web -f -")
	proxy := sh.cluster.Proxy(t)
	watch := sh.through(proxy.Kubeconfig).start("status web --watch -o json")
	testcluster.Eventually(t, func() error {
		if reads := proxy.Requests().Where(apiproxy.Like(apiproxy.Request{Resource: "configmaps"})); len(reads) < 2 {
			return fmt.Errorf("it has read only:\n%s", reads)
		}
		return nil
	})
	sh.run(0, "purge web")
	watch.await("the status above is out of date: there is no host")
	watch.signal(os.Interrupt).wait(0)
	wantEqual(t, strings.Count(watch.stdout.String(), `"action":"unchanged"`), 1)
	wantEqual(t, proxy.Requests().Where(apiproxy.Like(apiproxy.Request{Resource: "pods"})).String(), "")
}
