package statesync

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/tplsync/tplsync/internal/fleet/state"
)

const discoveryTimeout = 30 * time.Second

var (
	errUnserved        = waitError{reason: "the member does not serve its kind", recheck: unservedRetry}
	errUnservedVersion = waitError{reason: "the member no longer serves the version that was listed", recheck: time.Second}
	errClusterScoped   = errors.New("the scope Namespace needs a kind whose objects have a namespace")
)

// kindFinder looks up the kinds of the rules that cover created objects, which no template names.
type kindFinder struct {
	discovery discovery.DiscoveryInterface
	// found is keyed by the rule's target. A target that was not found is looked up again,
	// and so are all once a kind is no longer served as it was found.
	found map[kindTarget][]schema.GroupVersionKind
}

// kindTarget is the part of a rule's target that chooses kinds.
type kindTarget struct {
	schema.GroupVersionKind
	anyGroup bool
}

func (f *kindFinder) find(rule *state.Rule) ([]schema.GroupVersionKind, error) {
	target := kindTarget{anyGroup: rule.Target.Group == nil}
	target.Kind = rule.Target.Kind
	target.Version = rule.Target.Version
	if !target.anyGroup {
		target.Group = *rule.Target.Group
	}
	if kinds, known := f.found[target]; known {
		return kinds, nil
	}
	groups, resources, discoveryErr := f.discovery.ServerGroupsAndResources()
	kinds, err := servedKinds(rule, groups, resources)
	if errors.Is(err, errUnserved) && mayHide(discoveryErr, rule) {
		return nil, fmt.Errorf("looking up its kind: %w", discoveryErr)
	}
	if err != nil {
		return nil, err
	}
	f.found[target] = kinds
	return kinds, nil
}

// servedKinds returns one version of each kind that a rule matches: the rule's, or else the one that the server prefers.
func servedKinds(rule *state.Rule, groups []*metav1.APIGroup, resources []*metav1.APIResourceList) ([]schema.GroupVersionKind, error) {
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range resources {
		byVersion[list.GroupVersion] = list.APIResources
	}
	var kinds []schema.GroupVersionKind
	notFound := error(errUnserved)
	for _, group := range groups {
		matches := func(resource metav1.APIResource) bool {
			return rule.MatchesKind(group.Name, resource.Kind) && !strings.Contains(resource.Name, "/")
		}
		for _, version := range slices.Insert(slices.Clone(group.Versions), 0, group.PreferredVersion) {
			served := byVersion[version.GroupVersion]
			i := slices.IndexFunc(served, matches)
			if i < 0 || rule.Target.Version != "" && rule.Target.Version != version.Version {
				continue
			}
			if served[i].Namespaced {
				kinds = append(kinds, schema.GroupVersionKind{Group: group.Name, Version: version.Version, Kind: served[i].Kind})
			} else {
				notFound = errClusterScoped
			}
			break
		}
	}
	if len(kinds) == 0 {
		return nil, notFound
	}
	return kinds, nil
}

// mayHide reports whether a failure of discovery may have left out a rule's kind.
func mayHide(err error, rule *state.Rule) bool {
	failed, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if !isPartial {
		return err != nil
	}
	for version := range failed {
		if rule.MatchesKind(version.Group, rule.Target.Kind) {
			return true
		}
	}
	return false
}
