package statusview

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/workload"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
)

var subscriptionKind = v1alpha1.GroupVersion.WithKind("Subscription").GroupKind()

// IsSubscription reports whether an object is a Subscription.
func IsSubscription(object report.Object) bool {
	return workload.KeyOf(object).GroupKind == subscriptionKind
}

// driftWarning matches a line of status.warnings that ends in a report.Drift that is changed or removed.
var driftWarning = regexp.MustCompile(`: (\..* )?(changed|removed)( by [^:]+)?$`)

// withStates gives the objects of the newest change the states that the Subscription's status reports,
// and adds the others that it names, such as hooks. An object that fails on several members has the worst failure.
func withStates(objects []report.Object, sub v1alpha1.SubscriptionStatus) []report.Object {
	objects = slices.Clone(objects)
	if namesEveryFailure(sub) {
		for i := range objects {
			objects[i].Action = report.Unchanged
			objects[i].Health = report.Healthy
		}
	}
	for i := range objects {
		addDrift(&objects[i], sub.Warnings)
	}
	for _, failure := range slices.Backward(sub.Failures) {
		failed := objectOf(failure)
		i := slices.IndexFunc(objects, func(object report.Object) bool { return workload.KeyOf(object) == workload.KeyOf(failed) })
		switch {
		case failure.Kind == "":
		case i < 0:
			objects = append(objects, failed)
		default:
			objects[i] = failed
		}
	}
	return objects
}

// namesEveryFailure reports whether an object that the status does not name is applied and healthy.
func namesEveryFailure(sub v1alpha1.SubscriptionStatus) bool {
	if len(sub.Failures) == 0 {
		return sub.History[0].AppliedTime != nil
	}
	isWholeMember := func(failure v1alpha1.Failure) bool { return failure.Kind == "" }
	return len(sub.Failures) < status.MaxListed && !slices.ContainsFunc(sub.Failures, isWholeMember)
}

func addDrift(object *report.Object, warnings []string) {
	var drift []string
	for _, line := range warnings {
		_, change, isAboutObject := strings.Cut(line, object.String()+": ")
		if isAboutObject && driftWarning.MatchString(line) {
			drift = append(drift, change)
		}
	}
	if len(drift) == 0 {
		return
	}
	object.Reason = report.ReasonDrifted
	object.Message = strings.Join(slices.Compact(drift), ", ")
	if strings.HasPrefix(object.Message, string(report.Removed)) {
		object.Health = report.Unknown
	}
}

// objectOf undoes what status.Failures does to an object.
func objectOf(failure v1alpha1.Failure) report.Object {
	object := report.Object{APIVersion: failure.APIVersion, Kind: failure.Kind, Namespace: failure.Namespace, Name: failure.Name}
	if health, isApplied := healthByReason[failure.Reason]; isApplied {
		object.Action = report.Unchanged
		object.Health = health
		object.HealthMessage = failure.Message
		return object
	}
	object.Action = report.Failed
	object.Health = report.Unknown
	object.Reason = report.Reason(failure.Reason)
	object.Message = failure.Message
	switch object.Reason {
	case report.ReasonUnknownKind, report.ReasonWave, report.ReasonHook, report.ReasonPruneBlocked, report.ReasonHeld,
		report.ReasonDeletionOrder, report.ReasonFight, report.ReasonDrifted, report.ReasonInterrupted:
		object.Action = report.Waiting
	case report.ReasonFinalizer:
		object.Action = report.Terminating
	case report.ReasonHookFailed:
		object.Health = report.Unhealthy
	}
	return object
}

var healthByReason = map[string]report.Health{
	v1alpha1.ReasonUnhealthy:   report.Unhealthy,
	v1alpha1.ReasonProgressing: report.Progressing,
	"Unknown":                  report.Unknown,
}
