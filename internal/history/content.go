// Package history keeps the objects of a Subscription's last changes, and compares them.
//
// The list of changes is in the Subscription's status. The content of each is in Secrets in the
// Subscription's own namespace, so that its users can read it with their own rights. Only
// store.go makes requests.
package history

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/digest"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/render/origin"
)

// Content is what is kept of one change. It contains secret values.
type Content struct {
	// Spec is the Subscription's, with a digest in place of any inline objects.
	Spec v1alpha1.SubscriptionSpec `json:"spec"`
	// Namespace is where the objects go that name none.
	Namespace string `json:"namespace"`
	// Views has the objects. The first is without the patches that are for some members only.
	// It is empty for a fleet's chart that only the members can render.
	Views []View `json:"views"`
	// Origins has the files of the first view's objects, where they are known.
	Origins origin.Files `json:"origins,omitempty"`
	// Routes has the objects that placement.clustersFrom sends to each member.
	Routes map[string][]ObjectName `json:"routes,omitempty"`
	// Secrets are the values in Views that came from a Secret or from decryption.
	Secrets []string `json:"secrets,omitempty"`
	// ChartInputs is set for a chart. It is a digest of all that its objects are made from.
	ChartInputs string `json:"chartInputs,omitempty"`
	// Release is a digest of only those inputs that make an upgrade: the chart's files and its values.
	Release string `json:"release,omitempty"`
	// RenderRequest stands for the last request to render a chart again.
	RenderRequest string `json:"renderRequest,omitempty"`

	// Changes compares the objects with those of the entry before. A rollback shares the content
	// of the entry that it restores, so Changes says nothing about it.
	Changes []Change `json:"changes,omitempty"`
	// Archive is what a rollback builds.
	Archive pipeline.Archive `json:"archive"`
}

// View is the objects that some of a fleet's members get.
type View struct {
	// Selector is the clusterSelector whose patches are applied. It is empty for the first view.
	Selector string                       `json:"selector,omitempty"`
	Objects  []*unstructured.Unstructured `json:"objects"`
}

// Objects returns those of the first view.
func (c Content) Objects() []*unstructured.Unstructured { return c.objectsFor("") }

// objectsFor returns the objects of the members that match a selector.
func (c Content) objectsFor(selector string) []*unstructured.Unstructured {
	if len(c.Views) == 0 {
		return nil
	}
	i := slices.IndexFunc(c.Views, func(view View) bool { return view.Selector == selector })
	return c.Views[max(i, 0)].Objects
}

// Fingerprint identifies a content without keeping it in memory. A weak password can be
// guessed from it, so nothing may show it.
type Fingerprint struct {
	// Objects is empty if they are not known.
	Objects       string
	ChartInputs   string
	Release       string
	RenderRequest string
	HasHooks      bool
	// Members is a digest of the fields that select a fleet's members.
	Members string
	// Prunes is set unless the prune policy is Never.
	Prunes bool
}

// Fingerprint does not depend on the order of the objects.
func (c Content) Fingerprint() Fingerprint {
	fingerprint := Fingerprint{
		ChartInputs:   c.ChartInputs,
		Release:       c.Release,
		RenderRequest: c.RenderRequest,
		Prunes:        c.Spec.Prune != v1alpha1.PruneNever,
	}
	if placement := c.Spec.Placement; placement != nil {
		fingerprint.Members = digest.Of(placement.Cluster, placement.ClusterSelector, placement.Count, placement.SpreadBy, placement.Replicas)
	}
	if len(c.Views) == 0 {
		return fingerprint
	}
	bySelector := map[string][]string{}
	for _, view := range c.Views {
		digests := make([]string, len(view.Objects))
		for i, object := range view.Objects {
			name := nameOf(object, c.Namespace)
			digests[i] = digest.Of(name, object.Object)
			fingerprint.HasHooks = fingerprint.HasHooks || name.Hook
		}
		slices.Sort(digests)
		bySelector[view.Selector] = digests
	}
	routes := map[string][]ObjectName{}
	maps.Copy(routes, c.Routes) // Nil and empty must give the same digest.
	fingerprint.Objects = digest.Of(bySelector, routes)
	return fingerprint
}

// SameObjects reports whether two contents are known to have the same objects.
func (f Fingerprint) SameObjects(other Fingerprint) bool {
	return f.Objects != "" && f.Objects == other.Objects
}

// SameChart reports whether two contents are made from the same chart in the same way. Their
// objects may still differ, in random values and in what the chart has looked up.
func (f Fingerprint) SameChart(other Fingerprint) bool {
	return f.ChartInputs != "" && f.ChartInputs == other.ChartInputs
}

// Find returns the entry with a number, or nil if it is not kept.
func Find(status v1alpha1.SubscriptionStatus, number int64) *v1alpha1.HistoryEntry {
	i := slices.IndexFunc(status.History, func(entry v1alpha1.HistoryEntry) bool { return entry.Number == number })
	if i < 0 {
		return nil
	}
	return &status.History[i]
}

// Newest returns the entry of the last change, or nil if there is none.
func Newest(status v1alpha1.SubscriptionStatus) *v1alpha1.HistoryEntry {
	if len(status.History) == 0 {
		return nil
	}
	return &status.History[0]
}

// IsBaseline reports whether an entry is no change, but what was in place when the history began.
func IsBaseline(entry v1alpha1.HistoryEntry) bool { return entry.Number == 1 && entry.Changes == nil }
