package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Source is where a Subscription's objects come from. It has exactly one field.
//
// +kubebuilder:validation:XValidation:rule="[has(self.inline), has(self.git), has(self.oci), has(self.helm), has(self.objects)].filter(set, set).size() == 1",message="set exactly one of inline, git, oci, helm and objects"
type Source struct {
	// Inline holds the objects themselves.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:XEmbeddedResource
	// +kubebuilder:validation:items:XValidation:rule="has(self.metadata) && has(self.metadata.name)",message="needs metadata.name"
	Inline []runtime.RawExtension `json:"inline,omitempty"`
	// +optional
	Git *GitSource `json:"git,omitempty"`
	// +optional
	OCI *OCISource `json:"oci,omitempty"`
	// +optional
	Helm *HelmSource `json:"helm,omitempty"`
	// Objects are live objects in the Subscription's namespace, which are copied
	// to the target namespace and followed by watch.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Objects []ObjectsSource `json:"objects,omitempty"`
}

// GitSource is a directory in a Git repository.
type GitSource struct {
	// URL is https://…, http://…, ssh://… or user@host:path.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^((https?|ssh)://[^/ ]|[-._A-Za-z0-9]+@[-.A-Za-z0-9]+:.)')",message="must be https://, http://, ssh:// or user@host:path"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^(https?://[^/]*|ssh://[^/]*:[^/]*)@')",message="must hold no credentials; use secretRef"
	URL string `json:"url"`
	// Ref picks the commit. The default is the repository's default branch.
	// +optional
	Ref *GitRef `json:"ref,omitempty"`
	// +optional
	Path Path `json:"path,omitempty"`
	// SecretRef names the Secret with the credentials and the trust.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`
}

// GitRef picks a commit. It has exactly one field.
//
// +kubebuilder:validation:XValidation:rule="[has(self.branch), has(self.tag), has(self.semver), has(self.commit)].filter(set, set).size() == 1",message="set exactly one of branch, tag, semver and commit"
type GitRef struct {
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Branch string `json:"branch,omitempty"`
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Tag string `json:"tag,omitempty"`
	// Semver picks the highest tag in a range such as "1.x".
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Semver string `json:"semver,omitempty"`
	// Commit is a full commit hash.
	// +optional
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{40}$`
	Commit string `json:"commit,omitempty"`
}

// OCISource is an artifact or a chart in an OCI registry.
type OCISource struct {
	// URL is oci://host/repository, with no tag.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^oci://[^/@ ]+/[^:@ ]+$')",message="must be oci://host/repository, with no credentials, tag or digest"
	URL string `json:"url"`
	// Ref picks the artifact. The default is the tag "latest".
	// +optional
	Ref *OCIRef `json:"ref,omitempty"`
	// +optional
	Path Path `json:"path,omitempty"`
	// SecretRef names the Secret with the credentials and the trust.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`
	// PlainHTTP talks to the registry without TLS.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`
}

// OCIRef picks an artifact. It has exactly one field.
//
// +kubebuilder:validation:XValidation:rule="[has(self.tag), has(self.semver), has(self.digest)].filter(set, set).size() == 1",message="set exactly one of tag, semver and digest"
type OCIRef struct {
	// +optional
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_][-+._A-Za-z0-9]{0,127}$`
	Tag string `json:"tag,omitempty"`
	// Semver picks the highest tag in a range such as "1.x".
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Semver string `json:"semver,omitempty"`
	// +optional
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Digest string `json:"digest,omitempty"`
}

// HelmSource is a chart in a Helm repository.
type HelmSource struct {
	// Repository is the address under which index.yaml lies. For a chart in a
	// registry, use the oci source.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/ ]')",message="must be https:// or http://; for a chart in a registry, use the oci source"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^https?://[^/]*@')",message="must hold no credentials; use secretRef"
	Repository string `json:"repository"`
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-._A-Za-z0-9]*$`
	Chart string `json:"chart"`
	// Version is a version or a range such as "6.x". The default is the highest
	// that is no pre-release.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Version string `json:"version,omitempty"`
	// SecretRef names the Secret with the credentials and the trust.
	// +optional
	SecretRef *LocalReference `json:"secretRef,omitempty"`
}

// Path is a directory inside a source. The default is its root.
//
// +kubebuilder:validation:MaxLength=1024
// +kubebuilder:validation:XValidation:rule="!self.matches('^/|(^|/)[.][.](/|$)')",message="must be relative and have no .. in it"
type Path string

// ObjectsSource picks live objects of one kind: by name, by labels, or both.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) || has(self.selector)",message="set name or selector; an empty selector picks every object"
type ObjectsSource struct {
	// +required
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([-a-z0-9.]+/)?[a-z0-9]+$`
	APIVersion string `json:"apiVersion"`
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	Kind string `json:"kind"`
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}
