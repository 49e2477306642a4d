package placement

import (
	"context"
	"slices"

	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/status"
)

// prepareReplacements gives each member that takes a lost or drained one's place what that one
// has. A newer revision may be waiting at the gate or in a rollout, and must not come along.
func (p *preparer) prepareReplacements(ctx context.Context) {
	s := p.snapshot
	for _, m := range plan.Replacements(s) {
		if m.Admission != plan.Admitted || m.Deliverer != plan.CurrentDeliverer {
			continue
		}
		leaving := p.leavingMembers()
		isAlike := func(other *plan.Member) bool {
			sent := storedInput(other)
			return p.content.variants.of(m).matches(sent) && sent.member.isCurrent(m)
		}
		if i := slices.IndexFunc(leaving, isAlike); i >= 0 {
			p.copyPayload(ctx, leaving[i], m)
		}
		hasNewest := func(other *plan.Member) bool { return !other.IsOutdated() }
		if m.Payload == nil && s.Unresolved.IsZero() && slices.ContainsFunc(leaving, hasNewest) {
			p.preparePayload(ctx, m)
		}
		m.Replaces = m.Payload != nil
	}
}

func (p *preparer) leavingMembers() []*plan.Member {
	var leaving []*plan.Member
	for _, name := range p.snapshot.Schedule.Move.From {
		if m := p.snapshot.Member(name); m != nil && m.HasLiveDelivery() {
			leaving = append(leaving, m)
		}
	}
	return leaving
}

// copyPayload needs no source, which may be down together with the member.
func (p *preparer) copyPayload(ctx context.Context, from, to *plan.Member) {
	content, found, err := p.presentPayload(ctx, from)
	if err != nil {
		to.Problem = status.For(err)
	}
	if !found {
		return
	}
	content.Repeats = nil
	encoded, err := encode(content)
	if err != nil {
		to.Problem = status.For(err)
		return
	}
	spec := from.Delivery.Spec
	to.Problem = status.NotReady{}
	to.Payload = &plan.Payload{Encoded: encoded, IsChart: spec.Payload.Chart, Notes: spec.Notes, CopyOf: &plan.Version{Revision: spec.Revision, Input: spec.Input}}
}
