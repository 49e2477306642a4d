// Package workload says why a workload is not healthy, from its Pods and their Events. It
// only reads, and makes at most four requests for a workload. Only read.go makes requests.
//
// It quotes no output of a container, such as a termination message or what an exec probe has
// printed, because that may have any secret in it.
package workload

import (
	"fmt"
	"strings"
)

// The reasons that Kubernetes has no word for. The others are the kubelet's, the scheduler's
// or a controller's, such as ImagePullBackOff, OOMKilled, Unschedulable and FailedCreate.
const (
	ReasonReadinessProbeFailed = "ReadinessProbeFailed"
	ReasonStartupProbeFailed   = "StartupProbeFailed"
)

// Problem is what keeps a workload's Pods from running. The zero value is no problem.
type Problem struct {
	// Reason is the cause in one word.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Pod is empty if no Pod could be created, and Container if the whole Pod is affected.
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	// Log says which of the container's logs may tell more.
	Log Log `json:"log,omitempty"`
	// OtherPods counts the workload's other Pods that have a problem with this reason.
	OtherPods int `json:"otherPods,omitempty"`
}

// Log is one of a container's two logs, or empty for a container that has never run.
type Log string

// The logs.
const (
	CurrentLog  Log = "current"
	PreviousLog Log = "previous"
)

func (p Problem) IsZero() bool { return p.Reason == "" }

// String reads like "OOMKilled: ran out of memory (container app of Pod web-0, and 2 more)".
func (p Problem) String() string {
	text := strings.TrimSuffix(p.Reason+": "+p.Message, ": ")
	if p.Pod == "" {
		return text
	}
	where := "Pod " + p.Pod
	if p.Container != "" {
		where = "container " + p.Container + " of " + where
	}
	if p.OtherPods > 0 {
		where += fmt.Sprintf(", and %d more", p.OtherPods)
	}
	return text + " (" + where + ")"
}
