package control

import (
	"fmt"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// Suspend has the manager stop fetching, applying and healing. reason may be empty.
func Suspend(reason string) Action {
	return func(sub *v1alpha1.Subscription) (Request, error) {
		if sub.DeletionTimestamp != nil {
			return Request{}, errDeleted
		}
		request := Request{Summary: "suspending", goal: suspended}
		if sub.Spec.Suspend {
			request.Summary = "it was suspended already" + reasonSuffix(sub)
		} else {
			// A reason that is left from an earlier suspension would mislead.
			delete(sub.Annotations, v1alpha1.AnnotationSuspendReason)
		}
		sub.Spec.Suspend = true
		if reason != "" {
			annotate(sub, v1alpha1.AnnotationSuspendReason, reason)
		}
		return request, nil
	}
}

// suspended is the goal of a suspension. Only then is an edit by hand safe from healing.
func suspended(sub *v1alpha1.Subscription) Progress {
	if !sub.Spec.Suspend {
		return Progress{State: Failed, Message: "someone has resumed it meanwhile"}
	}
	cause := status.Read(sub.Status.Conditions, v1alpha1.ConditionReady, status.Pending)
	if !isObserved(sub) || cause.Reason != v1alpha1.ReasonSuspended {
		return unanswered
	}
	return Progress{State: Done, Message: "suspended" + reasonSuffix(sub)}
}

func suspendedMeanwhile(sub *v1alpha1.Subscription) Progress {
	return Progress{State: Held, Reason: v1alpha1.ReasonSuspended, Message: "someone has suspended it meanwhile" + reasonSuffix(sub)}
}

// reasonSuffix quotes the reason for a suspension, if there is one.
func reasonSuffix(sub *v1alpha1.Subscription) string {
	reason := strings.TrimSpace(sub.Annotations[v1alpha1.AnnotationSuspendReason])
	if reason == "" {
		return ""
	}
	return fmt.Sprintf(" (%q)", status.Clip(reason))
}
