package delivery

import (
	"context"
	"fmt"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/share"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// applyShare returns the templates with the member's share of the replicas, and sets the options of order that go with it.
func (a *applier) applyShare(ctx context.Context, d *v1alpha1.Delivery, output stages.Output, order *synchronizer.Order) (stages.Output, error) {
	assigned := *d.Spec.Share
	templates := share.Templates{Objects: output.Templates, Namespace: d.Spec.TargetNamespace}
	var autoscaled []string
	switch {
	case assigned.Vacate:
		// The other objects have moved, and have not left the source, so the prune policy is not about them.
		order.Prune = synchronizer.PruneDespiteFailures
		order.Hooks = synchronizer.HookOptions{Change: "vacate", Operation: synchronizer.OperationVacate}
	case assigned.Divided:
		if order.Hooks.Change == "" {
			order.Hooks.Change = state.ChangeOf(output.Templates) // Another share must run no hook.
		}
		var err error
		templates.ScalePaths, err = a.scalePaths(ctx, templates.CustomKinds())
		if err != nil {
			return stages.Output{}, connectionError{error: err}
		}
		autoscaled, err = a.findAutoscalers(ctx, d)
		if err != nil {
			return stages.Output{}, connectionError{error: err}
		}
	}

	objects, notes, err := templates.Apply(assigned)
	if err != nil {
		return stages.Output{}, newRenderError(err)
	}
	output.Templates = objects
	output.Notes = slices.Concat(autoscaled, notes, output.Notes)
	return output, nil
}

// findAutoscalers returns a note for each autoscaler on the member that targets a divided
// workload. The engine leaves such a workload's replicas to the autoscaler.
func (a *applier) findAutoscalers(ctx context.Context, d *v1alpha1.Delivery) ([]string, error) {
	client, err := autoscalingclient.NewForConfig(a.charts.accountConfig(d))
	if err != nil {
		return nil, err
	}
	workloads := sets.New[share.Name]()
	namespaces := sets.New[string]()
	for _, workload := range d.Spec.Share.Workloads {
		workloads.Insert(share.NameOf(workload))
		namespaces.Insert(workload.Namespace)
	}

	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var notes []string
	for _, namespace := range sets.List(namespaces) {
		list, err := client.HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsForbidden(err) {
			continue // The account need not have that right.
		}
		if err != nil {
			return nil, fmt.Errorf("listing the autoscalers: %w", err)
		}
		for _, autoscaler := range list.Items {
			if target := targetOf(autoscaler); workloads.Has(target) {
				notes = append(notes, fmt.Sprintf("HorizontalPodAutoscaler %s scales %s, which therefore may not run its share", autoscaler.Name, target))
			}
		}
	}
	return notes, nil
}

func targetOf(autoscaler autoscalingv1.HorizontalPodAutoscaler) share.Name {
	target := autoscaler.Spec.ScaleTargetRef
	return share.TargetName(target.APIVersion, target.Kind, autoscaler.Namespace, target.Name)
}
