package workload

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// Finding is a workload's problem, or the error that kept it from being found.
type Finding struct {
	Problem Problem
	Err     error
}

// Findings has an entry for each workload about which there is something to say.
type Findings map[mark.Key]Finding

// KeyOf returns an object's key in Findings.
func KeyOf(object report.Object) mark.Key {
	kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
	return mark.Key{GroupKind: kind, Namespace: object.Namespace, Name: object.Name}
}

// Suspects returns up to limit workloads that are not healthy: those that have failed, then
// those that are applied, and then those that wait, such as hooks.
func Suspects(objects []report.Object, limit int) []report.Object {
	var failed, applied, waiting []report.Object
	for _, object := range objects {
		switch {
		case !isSuspect(object):
		case object.Health == report.Unhealthy:
			failed = append(failed, object)
		case object.Action.Done():
			applied = append(applied, object)
		default:
			waiting = append(waiting, object)
		}
	}
	suspects := slices.Concat(failed, applied, waiting)
	return suspects[:min(len(suspects), limit)]
}

func isSuspect(object report.Object) bool {
	if object.Health != report.Progressing && object.Health != report.Unhealthy {
		return false
	}
	return getters[KeyOf(object).GroupKind] != nil
}

// ProblemOf returns an object's problem, or the zero value if it has none or has become healthy.
func (f Findings) ProblemOf(object report.Object) Problem {
	if !isSuspect(object) {
		return Problem{}
	}
	return f[KeyOf(object)].Problem
}

// Explain returns the objects with the findings in their messages and warnings. A problem
// replaces a count such as "Updated: 1/2", and follows a message that says what has failed.
func (f Findings) Explain(objects []report.Object) []report.Object {
	if len(f) == 0 {
		return objects
	}
	objects = slices.Clone(objects)
	for i := range objects {
		object := &objects[i]
		if !isSuspect(*object) {
			continue
		}
		finding := f[KeyOf(*object)]
		switch {
		case finding.Err != nil:
			object.Warnings = append(slices.Clip(object.Warnings), "its Pods cannot be examined: "+finding.Err.Error())
		case finding.Problem.IsZero():
		case object.Health == report.Unhealthy && strings.Contains(object.Message+object.HealthMessage, finding.Problem.Reason+": "):
			// The message is from a Subscription's status, which explains it already.
		case object.Hook != "":
			object.Message += "; " + finding.Problem.String()
			object.HealthMessage += "; " + finding.Problem.String()
		case object.Health == report.Unhealthy:
			object.HealthMessage = strings.TrimPrefix(object.HealthMessage+"; "+finding.Problem.String(), "; ")
		default:
			object.HealthMessage = finding.Problem.String()
		}
	}
	return objects
}
