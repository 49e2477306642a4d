// Package join adds a member to a fleet. For an edge it writes only to the hub. For a pushed member it
// also installs the hub's account there. It stores no credential of its caller, and deletes nothing.
package join

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

const (
	pollInterval = 200 * time.Millisecond
	// maxNameLength is the limit in the CRD.
	maxNameLength = 48
)

// Member is what the user says about a MemberCluster. What is not set stays as it is.
type Member struct {
	Name              string
	Labels            map[string]string
	NamespaceSelector *metav1.LabelSelector
}

// Check refuses a name that no MemberCluster can have.
func (m Member) Check() error {
	if len(m.Name) > maxNameLength || strings.Contains(m.Name, ".") {
		return fmt.Errorf("the name %q must have at most %d characters, and no dot", m.Name, maxNameLength)
	}
	if len(validation.IsDNS1123Label(m.Name)) > 0 {
		return fmt.Errorf("the name %q must have only lower-case letters, digits and inner dashes", m.Name)
	}
	return nil
}

func (m Member) applyTo(cluster *v1alpha1.MemberCluster) {
	if cluster.Labels == nil {
		cluster.Labels = map[string]string{}
	}
	maps.Copy(cluster.Labels, m.Labels)
	if m.NamespaceSelector != nil {
		cluster.Spec.NamespaceSelector = m.NamespaceSelector
	}
}

// explainNoHub rewords the error of a request for MemberClusters to a cluster without their CRD.
func explainNoHub(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster is not a hub: run tplsync install first")
	}
	return err
}
