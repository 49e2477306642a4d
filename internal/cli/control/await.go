package control

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// reconnectDelay is the pause between a watch that has ended and the next.
const reconnectDelay = time.Second

var deleted = Progress{State: Failed, Message: "it has been deleted"}

// Await watches a Subscription until the request has a final state, and calls report at
// each step before that. If ctx ends first, it returns the last step and the cause.
// It outlasts an outage of the API server.
func (c Client) Await(ctx context.Context, request Request, report func(Progress)) (Progress, error) {
	w := &waiter{api: c.API, request: request, report: report, last: unanswered}
	err := wait.PollUntilContextCancel(ctx, reconnectDelay, true, func(ctx context.Context) (done bool, err error) {
		err = w.watch(ctx)
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return false, fmt.Errorf("cannot wait for the outcome: %w", err)
		}
		if err != nil && ctx.Err() == nil {
			w.note(Progress{State: Waiting, Message: "cannot watch the Subscription: " + err.Error()})
		}
		return w.last.State.IsFinal(), nil
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return w.last, err
}

// waiter follows one request.
type waiter struct {
	api     client.WithWatch
	request Request
	report  func(Progress)
	last    Progress
}

// watch returns when the state is final, or the watch has ended.
func (w *waiter) watch(ctx context.Context) error {
	inNamespace := client.InNamespace(w.request.key.Namespace)
	named := client.MatchingFields{"metadata.name": w.request.key.Name}
	var list v1alpha1.SubscriptionList
	if err := w.api.List(ctx, &list, inNamespace, named); err != nil {
		return err
	}
	if len(list.Items) == 0 {
		w.note(deleted)
		return nil
	}
	w.observe(&list.Items[0])
	if w.last.State.IsFinal() {
		return nil
	}

	sinceList := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
	watcher, err := w.api.Watch(ctx, &v1alpha1.SubscriptionList{}, sinceList, inNamespace, named)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		sub, isSubscription := event.Object.(*v1alpha1.Subscription)
		if !isSubscription || event.Type == watch.Deleted {
			return nil // The next list tells what has happened.
		}
		w.observe(sub)
		if w.last.State.IsFinal() {
			return nil
		}
	}
	return nil
}

func (w *waiter) observe(sub *v1alpha1.Subscription) {
	if sub.UID != w.request.uid {
		w.note(deleted)
		return
	}
	w.note(w.request.goal(sub))
}

func (w *waiter) note(progress Progress) {
	if progress != w.last && !progress.State.IsFinal() {
		w.report(progress)
	}
	w.last = progress
}
