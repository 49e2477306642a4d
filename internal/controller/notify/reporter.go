package notify

import (
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/internal/controller/metrics"
	"github.com/tplsync/tplsync/internal/controller/notify/receiver"
	"github.com/tplsync/tplsync/internal/status"
)

const reasonDelayed = "NoticeDelayed"

// reporter makes the fate of each message visible. It names a receiver by its Secret. No method blocks.
type reporter struct {
	events events.EventRecorder
	log    logr.Logger
}

func (reporter) delivered(d delivery) {
	metrics.Notices.WithLabelValues(string(d.to.Type), metrics.NoticeDelivered).Inc()
}

func (r reporter) delayed(d delivery, cause error) {
	r.warn(d, reasonDelayed, "is delayed, and will be tried again", cause)
}

func (r reporter) failed(d delivery, cause error) {
	metrics.Notices.WithLabelValues(string(d.to.Type), metrics.NoticeFailed).Inc()
	r.log.Error(cause, "A notice was not delivered", "subscription", klog.KObj(d.sub), "type", d.to.Type, "secret", d.to.SecretRef.Name)
	r.warn(d, receiver.ReasonFailed, "was not delivered", cause)
}

func (r reporter) warn(d delivery, reason, outcome string, cause error) {
	// The recorder merges Events that differ only in their notes. The Secret keeps those of two receivers apart.
	secret := &corev1.ObjectReference{APIVersion: "v1", Kind: "Secret", Namespace: d.sub.Namespace, Name: d.to.SecretRef.Name}
	note := fmt.Sprintf("A notice for the %s receiver in the Secret %s %s: %v", d.to.Type, secret.Name, outcome, cause)
	r.events.Eventf(d.sub, secret, corev1.EventTypeWarning, reason, "Notify", "%s", status.Clip(note))
}
