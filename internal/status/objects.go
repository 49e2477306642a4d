package status

import (
	"cmp"
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/pkg/report"
)

// Count returns a status's counts.
func Count(objects []report.Object) v1alpha1.Counts {
	var counts v1alpha1.Counts
	for _, object := range objects {
		if Wanted(object) {
			counts.Objects++
		}
		if Wanted(object) && object.Action.Done() {
			counts.Applied++
		}
		if object.Health == report.Healthy {
			counts.Healthy++
		}
		if waiting(object) || terminating(object) {
			counts.Waiting++
		}
		if object.Action == report.Failed {
			counts.Failed++
		}
		if drifted(object) {
			counts.Drifted++
		}
	}
	return counts
}

var healthReasons = map[report.Health]string{
	report.Unhealthy:   v1alpha1.ReasonUnhealthy,
	report.Progressing: v1alpha1.ReasonProgressing,
}

// Failures lists the objects that are not applied or not healthy, the worst first.
func Failures(objects []report.Object) []v1alpha1.Failure {
	worst := ranked(objects, stalledFailure, transientFailure, unhealthy, terminating, held, progressing, waiting, healthUnknown)
	var failures []v1alpha1.Failure
	for _, object := range worst[:min(len(worst), MaxListed)] {
		failures = append(failures, ClipFailure(failureOf(object)))
	}
	return failures
}

func failureOf(object report.Object) v1alpha1.Failure {
	reason := string(object.Reason)
	message := object.Message
	if object.Action.Done() {
		reason = healthReasons[object.Health]
		message = healthMessage(object)
	}
	return v1alpha1.Failure{
		APIVersion: object.APIVersion,
		Kind:       object.Kind,
		Namespace:  object.Namespace,
		Name:       object.Name,
		Reason:     cmp.Or(reason, "Unknown"),
		Message:    message,
	}
}

// ClipFailure applies Clip to each field.
func ClipFailure(f v1alpha1.Failure) v1alpha1.Failure {
	for _, text := range []*string{&f.APIVersion, &f.Kind, &f.Namespace, &f.Name, &f.Reason, &f.Message} {
		*text = Clip(*text)
	}
	return f
}

// Warnings returns a line for each kept object, each drift and each warning.
func Warnings(objects []report.Object) []string {
	var lines []string
	for _, object := range objects {
		if object.Action == report.Kept {
			lines = append(lines, object.String()+" is kept: "+object.Message)
		}
		for _, drift := range object.Drift {
			lines = append(lines, object.String()+": "+drift.String())
		}
		for _, warning := range object.Warnings {
			lines = append(lines, object.String()+": "+warning)
		}
	}
	return lines
}

// Wanted reports whether an object is in the order. Orphans are not, and have no health.
func Wanted(o report.Object) bool { return o.Health != "" }

func stalledFailure(o report.Object) bool   { return o.Action == report.Failed && !o.Passing }
func transientFailure(o report.Object) bool { return o.Action == report.Failed && o.Passing }
func terminating(o report.Object) bool      { return o.Action == report.Terminating }
func waiting(o report.Object) bool          { return o.Action == report.Waiting }
func held(o report.Object) bool             { return o.Reason == report.ReasonHeld }
func unhealthy(o report.Object) bool        { return o.Health == report.Unhealthy }
func progressing(o report.Object) bool      { return o.Health == report.Progressing }
func healthUnknown(o report.Object) bool    { return o.Health == report.Unknown && !o.LeftMissing() }

// drifted reports whether an object has drift that is not healed. A field that kubectl has only added is none.
func drifted(o report.Object) bool {
	undoesTemplate := func(drift report.Drift) bool { return drift.Change != report.Added }
	return o.Reason == report.ReasonDrifted || slices.ContainsFunc(o.Drift, undoesTemplate)
}

// ranked returns the objects that match any of the tests, sorted by the first test that each matches.
func ranked(objects []report.Object, tests ...func(report.Object) bool) []report.Object {
	ranks := make([][]report.Object, len(tests))
	for _, object := range objects {
		for i, matches := range tests {
			if matches(object) {
				ranks[i] = append(ranks[i], object)
				break
			}
		}
	}
	return slices.Concat(ranks...)
}

func healthMessage(object report.Object) string {
	return cmp.Or(object.HealthMessage, "its health is "+string(object.Health))
}
