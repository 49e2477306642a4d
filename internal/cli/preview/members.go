package preview

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/subrender"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/admission"
	"github.com/tplsync/tplsync/internal/history"
)

// target is a cluster that has a Subscription before the change, or after it.
type target struct {
	// member is nil for the manager's own cluster, and if the members are not known.
	member *v1alpha1.MemberCluster
	// memberBefore may have other labels.
	memberBefore *v1alpha1.MemberCluster
	// selector is as in Outcome.
	selector string
	// delivery is the member's present one, or nil.
	delivery *v1alpha1.Delivery
	// had and gets say whether the cluster has the Subscription before and after the change.
	had, gets bool
}

// memberSet has MemberClusters by their names.
type memberSet map[string]*v1alpha1.MemberCluster

// put adds a member that a Subscription applies, and reports whether that is news.
func (s memberSet) put(template *unstructured.Unstructured) bool {
	var member v1alpha1.MemberCluster
	if runtime.DefaultUnstructuredConverter.FromUnstructured(template.Object, &member) != nil {
		return false // It cannot be applied.
	}
	isNew := !reflect.DeepEqual(s[member.Name], &member)
	s[member.Name] = &member
	return isNew
}

// members finds the clusters of a Subscription, as the hub does.
type members struct {
	// hub is nil with a base.
	hub *hub
	// before and after have the members that are given or that Subscriptions apply. They come before the hub's.
	before, after memberSet
	// live is nil until the hub's members have been listed.
	live memberSet
}

func newMembers(s start) *members {
	m := &members{hub: s.hub, before: memberSet{}, after: memberSet{}}
	for _, member := range s.givenBefore.Members() {
		m.before[member.Name] = member
	}
	for _, member := range s.givenAfter.Members() {
		m.after[member.Name] = member
	}
	return m
}

// targets also returns notes. resolved is nil for a Subscription that is deleted.
func (m *members) targets(ctx context.Context, n *node, resolved *subrender.Resolved, past *past) ([]target, []string, error) {
	switch {
	case n.spec().Spec.Placement == nil:
		return []target{{had: n.was != nil, gets: n.sub != nil}}, nil, nil
	case m.hub == nil && len(m.before)+len(m.after) == 0:
		return anyMembers(n), append(placementNotes(n), "its members are not known, because no MemberCluster is given"), nil
	case m.hub == nil:
		return m.targetsFromBase(ctx, n, resolved, past)
	}
	targets, notes, err := m.targetsFromHub(ctx, n, resolved)
	if apierrors.IsForbidden(err) {
		return anyMembers(n), placementNotes(n), nil
	}
	return targets, notes, err
}

// anyMembers returns a target for all members, and one for each clusterSelector of a patch.
func anyMembers(n *node) []target {
	var patches []v1alpha1.Patch
	for _, sub := range []*v1alpha1.Subscription{n.sub, n.was} {
		if sub != nil {
			patches = append(patches, sub.Spec.Patches...)
		}
	}
	var targets []target
	for _, selector := range history.PatchSelectors(patches) {
		targets = append(targets, target{selector: selector, had: n.was != nil, gets: n.sub != nil})
	}
	return targets
}

// placementNotes is for a Subscription whose members are not known.
func placementNotes(n *node) []string {
	if n.was == nil || n.sub == nil || reflect.DeepEqual(n.was.Spec.Placement, n.sub.Spec.Placement) {
		return nil
	}
	return []string{"its placement changes: a member that it no longer selects loses all its objects, which is not shown"}
}

func (m *members) targetsFromBase(ctx context.Context, n *node, resolved *subrender.Resolved, past *past) ([]target, []string, error) {
	had := sets.New[string]()
	if n.was != nil && n.was.Spec.Placement != nil {
		// If the base cannot be rendered, each outcome says so.
		if earlier, err := past.fromSource(""); err == nil {
			had, _ = selectMembers(ctx, n.was.Spec.Placement, earlier, m.before)
		}
	}
	return newTargets(ctx, n, resolved, fleetView{before: m.before, after: m.after, admitting: m.after, had: had})
}

