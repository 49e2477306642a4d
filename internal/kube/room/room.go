// Package room tells how much more a cluster can run: what its usable Nodes can allocate,
// less what its Pods request. It lists and watches Nodes and Pods, and keeps a few numbers of each.
package room

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresources "k8s.io/component-helpers/resource"
)

const (
	// maxQuantity bounds each number of a Node or a Pod, so that no sum overflows.
	maxQuantity = 1 << 48
	// tolerancePercent is how far the room may move before it counts as changed.
	tolerancePercent = 5
)

// Amount is processor time, memory and Pods.
type Amount struct {
	MilliCPU int64
	// Memory is in bytes.
	Memory int64
	Pods   int64
}

func (a Amount) plus(b Amount) Amount {
	return Amount{MilliCPU: a.MilliCPU + b.MilliCPU, Memory: a.Memory + b.Memory, Pods: a.Pods + b.Pods}
}

// minus stops at 0.
func (a Amount) minus(b Amount) Amount {
	return Amount{MilliCPU: max(a.MilliCPU-b.MilliCPU, 0), Memory: max(a.Memory-b.Memory, 0), Pods: max(a.Pods-b.Pods, 0)}
}

func (a Amount) isNear(b Amount) bool {
	return isNear(a.MilliCPU, b.MilliCPU) && isNear(a.Memory, b.Memory) && isNear(a.Pods, b.Pods)
}

func isNear(a, b int64) bool {
	return max(a, b)-min(a, b) <= max(a, b)/(100/tolerancePercent)
}

func amountOf(list corev1.ResourceList) Amount {
	return Amount{
		MilliCPU: bounded(list.Cpu(), resource.Milli),
		Memory:   bounded(list.Memory(), 0),
		Pods:     bounded(list.Pods(), 0),
	}
}

func bounded(quantity *resource.Quantity, scale resource.Scale) int64 {
	if quantity.AsApproximateFloat64() > maxQuantity {
		return maxQuantity
	}
	return min(max(quantity.ScaledValue(scale), 0), maxQuantity)
}

// nodeName is shared by all the Pods of a Node.
type nodeName = unique.Handle[string]

// unscheduled is the Node of a Pod that has none yet.
var unscheduled = unique.Make("")

// node is what is kept of a Node.
type node struct {
	name        nodeName
	allocatable Amount
}

// nodeOf returns false for a Node that takes no ordinary Pod.
func nodeOf(n *corev1.Node) (node, bool) {
	isReady := slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	isTainted := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectNoSchedule || t.Effect == corev1.TaintEffectNoExecute
	})
	isUsable := isReady && !isTainted && !n.Spec.Unschedulable
	return node{name: unique.Make(n.Name), allocatable: amountOf(n.Status.Allocatable)}, isUsable
}

// pod is what is kept of a Pod.
type pod struct {
	node             nodeName
	milliCPU, memory int64
}

func (p pod) requests() Amount { return Amount{MilliCPU: p.milliCPU, Memory: p.memory, Pods: 1} }

// podOf returns false for a Pod that has finished.
func podOf(p *corev1.Pod) (pod, bool) {
	requests := amountOf(podresources.PodRequests(p, podresources.PodResourcesOptions{UseStatusResources: true}))
	hasFinished := p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	return pod{node: unique.Make(p.Spec.NodeName), milliCPU: requests.MilliCPU, memory: requests.Memory}, !hasFinished
}

// count is the result of adding up a cluster.
type count struct{ allocatable, free Amount }

// countOf leaves out an unscheduled Pod that is larger than any Node. It will never take
// room, and would otherwise make the whole cluster look full.
func countOf(nodes map[objectID]node, pods map[objectID]pod) count {
	var total count
	var largest Amount
	free := make(map[nodeName]Amount, len(nodes))
	for _, n := range nodes {
		free[n.name] = n.allocatable
		total.allocatable = total.allocatable.plus(n.allocatable)
		largest.MilliCPU = max(largest.MilliCPU, n.allocatable.MilliCPU)
		largest.Memory = max(largest.Memory, n.allocatable.Memory)
	}
	for _, p := range pods {
		if left, isUsable := free[p.node]; isUsable {
			free[p.node] = left.minus(p.requests())
		}
	}
	for _, left := range free {
		total.free = total.free.plus(left)
	}
	for _, p := range pods {
		if p.node == unscheduled && p.milliCPU <= largest.MilliCPU && p.memory <= largest.Memory {
			total.free = total.free.minus(p.requests())
		}
	}
	return total
}

// settle returns the count to report. It stays the same while only a few Pods come and go.
func settle(reported, current count) count {
	if current.allocatable == reported.allocatable && current.free.isNear(reported.free) {
		return reported
	}
	return current
}
