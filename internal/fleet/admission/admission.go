// Package admission says whose Subscriptions a member accepts. It does no I/O.
package admission

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// Admits reports whether a member accepts the Subscriptions of a namespace. Every member accepts
// the manager's. For any other, a namespaceSelector that is not valid is an error.
func Admits(member *v1alpha1.MemberCluster, namespace *corev1.Namespace, managerNamespace string) (bool, error) {
	if namespace.Name == managerNamespace {
		return true, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(member.Spec.NamespaceSelector)
	if err != nil {
		return false, err
	}
	return selector.Matches(labels.Set(namespace.Labels)), nil
}
