package preview

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/render/redact"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

// Each outcome is worked out as if no other Subscription changed. This file corrects
// the outcomes on one cluster for one another. It makes no request.

// claim is an entry, and the outcome that has it.
type claim struct {
	*entry
	of *outcome
}

// ledger has all that happens on one cluster.
type ledger struct {
	// all leaves out the hooks.
	all             []claim
	leaving, wanted map[mark.Key][]claim
}

// ledgersOf returns one for each cluster's name.
func ledgersOf(outcomes []*outcome) map[string]*ledger {
	ledgers := map[string]*ledger{}
	for _, o := range outcomes {
		l := ledgers[o.cluster()]
		if l == nil {
			l = &ledger{leaving: map[mark.Key][]claim{}, wanted: map[mark.Key][]claim{}}
			ledgers[o.cluster()] = l
		}
		for _, e := range filter(o.entries, func(e *entry) bool { return e.Hook == "" }) {
			c := claim{entry: e, of: o}
			l.all = append(l.all, c)
			if e.isLeaving {
				l.leaving[e.key()] = append(l.leaving[e.key()], c)
			} else if e.template != nil {
				l.wanted[e.key()] = append(l.wanted[e.key()], c)
			}
		}
	}
	return ledgers
}

// nextRepeat returns an outcome whose failures another Subscription's change removes, with
// the question to ask again. Until then its prunes and hooks are shown as blocked. It returns nil for none.
func nextRepeat(outcomes []*outcome) (*outcome, question) {
	ledgers := ledgersOf(outcomes)
	for _, o := range outcomes {
		l := ledgers[o.cluster()]
		again := o.question
		if o.takeFrom == nil {
			again.takeFrom = l.givers(o)
		}
		again.asCaller = o.asCaller || slices.ContainsFunc(o.entries, isForbidden) && l.altersRights(o)
		if len(again.takeFrom) != len(o.takeFrom) || again.asCaller != o.asCaller {
			return o, again
		}
	}
	return nil, question{}
}

// givers returns the Subscriptions that an outcome is in conflict with, if they give up every such object.
func (l *ledger) givers(o *outcome) []key {
	var givers []key
	for _, e := range o.entries {
		if e.Reason != report.ReasonConflict {
			continue
		}
		if len(l.leaving[e.key()]) == 0 {
			return nil
		}
		for _, giver := range l.leaving[e.key()] {
			if !slices.Contains(givers, giver.of.node.key) {
				givers = append(givers, giver.of.node.key)
			}
		}
	}
	return givers
}

// altersRights reports whether another Subscription writes a role or a binding.
func (l *ledger) altersRights(o *outcome) bool {
	return slices.ContainsFunc(l.all, func(c claim) bool { return c.of != o && c.isWritten() && c.key().Group == mark.Role.Group })
}

// settle makes the corrections that need no new plan. It must be called only once.
func settle(outcomes []*outcome) {
	for _, l := range ledgersOf(outcomes) {
		for _, c := range l.all {
			l.markMove(c)
		}
		for _, c := range l.all {
			l.markDefinedKind(c)
			l.markRival(c)
			l.markDataLoss(c)
		}
	}
}

// markMove finds the Subscription that takes a leaving object. One that is only kept moves too, since no
// prune policy stops the engine from handing an object to a host that claims it.
func (l *ledger) markMove(from claim) {
	i := slices.IndexFunc(l.wanted[from.key()], func(to claim) bool {
		return to.of != from.of && (to.Action != report.Failed || to.Reason == report.ReasonConflict)
	})
	if !from.isLeaving || i < 0 {
		return
	}
	to := l.wanted[from.key()][i]
	if from.Action == report.Pruned && !waitsFor(from.of.node, to.of.node) {
		from.DataLoss = "may be deleted before " + to.of.node.key.String() + " takes it, because its Subscription does not wait for that one"
	}
	if to.Action == report.Created {
		to.before = from.before
	}
	from.before = nil
	from.moved("to " + to.of.node.key.String())
	from.MovesTo = to.of.node.key.String()

	to.MovesFrom = from.of.node.key.String()
	if to.Action == report.Recreated {
		return
	}
	to.moved("from " + to.MovesFrom)
}

func (e *entry) moved(message string) {
	e.Action = Moved
	e.Reason = ""
	e.Message = message
}

