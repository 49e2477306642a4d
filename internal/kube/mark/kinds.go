package mark

import "k8s.io/apimachinery/pkg/runtime/schema"

// The kinds that the engine treats specially.
var (
	Namespace          = schema.GroupKind{Kind: "Namespace"}
	Pod                = schema.GroupKind{Kind: "Pod"}
	Secret             = schema.GroupKind{Kind: "Secret"}
	Service            = schema.GroupKind{Kind: "Service"}
	ServiceAccount     = schema.GroupKind{Kind: "ServiceAccount"}
	Volume             = schema.GroupKind{Kind: "PersistentVolume"}
	VolumeClaim        = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Job                = schema.GroupKind{Group: "batch", Kind: "Job"}
	StatefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	Autoscaler         = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	CRD                = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService         = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	ResourceClaim      = schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaim"}
	Role               = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}
	ClusterRole        = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	RoleBinding        = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}
	ClusterRoleBinding = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}
)

// HistorySecretType is the type of the Secrets that have the objects of a Subscription's history.
const HistorySecretType = "tplsync.io/history"

var builtinGroups = map[string]bool{
	"": true, "apps": true, "autoscaling": true, "batch": true, "policy": true,
	"admissionregistration.k8s.io": true, "apiextensions.k8s.io": true, "apiregistration.k8s.io": true,
	"certificates.k8s.io": true, "coordination.k8s.io": true, "discovery.k8s.io": true, "events.k8s.io": true,
	"flowcontrol.apiserver.k8s.io": true, "networking.k8s.io": true, "node.k8s.io": true,
	"rbac.authorization.k8s.io": true, "resource.k8s.io": true, "scheduling.k8s.io": true, "storage.k8s.io": true,
	"internal.apiserver.k8s.io": true, "lifecycle.k8s.io": true, "storagemigration.k8s.io": true,
}

// Builtin reports whether the API server itself serves a group.
func Builtin(group string) bool { return builtinGroups[group] }

// serviceGroup has the service's own kinds. Deleting a Subscription purges all that it applied,
// and deleting a MemberCluster deletes the member's Deliveries and credentials.
const serviceGroup = "tplsync.io"

// HasOwnData reports whether deleting an object of a kind loses data, which cannot be checked for as in a Namespace.
func HasOwnData(kind schema.GroupKind) bool {
	return kind == VolumeClaim || kind == Volume || kind.Group == serviceGroup
}
