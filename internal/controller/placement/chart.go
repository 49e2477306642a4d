package placement

import (
	"context"
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/status"
)

const routedChartNote = "with clustersFrom the hub renders the chart: lookup finds nothing, " +
	"each change counts as an install, and delete and test hooks are left out"

// chartCache has a revision's chart, once that has been looked for.
type chartCache struct {
	attempt
	loaded bool
	// packed is nil if the source is no chart.
	packed   *payload.Chart
	notes    []string
	payloads map[*variant]*plan.Payload
	// earlierDigests has the chart's digest at other revisions.
	earlierDigests map[string]string
	// readRetryAt is when to try again after a member's present payload could not be read.
	readRetryAt time.Time
}

// renderedFrom returns payload.Content.RenderedFrom for templates that the hub renders.
func (p *preparer) renderedFrom() string {
	packed := p.content.chart.packed
	if packed == nil {
		return ""
	}
	inputs := []any{packed.Digest, []byte(packed.Values)}
	if packed.Components != nil {
		inputs = append(inputs, packed.Components.Files)
	}
	if packed.Options.RenderRequest != "" {
		inputs = append(inputs, packed.Options.RenderRequest)
	}
	return pipeline.Digest(inputs...)
}

// loadChart fills the chart cache, unless that is done or has failed a short while ago.
func (p *preparer) loadChart(ctx context.Context) error {
	c := &p.content.chart
	if c.loaded && !c.isDue() {
		return c.err
	}
	packed, notes, err := p.packChart(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	*c = chartCache{attempt: c.attempt, loaded: true, packed: packed, notes: notes, payloads: map[*variant]*plan.Payload{}, earlierDigests: map[string]string{}}
	c.end(err)
	return err
}

// packChart returns nil if the source is no chart.
func (p *preparer) packChart(ctx context.Context) (_ *payload.Chart, notes []string, _ error) {
	chart, isChart, err := p.revision().Chart(ctx, p.order.Subscription)
	if err != nil || !isChart {
		return nil, nil, err
	}
	packed, err := payload.NewChart(chart.Chart, chart.Names)
	if err != nil {
		return nil, nil, failure.Terminalf(v1alpha1.ReasonRenderFailed, "%w", err)
	}
	if len(chart.Components.Files) > 0 {
		packed.Components = &payload.Components{Path: chart.Path, Files: map[string][]byte{}, Secrets: chart.Components.Secrets}
		for _, file := range chart.Components.Files {
			packed.Components.Files[file.Name] = file.Data
		}
	}
	return &packed, chart.Notes, nil
}

// chartPayload returns the chart for a member to render.
func (p *preparer) chartPayload(m *plan.Member) (*plan.Payload, error) {
	c := &p.content.chart
	v := p.content.variants.of(m)
	if cached, ok := c.payloads[v]; ok {
		return cached, nil
	}
	made, err := p.encodeChart(v, payload.Content{})
	if err == nil {
		c.payloads[v] = made
	}
	return made, err
}

// encodeChart adds the chart to content, with what a variant's members are to do to its objects.
func (p *preparer) encodeChart(v *variant, content payload.Content) (*plan.Payload, error) {
	chart := *p.content.chart.packed
	chart.Spec = p.order.Revision.StageSpec(p.order.Subscription, v.skip)
	content.Chart = &chart
	encoded, err := encode(content)
	if err != nil {
		return nil, err
	}
	return &plan.Payload{Encoded: encoded, IsChart: true, Notes: status.Bounded(p.content.chart.notes, status.MaxListed)}, nil
}
