package subscription

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

const dependsOnIndex = "spec.dependsOn"

// findCycle returns a path from start back to start, or nil.
func findCycle[Node comparable](start Node, edges func(Node) []Node) []Node {
	seen := map[Node]bool{}
	var walk func(path []Node) []Node
	walk = func(path []Node) []Node {
		for _, next := range edges(path[len(path)-1]) {
			if next == start {
				return append(path, next)
			}
			if !seen[next] {
				seen[next] = true
				if cycle := walk(append(path, next)); cycle != nil {
					return cycle
				}
			}
		}
		return nil
	}
	return walk([]Node{start})
}

// visibleCycle returns the names in a cycle through sub, or nil. It does not follow a Subscription
// that sub's account may not get, so the status of one in such a cycle only says that it waits.
func (g gate) visibleCycle(ctx context.Context, sub *v1alpha1.Subscription) []string {
	edges := func(host synchronizer.Host) []synchronizer.Host {
		if host == hostOf(sub) {
			return dependenciesOf(sub)
		}
		other, _ := g.lookUp(ctx, host)
		return dependenciesOf(other)
	}
	if findCycle(hostOf(sub), edges) == nil {
		return nil // The usual case costs no request.
	}
	reviewCtx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	cycle := findCycle(hostOf(sub), func(host synchronizer.Host) []synchronizer.Host {
		next := edges(host)
		if len(next) == 0 || !g.permissions.toGet(reviewCtx, sub, host).allowed {
			return nil
		}
		return next
	})
	var names []string
	for _, host := range cycle {
		names = append(names, nameFrom(sub, host))
	}
	return names
}

// checkDependencies names the first dependency that is not ready for the revision. If the
// cause is a missing right, which no watch reports, it also returns when to check again.
func (g gate) checkDependencies(ctx context.Context, sub *v1alpha1.Subscription, revision string) (status.NotReady, time.Time) {
	reviewCtx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	for _, dependency := range dependenciesOf(sub) {
		waiting := func(problem string) status.NotReady {
			return placement.AwaitsDependency(nameFrom(sub, dependency), problem)
		}
		answer := g.permissions.toGet(reviewCtx, sub, dependency)
		switch {
		case answer.err != nil:
			return waiting("cannot be read, because the check of the right to get it failed: " + answer.err.Error()), answer.expires
		case !answer.allowed:
			return waiting("the ServiceAccount " + g.permissions.accounts.Name(sub) + " may not get"), answer.expires
		}
		other, found := g.lookUp(ctx, dependency)
		if !found {
			return waiting("does not exist"), time.Time{}
		}
		if problem := g.dependencyProblem(sub, other, revision); problem != "" && !areBothPlaced(sub, other) {
			return waiting(problem), time.Time{}
		}
	}
	return status.NotReady{}, time.Time{}
}

func areBothPlaced(sub, other *v1alpha1.Subscription) bool {
	return sub.Spec.Placement != nil && other.Spec.Placement != nil
}

// placedDependencies returns those that checkDependencies leaves to the placer, which checks them on each member.
func (g gate) placedDependencies(ctx context.Context, sub *v1alpha1.Subscription, revision string) []placement.Dependency {
	reviewCtx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	var placed []placement.Dependency
	for _, host := range dependenciesOf(sub) {
		other, found := g.lookUp(ctx, host)
		if !found || !areBothPlaced(sub, other) || !g.permissions.toGet(reviewCtx, sub, host).allowed {
			continue
		}
		dependency := placement.Dependency{Subscription: other, Name: nameFrom(sub, host), Problem: g.dependencyProblem(sub, other, revision)}
		dependency.HandsOver = dependency.Problem == "" && !meta.IsStatusConditionTrue(other.Status.Conditions, v1alpha1.ConditionReady)
		if g.siblings.SameRef(sub, other) {
			dependency.Revision = revision
		}
		placed = append(placed, dependency)
	}
	return placed
}

// nameFrom returns a Subscription's name, with its namespace unless that is sub's.
func nameFrom(sub *v1alpha1.Subscription, other synchronizer.Host) string {
	if other.Namespace == sub.Namespace {
		return other.Name
	}
	return other.String()
}

