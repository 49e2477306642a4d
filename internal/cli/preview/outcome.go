package preview

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tplsync/tplsync/internal/cli/subrender"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/report"
)

// question asks what happens to one Subscription on one cluster.
type question struct {
	node *node
	// resolved is nil for a Subscription that is deleted.
	resolved *subrender.Resolved
	rights   rights
	past     *past
	target   target

	// takeFrom has the Subscriptions that give up objects which this one wants.
	takeFrom []key
	// asCaller is set if the change alters the rights of the Subscription's account.
	asCaller bool
}

// cluster is the member's name. It is empty for the manager's own cluster.
func (q question) cluster() string {
	switch {
	case q.target.member != nil:
		return q.target.member.Name
	case q.node.spec().Spec.Placement != nil:
		return "any member with " + q.target.selector
	default:
		return ""
	}
}

// outcome is the answer to a question. Unlike an Outcome, it has secret values.
type outcome struct {
	question
	basis Basis
	why   string
	err   error
	notes []string

	entries []*entry
	// secrets are the values that its texts must not show.
	secrets []string
	// last is empty for the basis Live.
	last baseline
}

// entry is what happens to one object.
type entry struct {
	Object
	// isLeaving is set if the Subscription no longer wants the object.
	isLeaving bool
	// template is set for an object that is wanted.
	template *unstructured.Unstructured
	// before and after are masked. Either may be nil.
	before, after *unstructured.Unstructured
}

func newEntry(o report.Object) *entry {
	return &entry{Object: Object{
		APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Hook: o.Hook,
		Action: o.Action, Reason: o.Reason, Message: o.Message, Warnings: o.Warnings,
	}}
}

func (e *entry) key() mark.Key {
	return mark.Key{GroupKind: schema.FromAPIVersionAndKind(e.APIVersion, e.Kind).GroupKind(), Namespace: e.Namespace, Name: e.Name}
}

func (e *entry) isWritten() bool {
	return e.Action == report.Created || e.Action == report.Updated || e.Action == report.Recreated
}

func keyOf(object *unstructured.Unstructured) mark.Key {
	name := cmp.Or(object.GetName(), object.GetGenerateName())
	return mark.Key{GroupKind: object.GroupVersionKind().GroupKind(), Namespace: object.GetNamespace(), Name: name}
}

// evaluator answers questions. It is safe for concurrent use.
type evaluator struct {
	options Options
	change  *change
	// hub is nil with a base.
	hub *hub
	// before renders with the ConfigMaps and Secrets from before the change, and after with those that it writes.
	before, after *subrender.Renderer
}

// evaluate asks the live cluster if it can.
func (e evaluator) evaluate(ctx context.Context, q question) *outcome {
	if e.hub == nil {
		return e.compare(ctx, q, BaseRevision)
	}
	live := e.plan(ctx, q)
	why, isNotLive := errors.AsType[notLiveError](live.err)
	if !isNotLive {
		return live
	}
	compared := e.compare(ctx, q, LastDelivery)
	compared.why = string(why)
	return compared
}

// newOutcome begins with the secrets that the Subscription's spec may have.
func (e evaluator) newOutcome(q question, basis Basis) *outcome {
	o := &outcome{question: q, basis: basis}
	o.secrets = append(o.secrets, e.options.Secrets...)
	o.secrets = append(o.secrets, q.node.secrets...)
	o.note(q.rights.note)
	return o
}

// note leaves out a text that is empty, or is there already.
func (o *outcome) note(text string) {
	if text != "" && !slices.Contains(o.notes, text) {
		o.notes = append(o.notes, text)
	}
}

// build renders the objects that the cluster is to have.
func (o *outcome) build(ctx context.Context, to subrender.Target) (subrender.Build, error) {
	to.Member = o.target.member
	to.Selector = o.target.selector
	build, err := o.resolved.Build(ctx, to)
	o.secrets = append(o.secrets, build.Secrets...)
	o.notes = append(o.notes, build.Caveats...)
	o.notes = append(o.notes, build.Notes...)
	return build, err
}
