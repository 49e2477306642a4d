package subscription

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

var subscriptionKind = v1alpha1.GroupVersion.WithKind("Subscription")

func (r *reconciler) writeFinalizer(ctx context.Context, sub *v1alpha1.Subscription, t *tracker, edit func(client.Object, string) bool) error {
	edited := &metav1.PartialObjectMetadata{ObjectMeta: *sub.ObjectMeta.DeepCopy()}
	edit(edited, v1alpha1.FinalizerPurge)
	return patchField(sub, t, "/metadata/finalizers", edited.Finalizers, func(answer client.Object, patch client.Patch) error {
		return r.client.Patch(ctx, answer, patch)
	})
}

// writeStatus replaces the written status, and that of sub, if next differs. It then announces what has happened.
func (r *reconciler) writeStatus(ctx context.Context, sub *v1alpha1.Subscription, t *tracker, written, next v1alpha1.SubscriptionStatus) error {
	r.addMonitoring(sub, t, written, &next)
	if equality.Semantic.DeepEqual(next, written) {
		t.findings = nil
		return nil
	}
	err := patchField(sub, t, "/status", next, func(answer client.Object, patch client.Patch) error {
		return r.client.Status().Patch(ctx, answer, patch)
	})
	if err != nil {
		return err
	}
	t.findings = nil
	sub.Status = next
	r.history.statusWritten(ctx, sub, written, next)
	r.warnIfStalled(ctx, sub, written)
	r.announceMove(ctx, sub, written)
	return nil
}

// announceMove records an Event if a share has begun to move.
func (r *reconciler) announceMove(ctx context.Context, sub *v1alpha1.Subscription, earlier v1alpha1.SubscriptionStatus) {
	move := sub.Status.LastMove
	switch {
	case move == nil || equality.Semantic.DeepEqual(move, earlier.LastMove):
	case move.Reason == v1alpha1.ReasonFailover:
		r.events.warn(ctx, sub, move.Reason, "Moving "+move.Message)
	default:
		r.events.inform(ctx, sub, move.Reason, "Moving "+move.Message)
	}
}

// warnIfStalled records an Event if a Subscription is stalled for a new reason.
func (r *reconciler) warnIfStalled(ctx context.Context, sub *v1alpha1.Subscription, earlier v1alpha1.SubscriptionStatus) {
	stalled := meta.FindStatusCondition(sub.Status.Conditions, v1alpha1.ConditionStalled)
	if stalled == nil {
		return
	}
	before := meta.FindStatusCondition(earlier.Conditions, v1alpha1.ConditionStalled)
	if before == nil || before.Reason != stalled.Reason {
		r.events.warn(ctx, sub, stalled.Reason, stalled.Message)
	}
}

// patchField sets one field, provided that the Subscription is still at sub's version. It
// sends only that field and asks for only the metadata back, since inline objects can be large.
func patchField[T any](sub *v1alpha1.Subscription, t *tracker, path string, value T, send func(client.Object, client.Patch) error) error {
	patch, err := json.Marshal([]map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": sub.ResourceVersion},
		{"op": "add", "path": path, "value": value},
	})
	if err != nil {
		return err
	}
	answer := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: sub.Namespace, Name: sub.Name}}
	answer.SetGroupVersionKind(subscriptionKind)
	if err := send(answer, client.RawPatch(types.JSONPatchType, patch)); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if answer.ResourceVersion != sub.ResourceVersion {
		t.overwritten = sub.ResourceVersion
		sub.ResourceVersion = answer.ResourceVersion
	}
	return nil
}
