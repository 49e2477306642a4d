// Package share finds the workloads among a Subscription's templates, and puts a member's
// share of their replicas into them. It does no I/O.
package share

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/kube/objpath"
	"github.com/tplsync/tplsync/pkg/extension"
)

const (
	// maxWorkloads is the limit of a Delivery's field.
	maxWorkloads = 1000
	// maxReplicas bounds the work of dividing one workload.
	maxReplicas = 100_000
)

var (
	builtinPaths = fleet.ScalePaths{
		{Group: "apps", Kind: "Deployment"}: ".spec.replicas",
		{Group: "apps", Kind: "ReplicaSet"}: ".spec.replicas",
		{Kind: "ReplicationController"}:     ".spec.replicas",
		mark.StatefulSet:                    ".spec.replicas",
	}
)

// Name identifies a workload on every member.
type Name struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// NameOf returns the workload that a share is of.
func NameOf(share v1alpha1.WorkloadShare) Name {
	return Name{Group: share.Group, Kind: share.Kind, Namespace: share.Namespace, Name: share.Name}
}

func (n Name) String() string { return n.Kind + " " + n.Namespace + "/" + n.Name }

// Workload is an object whose replicas can be divided.
type Workload struct {
	Name
	// Total is the number of replicas in its template.
	Total int32 `json:"total"`
	// Requests are those of one replica.
	Requests Requests `json:"requests,omitzero"`
}

// Templates are the objects of one order.
type Templates struct {
	Objects []*unstructured.Unstructured
	// Namespace is that of the objects that name none.
	Namespace string
	// ScalePaths has the custom kinds that the members can scale. Those that Objects define are added.
	ScalePaths fleet.ScalePaths
}

// Workloads returns the workloads, and notes on those that set no replicas and so are not divided.
// It fails if something else would decide a workload's replicas.
func (t Templates) Workloads() (workloads []Workload, notes []string, _ error) {
	paths := t.paths()
	autoscalers := t.autoscalers()
	for _, object := range t.Objects {
		path, isScalable := pathOf(object, paths)
		if !isScalable {
			continue
		}
		name := t.nameOf(object)
		total, isSet, err := replicasOf(object, path)
		if err != nil {
			return nil, nil, cannotDivide(name, err.Error())
		}
		if !isSet {
			notes = append(notes, fmt.Sprintf("%s is not divided, because it does not set %s", name, path))
			continue
		}
		if obstacle := cmp.Or(autoscalers[name], ignoresReplicas(object, path)); obstacle != "" {
			return nil, nil, cannotDivide(name, obstacle)
		}
		workloads = append(workloads, Workload{Name: name, Total: total, Requests: requestsOf(object)})
	}
	if len(workloads) > maxWorkloads {
		return nil, nil, failure.Terminalf(v1alpha1.ReasonDivisionFailed, "there are %d workloads, and at most %d can be divided", len(workloads), maxWorkloads)
	}
	return workloads, notes, nil
}

func cannotDivide(name Name, why string) error {
	return failure.Terminalf(v1alpha1.ReasonDivisionFailed, "%s cannot be divided: %s", name, why)
}

