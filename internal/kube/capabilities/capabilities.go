// Package capabilities finds out what a chart may know of a cluster: its version and
// the APIs that it serves, and whether a chart's questions about them have new answers.
// It makes only discovery requests.
package capabilities

import (
	"context"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Cluster is a cluster's version and APIs.
type Cluster struct {
	Version string
	// APIs is sorted. It has each "group/version", and each "group/version/Kind".
	APIs []string
	// Unanswered lists each "group/version" whose kinds are missing, because its API server did not answer.
	Unanswered []string
	// Scalable has the resource's name for each kind with a scale subresource. A chart cannot ask for it.
	Scalable map[schema.GroupKind]string `cbor:"-" json:"-"`
}

// Serves reports whether the cluster has some version of a kind.
func (c Cluster) Serves(kind schema.GroupKind) bool {
	return slices.ContainsFunc(c.APIs, func(api string) bool {
		return path.Base(api) == kind.Kind && groupOf(path.Dir(api)) == kind.Group
	})
}

// IsUnanswered reports whether an API server of the group did not answer.
func (c Cluster) IsUnanswered(group string) bool {
	return slices.ContainsFunc(c.Unanswered, func(groupVersion string) bool { return groupOf(groupVersion) == group })
}

func groupOf(groupVersion string) string {
	group, _, named := strings.Cut(groupVersion, "/")
	if !named {
		return ""
	}
	return group
}

// With returns the cluster as it is once it also serves apis.
func (c Cluster) With(apis []string) Cluster {
	c.APIs = slices.Concat(c.APIs, apis)
	slices.Sort(c.APIs)
	c.APIs = slices.Compact(c.APIs)
	return c
}

// isUnknown reports whether api is a kind of an API server that did not answer.
func (c Cluster) isUnknown(api string) bool { return slices.Contains(c.Unanswered, path.Dir(api)) }

// Discover asks a cluster for its capabilities. A group whose API server does not
// answer is listed without its kinds.
func Discover(ctx context.Context, client *discovery.DiscoveryClient) (Cluster, error) {
	version, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return Cluster{}, err
	}
	groups, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return Cluster{}, err
	}
	var unanswered []string
	for groupVersion := range failed {
		unanswered = append(unanswered, groupVersion.String())
	}
	slices.Sort(unanswered)
	apis := slices.Clone(unanswered)
	for _, group := range groups {
		for _, served := range group.Versions {
			apis = append(apis, served.GroupVersion)
		}
	}
	for _, list := range lists {
		// As in Helm, the kinds of subresources count too.
		for _, resource := range list.APIResources {
			apis = append(apis, list.GroupVersion+"/"+resource.Kind)
		}
	}
	return Cluster{Version: version.GitVersion, Unanswered: unanswered, Scalable: scalableKinds(lists)}.With(apis), nil
}

func scalableKinds(lists []*metav1.APIResourceList) map[schema.GroupKind]string {
	scalable := map[schema.GroupKind]string{}
	for _, list := range lists {
		kinds := map[string]string{}
		for _, resource := range list.APIResources {
			kinds[resource.Name] = resource.Kind
		}
		for name, kind := range kinds {
			if _, ok := kinds[name+"/scale"]; ok {
				scalable[schema.GroupKind{Group: groupOf(list.GroupVersion), Kind: kind}] = name
			}
		}
	}
	return scalable
}
