package report

// Reason is the cause of an action, for programs. It is empty where the action
// says it all. The set may grow.
type Reason string

// Reasons for an object that was written or left as it is.
const (
	// ReasonHealed: the object had drifted or was missing.
	ReasonHealed Reason = "Healed"
	// ReasonAdopted: the object existed, and the host now manages it.
	ReasonAdopted Reason = "Adopted"
	// ReasonRepaired: fields that blocked the apply were removed first.
	ReasonRepaired Reason = "Repaired"
	// ReasonMissingNamespace: a Namespace was created because objects need it.
	ReasonMissingNamespace Reason = "MissingNamespace"
	// ReasonFinished: a Job with a TTL ran, and the cluster has deleted it.
	ReasonFinished Reason = "Finished"
	// ReasonSourceReplaced: the tplsync.io/source-uid annotation changed.
	ReasonSourceReplaced Reason = "SourceReplaced"
	// ReasonIgnored: the KindFilter hook ignores the kind, or an annotation says not to apply the template.
	ReasonIgnored Reason = "Ignored"
)

// Reasons for waiting and terminating.
const (
	// ReasonUnknownKind: the cluster does not have the kind.
	ReasonUnknownKind Reason = "UnknownKind"
	// ReasonWave: an earlier wave is not healthy yet.
	ReasonWave Reason = "Wave"
	// ReasonHook: the hook has not finished, or the object waits for one.
	ReasonHook Reason = "Hook"
	// ReasonPruneBlocked: a template has failed or is still to be applied, or the order prunes only once all is healthy.
	ReasonPruneBlocked Reason = "PruneBlocked"
	// ReasonHeld: the PruneGate hook has delayed the object's deletion.
	ReasonHeld Reason = "Held"
	// ReasonDeletionOrder: something else has to be gone first.
	ReasonDeletionOrder Reason = "DeletionOrder"
	// ReasonFinalizer: the object's deletion is under way.
	ReasonFinalizer Reason = "Finalizer"
	// ReasonFight: someone keeps changing the object back, so healing backs off.
	ReasonFight Reason = "Fight"
	// ReasonDrifted: the object has drifted, and nothing is healing it. If its order
	// only reports drift, the object is unchanged and not waiting.
	ReasonDrifted Reason = "Drifted"
	// ReasonInterrupted: the run ended before it finished with the object, or is another process's and still going.
	ReasonInterrupted Reason = "Interrupted"
)

// Reasons for keeping and releasing.
const (
	// ReasonInUse: a Namespace or CRD still has other objects, or the purge needs the role.
	ReasonInUse Reason = "InUse"
	// ReasonUnchecked: the objects of a Namespace or CRD could not be listed.
	ReasonUnchecked Reason = "Unchecked"
	// ReasonUnrecorded: the host manages the object, but its record is lost, and the purge needs that.
	ReasonUnrecorded Reason = "Unrecorded"
	// ReasonPolicy: the order, the purge or the object's annotation said so.
	ReasonPolicy Reason = "Policy"
	// ReasonClaimed: another host names the object too.
	ReasonClaimed Reason = "Claimed"
)

// Reasons for failing.
const (
	// ReasonNotOwned: the object exists, and no host manages it.
	ReasonNotOwned Reason = "NotOwned"
	// ReasonConflict: another host owns the object and wants something else.
	ReasonConflict Reason = "Conflict"
	// ReasonInvalid: the template is not valid.
	ReasonInvalid Reason = "Invalid"
	// ReasonImmutable: the template is valid, but changes a field that cannot change.
	ReasonImmutable Reason = "Immutable"
	// ReasonForbidden: the acting account lacks the right, or admission denied the request.
	ReasonForbidden Reason = "Forbidden"
	// ReasonUnservedVersion: the cluster has the kind, but not in that version.
	ReasonUnservedVersion Reason = "UnservedVersion"
	// ReasonUnavailable: the server did not answer, or asked to try again.
	ReasonUnavailable Reason = "Unavailable"
	// ReasonHookFailed: a hook's Job or Pod has failed. It runs again only at the next attempt.
	ReasonHookFailed Reason = "HookFailed"
)
