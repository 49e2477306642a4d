// Package member is the hub's controller of MemberClusters. It creates each member's
// namespace, turns its heartbeats into its status, and runs a delivery.Member for each
// member that the hub pushes to.
package member

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/status"
)

const (
	workers = 16
	// contactLag is how far the status may lag behind the heartbeats, so that most of them cause no write.
	contactLag = time.Minute
)

// AddContact runs the controller that writes MemberClusters' status.
func AddContact(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.MemberCluster{}).
		Watches(&corev1.Namespace{}, byNamespace(client.Object.GetName)).
		Watches(&coordinationv1.Lease{}, byNamespace(client.Object.GetNamespace)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), contactReconciler{client: mgr.GetClient()}))
}

// byNamespace enqueues the member whose namespace an object is, or is in.
func byNamespace(namespace func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if name, ok := fleet.MemberOf(namespace(object)); ok {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
		}
		return nil
	})
}

// contactReconciler creates a member's namespace and writes its status.
type contactReconciler struct{ client client.Client }

func (r contactReconciler) Reconcile(ctx context.Context, member *v1alpha1.MemberCluster) (reconcile.Result, error) {
	if member.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	var namespace corev1.Namespace
	err := r.client.Get(ctx, client.ObjectKey{Name: fleet.Namespace(member.Name)}, &namespace)
	if apierrors.IsNotFound(err) {
		// The new namespace's event reconciles the member again.
		return reconcile.Result{}, client.IgnoreAlreadyExists(r.client.Create(ctx, fleet.NewNamespace(member)))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	var lease coordinationv1.Lease
	err = r.client.Get(ctx, client.ObjectKey{Namespace: namespace.Name, Name: fleet.LeaseName}, &lease)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}

	desired, validFor := statusOf(member, fleet.NamespaceProblem(&namespace, member), fleet.HeartbeatOf(&lease), time.Now())
	if !equality.Semantic.DeepEqual(desired, member.Status) {
		member.Status = desired
		// After a conflict, the event for the other write reconciles the member again.
		if err := r.client.Status().Update(ctx, member); err != nil && !apierrors.IsConflict(err) {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
	}
	return reconcile.Result{RequeueAfter: validFor}, nil
}

// statusOf returns the status that a member should have, and how long that stays true without
// another heartbeat, or 0 if it does not expire.
func statusOf(member *v1alpha1.MemberCluster, namespaceProblem string, heartbeat fleet.Heartbeat, now time.Time) (v1alpha1.MemberClusterStatus, time.Duration) {
	const reachableMessage = "its heartbeats arrive"
	desired := *member.Status.DeepCopy()
	conditions := status.Conditions{List: &desired.Conditions, Generation: member.Generation}
	if namespaceProblem != "" {
		desired.Namespace = ""
		conditions.TrueUnless(v1alpha1.ConditionReachable, status.Stalled(v1alpha1.ReasonNamespaceUnavailable, namespaceProblem), reachableMessage)
		return desired, 0
	}

	desired.Namespace = fleet.Namespace(member.Name)
	unreachable, validFor := reachability(member.Spec.Mode, heartbeat, now)
	if heartbeat.Problem == "" && !heartbeat.Time.IsZero() {
		desired.Version = status.Clip(heartbeat.Version)
		desired.AgentVersion = ""
		if member.Spec.Mode == v1alpha1.ModePull {
			desired.AgentVersion = status.Clip(heartbeat.Release)
		}
		setRoom(&desired, heartbeat)
		staysReachable := unreachable.IsZero() && meta.IsStatusConditionTrue(desired.Conditions, v1alpha1.ConditionReachable)
		if !staysReachable || desired.LastContact == nil || heartbeat.Time.Sub(desired.LastContact.Time).Abs() >= contactLag {
			desired.LastContact = new(metav1.NewTime(heartbeat.Time).Rfc3339Copy())
		}
	}
	conditions.TrueUnless(v1alpha1.ConditionReachable, unreachable, reachableMessage)
	return desired, validFor
}

// reachability says why a member is unreachable, or else how soon its heartbeat expires.
func reachability(mode v1alpha1.Mode, heartbeat fleet.Heartbeat, now time.Time) (status.NotReady, time.Duration) {
	left := heartbeat.Time.Add(heartbeat.ValidFor).Sub(now)
	var message string
	switch {
	case heartbeat.Time.IsZero() && mode == v1alpha1.ModePull:
		message = "its agent has not called yet"
	case heartbeat.Time.IsZero():
		message = "no manager has dialled it yet"
	case heartbeat.Problem != "":
		message = heartbeat.Problem
	case left <= 0:
		message = "no heartbeat since " + heartbeat.Time.UTC().Format(time.RFC3339)
	default:
		return status.NotReady{}, left
	}
	return status.Progressing(v1alpha1.ReasonUnreachable, message), 0
}
