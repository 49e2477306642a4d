package share

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// Apply returns the templates of the member that has a share, and notes on what else it has changed.
// The objects that it is given stay as they are.
func (t Templates) Apply(share v1alpha1.Share) (objects []*unstructured.Unstructured, notes []string, _ error) {
	if share.Vacate {
		return claimsOf(t.Objects), nil, nil
	}
	objects = slices.Clone(t.Objects)
	if share.Divided {
		var err error
		objects, notes, err = t.divide(share.Workloads)
		if err != nil {
			return nil, nil, err
		}
	}
	for i, object := range objects {
		if deletesClaims(object) {
			objects[i] = withRetainedClaims(object)
			notes = append(notes, fmt.Sprintf("%s retains its claims despite its persistentVolumeClaimRetentionPolicy, or a move would delete them", t.nameOf(object)))
		}
	}
	return objects, notes, nil
}

// divide refuses a workload that has no share, since each member would run all of its replicas.
func (t Templates) divide(shares []v1alpha1.WorkloadShare) (objects []*unstructured.Unstructured, notes []string, _ error) {
	workloads, _, err := t.Workloads()
	if err != nil {
		return nil, nil, err
	}
	replicas := map[Name]int32{}
	for _, workload := range workloads {
		i := slices.IndexFunc(shares, func(share v1alpha1.WorkloadShare) bool { return NameOf(share) == workload.Name })
		if i < 0 {
			return nil, nil, failure.Terminalf(v1alpha1.ReasonDivisionFailed,
				"the hub has not divided %s; a divided workload must have the same name on every member, and must not depend on lookup", workload.Name)
		}
		replicas[workload.Name] = shares[i].Replicas
		if workload.Total != shares[i].Total {
			notes = append(notes, fmt.Sprintf("%s has %d replicas in this member's objects, but runs its share of %d", workload.Name, workload.Total, shares[i].Total))
		}
	}

	paths := t.paths()
	for _, object := range t.Objects {
		path, isScalable := pathOf(object, paths)
		if count, isDivided := replicas[t.nameOf(object)]; isScalable && isDivided {
			object = object.DeepCopy()
			path.Set(object.Object, int64(count))
		}
		objects = append(objects, object)
	}
	return objects, notes, nil
}

// claimsOf returns what a member keeps when its share has moved: the claims and the volumes, and
// the Namespaces if there are any such, or if a StatefulSet has made some.
func claimsOf(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	hasData := slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool { return isData(object) || makesClaims(object) })
	var kept []*unstructured.Unstructured
	for _, object := range objects {
		isNamespace := object.GroupVersionKind().GroupKind() == mark.Namespace && !mark.IsHook(object.GetAnnotations())
		switch {
		case isData(object) || isNamespace && hasData:
			kept = append(kept, object)
		case deletesClaims(object) && !mark.IsHook(object.GetAnnotations()):
			// Its claims may still name it as their owner, so it stays without replicas.
			stopped := withRetainedClaims(object)
			_ = unstructured.SetNestedField(stopped.Object, int64(0), "spec", "replicas") // It has a spec.
			kept = append(kept, stopped)
		}
	}
	return kept
}

func isData(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind().GroupKind()
	return (kind == mark.VolumeClaim || kind == mark.Volume) && !mark.IsHook(object.GetAnnotations())
}

func makesClaims(object *unstructured.Unstructured) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "volumeClaimTemplates")
	templates, _ := field.([]any)
	return object.GroupVersionKind().GroupKind() == mark.StatefulSet && len(templates) > 0
}

var retentionPolicy = []string{"spec", "persistentVolumeClaimRetentionPolicy"}

// deletesClaims reports whether a StatefulSet's controller deletes its claims when it is scaled down or deleted.
func deletesClaims(object *unstructured.Unstructured) bool {
	policy, _, _ := unstructured.NestedStringMap(object.Object, retentionPolicy...)
	return makesClaims(object) && (policy["whenScaled"] == "Delete" || policy["whenDeleted"] == "Delete")
}

func withRetainedClaims(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	retain := map[string]string{"whenScaled": "Retain", "whenDeleted": "Retain"}
	_ = unstructured.SetNestedStringMap(object.Object, retain, retentionPolicy...) // The field is there.
	return object
}
