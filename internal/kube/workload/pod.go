package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// crashMemory is how long a crash explains a container that runs again and is not ready.
// The kubelet takes as long to forget it.
const crashMemory = 10 * time.Minute

// The reasons of Kubernetes that need special treatment.
const (
	reasonCrashLoop    = "CrashLoopBackOff"
	reasonOOMKilled    = "OOMKilled"
	reasonPullBackOff  = "ImagePullBackOff"
	reasonPullFailed   = "ErrImagePull"
	reasonFailedCreate = "FailedCreate"
)

// podProblem says what keeps a Pod from being ready. A Pod that is only starting has no problem.
// Without the Pod's warnings, it gives fewer details and misses a volume that cannot be mounted.
func podProblem(pod *corev1.Pod, seen warnings, now time.Time) Problem {
	problem := cmp.Or(schedulingProblem(pod), evictionProblem(pod), firstContainerProblem(pod, seen, now), setupProblem(pod, seen))
	if !problem.IsZero() {
		problem.Pod = pod.Name
	}
	return problem
}

func schedulingProblem(pod *corev1.Pod) Problem {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			// What follows only says that preempting other Pods would not help.
			message, _, _ := strings.Cut(condition.Message, " preemption: ")
			return Problem{Reason: cmp.Or(condition.Reason, corev1.PodReasonUnschedulable), Message: message}
		}
	}
	return Problem{}
}

// evictionProblem is about a Pod that the kubelet has refused or ended.
func evictionProblem(pod *corev1.Pod) Problem {
	if pod.Status.Phase != corev1.PodFailed || pod.Status.Reason == "" {
		return Problem{}
	}
	return Problem{Reason: pod.Status.Reason, Message: pod.Status.Message}
}

// setupProblem is about what the kubelet does before it starts any container. The Pod's
// status only says ContainerCreating.
func setupProblem(pod *corev1.Pod, seen warnings) Problem {
	hasStarted := func(status corev1.ContainerStatus) bool {
		return status.State.Waiting == nil || status.RestartCount > 0
	}
	if pod.Status.Phase != corev1.PodPending || slices.ContainsFunc(containerStatuses(pod), hasStarted) {
		return Problem{}
	}
	for _, reason := range []string{"FailedAttachVolume", "FailedMount", "FailedCreatePodSandBox"} {
		// The first names the volume and the cause. A later one may only say that the wait has timed out.
		if event := seen.withReason(reason).first(); event != nil {
			return Problem{Reason: reason, Message: event.Message}
		}
	}
	return Problem{}
}

// containerStatuses has the init containers first, because the others wait for them.
func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// firstContainerProblem prefers a container that does not run to one whose probe fails, which may only depend on it.
func firstContainerProblem(pod *corev1.Pod, seen warnings, now time.Time) Problem {
	specs := map[string]corev1.Container{}
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		specs[spec.Name] = spec
	}
	for _, check := range []func(container) Problem{container.waitingProblem, container.crashProblem, container.probeProblem} {
		for _, status := range containerStatuses(pod) {
			if status.Ready {
				continue
			}
			problem := check(container{spec: specs[status.Name], status: status, seen: seen.aboutContainer(status.Name), now: now})
			if !problem.IsZero() {
				problem.Container = status.Name
				return problem
			}
		}
	}
	return Problem{}
}

// container is one that is not ready.
type container struct {
	spec   corev1.Container
	status corev1.ContainerStatus
	seen   warnings
	now    time.Time
}

// waitingProblem is about a container that cannot be created, for lack of its image, a ConfigMap or a Secret.
func (c container) waitingProblem() Problem {
	waiting := c.status.State.Waiting
	if waiting == nil {
		return Problem{}
	}
	switch waiting.Reason {
	case "", "ContainerCreating", "PodInitializing", reasonCrashLoop:
		return Problem{}
	case reasonPullBackOff, reasonPullFailed:
		// The kubelet alternates between the two, and only the Event keeps the registry's answer.
		message := waiting.Message
		if event := c.seen.withPrefix("Failed to pull image").last(); event != nil {
			message = event.Message
		}
		if !strings.Contains(message, c.spec.Image) {
			message = strings.TrimSuffix("cannot pull "+c.spec.Image+": "+message, ": ")
		}
		return Problem{Reason: reasonPullBackOff, Message: message}
	default:
		return Problem{Reason: waiting.Reason, Message: waiting.Message}
	}
}

