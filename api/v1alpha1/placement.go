package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Placement selects the member clusters that get a Subscription's objects.
//
// +kubebuilder:validation:XValidation:rule="[has(self.clusterSelector), has(self.cluster), has(self.clustersFrom)].filter(set, set).size() == 1",message="set exactly one of clusterSelector, cluster and clustersFrom"
// +kubebuilder:validation:XValidation:rule="has(self.clusterSelector) || !has(self.count) && !has(self.replicas)",message="count and replicas need a clusterSelector"
// +kubebuilder:validation:XValidation:rule="has(self.count) || !has(self.spreadBy)",message="spreadBy needs a count"
type Placement struct {
	// ClusterSelector selects members by their labels. An empty selector selects all.
	// +optional
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Cluster names one member.
	// +optional
	// +kubebuilder:validation:MaxLength=48
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Cluster string `json:"cluster,omitempty"`
	// ClustersFrom is a CEL expression that is evaluated for each object, which it sees
	// as "object". It returns the name of the object's member, or a list of names.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	ClustersFrom string `json:"clustersFrom,omitempty"`

	// Dependencies also sends, with each object, the ConfigMaps, Secrets,
	// ServiceAccounts and PersistentVolumeClaims that its Pods use.
	// +optional
	Dependencies bool `json:"dependencies,omitempty"`

	// Count is how many of the members that clusterSelector matches get the objects.
	// The default is all of them.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	Count int32 `json:"count,omitempty"`

	// SpreadBy is the key of a label. The chosen members are spread evenly over its values.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	SpreadBy string `json:"spreadBy,omitempty"`

	// Replicas divides each workload's replicas among the members. Without it, each
	// member runs them all.
	// +optional
	Replicas *ReplicaDivision `json:"replicas,omitempty"`

	// Failover moves the share of an unreachable member to others. It has an effect only
	// with count or replicas.
	// +optional
	Failover *Failover `json:"failover,omitempty"`

	// Rollout sends a change to the members gradually. Without it, all members get the
	// change at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Rollout sends a change to more members only as the earlier ones become healthy.
//
// +kubebuilder:validation:XValidation:rule="has(self.groups) || !has(self.soak) && !(has(self.approveGroups) && self.approveGroups)",message="soak and approveGroups need groups"
type Rollout struct {
	// MaxConcurrent is how many members may have the change without being healthy yet.
	// The default is no limit.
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
	// Groups get the change one after another. A member belongs to the first group that
	// matches its labels. Members that match no group get the change last.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Groups []metav1.LabelSelector `json:"groups,omitempty"`

	// Soak is how long a group must stay healthy before the next one starts.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Soak *metav1.Duration `json:"soak,omitempty"`

	// ApproveGroups makes each group wait for its own approval. It needs approval: Manual.
	// +optional
	ApproveGroups bool `json:"approveGroups,omitempty"`
}

// Members counts the member clusters of a Subscription that has a placement.
type Members struct {
	// Summary is "healthy/total", for kubectl to print.
	Summary string `json:"summary"`
	// Total is the number of members that the placement selects.
	Total int32 `json:"total"`
	// Applied is how many of them have applied the newest revision.
	Applied int32 `json:"applied"`
	// Healthy is how many of those are healthy.
	Healthy int32 `json:"healthy"`
	// Unreachable is how many of the selected members cannot be reached.
	// +optional
	Unreachable int32 `json:"unreachable,omitempty"`
	// Removing is the number of members that are no longer selected, and have not yet
	// confirmed the removal.
	// +optional
	Removing int32 `json:"removing,omitempty"`
}
