package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AnnotationForceMigration has the migration that is under way, or that the same
// write starts, go on without its source. Each new value counts once.
const AnnotationForceMigration = "tplsync.io/force-migration"

// Placement picks the members that get a Subscription's objects.
//
// +kubebuilder:validation:XValidation:rule="[has(self.clusterSelector), has(self.cluster), has(self.clustersFrom)].filter(set, set).size() == 1",message="set exactly one of clusterSelector, cluster and clustersFrom"
type Placement struct {
	// ClusterSelector picks members by their labels. An empty one picks all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Cluster names one member.
	// +optional
	// +kubebuilder:validation:MaxLength=48
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Cluster string `json:"cluster,omitempty"`
	// ClustersFrom is a CEL expression with which each object, as "object",
	// names its own member or a list of them.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	ClustersFrom string `json:"clustersFrom,omitempty"`

	// Dependencies sends along with an object the ConfigMaps, Secrets,
	// ServiceAccounts and claims that its Pods use.
	// +optional
	Dependencies bool `json:"dependencies,omitempty"`

	// Rollout paces a change. Without it, every member gets it at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Rollout moves a change on from healthy members only.
type Rollout struct {
	// MaxConcurrent bounds the members that have the change and are not healthy
	// yet. The default is no bound.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxConcurrent int32 `json:"maxConcurrent,omitempty"`
	// MaxFailures is how many members may fail, or be unreachable, before the
	// rollout halts.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxFailures int32 `json:"maxFailures,omitempty"`
	// Groups go one after another. A member is in the first that matches it, and
	// those in none go last.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Groups []metav1.LabelSelector `json:"groups,omitempty"`
}

// StateRule names state that a controller keeps in its objects' status.
type StateRule struct {
	// Target picks the objects. An object follows the first rule that matches it.
	// +required
	// +kubebuilder:validation:XValidation:rule="has(self.kind)",message="needs a kind"
	Target Selector `json:"target"`
	// Path is the field that holds the state, such as ".status.state".
	// +required
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^\.status([.\[].+)?$`
	Path string `json:"path"`
	// Purpose is a field, such as ".spec.purpose". State is restored only to an
	// object that has the same value there.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Purpose string `json:"purpose,omitempty"`
	// +required
	Hold Hold `json:"hold"`
	// Finalizers are dropped from the old object after a move, so that deleting
	// it destroys nothing.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=317
	Finalizers []string `json:"finalizers,omitempty"`
}

// Hold is the annotation that makes an object's controller stand still.
type Hold struct {
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Annotation string `json:"annotation"`
	// +optional
	// +kubebuilder:default="true"
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Value string `json:"value,omitempty"`
	// Quiet is how long held state must stay the same to count as final. It has
	// to outlast whatever the controller may be in the middle of.
	// +optional
	// +kubebuilder:default="10s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Quiet *metav1.Duration `json:"quiet,omitempty"`
}

// Members sums up the members of a Subscription that has a placement.
type Members struct {
	// Summary is "healthy/total", for kubectl to print.
	Summary string `json:"summary"`
	// Total is the number of members that the placement picks.
	Total int32 `json:"total"`
	// Applied is how many of them have applied the newest revision.
	Applied int32 `json:"applied"`
	// Healthy is how many of those are healthy.
	Healthy int32 `json:"healthy"`
	// Unreachable is how many of the total are out of contact.
	// +optional
	Unreachable int32 `json:"unreachable,omitempty"`
	// Removing is the number of other members, whose removal is not acknowledged yet.
	// +optional
	Removing int32 `json:"removing,omitempty"`
}

// StateStatus says where a Subscription's state lives. It holds none of it.
type StateStatus struct {
	// Cluster is the member whose objects have the true state.
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// Epoch grows each time the workload is sent to another member.
	// +optional
	Epoch int64 `json:"epoch,omitempty"`
	// Step is the one that a migration is on, and is empty between migrations.
	// +optional
	Step MigrationStep `json:"step,omitempty"`
	// Forced is set while a migration goes on without its source.
	// +optional
	Forced bool `json:"forced,omitempty"`
	// SavedObjects is the number of objects whose state the hub has.
	SavedObjects int32 `json:"savedObjects"`
	// LastSaved is when the hub last stored a change.
	// +optional
	LastSaved *metav1.Time `json:"lastSaved,omitempty"`
}

// MigrationStep is what a migration is waiting for.
type MigrationStep string

// The steps, in order.
const (
	// StepHolding: the source is to stand still, and hand in its final state.
	StepHolding MigrationStep = "Holding"
	// StepRestoring: the destination is to create the objects held, and restore them.
	StepRestoring MigrationStep = "Restoring"
	// StepRetiring: the destination is let go, and the source is to delete its objects.
	StepRetiring MigrationStep = "Retiring"
)
