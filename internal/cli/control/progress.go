package control

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/internal/status/summary"
)

// State is how far a request has got.
type State string

// The states. All but the first two are final.
const (
	// Waiting means that the change is not fully applied yet.
	Waiting State = "waiting"
	// Applied means that the change is applied, and not healthy yet.
	Applied State = "applied"
	Done    State = "done"
	// Unhealthy means that the change is applied, and will not become healthy without help.
	Unhealthy State = "unhealthy"
	// Held means that the change waits for a person or a window.
	Held   State = "held"
	Failed State = "failed"
)

// IsFinal reports whether waiting any longer is of no use.
func (s State) IsFinal() bool { return s != Waiting && s != Applied }

// Progress is a State and its cause.
type Progress struct {
	State State `json:"state"`
	// Reason is the cause in one word, if the manager has given one.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
	// Revision is the one that was applied, once the State is Done.
	Revision string `json:"revision,omitempty"`
}

func (p Progress) String() string {
	if p.Reason == "" {
		return p.Message
	}
	return p.Reason + ": " + p.Message
}

var unanswered = Progress{State: Waiting, Message: "waiting for the manager"}

// isObserved reports whether the status is about the present spec.
func isObserved(sub *v1alpha1.Subscription) bool {
	return sub.Status.ObservedGeneration == sub.Generation
}

// readiness is the goal of having the source's newest revision applied and healthy.
func readiness(sub *v1alpha1.Subscription) Progress {
	if !isObserved(sub) {
		return unanswered
	}
	cause := status.Read(sub.Status.Conditions, v1alpha1.ConditionReady, status.Pending)
	if cause.IsZero() {
		revision := sub.Status.AppliedRevision
		return Progress{State: Done, Message: "applied and healthy at " + summary.ShortRevision(revision), Revision: revision}
	}
	progress := Progress{State: stateFor(sub, cause), Reason: cause.Reason, Message: cause.Message}
	if !progress.State.IsFinal() {
		progress.Message += countsSuffix(sub)
	}
	return progress
}

// stateFor returns the state of a Subscription that is not ready.
func stateFor(sub *v1alpha1.Subscription, cause status.NotReady) State {
	// The Applied condition stays true while the source is unreachable, so it does not say enough.
	isApplied := meta.IsStatusConditionTrue(sub.Status.Conditions, v1alpha1.ConditionApplied)
	switch cause.Reason {
	case v1alpha1.ReasonSuspended, v1alpha1.ReasonWindowClosed, v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonRolledBack:
		return Held
	case v1alpha1.ReasonUnhealthy, v1alpha1.ReasonProgressDeadlineExceeded:
		if isApplied {
			return Unhealthy
		}
	case v1alpha1.ReasonProgressing:
		if isApplied {
			return Applied
		}
	}
	if cause.Stalled {
		return Failed
	}
	return Waiting
}

// countsSuffix says how many members or objects are healthy. It is empty if all are.
func countsSuffix(sub *v1alpha1.Subscription) string {
	if members := sub.Status.Members; members != nil && members.Healthy < members.Total {
		return fmt.Sprintf(" [%d/%d members healthy]", members.Healthy, members.Total)
	}
	if counts := sub.Status.Counts; counts.Healthy < counts.Objects {
		return fmt.Sprintf(" [%d/%d objects healthy]", counts.Healthy, counts.Objects)
	}
	return ""
}
