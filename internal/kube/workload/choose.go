package workload

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// choosePod returns the Pod that best explains a workload, or nil if all are ready. That is
// the newest with a problem in its status, since a rollout's new Pods are the ones in doubt.
func choosePod(pods []*corev1.Pod, runsOnce bool, now time.Time) *corev1.Pod {
	candidates := notReady(pods, runsOnce)
	if len(candidates) == 0 {
		return nil
	}
	slices.SortFunc(candidates, func(a, b *corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	i := slices.IndexFunc(candidates, func(pod *corev1.Pod) bool { return !podProblem(pod, nil, now).IsZero() })
	return candidates[max(i, 0)]
}

// notReady leaves out the failed Pods that others have replaced: an evicted Pod can stay for weeks.
func notReady(pods []*corev1.Pod, runsOnce bool) []*corev1.Pod {
	hasFailed := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }
	replaced := !runsOnce && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !hasFailed(pod) })
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		isOver := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded
		return isOver || isReady(pod) || replaced && hasFailed(pod)
	})
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// countOthers counts the other Pods whose status shows a problem with the same reason.
func countOthers(pods []*corev1.Pod, problem Problem, now time.Time) int {
	count := 0
	for _, pod := range pods {
		if pod.Name != problem.Pod && podProblem(pod, nil, now).Reason == problem.Reason {
			count++
		}
	}
	return count
}

// createProblem is about a controller that cannot create a Pod, unless it has created one since.
func createProblem(seen warnings, pods []*corev1.Pod) Problem {
	event := seen.withReason(reasonFailedCreate).last()
	if event == nil {
		return Problem{}
	}
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(lastSeen(*event)) }) {
		return Problem{}
	}
	return Problem{Reason: reasonFailedCreate, Message: strings.TrimPrefix(event.Message, "Error creating: ")}
}
