package placement

import (
	"context"
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/render/variables"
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
	payloads map[likeness]payloadResult
	// inValues and inFiles name the member variables in the chart's values, and in its files and components.
	inValues, inFiles []string
	// earlierDigests has the chart's digest at other revisions.
	earlierDigests map[string]string
	// readRetryAt is when to try again after a member's present payload could not be read.
	readRetryAt time.Time
}

// renderedFrom returns payload.Content.RenderedFrom for templates that the hub renders for a member.
func (p *preparer) renderedFrom(m *plan.Member) string {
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
	if used := newMemberInput(m, p.content.chart.inValues); used != "" {
		inputs = append(inputs, used)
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
	*c = chartCache{attempt: c.attempt, loaded: true, packed: packed, notes: notes, payloads: map[likeness]payloadResult{}, earlierDigests: map[string]string{}}
	if packed != nil {
		c.findMemberVariables(p.order.Revision)
	}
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

// findMemberVariables notes those that a loaded chart uses.
func (c *chartCache) findMemberVariables(revision *pipeline.Revision) {
	c.inValues = revision.MemberVariablesInValues(c.packed.Values)
	c.inFiles = revision.MemberVariablesInFiles(c.packed.Files)
	if components := c.packed.Components; components != nil {
		c.inFiles = variables.Union(c.inFiles, revision.MemberVariablesInFiles(components.Files))
	}
}

// afterRender names the member variables that a variant's members may find in the objects that they render.
func (p *preparer) afterRender(v *variant) []string {
	return variables.Union(p.content.chart.inFiles, p.order.Revision.MemberVariablesInSpec(p.order.Subscription, v.skip))
}

// chartLikeness is equal for the members that are sent the same chart.
func (p *preparer) chartLikeness(m *plan.Member) likeness {
	v := p.content.variants.of(m)
	return likeness{variant: v, member: newMemberInput(m, variables.Union(p.content.chart.inValues, p.afterRender(v)))}
}

// chartPayload returns the chart for a member to render.
func (p *preparer) chartPayload(m *plan.Member) (*plan.Payload, error) {
	c := &p.content.chart
	key := p.chartLikeness(m)
	result, cached := c.payloads[key]
	if !cached {
		result.payload, result.err = p.encodeChart(m, payload.Content{})
		c.payloads[key] = result
	}
	return result.payload, result.err
}

// chartFor returns the chart with a member's values, and with what the member is to do to its objects.
func (p *preparer) chartFor(m *plan.Member) (*payload.Chart, error) {
	sub := p.order.Subscription
	chart := *p.content.chart.packed
	values, err := p.order.Revision.For(m.Cluster).MemberValues(sub, variables.Values{JSON: chart.Values, Secrets: chart.SecretValues})
	if err != nil {
		return nil, err
	}
	chart.Values = values.JSON
	chart.SecretValues = values.Secrets
	v := p.content.variants.of(m)
	chart.Spec = p.order.Revision.StageSpec(sub, v.skip)
	chart.Member = memberShownBy(m, p.afterRender(v))
	return &chart, nil
}

// encodeChart adds a member's chart to content.
func (p *preparer) encodeChart(m *plan.Member, content payload.Content) (_ *plan.Payload, err error) {
	content.Chart, err = p.chartFor(m)
	if err != nil {
		return nil, err
	}
	encoded, err := encode(content)
	if err != nil {
		return nil, err
	}
	notes := status.Bounded(p.content.chart.notes, status.MaxListed)
	return &plan.Payload{Encoded: encoded, IsChart: true, Notes: notes, MemberInput: string(p.chartLikeness(m).member)}, nil
}