// dependencyProblem completes "Subscription NAME, which ...", or returns "" if that dependency is ready for the revision.
func (g gate) dependencyProblem(sub, other *v1alpha1.Subscription, revision string) string {
	var reached string
	switch {
	case other.Status.ObservedGeneration != other.Generation:
		return "is not ready"
	case meta.IsStatusConditionTrue(other.Status.Conditions, v1alpha1.ConditionReady):
		reached = other.Status.AppliedRevision
	case awaitsOnlyHandover(other.Status, hostOf(sub)):
		reached = other.Status.AttemptedRevision
	default:
		return "is not ready"
	}
	// Subscriptions on one ref check it at different moments, but a commit must reach them in order.
	if g.siblings.SameRef(sub, other) && reached != revision {
		return "is not at revision " + revision
	}
	return ""
}

// awaitsOnlyHandover reports whether a Subscription would be ready but for objects that are
// moving to or from its dependent. The dependent must not wait then, or both would wait for ever.
func awaitsOnlyHandover(status v1alpha1.SubscriptionStatus, dependent synchronizer.Host) bool {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionHealthy) {
		return false
	}
	if ready.Reason != v1alpha1.ReasonApplyFailed {
		return ready.Reason == v1alpha1.ReasonPruneHeld
	}
	for _, failure := range status.Failures {
		isConflict := failure.Reason == string(report.ReasonConflict) && strings.Contains(failure.Message, "host "+dependent.String()+" ")
		if !isConflict && failure.Reason != string(report.ReasonPruneBlocked) {
			return false
		}
	}
	return status.Counts.Failed > 0
}

// lookUp returns a Subscription, which must not be changed.
func (g gate) lookUp(ctx context.Context, host synchronizer.Host) (*v1alpha1.Subscription, bool) {
	other := &v1alpha1.Subscription{}
	err := g.cache.Get(ctx, host, other, client.UnsafeDisableDeepCopy)
	return other, err == nil
}

func dependenciesOf(sub *v1alpha1.Subscription) []synchronizer.Host {
	var hosts []synchronizer.Host
	for _, dependency := range sub.Spec.DependsOn {
		hosts = append(hosts, synchronizer.Host{Namespace: cmp.Or(dependency.Namespace, sub.Namespace), Name: dependency.Name})
	}
	return hosts
}

func dependsOnIndexValues(object client.Object) []string {
	var values []string
	for _, host := range dependenciesOf(object.(*v1alpha1.Subscription)) {
		values = append(values, host.String())
	}
	return values
}

// dependents lists the Subscriptions that depend on the changed one.
func (g gate) dependents(ctx context.Context, changed client.Object) []reconcile.Request {
	return g.dependentsOf(ctx, client.ObjectKeyFromObject(changed))
}

// allDependents also lists those that depend on it through others, since its new spec may make or break their cycle.
func (g gate) allDependents(ctx context.Context, changed client.Object) []reconcile.Request {
	found := []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(changed)}}
	seen := sets.New(found...)
	for i := 0; i < len(found); i++ {
		for _, dependent := range g.dependentsOf(ctx, found[i].NamespacedName) {
			if !seen.Has(dependent) {
				seen.Insert(dependent)
				found = append(found, dependent)
			}
		}
	}
	return found[1:]
}

func (g gate) dependentsOf(ctx context.Context, host synchronizer.Host) []reconcile.Request {
	var list v1alpha1.SubscriptionList
	err := g.cache.List(ctx, &list, client.MatchingFields{dependsOnIndex: host.String()}, client.UnsafeDisableDeepCopy)
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot list a Subscription's dependents", "subscription", host)
	}
	requests := make([]reconcile.Request, len(list.Items))
	for i := range list.Items {
		requests[i].NamespacedName = hostOf(&list.Items[i])
	}
	return requests
}

// dependenciesChanged passes the events that can make or break a cycle. At the start, every Subscription is reconciled anyway.
var dependenciesChanged = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return !slices.Equal(dependsOnIndexValues(e.ObjectOld), dependsOnIndexValues(e.ObjectNew))
	},
}
