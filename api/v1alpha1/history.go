package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DefaultHistoryLimit applies if spec.historyLimit is not set.
const DefaultHistoryLimit = 10

// FailurePolicy says what follows when a revision fails.
//
// +kubebuilder:validation:Enum=Stop;Rollback
type FailurePolicy string

// The failure policies.
const (
	// OnFailureStop leaves the failed revision in place.
	OnFailureStop FailurePolicy = "Stop"
	// OnFailureRollback returns to the last healthy revision.
	OnFailureRollback FailurePolicy = "Rollback"
)

// ApprovalPolicy says which changes wait for a person.
//
// +kubebuilder:validation:Enum=Automatic;Manual;OnPrune
type ApprovalPolicy string

// The approval policies.
const (
	ApprovalAutomatic ApprovalPolicy = "Automatic"
	ApprovalManual    ApprovalPolicy = "Manual"
	ApprovalOnPrune   ApprovalPolicy = "OnPrune"
)

// HistoryEntry is one change of a Subscription's objects.
type HistoryEntry struct {
	// Number counts the Subscription's changes, from 1.
	Number int64 `json:"number"`
	// Revision is the source's revision that the objects were rendered from.
	Revision string `json:"revision"`
	// Time is when the change began.
	Time metav1.Time `json:"time"`
	// Subject is the first line of the commit's message, if the source has commits.
	// +optional
	Subject string `json:"subject,omitempty"`
	// Author is the commit's author.
	// +optional
	Author string `json:"author,omitempty"`
	// RollbackTo is set for a rollback. It is the number of the entry that was restored.
	// +optional
	RollbackTo int64 `json:"rollbackTo,omitempty"`
	// Changes is how the objects differ from those of the entry before. It is not set if
	// that is not known.
	// +optional
	Changes *Changes `json:"changes,omitempty"`

	// Outcome is how the change has ended, or Progressing.
	Outcome Outcome `json:"outcome"`
	// Reason is the cause of a failure in one word.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message explains a failure.
	// +optional
	Message string `json:"message,omitempty"`
	// ProgressingSince is when the progress deadline began to count. It is not set while
	// the Subscription is suspended, nor once there is an outcome.
	// +optional
	ProgressingSince *metav1.Time `json:"progressingSince,omitempty"`
	// AppliedTime is when every object had been applied or pruned.
	// +optional
	AppliedTime *metav1.Time `json:"appliedTime,omitempty"`
	// HealthyTime is when every object was first healthy.
	// +optional
	HealthyTime *metav1.Time `json:"healthyTime,omitempty"`

	// Content names the Secrets that have the objects. It is not set if they could not be
	// stored, and then no rollback can return to this entry.
	// +optional
	Content *HistoryContent `json:"content,omitempty"`
}

// Outcome is how a change has ended.
type Outcome string

// The outcomes. The set may grow.
const (
	OutcomeProgressing Outcome = "Progressing"
	// OutcomeHealthy is final: what breaks later is not the change's failure.
	OutcomeHealthy Outcome = "Healthy"
	// OutcomeFailed becomes OutcomeHealthy if the newest change recovers.
	OutcomeFailed Outcome = "Failed"
	// OutcomeSuperseded means that the next change began before this one had ended.
	OutcomeSuperseded Outcome = "Superseded"
)

// Changes counts the objects that a change affects. With a placement, an object counts
// once, however many members have it.
type Changes struct {
	// Created is the number of new objects.
	Created int32 `json:"created"`
	// Changed is the number of objects whose manifests differ.
	Changed int32 `json:"changed"`
	// Pruned is the number of objects that are deleted.
	Pruned int32 `json:"pruned"`
	// PrunedObjects names up to 20 of those, as "Kind namespace/name".
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	PrunedObjects []string `json:"prunedObjects,omitempty"`
	// Released is the number of objects that have left the Subscription and stay in the
	// cluster, as when another Subscription takes them over. It is not known with a placement.
	// +optional
	Released int32 `json:"released,omitempty"`
	// ReleasedObjects lists up to 20 of those.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	ReleasedObjects []ReleasedObject `json:"releasedObjects,omitempty"`
}

// ReleasedObject is an object that has left a Subscription, and was not deleted.
type ReleasedObject struct {
	// Object reads "Kind namespace/name".
	Object string `json:"object"`
	// Message says why it stays, such as who has taken it over.
	// +optional
	Message string `json:"message,omitempty"`
}

// HistoryContent names the Secrets, in the Subscription's namespace, that have an entry's
// objects: NAME-0, NAME-1 and so on.
type HistoryContent struct {
	// Name is the common prefix of the Secrets' names.
	Name string `json:"name"`
	// Parts is the number of Secrets.
	Parts int32 `json:"parts"`
	// Digest shows whether the Secrets have been changed. It reveals nothing about them.
	Digest string `json:"digest"`
}

// RollbackStatus describes a rollback that is in force. The newest entry of the history
// is the rollback, and the source is not applied.
type RollbackStatus struct {
	// From is the number of the entry that was rolled back. The rollback ends when the
	// source or the spec gives other objects than that entry has.
	From int64 `json:"from"`
	// To is the number of the entry that was restored.
	To int64 `json:"to"`
	// Automatic is set if onFailure caused the rollback. A request to sync then ends it too.
	// +optional
	Automatic bool `json:"automatic,omitempty"`
}

// PendingApproval is a change that waits for a person.
type PendingApproval struct {
	// ID is the value of the annotation tplsync.io/approve that approves this change, and no other.
	ID string `json:"id"`
	// Revision is the source's revision.
	Revision string `json:"revision"`
	// Subject is the first line of the commit's message.
	// +optional
	Subject string `json:"subject,omitempty"`
	// Author is the commit's author.
	// +optional
	Author string `json:"author,omitempty"`
	// Group is set if the change is approved, and a later group of its rollout waits. The
	// first group is 1.
	// +optional
	Group int32 `json:"group,omitempty"`

	// Changes is what the change would do. It is not set if that is not known.
	// +optional
	Changes *Changes `json:"changes,omitempty"`
}
