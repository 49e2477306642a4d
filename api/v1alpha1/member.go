package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LabelShard on a MemberCluster names the manager shard that pushes to it.
const LabelShard = "tplsync.io/shard"

// MemberCluster is a cluster that Subscriptions can be placed on. The cluster that
// has this resource is the hub. Deleting it makes the hub forget the member, and
// deletes nothing on the member.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=tplsync
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name="Reachable",type=string,JSONPath=`.status.conditions[?(@.type=="Reachable")].status`
// +kubebuilder:printcolumn:name="Cordoned",type=boolean,JSONPath=`.spec.unschedulable`
// +kubebuilder:printcolumn:name="Drain",type=boolean,JSONPath=`.spec.drain`,priority=1
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Contact",type=date,JSONPath=`.status.lastContact`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Reachable")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.size() <= 48 && !self.metadata.name.contains('.')",message="the name must have at most 48 characters, and no dot"
type MemberCluster struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the desired state.
	// +required
	Spec MemberClusterSpec `json:"spec"`
	// Status is the observed state.
	// +optional
	Status MemberClusterStatus `json:"status,omitzero"`
}

// MemberClusterList is a list of MemberClusters.
//
// +kubebuilder:object:root=true
type MemberClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []MemberCluster `json:"items"`
}

// MemberClusterSpec says how a member is reached, and who may use it.
//
// +kubebuilder:validation:XValidation:rule="(self.mode == 'Push') == has(self.kubeconfigSecretRef)",message="Push needs kubeconfigSecretRef, and Pull takes none"
type MemberClusterSpec struct {
	// Mode is Push if the hub connects to the member's API server, or Pull if an agent
	// on the member connects to the hub.
	// +required
	Mode Mode `json:"mode"`
	// KubeconfigSecretRef names a Secret in the manager's namespace, with a
	// kubeconfig under the key "value".
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.__namespace__)",message="the Secret must be in the manager's namespace"
	KubeconfigSecretRef *LocalReference `json:"kubeconfigSecretRef,omitempty"`
	// NamespaceSelector selects the namespaces whose Subscriptions may use this member,
	// besides the manager's namespace. An empty selector selects all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Unschedulable keeps the member from being chosen by placement.count, and from getting
	// more replicas by placement.replicas. It keeps what it has.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`

	// Drain also moves what those fields have given it to other members.
	// +optional
	Drain bool `json:"drain,omitempty"`
}

// Mode says which side opens the connection between the hub and a member.
//
// +kubebuilder:validation:Enum=Push;Pull
type Mode string

// The modes.
const (
	// ModePush means that the hub connects to the member's API server.
	ModePush Mode = "Push"
	// ModePull means that an agent on the member connects to the hub.
	ModePull Mode = "Pull"
)

// MemberClusterStatus is what the hub last learned about a member.
type MemberClusterStatus struct {
	// Conditions has one condition, Reachable.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Namespace is the member's namespace on the hub. It is set once that namespace is
	// ready.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Version is the member's version of Kubernetes.
	// +optional
	Version string `json:"version,omitempty"`
	// LastContact is the time of the last heartbeat. While the member is reachable, it
	// may be up to a minute out of date.
	// +optional
	LastContact *metav1.Time `json:"lastContact,omitempty"`

	// AgentVersion is the version of tplsync that the member's agent runs.
	// +optional
	AgentVersion string `json:"agentVersion,omitempty"`

	// Room is not set if the member has not reported it. It follows a change of the Nodes
	// within a heartbeat, and the Pods once it is off by more than 5%.
	// +optional
	Room *Room `json:"room,omitempty"`
	// RoomProblem says why a member that has been in contact reports no room.
	// +optional
	RoomProblem string `json:"roomProblem,omitempty"`

	// Token is set for an edge whose agent renews its token.
	// +optional
	Token *AgentToken `json:"token,omitempty"`
}

// Room is what a member's ready and schedulable Nodes can allocate, less what their Pods request.
type Room struct {
	// CPU is the free processor time.
	CPU resource.Quantity `json:"cpu"`

	// Memory is the free memory.
	Memory resource.Quantity `json:"memory"`

	// Pods is how many more Pods the Nodes take.
	Pods int64 `json:"pods"`
}
