// Package report defines what a synchronizer says about a host: the outcome for
// each object, a host's status, a plan, and the errors. It is plain data.
//
// No Secret value appears in anything here. Names and messages come from the
// cluster, so escape them before printing them to a terminal.
package report

import "strings"

// Action is what happened to an object. The set may grow.
type Action string

// The actions.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Recreated Action = "recreated"
	Unchanged Action = "unchanged"
	// Shared means that another host owns the object and wants the same of it.
	Shared Action = "shared"
	// Waiting means that the object cannot be applied or deleted yet; the reason says why.
	Waiting Action = "waiting"
	Pruned  Action = "pruned"
	// Released means that the object stays, and the host no longer manages it.
	Released Action = "released"
	// Kept means that the object is no longer wanted but was not deleted.
	Kept Action = "kept"
	// Terminating means that the object's deletion has begun and not ended.
	Terminating Action = "terminating"
	Failed      Action = "failed"
)

// Done reports whether the action leaves nothing to do for the object.
func (a Action) Done() bool { return a != Waiting && a != Terminating && a != Failed }

// Health is how an object is doing, apart from whether it was applied. It is
// empty for an object that is not wanted.
type Health string

// The states of health.
const (
	Healthy     Health = "healthy"
	Progressing Health = "progressing"
	// Unhealthy means that the object has failed, and waiting will not help.
	Unhealthy Health = "unhealthy"
	// Unknown is the health of a wanted object that is missing or was not seen.
	Unknown Health = "unknown"
)

// Object is the outcome for one object.
type Object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Action     Action `json:"action"`
	Health     Health `json:"health"`
	Reason     Reason `json:"reason"`
	// Message is one line that explains the action.
	Message string `json:"message"`
	// HealthMessage is one line that says why the object is not healthy.
	HealthMessage string `json:"healthMessage,omitempty"`
	// Source is the source of the order that names, or named, the object.
	Source string `json:"source,omitempty"`
	// Hook is the phase in which a hook runs: "pre-apply", "apply", "post-apply", "test", "on-failure",
	// "pre-purge" or "post-purge". It is empty for an ordinary object, which may have a hook's name.
	Hook string `json:"hook,omitempty"`
	// Drift lists how the object differs from its template now. What was
	// healed is in Message instead.
	Drift []Drift `json:"drift,omitempty"`
	// Warnings are the API server's and the synchronizer's, from the last apply.
	Warnings []string `json:"warnings,omitempty"`
	// Passing is set on a temporary failure, which is retried automatically.
	Passing bool `json:"passing,omitempty"`
}

// String names the object as "Kind namespace/name", or "Kind name".
func (o Object) String() string {
	if o.Namespace == "" {
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// LeftMissing reports whether others have deleted the object or removed its marks, and
// its order only reports drift. Its health is unknown, and nothing waits for it.
func (o Object) LeftMissing() bool {
	return o.Action == Unchanged && o.Reason == ReasonDrifted && o.Health == Unknown
}

// Change is the way in which a field drifted.
type Change string

// The changes.
const (
	Changed Change = "changed"
	Removed Change = "removed"
	// Added marks a field that the template does not have. It is removed only
	// in exact mode, or where it blocks an apply.
	Added Change = "added"
)

// Drift is one difference between an object and its template.
type Drift struct {
	// Path is the field, as in the tplsync.io/ignore annotation. It is empty
	// for the whole object, and where the field cannot be told.
	Path   string `json:"path,omitempty"`
	Change Change `json:"change"`
	// Editor is the field manager that made the change, if it is known.
	Editor string `json:"editor,omitempty"`
}

// String reads like ".spec.replicas changed by kubectl".
func (d Drift) String() string {
	s := strings.TrimSpace(d.Path + " " + string(d.Change))
	switch {
	case strings.HasPrefix(d.Editor, "tplsync/"):
		s += " by another host" // The rest of that field manager's name is a hash.
	case d.Editor != "":
		s += " by " + d.Editor
	}
	return s
}
