package placement

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/pipeline"
)

// This file is for a member whose chart the hub has rendered: for the first release, for an
// old agent, or for clustersFrom. Such a member stores no release, so only the hub can keep
// a change that leaves the chart and its values alone from making new random values.

// reusedPayload returns a payload that is made from the member's present templates, or nil if
// the chart has to be rendered.
func (p *preparer) reusedPayload(ctx context.Context, m *plan.Member) (*plan.Payload, error) {
	if m.Delivery != nil && m.Delivery.Spec.Payload.Chart {
		return p.resentPayload(ctx, m)
	}
	reuse := p.possibleReuse(m)
	if reuse == pipeline.ReuseNothing {
		return nil, nil
	}
	previous, found, err := p.presentPayload(ctx, m)
	if err != nil || !found {
		return nil, err
	}
	unchanged, err := p.isFromThisChart(ctx, previous, m)
	if err != nil || !unchanged {
		return nil, err
	}
	repeats := repeatedOrders(m, previous)
	if reuse == pipeline.ReuseAsObjects {
		return p.encodeChart(m, payload.Content{Templates: previous.Templates, Repeats: repeats, Secrets: previous.Secrets})
	}
	notes := slices.DeleteFunc(slices.Clone(m.Delivery.Spec.Notes), isAddedAgain)
	return p.encodeTemplates(m, pipeline.Output{Templates: previous.Templates, Notes: notes, Secrets: previous.Secrets}, storedInput(m).member, repeats)
}

// resentPayload returns the chart with the templates that were last sent beside it, or nil if
// there are none or the chart has changed. Until the member has received a Delivery, it may
// have stored no release, and then it still needs them. A member that has one ignores them.
func (p *preparer) resentPayload(ctx context.Context, m *plan.Member) (*plan.Payload, error) {
	rendersChart := m.Deliverer == plan.CurrentDeliverer && p.content.routes == nil
	if !rendersChart || m.Acknowledged(v1alpha1.ConditionReceived).IsZero() {
		return nil, nil
	}
	previous, found, err := p.presentPayload(ctx, m)
	if err != nil || !found {
		return nil, err
	}
	if len(previous.Templates) == 0 {
		return nil, nil
	}
	wanted, err := p.chartFor(m)
	if err != nil || !isSameRelease(previous.Chart, wanted) {
		return nil, err
	}
	return p.encodeChart(m, payload.Content{Templates: previous.Templates, Repeats: previous.Repeats, Secrets: previous.Secrets})
}

// isSameRelease reports whether two charts have the same files, values and options.
func isSameRelease(previous, wanted *payload.Chart) bool {
	if previous == nil {
		return false
	}
	return previous.Digest == wanted.Digest && bytes.Equal(previous.Values, wanted.Values) && previous.Options == wanted.Options
}

// presentPayload reads the payload of a member's Delivery. It returns false if that is damaged.
func (p *preparer) presentPayload(ctx context.Context, m *plan.Member) (payload.Content, bool, error) {
	content, err := payload.Read(ctx, p.hub.server, m.Delivery)
	if errors.Is(err, payload.ErrDamaged) {
		return payload.Content{}, false, nil
	}
	if err != nil {
		p.content.chart.readRetryAt = time.Now().Add(payloadReadRetry)
		return payload.Content{}, false, failure.Default(err, v1alpha1.ReasonDeliveryFailed, failure.Transient)
	}
	return content, true, nil
}

// repeatedOrders returns the orders with the previous templates that the member may have recorded.
func repeatedOrders(m *plan.Member, previous payload.Content) []string {
	if m.Delivery.Spec.State != nil {
		return nil // Its recorded templates have the holds of one role.
	}
	present := fleet.OrderRevision(m.Delivery.Spec)
	if m.Acknowledged(v1alpha1.ConditionReceived).IsZero() {
		return []string{present}
	}
	return append(previous.Repeats, present)
}

// possibleReuse says what a member's templates are good for if the chart's files are the same.
func (p *preparer) possibleReuse(m *plan.Member) pipeline.Reuse {
	if m.Delivery == nil {
		return pipeline.ReuseNothing
	}
	wanted := p.content.variants
	if wanted.of(m).hasSameInputs(m) {
		return pipeline.ReuseAsTemplates
	}
	earlier := p.earlierVariants(m)
	// With clustersFrom, another spec may give the member other objects.
	if earlier == nil || p.content.routes != nil || earlier.sub.Spec.Placement.ClustersFrom != "" {
		return pipeline.ReuseNothing
	}
	reuse := pipeline.ReuseAfter(earlier.subscriptionFor(m), wanted.subscriptionFor(m))
	if reuse == pipeline.ReuseAsObjects && m.Deliverer != plan.CurrentDeliverer {
		return pipeline.ReuseNothing
	}
	return reuse
}

// earlierVariants returns those of the spec of a member's Delivery, or nil. A Delivery has only
// a digest of its spec, so that must be one that this process has seen, or can guess.
func (p *preparer) earlierVariants(m *plan.Member) *variants {
	c := p.content
	isDelivered := func(v *variants) bool { return v.of(m).hasSameInputs(m) }
	if i := slices.IndexFunc(c.earlier, isDelivered); i >= 0 {
		return c.earlier[i]
	}
	if c.guessed == nil {
		order := p.order
		for _, sub := range pipeline.PossibleEarlier(p.order.Subscription) {
			order.Subscription = sub
			c.guessed = append(c.guessed, newVariants(order, c.key.syncRequest, c.answeredRequest))
		}
	}
	if i := slices.IndexFunc(c.guessed, isDelivered); i >= 0 {
		return c.guessed[i]
	}
	return nil
}

// isFromThisChart reports whether a member's present payload has templates that
// were rendered from the present chart and values.
func (p *preparer) isFromThisChart(ctx context.Context, previous payload.Content, m *plan.Member) (bool, error) {
	c := &p.content.chart
	revision := m.Delivery.Spec.Revision
	switch {
	case previous.Chart != nil:
		return false, nil
	case previous.RenderedFrom != "":
		return previous.RenderedFrom == p.renderedFrom(m), nil
	case c.packed.Options.RenderRequest != "" || len(c.inValues) > 0:
		return false, nil
	case revision == p.order.Revision.Name:
		return true, nil
	}
	// The first release stored no digest. It had no valuesFiles either, so the chart's own files decide.
	digest, known := c.earlierDigests[revision]
	if !known {
		var err error
		digest, err = p.order.Revision.ChartDigestAt(ctx, revision)
		if err != nil {
			c.end(err) // The other members need not ask the source too.
			return false, err
		}
		c.earlierDigests[revision] = digest
	}
	return digest == c.packed.Digest, nil
}

// isAddedAgain reports whether a note comes from making the payload, and not from the render. The note
// on secrets has to stay, because reused templates still lack the list of their secret values.
func isAddedAgain(note string) bool {
	return strings.HasSuffix(note, oldAgentChartNote) || note == oldAgentHooksNote || strings.HasPrefix(note, "state[")
}
