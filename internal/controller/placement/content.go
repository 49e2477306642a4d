package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/loop"
	"github.com/tplsync/tplsync/internal/controller/pipeline"
	"github.com/tplsync/tplsync/internal/controller/verdict"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/payload"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/transform"
)

// renderAgain is the pause after a fetch or a render that failed, and may not again.
const renderAgain = 15 * time.Second

// content is one revision of one spec. It is rendered once for each distinct
// target, and patched and encoded once for each distinct set of patches.
type content struct {
	sub *v1alpha1.Subscription
	key string
	// base is a digest of all that shapes a Delivery, but for the revision and the patches.
	base      string
	selectors []labels.Selector
	variants  map[string]*variant
	// renders is by what the chart was told, or has one entry, "", if nothing asked.
	renders map[string]*rendering
	// routes and notes are for clustersFrom.
	routes *pipeline.Routes
	notes  []string
}

// variant is the members to which the same patches apply.
type variant struct {
	skip  []int
	input string
}

type rendering struct {
	output pipeline.Output
	err    error
	// expires is set for an error that may pass.
	expires time.Time
	parcels map[*variant]*parcel
}

// parcel is what a member is sent, or why there is nothing to send.
type parcel struct {
	payload []byte
	notes   []string
	// idle tells of a rule for state that matches none of the templates.
	idle string
	err  error
}

// renewedFor returns c if it is the order's, and otherwise a new one.
func (c *content) renewedFor(order Order) *content {
	sub, syncRequest := order.Subscription, order.Subscription.Annotations[v1alpha1.AnnotationSyncNow]
	key := fmt.Sprintf("%s %d %q ", sub.UID, sub.Generation, syncRequest)
	if order.Revision != nil {
		key += order.Revision.Name
	}
	if c != nil && c.key == key {
		return c
	}
	spec := sub.Spec
	c = &content{sub: sub, key: key, variants: map[string]*variant{}, renders: map[string]*rendering{}, base: pipeline.Digest(
		sub.UID, syncRequest, spec.Source, spec.Values, spec.Filter, spec.TargetNamespace, order.Account,
		spec.Adopt, spec.Recreate, spec.Prune, spec.Placement.ClustersFrom, spec.Placement.Dependencies, spec.State,
	)}
	for _, patch := range spec.Patches {
		selector := labels.Everything()
		if patch.ClusterSelector != nil {
			selector, _ = selectorOf(patch.ClusterSelector) // Check has seen to the error.
		}
		c.selectors = append(c.selectors, selector)
	}
	return c
}

// variantFor leaves the other members' patches out of the input, so that changing one disturbs no other.
func (c *content) variantFor(m *member) *variant {
	var (
		skip    []int
		applied []v1alpha1.Patch
	)
	for i, patch := range c.sub.Spec.Patches {
		if patch.ClusterSelector = nil; c.selectors[i].Matches(labels.Set(m.Labels)) {
			applied = append(applied, patch)
		} else {
			skip = append(skip, i)
		}
	}
	key := fmt.Sprint(skip)
	if c.variants[key] == nil {
		c.variants[key] = &variant{skip, pipeline.Digest(c.base, applied)[:32]}
	}
	return c.variants[key]
}

// rest lets go of the templates once no member waits for them, and says when a failed render is due again.
func (c *content) rest(members []*member) (again time.Duration) {
	waited := slices.ContainsFunc(members, func(m *member) bool { return m.wanted && m.outdated() })
	for key, r := range c.renders {
		if again = loop.Soonest(again, time.Until(r.expires)); !waited && r.err == nil {
			delete(c.renders, key)
		}
	}
	return again
}

// render returns the revision as it comes out for a target, which key stands for.
func (p *pass) render(ctx context.Context, key string, target pipeline.Target) *rendering {
	for _, key := range []string{"", key} {
		if r := p.content.renders[key]; r != nil && (r.expires.IsZero() || time.Now().Before(r.expires)) {
			return r
		}
		delete(p.content.renders, key)
	}
	var asked atomic.Bool
	r := &rendering{parcels: map[*variant]*parcel{}}
	r.output, r.err = p.Revision.Render(ctx, p.sub, func(ctx context.Context) (render.Cluster, error) {
		asked.Store(true)
		return target(ctx)
	})
	if fault, ok := errors.AsType[*pipeline.Fault](r.err); r.err != nil && (!ok || !fault.Final()) {
		r.expires = time.Now().Add(renderAgain)
	}
	if !asked.Load() {
		key = ""
	}
	if ctx.Err() == nil {
		p.content.renders[key] = r
	}
	return r
}

// renderFor tells a chart of the member what its heartbeats say.
func (p *pass) renderFor(ctx context.Context, m *member) *rendering {
	var lease coordinationv1.Lease
	_ = p.cache.Get(ctx, client.ObjectKey{Namespace: m.Status.Namespace, Name: fleet.LeaseName}, &lease) // Without one there is no version.
	beat := fleet.HeartbeatOf(&lease)
	return p.render(ctx, beat.Version+" "+beat.APIs, func(context.Context) (render.Cluster, error) {
		apis, err := fleet.UnpackAPIs(beat.APIs)
		if beat.Version == "" || err != nil {
			return render.Cluster{}, &pipeline.Fault{
				Reason: v1alpha1.ReasonUnreachable, Message: "a chart needs its version and APIs, which it has not told yet", Passing: true,
			}
		}
		return render.Cluster{Version: beat.Version, APIs: apis}, nil
	})
}

// refresh prepares a member's new payload, and reports whether there is one.
func (p *pass) refresh(ctx context.Context, m *member) bool {
	if p.Revision == nil || m.admits != yes || !m.fault.None() {
		return false
	}
	var made *parcel
	if p.content.routes != nil {
		made = p.packShare(ctx, m)
	} else if r := p.renderFor(ctx, m); r.err != nil {
		made = &parcel{err: r.err}
	} else if made = r.parcels[m.variant]; made == nil {
		made = p.pack(pipeline.Patch(p.sub, r.output, m.variant.skip))
		r.parcels[m.variant] = made
	}
	if made.err != nil {
		m.fault = verdict.For(made.err)
		return false
	}
	m.fresh = made
	return true
}

func (p *pass) pack(output pipeline.Output, err error) *parcel {
	if err != nil {
		return &parcel{err: err}
	}
	encoded, err := payload.Encode(output.Templates)
	if err != nil {
		return &parcel{err: verdict.Stall(v1alpha1.ReasonRenderFailed, err.Error()).Err()}
	}
	made := &parcel{payload: encoded}
	for i, rule := range p.sub.Spec.State {
		if !slices.ContainsFunc(output.Templates, transform.Selector(rule.Target).Matches) {
			made.idle = fmt.Sprintf("state[%d] matches no object", i)
			output.Notes = slices.Concat([]string{made.idle}, output.Notes)
		}
	}
	made.notes = verdict.Bounded(output.Notes, verdict.MaxListed)
	return made
}
