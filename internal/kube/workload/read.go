package workload

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
)

// maxListed bounds a list of Pods or Events. A workload with more is explained by those that are listed first.
const maxListed = 500

// workload is what the kinds have in common.
type workload struct {
	metav1.Object
	selector *metav1.LabelSelector
	// pod is set for a Pod, which is its own workload.
	pod *corev1.Pod
	// runsOnce is set if a Pod that has failed is a result, and is not just replaced.
	runsOnce bool
	// finished is set once no more Pods will run.
	finished bool
	// viaReplicaSets is set for a Deployment. It has in createFailure what the others tell by Events.
	viaReplicaSets bool
	createFailure  Problem
}

// getters has a function for each kind that this package can explain.
var getters = map[schema.GroupKind]func(ctx context.Context, client kubernetes.Interface, namespace, name string) (workload, error){
	{Group: "apps", Kind: "Deployment"}:  getDeployment,
	{Group: "apps", Kind: "StatefulSet"}: getStatefulSet,
	{Group: "apps", Kind: "DaemonSet"}:   getDaemonSet,
	{Group: "batch", Kind: "Job"}:        getJob,
	{Kind: "Pod"}:                        getPod,
}

func getDeployment(ctx context.Context, client kubernetes.Interface, namespace, name string) (workload, error) {
	deployment, err := client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return workload{}, err
	}
	w := workload{Object: deployment, selector: deployment.Spec.Selector, viaReplicaSets: true}
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			w.createFailure = Problem{Reason: condition.Reason, Message: condition.Message}
		}
	}
	return w, nil
}

func getStatefulSet(ctx context.Context, client kubernetes.Interface, namespace, name string) (workload, error) {
	set, err := client.AppsV1().StatefulSets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return workload{}, err
	}
	return workload{Object: set, selector: set.Spec.Selector}, nil
}

func getDaemonSet(ctx context.Context, client kubernetes.Interface, namespace, name string) (workload, error) {
	set, err := client.AppsV1().DaemonSets(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return workload{}, err
	}
	return workload{Object: set, selector: set.Spec.Selector}, nil
}

func getJob(ctx context.Context, client kubernetes.Interface, namespace, name string) (workload, error) {
	job, err := client.BatchV1().Jobs(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return workload{}, err
	}
	w := workload{Object: job, selector: job.Spec.Selector, runsOnce: true}
	for _, condition := range job.Status.Conditions {
		isFinal := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
		if isFinal && condition.Status == corev1.ConditionTrue {
			w.finished = true
		}
	}
	return w, nil
}

func getPod(ctx context.Context, client kubernetes.Interface, namespace, name string) (workload, error) {
	pod, err := client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return workload{}, err
	}
	finished := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	return workload{Object: pod, pod: pod, runsOnce: true, finished: finished}, nil
}

// listPods returns the workload's own Pods. Its selector may match those of others too.
func (w workload) listPods(ctx context.Context, client kubernetes.Interface) ([]*corev1.Pod, error) {
	if w.pod != nil {
		return []*corev1.Pod{w.pod}, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil {
		return nil, err
	}
	list, err := client.CoreV1().Pods(w.GetNamespace()).List(ctx, metav1.ListOptions{LabelSelector: selector.String(), Limit: maxListed})
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range list.Items {
		if w.controls(&list.Items[i]) {
			pods = append(pods, &list.Items[i])
		}
	}
	return pods, nil
}

// controls tells a Deployment's Pods by the name of their ReplicaSet, which saves a request.
func (w workload) controls(pod *corev1.Pod) bool {
	if !w.viaReplicaSets {
		return metav1.IsControlledBy(pod, w)
	}
	owner := metav1.GetControllerOf(pod)
	if owner == nil || owner.Kind != "ReplicaSet" {
		return false
	}
	return strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]) == w.GetName()
}

// listWarnings returns none if they cannot be read, because the Pods' status tells the most.
func listWarnings(ctx context.Context, client kubernetes.Interface, object metav1.Object) warnings {
	selector := fields.Set{"involvedObject.uid": string(object.GetUID()), "type": corev1.EventTypeWarning}
	list, err := client.CoreV1().Events(object.GetNamespace()).List(ctx, metav1.ListOptions{FieldSelector: selector.String(), Limit: maxListed})
	if err != nil {
		return nil
	}
	return list.Items
}
