package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AnnotationForceMigration makes a migration continue without the old member. It applies
// to the migration in progress, or to the one that the same write starts. Each new value counts once.
const AnnotationForceMigration = "tplsync.io/force-migration"

// StateRule names state that a controller keeps in the status of its objects.
type StateRule struct {
	// Target selects the objects. The first rule that matches an object applies to it.
	// +required
	// +kubebuilder:validation:XValidation:rule="has(self.kind)",message="needs a kind"
	Target Selector `json:"target"`
	// Path is the field that contains the state, such as ".status.state".
	// +required
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^\.status([.\[].+)?$`
	Path string `json:"path"`
	// Purpose is the path of a field, such as ".spec.purpose". State is restored only to
	// an object that has the same value in that field as the object that it was saved
	// from.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Purpose string `json:"purpose,omitempty"`
	// Hold says how to pause the objects' controller during a migration.
	// +required
	Hold Hold `json:"hold"`
	// Finalizers are removed from the old object after a migration, so that deleting it
	// does not destroy the resources that it manages.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=317
	Finalizers []string `json:"finalizers,omitempty"`
	// Scope says which objects the rule covers. The default is Delivered.
	// +optional
	Scope StateScope `json:"scope,omitempty"`
	// Secrets are the paths of fields that name Secrets in the object's namespace, such as
	// ".status.resources[*].name". Those Secrets are saved and restored with the state.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=512
	Secrets []string `json:"secrets,omitempty"`
}

// StateScope says which objects a state rule covers.
//
// +kubebuilder:validation:Enum=Delivered;Namespace
type StateScope string

// The scopes.
const (
	// StateScopeDelivered covers the Subscription's own objects.
	StateScopeDelivered StateScope = "Delivered"
	// StateScopeNamespace also covers the objects that a controller on the member has created
	// in the target namespace.
	StateScopeNamespace StateScope = "Namespace"
)

// Hold is the annotation that pauses an object's controller.
type Hold struct {
	// Annotation is the annotation's key.
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Annotation string `json:"annotation"`
	// Value is the annotation's value.
	// +optional
	// +kubebuilder:default="true"
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Value string `json:"value,omitempty"`
	// Quiet is how long the state of a paused object must stay unchanged to count as
	// final. It must be longer than any operation that the controller may have in
	// progress.
	// +optional
	// +kubebuilder:default="10s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Quiet *metav1.Duration `json:"quiet,omitempty"`
}

// StateStatus says where a Subscription's state is. It does not contain the state
// itself.
type StateStatus struct {
	// Cluster is the member whose objects have the current state.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// Epoch increases each time the objects are sent to another member.
	// +optional
	Epoch int64 `json:"epoch,omitempty"`
	// Step is the current step of a migration. It is empty if there is no migration.
	// +optional
	Step MigrationStep `json:"step,omitempty"`
	// Forced is set while a migration continues without the old member.
	// +optional
	Forced bool `json:"forced,omitempty"`
	// SavedObjects is the number of objects whose state the hub has saved.
	SavedObjects int32 `json:"savedObjects"`
	// LastSaved is when the hub last stored a change.
	// +optional
	LastSaved *metav1.Time `json:"lastSaved,omitempty"`
}

// MigrationStep is what a migration is waiting for.
type MigrationStep string

// The steps, in order.
const (
	// StepHolding: the old member pauses the objects, and sends their final state.
	StepHolding MigrationStep = "Holding"
	// StepRestoring: the new member creates the objects paused, and restores their state.
	StepRestoring MigrationStep = "Restoring"
	// StepRetiring: the new member resumes the objects, and the old member deletes its copies.
	StepRetiring MigrationStep = "Retiring"
)