// waitsFor reports whether a Subscription delays a prune until another has taken the object, as siblings do.
func waitsFor(giver, taker *node) bool {
	if taker.spec().Spec.Suspend {
		return false
	}
	repository := pipeline.Repository(giver.spec().Spec.Source)
	isSameRef := repository != "" && refOf(giver.spec()).Matches(refOf(taker.spec()))
	isNeighbour := giver.key.Namespace == taker.key.Namespace
	hasSameParent := giver.parent != nil && giver.parent == taker.parent
	owner := giver.spec().Labels[extension.LabelOwner]
	hasSameOwner := owner != "" && owner == taker.spec().Labels[extension.LabelOwner]
	switch {
	case giver.parent == taker || taker.parent == giver:
		return true
	case isNeighbour:
		return isSameRef || hasSameParent || hasSameOwner || giver.sub == nil && taker.was == nil
	default:
		return hasSameParent && (isSameRef || taker.was == nil)
	}
}

// markDefinedKind is for an object whose CRD another Subscription creates.
func (l *ledger) markDefinedKind(c claim) {
	if c.Reason != report.ReasonUnknownKind || c.template == nil {
		return
	}
	i := slices.IndexFunc(l.all, func(crd claim) bool { return crd.isWritten() && definedKind(crd.template) == c.key().GroupKind })
	if i < 0 {
		return
	}
	c.Action = report.Created
	c.Reason = ""
	c.Message = "once " + l.all[i].of.node.key.String() + " has created its CRD; the server has not checked it"
	c.after = redact.Objects([]*unstructured.Unstructured{c.template}, c.of.secrets)[0]
}

// definedKind returns the zero value for nil, and for anything but a CRD.
func definedKind(template *unstructured.Unstructured) schema.GroupKind {
	if template == nil || template.GroupVersionKind().GroupKind() != mark.CRD {
		return schema.GroupKind{}
	}
	group, _, _ := unstructured.NestedString(template.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(template.Object, "spec", "names", "kind")
	return schema.GroupKind{Group: group, Kind: kind}
}

// markRival is for an object that one Subscription would create, and that another has or would create too.
// If neither has it, either may come first, and it assumes the first by name.
func (l *ledger) markRival(c claim) {
	rivals := l.wanted[c.key()]
	if c.Action != report.Created || len(rivals) == 0 {
		return
	}
	holder := slices.IndexFunc(rivals, func(rival claim) bool { return rival.Action == report.Unchanged || rival.Action == report.Updated })
	first := rivals[max(holder, 0)]
	if first.of == c.of {
		return
	}
	switch {
	case c.template == nil: // It is a Namespace that would be created only because it is missing.
		c.Action = report.Unchanged
		c.Reason = ""
		c.Message = ""
	case reflect.DeepEqual(first.template.Object, c.template.Object):
		c.Action = report.Shared
		c.Message = first.of.node.key.String() + " wants the same"
	default:
		c.Action = report.Failed
		c.Reason = report.ReasonConflict
		c.Message = first.of.node.key.String() + " wants it too, with other content"
	}
	c.after = nil
}

// losses says what is lost with an object of each kind.
var losses = map[schema.GroupKind]string{
	mark.VolumeClaim: "its volume's data may be deleted",
	mark.Volume:      "its data may be deleted",
	mark.Namespace:   "all that is in it is deleted",
	mark.CRD:         "all objects of its kind are deleted",
	mark.StatefulSet: "its Pods are deleted, and their volumes may be",
	mark.Secret:      "values that are kept nowhere else are lost",
	memberKind:       "the member's Deliveries, saved state and credentials are deleted",
}

func (l *ledger) markDataLoss(c claim) {
	loss := losses[c.key().GroupKind]
	switch {
	case c.Action == report.Recreated && c.key().GroupKind == subscriptionKind:
		c.DataLoss = "is deleted and created again, with all its objects"
	case c.Action == report.Recreated:
		c.DataLoss = strings.TrimSuffix("is deleted and created again: "+loss, ": ")
	case loss == "":
	case c.Action == report.Pruned:
		c.DataLoss = "is deleted: " + loss
	case c.Action == report.Waiting && c.isLeaving:
		c.DataLoss = "is deleted once nothing blocks the prune: " + loss
	case c.Reason == report.ReasonInUse && l.empties(c):
		c.DataLoss = "is deleted if other Subscriptions' prunes leave it empty"
	}
}

// empties reports whether another Subscription prunes an object of a Namespace or of a CRD.
func (l *ledger) empties(container claim) bool {
	return slices.ContainsFunc(l.all, func(c claim) bool {
		isInside := c.Namespace == container.Name
		if container.key().GroupKind == mark.CRD {
			isInside = strings.HasSuffix(container.Name, "."+c.key().Group)
		}
		return isInside && c.of != container.of && c.Action == report.Pruned
	})
}