// CustomKinds returns the kinds among the objects that only a member's discovery can tell about.
func (t Templates) CustomKinds() []schema.GroupKind {
	defined := t.definedKinds()
	var kinds []schema.GroupKind
	for _, object := range t.Objects {
		kind := object.GroupVersionKind().GroupKind()
		_, isDefined := defined[kind]
		if !mark.Builtin(kind.Group) && !isDefined && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (t Templates) nameOf(object *unstructured.Unstructured) Name {
	kind := object.GroupVersionKind()
	return Name{Group: kind.Group, Kind: kind.Kind, Namespace: cmp.Or(object.GetNamespace(), t.Namespace), Name: object.GetName()}
}

func (t Templates) paths() fleet.ScalePaths {
	paths := fleet.ScalePaths{}
	maps.Copy(paths, t.ScalePaths)
	maps.Copy(paths, t.definedKinds())
	maps.Copy(paths, builtinPaths)
	return paths
}

// definedKinds has the kind of each CRD among the objects. Its path is "" if it has no scale subresource.
func (t Templates) definedKinds() fleet.ScalePaths {
	defined := fleet.ScalePaths{}
	for _, object := range t.Objects {
		if object.GroupVersionKind().GroupKind() != mark.CRD {
			continue
		}
		var kind schema.GroupKind
		kind.Group, _, _ = unstructured.NestedString(object.Object, "spec", "group")
		kind.Kind, _, _ = unstructured.NestedString(object.Object, "spec", "names", "kind")
		defined[kind] = ""
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "versions")
		versions, _ := field.([]any)
		for _, item := range versions {
			version, _ := item.(map[string]any)
			path, _, _ := unstructured.NestedString(version, "subresources", "scale", "specReplicasPath")
			defined[kind] = cmp.Or(defined[kind], path)
		}
	}
	return defined
}

// pathOf returns the field that has an object's replicas. A hook is no workload, since it runs on each member.
func pathOf(object *unstructured.Unstructured, paths fleet.ScalePaths) (objpath.Path, bool) {
	text := paths[object.GroupVersionKind().GroupKind()]
	if text == "" || mark.IsHook(object.GetAnnotations()) {
		return nil, false
	}
	path, err := objpath.Parse(text)
	return path, err == nil
}

// replicasOf knows that the built-in kinds have one replica by default.
func replicasOf(object *unstructured.Unstructured, path objpath.Path) (replicas int32, isSet bool, _ error) {
	value, _ := path.Get(object.Object)
	if value == nil {
		_, isBuiltin := builtinPaths[object.GroupVersionKind().GroupKind()]
		return 1, isBuiltin, nil
	}
	number, isNumber := value.(int64)
	if !isNumber || number < 0 || number > maxReplicas {
		return 0, false, fmt.Errorf("%s must be a whole number from 0 to %d", path, maxReplicas)
	}
	return int32(number), true, nil
}

// autoscalers says, for each workload that an object targets, which object that is.
func (t Templates) autoscalers() map[Name]string {
	found := map[Name]string{}
	for _, object := range t.Objects {
		if target, isAutoscaler := t.targetOf(object); isAutoscaler {
			found[target] = fmt.Sprintf("%s %s would scale it on each member; remove that, or placement.replicas", object.GetKind(), object.GetName())
		}
	}
	return found
}

// targetOf returns the workload of a HorizontalPodAutoscaler, or of KEDA's ScaledObject.
func (t Templates) targetOf(object *unstructured.Unstructured) (Name, bool) {
	kind := object.GroupVersionKind().GroupKind()
	if kind != mark.Autoscaler && kind != (schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}) {
		return Name{}, false
	}
	field := func(name string) string {
		value, _, _ := unstructured.NestedString(object.Object, "spec", "scaleTargetRef", name)
		return value
	}
	return TargetName(field("apiVersion"), field("kind"), t.nameOf(object).Namespace, field("name")), true
}

// TargetName returns the workload that an autoscaler's scaleTargetRef names. It is a Deployment by default.
func TargetName(apiVersion, kind, namespace, name string) Name {
	target := schema.FromAPIVersionAndKind(cmp.Or(apiVersion, "apps/v1"), cmp.Or(kind, "Deployment"))
	return Name{Group: target.Group, Kind: target.Kind, Namespace: namespace, Name: name}
}

// ignoresReplicas says why a change of an object's replicas would not be applied, or returns "".
func ignoresReplicas(object *unstructured.Unstructured, replicas objpath.Path) string {
	if mark.Mode(object.GetLabels(), object.GetAnnotations()) == "create-only" {
		return "its mode is create-only"
	}
	ignored, _ := objpath.ParseList(object.GetAnnotations()[extension.AnnotationIgnore]) // The engine reports a bad path.
	for _, path := range ignored {
		if len(path) <= len(replicas) && replicas[:len(path)].String() == path.String() {
			return fmt.Sprintf("%s is ignored", path)
		}
	}
	return ""
}
