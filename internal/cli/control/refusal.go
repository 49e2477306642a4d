package control

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// explainRefusal adds to a refused rollback the cause, which only an Event has. It adds
// nothing if the caller may not list Events.
func (c Client) explainRefusal(ctx context.Context, request Request) Progress {
	var events corev1.EventList
	about := client.MatchingFields{"involvedObject.uid": string(request.uid), "reason": v1alpha1.ReasonRollbackFailed}
	if err := c.API.List(ctx, &events, client.InNamespace(request.key.Namespace), about); err != nil {
		return refused
	}
	var newest time.Time
	explained := refused
	for _, event := range events.Items {
		if event.EventTime.After(newest) {
			newest = event.EventTime.Time
			explained.Message = refused.Message + ": " + event.Message
		}
	}
	return explained
}
