package fleet

import (
	"reflect"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// fullSpec returns a spec in which every field of the first release is set.
func fullSpec(role v1alpha1.Role) v1alpha1.DeliverySpec {
	return v1alpha1.DeliverySpec{
		Subscription:       v1alpha1.Reference{Namespace: "team", Name: "shop"},
		Revision:           "main@sha1:abc",
		Input:              "input",
		Payload:            v1alpha1.Payload{Name: "payload-a", Parts: 2},
		Notes:              []string{"a note"},
		ServiceAccountName: "default",
		TargetNamespace:    "shop",
		Adopt:              true,
		Recreate:           true,
		Prune:              v1alpha1.PruneNever,
		HoldPrunes:         true,
		Suspend:            true,
		Remove:             v1alpha1.DeletionRelease,
		State:              &v1alpha1.DeliveryState{Epoch: 3, Role: role, Entries: 2, Rules: []v1alpha1.StateRule{{Path: "status.id"}}},
	}
}

// Members' records store these. If one changed, an upgrade would submit every order again.
func TestStoredOrderRevisionsStayTheSame(t *testing.T) {
	stateless := fullSpec("")
	stateless.State = nil
	for name, tc := range map[string]struct {
		spec v1alpha1.DeliverySpec
		want string
	}{
		"minimal":   {spec: v1alpha1.DeliverySpec{Revision: "r"}, want: "r #6833b2d66deb50a7"},
		"stateless": {spec: stateless, want: "main@sha1:abc #98205a33e25477c2"},
		"running":   {spec: fullSpec(v1alpha1.RoleRun), want: "main@sha1:abc #ab3108e3c9eb002c"},
		"held":      {spec: fullSpec(v1alpha1.RoleHold), want: "main@sha1:abc #3ce1646a2a5ea67f"},
	} {
		if got := OrderRevision(tc.spec); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

// shapesOrder says, for each field of DeliverySpec, whether a change submits the order again.
var shapesOrder = map[string]bool{
	"Revision":           true,
	"Payload.Name":       true,
	"ServiceAccountName": true,
	"TargetNamespace":    true,
	"Adopt":              true,
	"Recreate":           true,
	"Prune":              true,
	"Drift":              true,
	"Rollback":           true,
	"Share.Divided":      true,
	"Share.Workloads":    true,
	"Share.Vacate":       true,
	"State.Role":         true,
	"State.Rules":        true,

	"Subscription.Namespace": false,
	"Subscription.Name":      false,
	"Input":                  false,
	"Payload.Parts":          false,
	"Payload.Chart":          false,
	"RetryHooks":             false,
	"SkipHooks":              false,
	"Notes":                  false,
	"Feedback":               false,
	"HoldPrunes":             false,
	"Suspend":                false,
	"Remove":                 false,
	"State.Epoch":            false,
	"State.Entries":          false,
}

func TestEverySpecFieldIsClassified(t *testing.T) {
	spec := fullSpec(v1alpha1.RoleRun)
	spec.Payload.Chart = true
	spec.RetryHooks = true
	spec.SkipHooks = true
	spec.Feedback = []v1alpha1.FeedbackRule{{Name: "ready"}}
	spec.Rollback = true
	spec.Share = &v1alpha1.Share{Divided: true, Vacate: true, Workloads: []v1alpha1.WorkloadShare{{Replicas: 1}}}
	spec.Drift = v1alpha1.DriftReport
	before := OrderRevision(spec)
	forEachField("", reflect.ValueOf(&spec).Elem(), func(path string, field reflect.Value) {
		want, classified := shapesOrder[path]
		if !classified || field.IsZero() {
			t.Errorf("add %s to shapesOrder, set it in this test, and clear it in otherFields if it does not shape the order", path)
			return
		}
		original := reflect.ValueOf(field.Interface())
		field.SetZero()
		if got := OrderRevision(spec) != before; got != want {
			t.Errorf("%s: a change submits the order again: %t, want %t", path, got, want)
		}
		field.Set(original)
	})
}

// forEachField calls visit for the fields of a struct, and looks into those that are structs.
func forEachField(prefix string, value reflect.Value, visit func(path string, field reflect.Value)) {
	for i := range value.NumField() {
		path := prefix + value.Type().Field(i).Name
		field := value.Field(i)
		if inner := reflect.Indirect(field); inner.Kind() == reflect.Struct {
			forEachField(path+".", inner, visit)
		} else {
			visit(path, field)
		}
	}
}
