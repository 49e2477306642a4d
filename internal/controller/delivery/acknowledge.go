package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

const acknowledgeTimeout = 30 * time.Second

// acknowledger writes the status of one Delivery.
type acknowledger struct {
	hub client.Client
	// replacedVersion is the resourceVersion that the last write replaced. Until the watch
	// brings a newer one, another write could only conflict.
	replacedVersion string
}

func (a *acknowledger) invalidateCache() { a.replacedVersion = "" }

// write stores a status if it differs, and only onto the version of the Delivery that it describes.
func (a *acknowledger) write(ctx context.Context, d *v1alpha1.Delivery, desired v1alpha1.DeliveryStatus) error {
	if d.ResourceVersion == a.replacedVersion || equality.Semantic.DeepEqual(desired, d.Status) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, acknowledgeTimeout)
	defer cancel()
	updated := &v1alpha1.Delivery{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, UID: d.UID, ResourceVersion: d.ResourceVersion},
		Spec:       *d.Spec.DeepCopy(),
		Status:     desired,
	}
	err := a.hub.Status().Update(ctx, updated)
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		// The Delivery has changed, and the watch will report that.
	case err != nil:
		return fmt.Errorf("acknowledging: %w", err)
	case updated.ResourceVersion != d.ResourceVersion:
		a.replacedVersion = d.ResourceVersion
	}
	return nil
}

// acknowledgement returns the status that a Delivery should have. It is pure, except that a
// condition which changes gets the current time.
func acknowledgement(d *v1alpha1.Delivery, p progress) v1alpha1.DeliveryStatus {
	result := *d.Status.DeepCopy()
	result.ObservedGeneration = d.Generation
	result.Counts = status.Count(p.host.Objects)
	result.Feedback = p.feedback
	failures := slices.Concat(p.state.Failures, status.Failures(p.host.Objects))
	result.Failures = failures[:min(len(failures), status.MaxListed)]
	_, notes := splitNotes(p.record().Revision)
	result.Warnings = status.Bounded(slices.Concat(notes, p.state.Warnings, status.Warnings(p.host.Objects)), status.MaxListed)

	notApplied, notHealthy := readiness(d, p)
	if d.Spec.Remove == "" && p.notReceived.IsZero() {
		result.ReceivedRevision = d.Spec.Revision
		if notApplied.IsZero() {
			result.AppliedRevision = d.Spec.Revision
		}
		if notApplied.IsZero() && notHealthy.IsZero() {
			result.HealthyRevision = d.Spec.Revision
		}
	}

	conditions := status.Conditions{List: &result.Conditions, Generation: d.Generation}
	conditions.TrueUnless(v1alpha1.ConditionReceived, p.notReceived, "it is in the member's record")
	conditions.TrueUnless(v1alpha1.ConditionApplied, notApplied, "the member matches it")
	conditions.TrueUnless(v1alpha1.ConditionHealthy, notHealthy, "every object is healthy")
	worst := status.Worst(notApplied, p.state.NotReady, notHealthy)
	conditions.PresentIf(v1alpha1.ConditionStalled, worst.Stalled, worst)
	prunesWait := p.notReceived.IsZero() && status.HoldsPrunes(p.host)
	conditions.PresentIf(v1alpha1.ConditionPruneHeld, prunesWait, status.Progressing(v1alpha1.ReasonPruneHeld, "there are objects to prune"))
	conditions.PresentIf(v1alpha1.ConditionAPIsChanged, p.apisChanged, status.Progressing(v1alpha1.ReasonPending, "the APIs that the chart asked about have changed"))
	if d.Spec.State != nil {
		notKept := cmp.Or(p.notReceived, p.state.NotReady)
		conditions.TrueUnless(v1alpha1.ConditionStateKept, notKept, "done as its role asks: "+string(d.Spec.State.Role))
	}
	return result
}

// readiness says why a Delivery is not applied, and why it is not healthy. A removal counts
// as applied once the record is gone, and never as healthy.
func readiness(d *v1alpha1.Delivery, p progress) (notApplied, notHealthy status.NotReady) {
	purging := status.Progressing(v1alpha1.ReasonPurging, "purging")
	switch {
	case d.Spec.Remove == "":
		notApplied = status.Applied(p.host)
		notHealthy = cmp.Or(p.notReceived, status.Healthy(p.host))
	case p.hasRecord():
		notApplied = cmp.Or(status.Applied(p.host), purging)
		notHealthy = purging
	default:
		notHealthy = purging
	}
	return cmp.Or(p.notReceived, status.Worst(notApplied, p.state.NotReady)), notHealthy
}
