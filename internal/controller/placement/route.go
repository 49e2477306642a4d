package placement

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/base/mask"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/pipeline/route"
	"github.com/tplsync/tplsync/internal/render/variables"
	"github.com/tplsync/tplsync/internal/status"
)

// payloadReadRetry is the pause after a member's current payload could not be read.
const payloadReadRetry = 15 * time.Second

// router selects members by placement.clustersFrom, and gives each its own objects.
// If the expression fails on an object, the members that have that object keep it as it is.
type router struct {
	hub client.Reader
	// contents has the objects in the members' current payloads, keyed by the payload's name.
	contents map[string]map[route.Identity]bool
	// kept has the objects that each member keeps in this step.
	kept map[string][]route.Identity
	// retryAt is when to try again after a payload could not be read.
	retryAt time.Time
}

// selectMembers returns the members that get any object. It sets their desired revisions, which
// change only if their own objects do.
func (r *router) selectMembers(ctx context.Context, s *plan.Snapshot, revision *pipeline.Revision, c *content) plan.Selection {
	r.findKept(ctx, s, revision, c)
	selection := plan.Selection{Unplaced: unplacedObjects(s, c.routes)}
	for _, m := range s.Members {
		if m.Admission == plan.Refused {
			continue
		}
		objects := c.routes.ObjectsFor(m.Name())
		kept := r.kept[m.Name()]
		mayKeepObjects := m.Delivery != nil && !m.Problem.IsZero()
		if len(objects) > 0 || len(kept) > 0 || mayKeepObjects {
			selection.Members = append(selection.Members, m)
			m.Desired.Revision = revision.NameFor(objects, kept)
		}
	}
	return selection
}

// findKept fills r.kept. It sets the Problem of a member whose payload cannot be read.
func (r *router) findKept(ctx context.Context, s *plan.Snapshot, revision *pipeline.Revision, c *content) {
	r.forgetOldPayloads(s)
	r.kept = map[string][]route.Identity{}
	var failed []*unstructured.Unstructured
	for _, unrouted := range c.routes.Unrouted {
		if unrouted.EvalError != "" {
			failed = append(failed, c.routes.Unsubstituted(unrouted.Template))
		}
	}
	if len(failed) == 0 {
		return
	}
	memberVariables := map[*variant][]string{}
	identities := map[likeness][]route.Identity{}
	for _, m := range s.Members {
		if m.Admission == plan.Refused || !m.HasLiveDelivery() {
			continue
		}
		has, err := r.contentsOf(ctx, s.Subscription, m.Delivery)
		if err != nil {
			m.Problem = status.For(err)
			continue
		}
		v := c.variants.of(m)
		if _, known := memberVariables[v]; !known {
			memberVariables[v] = memberVariablesOfEach(s.Subscription, revision, failed, v)
		}
		alike := likeness{variant: v, member: newMemberInput(m, memberVariables[v])}
		if identities[alike] == nil {
			identities[alike] = patchedIdentities(s.Subscription, revision.For(m.Cluster), failed, v)
		}
		for _, identity := range identities[alike] {
			if has[identity] {
				r.kept[m.Name()] = append(r.kept[m.Name()], identity)
			}
		}
	}
}

func (r *router) forgetOldPayloads(s *plan.Snapshot) {
	current := map[string]map[route.Identity]bool{}
	for _, m := range s.Members {
		if m.Delivery == nil {
			continue
		}
		name := m.Delivery.Spec.Payload.Name
		if objects, ok := r.contents[name]; ok {
			current[name] = objects
		}
	}
	r.contents = current
}

// contentsOf returns the objects in a Delivery's payload.
func (r *router) contentsOf(ctx context.Context, sub *v1alpha1.Subscription, d *v1alpha1.Delivery) (map[route.Identity]bool, error) {
	if objects, ok := r.contents[d.Spec.Payload.Name]; ok {
		return objects, nil
	}
	templates, err := r.readPayload(ctx, d)
	if err != nil {
		return nil, err
	}
	objects := map[route.Identity]bool{}
	for _, template := range templates {
		objects[route.IdentityOf(template, pipeline.TargetNamespace(sub))] = true
	}
	r.contents[d.Spec.Payload.Name] = objects
	return objects, nil
}

func (r *router) readPayload(ctx context.Context, d *v1alpha1.Delivery) ([]*unstructured.Unstructured, error) {
	content, err := payload.Read(ctx, r.hub, d)
	if err != nil {
		r.retryAt = time.Now().Add(payloadReadRetry)
		return nil, failure.Transientf(v1alpha1.ReasonDeliveryFailed, "cannot tell whether it has an object on which clustersFrom fails: %w", err)
	}
	return content.Templates, nil
}

// withKept adds the objects that a member keeps to its patched ones.
func (r *router) withKept(ctx context.Context, patched pipeline.Output, routes *route.Table, m *plan.Member) (pipeline.Output, error) {
	// The notes are dropped, because it is normal for a patch to match none of one member's objects.
	output := pipeline.Output{Templates: patched.Templates, Secrets: patched.Secrets}
	if kept := r.kept[m.Name()]; len(kept) > 0 {
		previous, err := r.readPayload(ctx, m.Delivery)
		if err != nil {
			return pipeline.Output{}, err
		}
		output.Templates = routes.KeepPrevious(output.Templates, previous, kept)
	}
	return output, nil
}

// memberVariablesOfEach patches each template alone, as patchedIdentities does.
func memberVariablesOfEach(sub *v1alpha1.Subscription, revision *pipeline.Revision, templates []*unstructured.Unstructured, v *variant) []string {
	var lists [][]string
	for _, template := range templates {
		lists = append(lists, revision.MemberVariablesInObjects(sub, pipeline.Output{Templates: []*unstructured.Unstructured{template}}, v.skip))
	}
	return variables.Union(lists...)
}

// patchedIdentities names objects as a member knows them, because a patch or a variable can rename.
func patchedIdentities(sub *v1alpha1.Subscription, revision pipeline.Revision, templates []*unstructured.Unstructured, v *variant) []route.Identity {
	var identities []route.Identity
	for _, template := range templates {
		output, err := revision.Patch(sub, pipeline.Output{Templates: []*unstructured.Unstructured{template}}, v.skip)
		if err == nil && len(output.Templates) == 1 {
			template = output.Templates[0]
		}
		identities = append(identities, route.IdentityOf(template, pipeline.TargetNamespace(sub)))
	}
	return identities
}

// unplacedObjects lists the objects that name no member, or one that cannot be used.
func unplacedObjects(s *plan.Snapshot, routes *route.Table) []v1alpha1.Failure {
	var failures []v1alpha1.Failure
	hidden := mask.New(routes.Secrets)
	add := func(template *unstructured.Unstructured, message string) {
		failures = append(failures, v1alpha1.Failure{
			APIVersion: template.GetAPIVersion(),
			Kind:       template.GetKind(),
			Namespace:  template.GetNamespace(),
			Name:       template.GetName(),
			Reason:     v1alpha1.ReasonUnplaced,
			Message:    hidden.Text(message),
		})
	}
	for _, unrouted := range routes.Unrouted {
		if !unrouted.IsDependency {
			add(unrouted.Template, cmp.Or(unrouted.EvalError, "it names no member"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(routes.ByMember)) {
		if m := s.Member(name); m != nil && m.Admission != plan.Refused {
			continue
		}
		for _, template := range routes.ByMember[name] {
			shown := name
			if template.GetKind() == "Secret" {
				shown = "of its naming" // The expression may have taken the name from the Secret's data.
			}
			add(template, plan.NoSuchMember(shown))
		}
	}
	return failures
}
