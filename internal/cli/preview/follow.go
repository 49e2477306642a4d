package preview

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/cli/control"
	"github.com/tplsync/tplsync/internal/cli/subschema"
	"github.com/tplsync/tplsync/pkg/report"
)

// follow takes in what a Subscription's objects mean for others: its children, the ConfigMaps
// and Secrets that others read, and MemberClusters. Only the manager's own cluster has those.
func (w *walk) follow(ctx context.Context, n *node) {
	if n.visit == nil || len(n.visit.outcomes) != 1 || n.spec().Spec.Placement != nil {
		return
	}
	o := n.visit.outcomes[0]
	hasCluster := w.evaluator.hub != nil
	if !hasCluster {
		w.followBase(ctx, o)
	}

	children := sets.New[key]()
	for _, e := range o.entries {
		switch kind := e.key().GroupKind; {
		case e.Hook != "":
		case kind == subscriptionKind:
			children.Insert(key{Namespace: e.Namespace, Name: e.Name})
			w.followChild(ctx, o, e)
		case e.template == nil || e.Action == report.Failed:
		case hasCluster && !e.isWritten():
		case kind == memberKind:
			w.tree.membersChange = w.tree.membersChange || e.isWritten()
			if w.fleet.after.put(e.template) {
				w.tree.memberChanged()
			}
		case w.evaluator.after.Provide(e.template):
			w.tree.inputChanged(e.key())
			if e.isWritten() {
				w.tree.changedInputs.Insert(e.key())
			}
		}
	}
	// An earlier visit, with another spec or other inputs, may have had more children.
	for _, child := range w.tree.nodes {
		if child.definedBy == n && child != n && !children.Has(child.key) {
			child.definedBy = nil
			child.set(child.was)
		}
	}
}

// followBase learns from the base revision's objects what a cluster would tell.
func (w *walk) followBase(ctx context.Context, o *outcome) {
	for _, object := range o.last.objects {
		switch object.GroupVersionKind().GroupKind() {
		case subscriptionKind:
			w.learnChild(ctx, o, object)
		case memberKind:
			if w.fleet.before.put(object) {
				w.tree.memberChanged()
			}
		default:
			if w.evaluator.before.Provide(object) {
				w.tree.inputChanged(keyOf(object))
			}
		}
	}
}

func (w *walk) learnChild(ctx context.Context, o *outcome, object *unstructured.Unstructured) {
	parent := o.node
	was, err := subschema.Decode(ctx, object)
	child := w.tree.node(client.ObjectKeyFromObject(object))
	child.addSecrets(o.secrets)
	if err != nil || sameSpec(child.was, was) {
		return // One that is not valid was never applied.
	}
	if child.was == nil && child.sub == nil {
		child.sub = was
	}
	child.was = was
	child.visit = nil
	if child.parent == nil && child != parent {
		child.parent = parent
	}
}

// followChild gives a child the spec that its parent would write, or deletes it.
func (w *walk) followChild(ctx context.Context, o *outcome, e *entry) {
	parent := o.node
	child := w.tree.node(key{Namespace: e.Namespace, Name: e.Name})
	child.addSecrets(o.secrets)
	if w.tree.given.Has(child.key) {
		return
	}
	if err := w.evaluator.hub.complete(ctx, child); err != nil {
		e.Warnings = append(e.Warnings, "it is not previewed: "+err.Error())
		return
	}

	earlier := child.sub
	hasMoved := child.definedBy != nil && child.definedBy != parent && child.sub != nil
	switch {
	case e.isLeaving && (e.Action != report.Pruned || hasMoved):
		return
	case e.isLeaving:
		child.set(nil)
	case e.template == nil || e.Action == report.Failed || e.Action == report.Waiting:
		return
	case !e.isWritten() && child.was != nil:
		child.set(child.was)
	default:
		sub, err := subschema.Decode(ctx, e.template)
		if err != nil {
			e.Action = report.Failed
			e.Reason = report.ReasonInvalid
			e.Message = err.Error()
			return
		}
		if child.was != nil && w.evaluator.hub != nil {
			sub.Spec.Suspend = control.SuspendedAfter(child.was, e.template)
		}
		child.set(sub)
	}
	child.definedBy = parent
	if child != parent {
		child.parent = parent
	} else if parent.first == nil && !sameSpec(earlier, child.sub) {
		parent.first = o
	}
}
