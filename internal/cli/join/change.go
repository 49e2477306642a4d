package join

import (
	"context"
	"fmt"
	"path"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/pkg/report"
)

// fieldOwner is not the engine's, so that neither removes the other's fields from a namespace that both write.
const fieldOwner = client.FieldOwner("tplsync-join")

// The values of Change.Cluster.
const (
	onHub    = "hub"
	onMember = "member"
)

// Change says what became of one object.
type Change struct {
	Cluster    string        `json:"cluster"`
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Namespace  string        `json:"namespace"`
	Name       string        `json:"name"`
	Action     report.Action `json:"action"`
}

func (c Change) String() string {
	return fmt.Sprintf("%s %s %s on the %s", c.Action, c.Kind, path.Join(c.Namespace, c.Name), c.Cluster)
}

func changeOf(cluster string, kind schema.GroupVersionKind, object client.Object, action report.Action) Change {
	return Change{
		Cluster:    cluster,
		APIVersion: kind.GroupVersion().String(),
		Kind:       kind.Kind,
		Namespace:  object.GetNamespace(),
		Name:       object.GetName(),
		Action:     action,
	}
}

// failed names the object of a write. It leaves out what the server says about a Secret's content.
func failed(cluster, kind string, object client.Object, err error) error {
	if kind == "Secret" {
		err = fleet.Redact(err)
	}
	return fmt.Errorf("on the %s: %s %s: %w", cluster, kind, path.Join(object.GetNamespace(), object.GetName()), err)
}

// apply writes an object only if that would change it.
func apply(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) (report.Action, error) {
	action, err := planApply(ctx, cluster, object)
	if err != nil || action == report.Unchanged {
		return action, err
	}
	return action, cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), fieldOwner, client.ForceOwnership)
}

// planApply finds out with a dry run what applying an object would do.
func planApply(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) (report.Action, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(object.GroupVersionKind())
	getErr := cluster.Get(ctx, client.ObjectKeyFromObject(object), live)
	if client.IgnoreNotFound(getErr) != nil {
		return "", getErr
	}
	planned := object.DeepCopy()
	if err := cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(planned), fieldOwner, client.ForceOwnership, client.DryRunAll); err != nil {
		return "", err
	}
	if apierrors.IsNotFound(getErr) {
		return report.Created, nil
	}
	live.SetManagedFields(nil)
	planned.SetManagedFields(nil)
	if reflect.DeepEqual(live.Object, planned.Object) {
		return report.Unchanged, nil
	}
	return report.Updated, nil
}