func (m *members) targetsFromHub(ctx context.Context, n *node, resolved *subrender.Resolved) ([]target, []string, error) {
	if err := m.listLive(ctx); err != nil {
		return nil, nil, err
	}
	view := fleetView{before: m.live, after: maps.Clone(m.live), admitting: memberSet{}, had: sets.New[string]()}
	maps.Copy(view.after, m.after)

	namespace := &corev1.Namespace{}
	err := m.hub.client.Get(ctx, client.ObjectKey{Name: n.key.Namespace}, namespace)
	if apierrors.IsNotFound(err) { // The change creates it.
		namespace.Name = n.key.Namespace
		namespace.Labels = map[string]string{corev1.LabelMetadataName: namespace.Name}
	} else if err != nil {
		return nil, nil, fmt.Errorf("reading its namespace: %w", err)
	}
	for name, member := range view.after {
		if admitted, _ := admission.Admits(member, namespace, m.hub.managerNamespace); admitted {
			view.admitting[name] = member
		}
	}

	var list v1alpha1.DeliveryList
	if err := m.hub.client.List(ctx, &list, client.MatchingLabels{fleet.LabelSubscription: fleet.Hash(n.key)}); err != nil {
		return nil, nil, fmt.Errorf("listing its Deliveries: %w", err)
	}
	view.deliveries = map[string]*v1alpha1.Delivery{}
	for i, delivery := range list.Items {
		if name, isMembers := fleet.MemberOf(delivery.Namespace); isMembers && delivery.Spec.Remove == "" && m.live[name] != nil {
			view.deliveries[name] = &list.Items[i]
			view.had.Insert(name)
		}
	}
	return newTargets(ctx, n, resolved, view)
}

func (m *members) listLive(ctx context.Context) error {
	if m.live != nil {
		return nil
	}
	var list v1alpha1.MemberClusterList
	if err := m.hub.client.List(ctx, &list); err != nil {
		return fmt.Errorf("listing the members: %w", err)
	}
	m.live = memberSet{}
	for i, member := range list.Items {
		if member.DeletionTimestamp == nil {
			m.live[member.Name] = &list.Items[i]
		}
	}
	return nil
}

// fleetView is the members as one Subscription sees them.
type fleetView struct {
	before, after memberSet
	// admitting has those of after that accept the Subscription's namespace.
	admitting  memberSet
	had        sets.Set[string]
	deliveries map[string]*v1alpha1.Delivery
}

func newTargets(ctx context.Context, n *node, resolved *subrender.Resolved, view fleetView) ([]target, []string, error) {
	gets := sets.New[string]()
	if n.sub != nil {
		var err error
		gets, err = selectMembers(ctx, n.sub.Spec.Placement, resolved, view.admitting)
		if err != nil {
			return nil, nil, err
		}
	}
	var targets []target
	for _, name := range sets.List(gets.Union(view.had)) {
		// Deleting a MemberCluster deletes nothing on the member.
		if member := view.after[name]; member != nil {
			targets = append(targets, target{
				member: member, memberBefore: view.before[name], delivery: view.deliveries[name], had: view.had.Has(name), gets: gets.Has(name),
			})
		}
	}

	var notes []string
	if n.sub != nil && gets.Len() == 0 {
		notes = append(notes, "the placement picks no member that admits this namespace")
	}
	if n.sub != nil && len(n.sub.Spec.State) > 0 && view.had.Len() > 0 && !gets.Equal(view.had) {
		notes = append(notes, "its objects migrate with their state")
	}
	return targets, notes, nil
}

// selectMembers returns those that a placement picks.
func selectMembers(ctx context.Context, placement *v1alpha1.Placement, resolved *subrender.Resolved, from memberSet) (sets.Set[string], error) {
	names := slices.Collect(maps.Keys(from))
	switch {
	case placement.ClusterSelector != nil:
		names = filter(names, func(name string) bool { return subrender.Selects(placement.ClusterSelector, from[name].Labels) })
		return sets.New(names...), nil
	case placement.ClustersFrom != "":
		routed, err := resolved.Routed(ctx)
		return sets.New(names...).Intersection(sets.New(routed...)), err
	case from[placement.Cluster] == nil:
		return nil, fmt.Errorf("there is no member %s that admits this namespace", placement.Cluster)
	default:
		return sets.New(placement.Cluster), nil
	}
}
