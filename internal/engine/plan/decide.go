// Package plan decides what to do next for each object, and in which order
// objects are applied and deleted. It is pure: it makes no request, reads no clock
// and keeps no state. Submit, Plan and healing all follow its decisions.
package plan

import (
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/pkg/report"
)

// Step is the next thing to do for an object. After Read, and after a write
// whose guard failed, the decision is made again.
type Step string

// Steps for any object.
const (
	// Read: get the object from the server, because too little is known.
	Read Step = "read"
	// Await: wait for the terminating object to go.
	Await Step = "await"
)

// Steps for a wanted object.
const (
	// Leave: the object is as it should be.
	Leave Step = "leave"
	// Create: an apply that can only create.
	Create Step = "create"
	// Apply: an apply guarded by what was seen.
	Apply Step = "apply"
	// CheckRetained: only fields that the cluster may control have changed. Apply unless it does control them.
	CheckRetained Step = "checkRetained"
	// Compare: report how the object differs from its template, and write nothing.
	Compare Step = "compare"
	// Adopt: take over the fields of the object's previous managers, then apply.
	Adopt Step = "adopt"
	// Mark: write our marks, and nothing else.
	Mark Step = "mark"
	// Recreate: delete the object, then create it.
	Recreate Step = "recreate"
	// Claim: compare the template with another owner's object, and leave a claim on it.
	Claim Step = "claim"
	// KeepClaim: our claim is in place, and the object still matches both owners' templates.
	KeepClaim Step = "keepClaim"
	// Refuse: the object has no owner and may not be adopted, or the order was copied from it.
	Refuse Step = "refuse"
)

// Steps for an orphan.
const (
	// Inspect: find out whether a Namespace or CRD contains other objects.
	Inspect Step = "inspect"
	// Keep: do not delete a Namespace or CRD that contains other objects, or may.
	Keep Step = "keep"
	// KeepUntilPurge: do not prune the object of a Helm hook.
	KeepUntilPurge Step = "keepUntilPurge"
	// KeepForChange: do not delete it for this change, which is a rollback or vacates the cluster.
	KeepForChange Step = "keepForChange"
	// Delete: a delete guarded by what was seen.
	Delete Step = "delete"
	// Release: remove our marks or our claim.
	Release Step = "release"
	// Gone: forget the object, which no longer exists.
	Gone Step = "gone"
	// Disown: forget the object, which is not ours.
	Disown Step = "disown"
)

// Decision is a step and its reason.
type Decision struct {
	Step   Step
	Reason report.Reason
}

// Observed is what is known of the live object.
type Observed struct {
	// Object is nil if it was not seen. That means that it is missing only if Fresh is set.
	Object *observe.Object
	// Fresh is set if this run has read it, with the owner's own rights.
	Fresh bool
}

// afterRead returns the step if the object has just been read, and Read otherwise.
func (o Observed) afterRead(step Step, reason report.Reason) Decision {
	if !o.Fresh {
		return Decision{Step: Read}
	}
	return Decision{Step: step, Reason: reason}
}
