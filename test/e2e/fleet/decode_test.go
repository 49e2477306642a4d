package fleet

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// One such value would fail every list of its kind, and so stop the manager for everybody.
func TestWhatTheManagerCouldNotDecodeIsRefused(t *testing.T) {
	n := newTenant(t)
	m := n.push("a", shared.b)
	n.subscribe("shop", on(m), inline(configMap("a", "1")))
	n.ready("shop")
	merge := func(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }
	acknowledge := func(status string) error {
		return n.Client.Status().Patch(t.Context(), m.delivery("shop"), merge(`{"status": `+status+`}`), client.DryRunAll)
	}
	pace := func(rollout string) error {
		return n.Client.Patch(t.Context(), n.subscription("shop"), merge(`{"spec": {"placement": {"rollout": `+rollout+`}}}`), client.DryRunAll)
	}
	for what, err := range map[string]error{
		"maxConcurrent":    pace(`{"maxConcurrent": 9999999999}`),
		"maxFailures":      pace(`{"maxFailures": 9999999999}`),
		"a count":          acknowledge(`{"counts": {"objects": 9999999999}}`),
		"a negative count": acknowledge(`{"counts": {"failed": -9999999999}}`),
		"a time":           acknowledge(`{"conditions": [{"type": "Applied", "status": "True", "reason": "A", "message": "", "lastTransitionTime": "2026-01-01t00:00:00z"}]}`),
	} {
		if !apierrors.IsInvalid(err) {
			t.Errorf("%s: got %v, want a refusal", what, err)
		}
	}
}
