package placement

import (
	"strings"

	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/render/variables"
)

// Only a render tells which member variables a revision uses. A Delivery's input therefore lists
// them, so that the hub can tell whether a label matters without a render, even after a restart.

// memberInput stands for the member variables that something uses, and for one member's values of
// them. Its form is "name,name=digest". It is empty if none is used.
type memberInput string

func newMemberInput(m *plan.Member, names []string) memberInput {
	if len(names) == 0 {
		return ""
	}
	return memberInput(strings.Join(names, ",") + "=" + pipeline.Digest(memberShownBy(m, names))[:16])
}

// memberShownBy returns what the named variables show of a member, or nil if there are none.
func memberShownBy(m *plan.Member, names []string) *variables.Member {
	if len(names) == 0 {
		return nil
	}
	return new(variables.Member{Name: m.Name(), Labels: m.Cluster.Labels}.Only(names))
}

// isCurrent reports whether the member still has the same values.
func (in memberInput) isCurrent(m *plan.Member) bool {
	names, _, _ := strings.Cut(string(in), "=")
	return in == "" || in == newMemberInput(m, strings.Split(names, ","))
}

// likeness is equal for the members that get the same objects from the same render.
type likeness struct {
	variant *variant
	member  memberInput
}

// setPayload gives a member its payload, and completes its desired input with what that uses.
func setPayload(m *plan.Member, made *plan.Payload) {
	desired := parseInput(m.Desired.Input)
	desired.member = memberInput(made.MemberInput)
	m.Desired.Input = desired.String()
	m.Payload = made
}
