package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AnnotationRebalance has the members chosen and the replicas divided afresh each time its
// value changes. The value is then copied to status.lastRebalanceRequest.
const AnnotationRebalance = "tplsync.io/rebalance"

// ReplicaDivision says how each workload's replicas are divided among the members.
//
// +kubebuilder:validation:XValidation:rule="self.divide == 'Weighted' || !has(self.weights)",message="weights need divide: Weighted"
type ReplicaDivision struct {
	// Divide is Weighted to divide by the weights, or Capacity to divide by the room
	// that the members report.
	// +required
	Divide DivisionMethod `json:"divide"`

	// Weights gives each member the highest weight among the entries that match it, and 0
	// if none does. Without weights, all members are equal.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Weights []MemberWeight `json:"weights,omitempty"`
}

// DivisionMethod says what the members' shares are proportional to.
//
// +kubebuilder:validation:Enum=Weighted;Capacity
type DivisionMethod string

// The methods.
const (
	DivideWeighted DivisionMethod = "Weighted"
	DivideCapacity DivisionMethod = "Capacity"
)

// MemberWeight is the weight of some members.
type MemberWeight struct {
	// ClusterSelector selects members by their labels. An empty selector selects all.
	// +required
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`

	// Weight is that of each such member. A member with 0 gets replicas only if no
	// member with a higher weight can take them.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Weight int32 `json:"weight"`
}

// Failover moves the share of an unreachable member to other members.
type Failover struct {
	// After is how long the member must have been unreachable.
	// +optional
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s or 5m"
	After *metav1.Duration `json:"after,omitempty"`
}

// Share is one member's part of a Subscription that has placement.count or placement.replicas.
type Share struct {
	// Divided is set if the Subscription has placement.replicas. The member then refuses
	// an order with a workload that is not in Workloads.
	// +optional
	Divided bool `json:"divided,omitempty"`

	// Workloads has the member's number of replicas of each workload.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Workloads []WorkloadShare `json:"workloads,omitempty"`

	// Vacate tells the member to delete all objects but the claims, since the others have moved.
	// +optional
	Vacate bool `json:"vacate,omitempty"`
}

// WorkloadShare is one member's part of a workload's replicas.
type WorkloadShare struct {
	// Group is the workload's API group.
	// +optional
	Group string `json:"group,omitempty"`

	// Kind is the workload's kind.
	// +required
	Kind string `json:"kind"`

	// Namespace is the workload's namespace.
	// +required
	Namespace string `json:"namespace"`

	// Name is the workload's name.
	// +required
	Name string `json:"name"`

	// Replicas is the number that this member runs.
	// +required
	Replicas int32 `json:"replicas"`

	// Total is the number that all members run together.
	// +required
	Total int32 `json:"total"`
}

// Move describes the last time that a share went from some members to others.
type Move struct {
	// Number counts the Subscription's moves, from 1.
	Number int64 `json:"number"`

	// Time is when the move began.
	Time metav1.Time `json:"time"`

	// Reason is Failover, Drained, Rebalanced or PlacementChanged.
	Reason string `json:"reason"`

	// Message names the members.
	Message string `json:"message"`
}