// crashProblem says the same in each phase of a crash loop: terminated, waiting, and running again.
func (c container) crashProblem() Problem {
	exit, log := c.lastCrash()
	if exit == nil {
		return Problem{}
	}
	problem := Problem{Reason: cmp.Or(exit.Reason, "Error"), Message: fmt.Sprintf("exited with code %d", exit.ExitCode), Log: log}
	if c.status.RestartCount > 0 || c.status.State.Waiting != nil {
		problem.Reason = reasonCrashLoop
	}
	switch {
	case exit.Reason == reasonOOMKilled:
		problem.Reason = reasonOOMKilled
		problem.Message = "ran out of memory"
		if limit, ok := c.spec.Resources.Limits[corev1.ResourceMemory]; ok {
			problem.Message += ", with a limit of " + limit.String()
		}
	case exit.Reason == "StartError":
		// The container has not run, so the message is the runtime's.
		problem.Message = "cannot start: " + exit.Message
		problem.Log = ""
	case c.seen.withPrefix("Liveness probe").last() != nil:
		problem.Message += ", and its liveness probe has failed"
	case c.seen.withPrefix("Startup probe").last() != nil:
		problem.Message += ", and its startup probe has failed"
	}
	return problem
}

// lastCrash returns nil unless the container has failed recently. Its log is that of the failed run.
func (c container) lastCrash() (*corev1.ContainerStateTerminated, Log) {
	state := c.status.State
	previous := c.status.LastTerminationState.Terminated
	switch {
	case state.Terminated != nil && state.Terminated.ExitCode != 0:
		return state.Terminated, CurrentLog
	case state.Terminated != nil || previous == nil:
		return nil, ""
	case state.Waiting != nil && state.Waiting.Reason == reasonCrashLoop:
		return previous, PreviousLog
	case previous.ExitCode != 0 && c.now.Sub(previous.FinishedAt.Time) < crashMemory:
		return previous, PreviousLog
	default:
		return nil, ""
	}
}

// probeProblem is about a container that has run for long enough to have passed its probes.
func (c container) probeProblem() Problem {
	running := c.status.State.Running
	if running == nil {
		return Problem{}
	}
	problem := Problem{Reason: ReasonReadinessProbeFailed, Log: CurrentLog}
	probe := c.spec.ReadinessProbe
	eventPrefix := "Readiness probe failed: "
	isStarting := c.spec.StartupProbe != nil && (c.status.Started == nil || !*c.status.Started)
	if isStarting {
		problem.Reason = ReasonStartupProbeFailed
		probe = c.spec.StartupProbe
		eventPrefix = "Startup probe failed: "
	}
	if probe == nil {
		return Problem{}
	}
	event := c.seen.withPrefix(eventPrefix).last()
	patience := time.Duration(probe.InitialDelaySeconds)*time.Second + time.Duration(probe.PeriodSeconds)*time.Duration(probe.FailureThreshold)*time.Second
	if event == nil && c.now.Sub(running.StartedAt.Time) < patience {
		return Problem{}
	}
	problem.Message = describeProbe(probe) + " does not succeed"
	if event != nil && probe.Exec == nil {
		problem.Message += ": " + strings.TrimPrefix(event.Message, eventPrefix)
	}
	return problem
}

func describeProbe(probe *corev1.Probe) string {
	switch {
	case probe.HTTPGet != nil:
		return fmt.Sprintf("GET %s on port %s", probe.HTTPGet.Path, probe.HTTPGet.Port.String())
	case probe.TCPSocket != nil:
		return "connecting to port " + probe.TCPSocket.Port.String()
	case probe.GRPC != nil:
		return fmt.Sprintf("the gRPC health check on port %d", probe.GRPC.Port)
	default:
		return "the probe's command"
	}
}
