package plan_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tplsync/tplsync/internal/engine/inventory"
	"github.com/tplsync/tplsync/internal/engine/observe"
	"github.com/tplsync/tplsync/internal/engine/plan"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

func TestARollbackKeepsDataAndWhatWasTakenOver(t *testing.T) {
	for _, c := range []struct {
		kind    schema.GroupKind
		adopted bool
		want    plan.Step
	}{
		{configMap, false, plan.Delete},
		{configMap, true, plan.KeepForChange},
		{mark.VolumeClaim, false, plan.KeepForChange},
		{subscription, false, plan.KeepForChange},
	} {
		o := plan.Orphan{
			Self:     self,
			Entry:    inventory.Entry{Key: mark.Key{GroupKind: c.kind}, Adopted: c.adopted},
			Observed: plan.Observed{Object: &observe.Object{Owner: self, Details: &observe.Details{}}},
		}
		if got := o.Decide().Step; got != plan.Delete {
			t.Errorf("%+v: an ordinary change takes the step %s", c, got)
		}
		o.Operation = template.Rollback
		if got := o.Decide().Step; got != c.want {
			t.Errorf("%+v: a rollback takes the step %s", c, got)
		}
		o.Operation = template.Vacate
		if got := o.Decide().Step; (got == plan.Delete) != (c.kind == configMap) {
			t.Errorf("%+v: vacating takes the step %s", c, got)
		}
	}
}
