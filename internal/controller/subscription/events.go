package subscription

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// eventWriter records Events about Subscriptions. Unlike client-go's recorder it
// writes before it returns, because an Event may be all that is left of a Subscription.
type eventWriter struct {
	client           client.Writer
	managerNamespace string
}

// warn logs its own failure.
func (w eventWriter) warn(ctx context.Context, sub *v1alpha1.Subscription, reason, note string) {
	w.create(ctx, newWarning(sub, reason, note))
}

// inform is warn for a Normal Event.
func (w eventWriter) inform(ctx context.Context, sub *v1alpha1.Subscription, reason, note string) {
	event := newWarning(sub, reason, note)
	event.Type = corev1.EventTypeNormal
	w.create(ctx, event)
}

func (w eventWriter) create(ctx context.Context, event *eventsv1.Event) {
	err := w.client.Create(ctx, event)
	if err != nil && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		klog.FromContext(ctx).Error(err, "Cannot record an Event")
	}
}

// warnLast records a deleted Subscription's last Event. If its namespace takes no new
// Event, being deleted or out of quota, the Event goes to the manager's namespace.
func (w eventWriter) warnLast(ctx context.Context, sub *v1alpha1.Subscription, reason, note string) error {
	event := newWarning(sub, reason, note)
	err := w.client.Create(ctx, event)
	if !apierrors.IsForbidden(err) {
		return err
	}
	event.Namespace = w.managerNamespace
	return w.client.Create(ctx, event)
}

// announceRelease says in the log and in an Event that a Subscription's objects stay.
func (w eventWriter) announceRelease(ctx context.Context, sub *v1alpha1.Subscription, message string) {
	klog.FromContext(ctx).Info(message)
	if err := w.warnLast(ctx, sub, v1alpha1.ReasonReleased, message); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot record an Event")
	}
}

func newWarning(sub *v1alpha1.Subscription, reason, note string) *eventsv1.Event {
	return &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: sub.Namespace, GenerateName: sub.Name + "-"},
		Regarding: corev1.ObjectReference{
			APIVersion: subscriptionKind.GroupVersion().String(),
			Kind:       subscriptionKind.Kind,
			Namespace:  sub.Namespace,
			Name:       sub.Name,
			UID:        sub.UID,
		},
		Type:                corev1.EventTypeWarning,
		Action:              "Reconcile",
		Reason:              reason,
		Note:                status.Clip(note),
		EventTime:           metav1.NowMicro(),
		ReportingController: "tplsync.io/manager",
		ReportingInstance:   "manager",
	}
}
