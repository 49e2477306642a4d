package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// OrderRevision returns the revision under which the member records a Delivery's order:
// the source's revision, and a digest of all else that shapes the order. The order is
// submitted again whenever this changes.
//
// Records store the result, so it must stay the same for an existing Delivery.
func OrderRevision(spec v1alpha1.DeliverySpec) string {
	parts := []any{spec.Payload.Name, spec.ServiceAccountName, spec.TargetNamespace, spec.Adopt, spec.Recreate, spec.Prune}
	if spec.State != nil {
		parts = append(parts, spec.State.Rules, spec.State.Role == v1alpha1.RoleRun)
	}
	if rest := otherFields(spec); !reflect.ValueOf(rest).IsZero() {
		parts = append(parts, rest)
	}
	data, _ := json.Marshal(parts) // The spec was decoded from JSON.
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%s #%x", spec.Revision, sum[:8])
}

// SourceRevision returns the source's revision in a text that begins with an OrderRevision.
func SourceRevision(recorded string) string {
	revision, _, _ := strings.Cut(recorded, " #")
	return revision
}

// otherFields clears the fields that OrderRevision names, and those that do not shape the
// order. A field that is added to the API is left, so it counts as soon as it is set.
func otherFields(spec v1alpha1.DeliverySpec) v1alpha1.DeliverySpec {
	// OrderRevision names these.
	spec.Revision = ""
	spec.Payload.Name = ""
	spec.ServiceAccountName = ""
	spec.TargetNamespace = ""
	spec.Adopt = false
	spec.Recreate = false
	spec.Prune = ""

	// These do not shape the order.
	spec.Subscription = v1alpha1.Reference{}
	spec.Input = ""
	spec.Payload.Parts = 0
	spec.Payload.Chart = false
	spec.Notes = nil
	spec.Feedback = nil
	spec.RetryHooks = false
	spec.SkipHooks = false
	spec.HoldPrunes = false
	spec.Suspend = false
	spec.Remove = ""

	if spec.State != nil {
		spec.State = otherStateFields(*spec.State)
	}
	return spec
}

// otherStateFields is otherFields for spec.state. It returns nil if nothing is left.
func otherStateFields(state v1alpha1.DeliveryState) *v1alpha1.DeliveryState {
	// OrderRevision names these.
	state.Rules = nil
	state.Role = ""

	// These do not shape the order.
	state.Epoch = 0
	state.Entries = 0

	if reflect.ValueOf(state).IsZero() {
		return nil
	}
	return &state
}
