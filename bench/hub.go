package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// A hub is a testbed on which the manager runs for a fleet.
type hub struct {
	*testbed
	manager *daemon
	// client does not go through the proxy.
	client client.Client
}

func startHub(ctx context.Context, tb *testbed) (h *hub, err error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(scheme), tb.installService(ctx, metav1.NamespaceDefault)); err != nil {
		return nil, err
	}
	h = &hub{testbed: tb}
	h.client, err = client.New(tb.plane.Config(), client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	h.manager, err = tb.startManager()
	if err != nil {
		return nil, err
	}
	return h, errors.Join(h.manager.awaitWatch(ctx, "subscriptions"), sleep(ctx, 3*time.Second))
}

func memberName(i int) string { return fmt.Sprintf("m%04d", i) }

// memberSetup returns what a members' API server needs: the records' namespace, and rights for the Subscriptions' account.
func memberSetup() [][]byte {
	const binding = `{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "tenant"},
		"roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
		"subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": %q}]}`
	return [][]byte{namespaceDocument(recordsNamespace), fmt.Appendf(nil, binding, recordsNamespace)}
}

// timeDelivery times Subscriptions, from their change until they say that so many members have applied it.
func (h *hub) timeDelivery(ctx context.Context, members int, subscriptions ...[]byte) (time.Duration, error) {
	return timed(func() error {
		if err := h.direct.Apply(ctx, subscriptions...); err != nil {
			return err
		}
		return h.poll(ctx, func(ctx context.Context) (bool, error) {
			applied, err := h.countApplied(ctx)
			return applied == members, err
		})
	})
}

// poll waits until done returns true or an error, or the manager ends.
func (h *hub) poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		select {
		case <-h.manager.Done():
			return false, h.manager.ended()
		default:
			return done(ctx)
		}
	})
}

func (h *hub) countApplied(ctx context.Context) (int, error) {
	var list v1alpha1.SubscriptionList
	if err := h.client.List(ctx, &list); err != nil {
		return 0, err
	}
	applied := 0
	for _, s := range list.Items {
		if stalled := meta.FindStatusCondition(s.Status.Conditions, v1alpha1.ConditionStalled); stalled != nil {
			return 0, fmt.Errorf("%s is stalled: %s", s.Name, stalled.Message)
		}
		if s.Status.ObservedGeneration == s.Generation {
			applied += int(s.Status.Members.Applied)
		}
	}
	return applied, nil
}
