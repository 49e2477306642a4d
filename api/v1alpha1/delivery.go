package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Delivery tells one member cluster to apply the objects of one Subscription. The
// hub writes its spec, in the member's namespace on the hub, and the member writes
// its status. Deleting a Delivery by hand deletes nothing on the member.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=tplsync
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name="Received",type=string,JSONPath=`.status.receivedRevision`
// +kubebuilder:printcolumn:name="Applied",type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].status`
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name="Remove",type=string,priority=1,JSONPath=`.spec.remove`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Delivery struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is written by the hub.
	// +required
	Spec DeliverySpec `json:"spec"`
	// Status is written by the member.
	// +optional
	Status DeliveryStatus `json:"status,omitzero"`
}

// DeliveryList is a list of Deliveries.
//
// +kubebuilder:object:root=true
type DeliveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Delivery `json:"items"`
}

// DeliverySpec says what the member is to apply, or that it is to remove what it
// applied.
type DeliverySpec struct {
	// Subscription names the Subscription that the objects belong to.
	// +required
	Subscription Reference `json:"subscription"`
	// Revision is the revision of the source.
	// +required
	Revision string `json:"revision"`
	// Input is a digest of all other inputs that the objects were rendered from.
	// +required
	Input string `json:"input"`
	// Payload names the Secrets that contain the objects.
	// +required
	Payload Payload `json:"payload"`
	// Notes say what rendering left out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Notes []string `json:"notes,omitempty"`

	// ServiceAccountName is the ServiceAccount to use on the member, in the
	// Subscription's namespace. It is empty for a privileged Subscription.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// TargetNamespace is the namespace for objects that name none.
	// +required
	TargetNamespace string `json:"targetNamespace"`
	// Adopt is copied from the Subscription.
	// +optional
	Adopt bool `json:"adopt,omitempty"`
	// Recreate is copied from the Subscription.
	// +optional
	Recreate bool `json:"recreate,omitempty"`
	// Prune is copied from the Subscription.
	// +optional
	Prune PrunePolicy `json:"prune,omitempty"`
	// Drift is copied from the Subscription.
	// +optional
	Drift DriftPolicy `json:"drift,omitempty"`
	// HoldPrunes tells the member not to delete any object yet. If the member reports
	// PruneHeld, the hub clears this field once other Subscriptions have had the chance
	// to take over the objects.
	// +optional
	HoldPrunes bool `json:"holdPrunes,omitempty"`
	// RetryHooks tells the member to run a failed hook again when it takes this payload,
	// or this removal, and to heal once if Drift is Report. The hub sets it after a request to sync.
	// +optional
	RetryHooks bool `json:"retryHooks,omitempty"`
	// Rollback tells the member that its chart returns to an earlier revision, so that it
	// runs the rollback hooks and keeps the values that the chart has generated.
	// +optional
	Rollback bool `json:"rollback,omitempty"`
	// Suspend is copied from the Subscription.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
	// Feedback is copied from the Subscription.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Feedback []FeedbackRule `json:"feedback,omitempty"`

	// Remove tells the member to delete or release all of the Subscription's objects. A
	// member never does so unless this field is set.
	// +optional
	Remove DeletionPolicy `json:"remove,omitempty"`
	// SkipHooks tells the member to remove the objects without running the delete hooks.
	// +optional
	SkipHooks bool `json:"skipHooks,omitempty"`
	// Share is set if the Subscription has placement.count or placement.replicas.
	// +optional
	Share *Share `json:"share,omitempty"`

	// State is set if the Subscription has state rules.
	// +optional
	State *DeliveryState `json:"state,omitempty"`
}

// ConditionAPIsChanged is present on a Delivery while its member's version or APIs differ from
// those that its chart asked about. The hub then sends the chart again, like any other change.
const ConditionAPIsChanged = "APIsChanged"

// Reference names an object in any namespace.
type Reference struct {
	// Namespace is the object's namespace.
	// +required
	Namespace string `json:"namespace"`
	// Name is the object's name.
	// +required
	Name string `json:"name"`
}

// Payload names the Secrets, in the Delivery's namespace, that contain its objects:
// NAME-0, NAME-1 and so on.
type Payload struct {
	// Name is the common prefix of the Secrets' names.
	// +required
	Name string `json:"name"`
	// Parts is the number of Secrets.
	// +required
	// +kubebuilder:validation:Minimum=1
	Parts int32 `json:"parts"`
	// Chart is set if the Secrets contain a chart, which the member renders, instead of objects.
	// +optional
	Chart bool `json:"chart,omitempty"`
}

// DeliveryState says what a member is to do with a Subscription's state.
type DeliveryState struct {
	// Epoch increases each time the objects are sent to another member.
	// +required
	Epoch int64 `json:"epoch"`
	// Role is the member's current task.
	// +required
	Role Role `json:"role"`
	// Entries is the number of saved states that the role Restore must find in the
	// Delivery's namespace.
	// +optional
	Entries int32 `json:"entries,omitempty"`
	// Rules are copied from the Subscription's spec.state.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Rules []StateRule `json:"rules"`
}

// Role is what a member does with the objects that have state.
//
// +kubebuilder:validation:Enum=Run;Hold;Restore;Retire
type Role string

// The roles. In all but RoleRun, the objects' controller is paused.
const (
	// RoleRun lets the controller run, and saves each change of the state.
	RoleRun Role = "Run"
	// RoleHold pauses the controller, and saves the state once it stops changing.
	RoleHold Role = "Hold"
	// RoleRestore writes the saved state to the objects.
	RoleRestore Role = "Restore"
	// RoleRetire removes the named finalizers before the objects are deleted.
	RoleRetire Role = "Retire"
)

// DeliveryStatus is what the member reports about a Delivery.
type DeliveryStatus struct {
	// ObservedGeneration is the generation that the conditions are about.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Received, Applied and Healthy. Stalled, PruneHeld and APIsChanged are
	// present only while they are true, and StateKept only if there are state rules. A
	// removal is complete once Applied is true.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="self.all(c, c.lastTransitionTime.getFullYear() >= 0)",message="lastTransitionTime must be in RFC 3339 form"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ReceivedRevision is the last revision that the member has stored.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	ReceivedRevision string `json:"receivedRevision,omitempty"`
	// AppliedRevision is the last revision that was applied in full.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	AppliedRevision string `json:"appliedRevision,omitempty"`
	// HealthyRevision is the last revision that was applied and healthy.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	HealthyRevision string `json:"healthyRevision,omitempty"`
	// Counts has the number of objects in each state.
	// +optional
	Counts Counts `json:"counts,omitzero"`
	// Failures lists up to 20 objects that are not applied or not healthy.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Failures []Failure `json:"failures,omitempty"`
	// Warnings lists up to 20 problems that do not block the Delivery.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Warnings []string `json:"warnings,omitempty"`
	// Feedback has up to 11 results for each rule of spec.feedback: one for each of 10 objects,
	// and one for a problem of the whole rule.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=176
	Feedback []Feedback `json:"feedback,omitempty"`
}
