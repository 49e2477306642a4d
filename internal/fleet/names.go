// Package fleet is what the hub, its members and the command line must agree on:
// the names of things on the hub, the form of a heartbeat, and the client for the
// hub. It makes no request.
package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

const (
	// LabelSubscription is on every object that the hub keeps for a Subscription. Its value is the Hash.
	LabelSubscription = "tplsync.io/subscription"
	// LabelHolds says what is in a Secret on the hub: a payload, saved state or a migration.
	LabelHolds = "tplsync.io/holds"

	namespacePrefix    = "tplsync-member-"
	synchronizerPrefix = "member-"
)

// Namespace names a member's own namespace on the hub.
func Namespace(member string) string { return namespacePrefix + member }

// MemberOf returns the member that a namespace is named for.
func MemberOf(namespace string) (member string, ok bool) {
	return strings.CutPrefix(namespace, namespacePrefix)
}

// NewNamespace returns a member's namespace, which the MemberCluster owns. Deleting
// the MemberCluster therefore deletes its Deliveries and its agent's credentials.
func NewNamespace(member *v1alpha1.MemberCluster) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: Namespace(member.Name),
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "MemberCluster", Name: member.Name, UID: member.UID, Controller: new(true),
		}},
	}}
}

// NamespaceProblem says why a namespace cannot be the member's, or returns "". A namespace
// that someone else created is refused, because they could read every payload in it.
func NamespaceProblem(namespace *corev1.Namespace, member *v1alpha1.MemberCluster) string {
	switch {
	case namespace.DeletionTimestamp != nil:
		return "the namespace " + namespace.Name + " is being deleted"
	case !metav1.IsControlledBy(namespace, member):
		return "the namespace " + namespace.Name + " exists, and this MemberCluster does not own it"
	}
	return ""
}

// SynchronizerID is the same for push and pull, so a member can change its mode
// and keep its records.
func SynchronizerID(member string) string { return synchronizerPrefix + member }

// MemberOfSynchronizer undoes SynchronizerID.
func MemberOfSynchronizer(id string) (member string, ok bool) {
	return strings.CutPrefix(id, synchronizerPrefix)
}

// Hash stands for a Subscription in labels and names.
func Hash(host types.NamespacedName) string {
	sum := sha256.Sum256([]byte(host.String()))
	return hex.EncodeToString(sum[:16])
}

// Labels returns the labels of a Subscription's Secret. holds is the value of LabelHolds.
func Labels(host types.NamespacedName, holds string) map[string]string {
	return map[string]string{LabelSubscription: Hash(host), LabelHolds: holds}
}

// DeliveryName is "namespace.name", or "namespace-hash" if that is too long. The two
// forms cannot collide, because only the first has a dot.
func DeliveryName(host types.NamespacedName) string {
	if name := host.Namespace + "." + host.Name; len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return host.Namespace + "-" + Hash(host)
}

// Host returns the Subscription of a Delivery.
func Host(delivery *v1alpha1.Delivery) types.NamespacedName {
	return types.NamespacedName(delivery.Spec.Subscription)
}
