package control

import (
	"fmt"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
)

// Resume lifts a suspension and a rollback, so that the source is applied again.
func Resume(sub *v1alpha1.Subscription) (Request, error) {
	if sub.DeletionTimestamp != nil {
		return Request{}, errDeleted
	}
	var lifted []string
	if sub.Spec.Suspend {
		lifted = append(lifted, "the suspension"+reasonSuffix(sub))
		sub.Spec.Suspend = false
		delete(sub.Annotations, v1alpha1.AnnotationSuspendReason)
	}
	if rollback := describeRollback(sub); rollback != "" {
		lifted = append(lifted, rollback)
		annotate(sub, v1alpha1.AnnotationRollbackTo, v1alpha1.RollbackToSource+"/"+newToken())
	}
	if len(lifted) == 0 {
		return Request{Summary: "it is neither suspended nor rolled back", goal: nothingToDo}, nil
	}

	request := Request{Summary: "lifting " + strings.Join(lifted, " and "), goal: resumed}
	if rollback := sub.Status.Rollback; rollback != nil {
		request.Warnings = []string{"this applies again what was rolled back: " + describeNumber(sub, rollback.From)}
	}
	return request, nil
}

// describeRollback names the rollback that is in force or has been asked for, or returns "".
func describeRollback(sub *v1alpha1.Subscription) string {
	target, _, _ := strings.Cut(sub.Annotations[v1alpha1.AnnotationRollbackTo], "/")
	switch {
	case sub.Status.Rollback != nil:
		return fmt.Sprintf("the rollback to #%d", sub.Status.Rollback.To)
	case !isRollbackAnswered(sub) && target != v1alpha1.RollbackToSource:
		return "the request to roll back to #" + target
	default:
		return ""
	}
}

// describeNumber is DescribeEntry for an entry that may have left the history.
func describeNumber(sub *v1alpha1.Subscription, number int64) string {
	entry := history.Find(sub.Status, number)
	if entry == nil {
		return fmt.Sprintf("#%d", number)
	}
	return DescribeEntry(*entry)
}

func nothingToDo(*v1alpha1.Subscription) Progress {
	return Progress{State: Done, Message: "nothing was changed"}
}

func resumed(sub *v1alpha1.Subscription) Progress {
	if sub.Spec.Suspend {
		return suspendedMeanwhile(sub)
	}
	if !isRollbackAnswered(sub) {
		return unanswered
	}
	return readiness(sub)
}
