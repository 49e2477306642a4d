package share

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/resource"
)

// Requests is what one Pod needs of a Node.
type Requests struct {
	MilliCPU int64 `json:"milliCPU,omitempty"`
	Memory   int64 `json:"memory,omitempty"`
}

// requestsOf returns the zero value for a workload without a valid Pod template at .spec.template.
func requestsOf(workload *unstructured.Unstructured) Requests {
	field, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template", "spec")
	spec, _ := field.(map[string]any)
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod.Spec) != nil {
		return Requests{}
	}
	defaultRequests(pod.Spec.Containers)
	defaultRequests(pod.Spec.InitContainers)
	total := resource.PodRequests(&pod, resource.PodResourcesOptions{})
	return Requests{MilliCPU: max(total.Cpu().MilliValue(), 0), Memory: max(total.Memory().Value(), 0)}
}

// defaultRequests does as the API server: a container requests its limit, unless it has a request.
func defaultRequests(containers []corev1.Container) {
	for i := range containers {
		resources := &containers[i].Resources
		if resources.Requests == nil {
			resources.Requests = corev1.ResourceList{}
		}
		for name, limit := range resources.Limits {
			if _, isSet := resources.Requests[name]; !isSet {
				resources.Requests[name] = limit
			}
		}
	}
}
