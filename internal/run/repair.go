package run

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/mark"
	"github.com/tplsync/tplsync/internal/plan"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// rejected deals with an apply that the server refused: it repairs the object
// in place if it can, and otherwise finds out whether a new one would do.
func (r *run) rejected(ctx context.Context, it *item, want *unstructured.Unstructured, rejection error) error {
	causes := kube.Causes(rejection)
	switch {
	case kube.IsGuardFailure(rejection) || len(causes) == 0 && !kube.IsStaleOwnership(rejection):
		return rejection
	case len(causes) > 0 && r.maySettle(it, rejection, time.Now()):
		return rejection
	case it.live == nil:
		return r.read(ctx, it)
	case len(causes) == 0:
		rebased := r.owned(it).Rebase()
		if rebased == nil {
			return rejection
		}
		return r.patchMetadata(ctx, it, map[string]any{"managedFields": rebased})
	}

	if unblocked := r.owned(it).Unblock(want.Object, r.Observer.Rules.For(want), causes); unblocked != nil && !it.trail.repaired {
		// This is one write, so a repair that does not help changes nothing.
		if err := r.rewrite(ctx, it, unblocked); !apierrors.IsInvalid(err) {
			it.trail.repaired = err == nil
			return err
		}
	}
	// A typo is as invalid as a change to an immutable field. Only the second is valid in a new object.
	if err := r.proveValid(ctx, it); apierrors.IsInvalid(err) {
		return err
	} else if err != nil && !r.facts(it, false).MayRecreate() {
		return rejection
	} else if err != nil {
		unproved := failed(it, err)
		unproved.message = kube.Line(kube.Describe(rejection, it.isSecret()) + "; not recreated, because its replacement is refused: " + unproved.message)
		return &fault{unproved}
	}
	if !r.facts(it, false).MayRecreate() {
		return &fault{r.immutable(it, want, rejection)}
	}
	return r.recreate(ctx, it, report.ReasonImmutable)
}

func (r *run) immutable(it *item, want *unstructured.Unstructured, rejection error) outcome {
	message := kube.Describe(rejection, it.isSecret())
	// The server may name no more than "spec".
	found := r.owned(it).Compare(want.Object, nil)
	var changes []string
	for _, change := range slices.Concat(found.Differing, found.Drift) {
		if len(changes) < 3 && slices.ContainsFunc(kube.Causes(rejection), func(cause metav1.StatusCause) bool {
			return !strings.Contains(cause.Field, ".") && strings.HasPrefix(change.Path, "."+cause.Field+".")
		}) {
			changes = append(changes, change.Path)
		}
	}
	if len(changes) > 0 {
		message = fmt.Sprintf("an immutable field is among the changes to %s", strings.Join(changes, ", "))
	}
	way := "ask for recreation to replace it"
	switch {
	case !r.facts(it, false).Deletable():
		way = "a deletion policy or another host's claim rules out replacing it"
	case plan.HoldsData(it.entry.Key):
		way = "annotate it with " + extension.AnnotationRecreate + `: "true" to replace it and lose what it holds`
	}
	return failure(report.ReasonImmutable, "%s; %s", message, way)
}

// proveValid returns nil if the server would create the template, were the live object gone.
func (r *run) proveValid(ctx context.Context, it *item) error {
	replacement := it.template.Object(it.entry.Namespace)
	r.mark(replacement, it.entry.Key)
	if it.entry.GroupKind == mark.Service {
		dropHeldAddresses(replacement, it.live)
	}
	collection := it.target()
	collection.Name = ""
	// The name is checked last, after validation and admission.
	_, err := r.write(ctx, it, kube.Request{Verb: http.MethodPost, Target: collection, Body: replacement.Object, DryRun: true})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// dropHeldAddresses removes from a Service the addresses and ports that its predecessor will free.
func dropHeldAddresses(service, predecessor *unstructured.Unstructured) {
	spec, _ := service.Object["spec"].(map[string]any)
	held, _ := predecessor.Object["spec"].(map[string]any)
	for _, name := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		if reflect.DeepEqual(spec[name], held[name]) && held["clusterIP"] != "None" {
			delete(spec, name)
		}
	}
	ports, _ := spec["ports"].([]any)
	heldPorts, _ := held["ports"].([]any)
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		if slices.ContainsFunc(heldPorts, func(held any) bool {
			heldFields, _ := held.(map[string]any)
			return reflect.DeepEqual(heldFields["nodePort"], fields["nodePort"])
		}) {
			delete(fields, "nodePort")
		}
	}
}

// recreate deletes an object whose replacement has been proved valid. The next step creates that.
func (r *run) recreate(ctx context.Context, it *item, reason report.Reason) error {
	t := it.begin(reason)
	t.reason = reason
	if r.dry {
		it.outcome, t.after = outcome{action: report.Recreated, reason: reason}, r.merged(it, it.template.Object(it.entry.Namespace))
		return nil
	}
	if it.Object.Owner != r.self {
		return r.writeMarks(ctx, it) // Nothing is deleted without our stamp, not even on adoption.
	}
	it.entry.UID, it.entry.Recreating, it.entry.Claimed = "", true, false
	r.record.Intend(it.entry)
	propagation := metav1.DeletePropagationBackground
	if it.entry.GroupKind == mark.StatefulSet {
		propagation = metav1.DeletePropagationOrphan // The new one takes over its Pods and claims.
	}
	return r.delete(ctx, it, propagation)
}
