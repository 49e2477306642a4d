package agenttoken

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	issuerWorkers = 4
	stepTimeout   = time.Minute
	// secretsPerPage is small, because a payload's Secret may have a MiB.
	secretsPerPage = 16
)

// issuer is the hub's side of a renewal. Heartbeats drive it, so it needs no timer.
type issuer struct {
	// client reads from the cache, and server does not.
	client client.Client
	server client.Reader
	period time.Duration
}

// AddIssuer runs the controller that replaces each agent's token after period, or never if that is 0.
func AddIssuer(mgr manager.Manager, period time.Duration) error {
	memberOfLease := func(_ context.Context, lease client.Object) []reconcile.Request {
		if name, ok := fleet.MemberOf(lease.GetNamespace()); ok {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
		}
		return nil
	}
	i := issuer{client: mgr.GetClient(), server: mgr.GetAPIReader(), period: period}
	return builder.ControllerManagedBy(mgr).
		Named("agenttoken").
		For(&v1alpha1.MemberCluster{}).
		Watches(&coordinationv1.Lease{}, handler.EnqueueRequestsFromMapFunc(memberOfLease)).
		WithOptions(controller.Options{MaxConcurrentReconciles: issuerWorkers, ReconciliationTimeout: stepTimeout}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), i))
}

// Reconcile takes one step. Its write is the event for the next.
func (i issuer) Reconcile(ctx context.Context, member *v1alpha1.MemberCluster) (reconcile.Result, error) {
	if member.Spec.Mode != v1alpha1.ModePull || member.Status.Namespace == "" || member.DeletionTimestamp != nil {
		return reconcile.Result{}, nil
	}
	var lease coordinationv1.Lease
	if err := i.client.Get(ctx, client.ObjectKey{Namespace: member.Status.Namespace, Name: fleet.LeaseName}, &lease); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	heartbeat := fleet.HeartbeatOf(&lease)
	inContact := time.Since(heartbeat.Time) < heartbeat.ValidFor
	if !inContact || len(validation.IsDNS1123Subdomain(heartbeat.TokenSecret)) > 0 {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, i.step(ctx, member, &lease, facts{
		status:  member.Status.Token,
		inUse:   heartbeat.TokenSecret,
		onLease: lease.Annotations[fleet.AnnotationOfferedToken],
		period:  i.period,
		now:     time.Now(),
	})
}

func (i issuer) step(ctx context.Context, member *v1alpha1.MemberCluster, lease *coordinationv1.Lease, f facts) error {
	switch f.action() {
	case adopt:
		return i.record(ctx, member, f.recorded())
	case revoke:
		if err := i.deleteTokens(ctx, lease.Namespace, f.inUse, ""); err != nil {
			return err
		}
		return i.record(ctx, member, f.recorded())
	case reserve:
		return i.record(ctx, member, f.reserved())
	case offer:
		offered := offeredName(f.status)
		// This removes an earlier offer that the agent did not take.
		if err := i.deleteTokens(ctx, lease.Namespace, f.inUse, offered); err != nil {
			return err
		}
		if err := i.client.Create(ctx, fleet.NewTokenSecret(member.Name, offered)); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("creating the agent's next token: %w", err)
		}
		return i.show(ctx, lease, offered)
	case withdraw:
		return i.show(ctx, lease, "")
	}
	return nil
}

func (i issuer) record(ctx context.Context, member *v1alpha1.MemberCluster, status *v1alpha1.AgentToken) error {
	member.Status.Token = status
	err := i.client.Status().Update(ctx, member)
	// After a conflict, the event for the other write reconciles the member again.
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

// show patches the Lease, because an apply would count as a heartbeat.
func (i issuer) show(ctx context.Context, lease *coordinationv1.Lease, offered string) error {
	patch := client.MergeFrom(lease.DeepCopy())
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, fleet.AnnotationOfferedToken, offered)
	return i.client.Patch(ctx, lease, patch)
}

// deleteTokens deletes a namespace's tokens except for two, and so also those that the holder of a
// token has made. It deletes none unless inUse exists, because a heartbeat may be out of date.
func (i issuer) deleteTokens(ctx context.Context, namespace, inUse, offered string) error {
	tokens, err := i.listTokens(ctx, namespace)
	if err != nil {
		return fmt.Errorf("listing the agent's tokens: %w", fleet.Redact(err))
	}
	if !slices.ContainsFunc(tokens, func(token metav1.ObjectMeta) bool { return token.Name == inUse }) {
		return fmt.Errorf("the agent's heartbeat names the Secret %s/%s, which holds no token", namespace, inUse)
	}
	for _, token := range tokens {
		if token.Name == inUse || token.Name == offered {
			continue
		}
		err := i.client.Delete(ctx, &corev1.Secret{ObjectMeta: token}, client.Preconditions{UID: &token.UID})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("revoking the token %s/%s: %w", namespace, token.Name, fleet.Redact(err))
		}
		klog.FromContext(ctx).Info("Revoked an agent's token", "secret", klog.KObj(&token))
	}
	return nil
}

// listTokens returns the Secrets that hold a token, or are about to.
func (i issuer) listTokens(ctx context.Context, namespace string) ([]metav1.ObjectMeta, error) {
	var tokens []metav1.ObjectMeta
	next := ""
	for {
		var page corev1.SecretList
		if err := i.server.List(ctx, &page, client.InNamespace(namespace), client.Limit(secretsPerPage), client.Continue(next)); err != nil {
			return nil, err
		}
		for _, secret := range page.Items {
			hasTokenType := secret.Type == corev1.SecretTypeServiceAccountToken && secret.DeletionTimestamp == nil
			if hasTokenType || fleet.TokenIn(&secret) != "" {
				tokens = append(tokens, secret.ObjectMeta)
			}
		}
		next = page.Continue
		if next == "" {
			return tokens, nil
		}
	}
}
