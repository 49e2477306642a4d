package delivery

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/statesync"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

const (
	// prerequisitesRevision is recorded for an order that has only what the saved objects need in order to exist.
	prerequisitesRevision = "prerequisites"
	// placeholderName is a ConfigMap for which the synchronizer creates the target namespace. The whole order prunes it.
	placeholderName = "tplsync-restoring"
)

// restoreError is why an order waits for saved objects. It is retried like a chart's failure.
type restoreError struct{ error }

func (e restoreError) Unwrap() error { return e.error }

// hasOrder reports whether a host's record has an order, and not only its prerequisites.
func hasOrder(host report.Status) bool {
	record, exists := status.Source(host)
	return exists && record.Revision != prerequisitesRevision
}

// recreateFirst restores the objects that controllers had created, before a member's first order.
// Whatever would create them again is in that order, so it finds them in place.
func (a *applier) recreateFirst(ctx context.Context, d *v1alpha1.Delivery, order *synchronizer.Order) error {
	coversCreated := func(rule v1alpha1.StateRule) bool { return rule.Scope == v1alpha1.StateScopeNamespace }
	if d.Spec.State == nil || !slices.ContainsFunc(d.Spec.State.Rules, coversCreated) {
		return nil
	}
	if order.Hooks.Operation == "" {
		order.Hooks.Operation = synchronizer.OperationInstall // The prerequisites would make it an upgrade.
	}
	result := a.state.Recreate(ctx, d, order.Templates)
	// The server reports a missing namespace only for a kind that it serves.
	for _, missing := range []error{statesync.ErrNoKind, statesync.ErrNoNamespace} {
		if !errors.Is(result.Err, missing) {
			continue
		}
		first := prerequisites(*order, errors.Is(missing, statesync.ErrNoNamespace))
		if len(first.Templates) == 0 {
			continue
		}
		if _, err := a.driver.engine.Submit(ctx, first); err != nil {
			return restoreError{error: failure.Stalledf(v1alpha1.ReasonStateFailed, "applying what the saved objects need: %w", err)}
		}
		result = a.state.Recreate(ctx, d, order.Templates)
	}
	switch {
	case result.NotReady.Stalled:
		return restoreError{error: failure.Stalledf(v1alpha1.ReasonStateFailed, "%s", result.NotReady.Message)}
	case !result.NotReady.IsZero():
		return connectionError{error: errors.New(result.NotReady.Message)}
	}
	return nil
}

// prerequisites returns an order of the CRDs and the target namespace, which start no controller.
func prerequisites(order synchronizer.Order, needsNamespace bool) synchronizer.Order {
	var templates []client.Object
	for _, template := range order.Templates {
		kind := template.GetObjectKind().GroupVersionKind().GroupKind()
		isTarget := kind == mark.Namespace && template.GetName() == order.Namespace
		if (isTarget || kind == mark.CRD) && !mark.IsHook(template.GetAnnotations()) {
			templates = append(templates, template)
			needsNamespace = needsNamespace && !isTarget
		}
	}
	if needsNamespace {
		templates = append(templates, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": placeholderName},
		}})
	}
	return synchronizer.Order{
		Host:           order.Host,
		Namespace:      order.Namespace,
		ServiceAccount: order.ServiceAccount,
		Adopt:          order.Adopt,
		Secrets:        order.Secrets,
		Revision:       prerequisitesRevision,
		Templates:      templates,
		Prune:          synchronizer.PruneNever,
		Hooks:          synchronizer.HookOptions{Operation: synchronizer.OperationNone},
	}
}

// loadRelease returns the host's release of a chart. Its prerequisites do not count as an install.
func (h *hostDriver) loadRelease(ctx context.Context) (release.Stored, error) {
	stored, err := release.Load(ctx, h.engine, h.host)
	if err != nil {
		return release.Stored{}, err
	}
	host, err := h.engine.Status(ctx, h.host)
	stored.Installed = stored.Installed && hasOrder(host)
	return stored, err
}
