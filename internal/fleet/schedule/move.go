package schedule

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

// maxNamed is how many members a message names.
const maxNamed = 3

var stateWords = map[State]string{Gone: "is no longer a member", Draining: "is being drained", Lost: "is unreachable"}

// Move is the last time that a share went from some members to others. A move that begins
// during another includes the rest of that one.
type Move struct {
	v1alpha1.Move
	// To has the members that gain, until all of them are healthy.
	To []string `json:"to,omitempty"`
	// From has the members that lose, until all of them have been told to.
	From []string `json:"from,omitempty"`
}

// Holds reports whether a member must keep what it has, because others are not healthy yet.
func (m Move) Holds(member string) bool { return len(m.To) > 0 && slices.Contains(m.From, member) }

// Involves reports whether a member has yet to gain or to lose.
func (m Move) Involves(member string) bool {
	return slices.Contains(m.To, member) || slices.Contains(m.From, member)
}

// moveBetween returns the move of next. Without a reason, the state of the members that lose gives one.
func moveBetween(current, next Schedule, reason string, facts Facts) Move {
	from, to := movers(current, next)
	move := current.Move
	if len(from) > 0 {
		message := fmt.Sprintf("from %s to %s", List(from), List(to))
		if reason == "" {
			cause := facts.member(from[0])
			reason = reasonOf(cause.State)
			message += fmt.Sprintf(", because %s %s", cause.Name, stateWords[cause.State])
		}
		move.Move = v1alpha1.Move{Number: move.Number + 1, Time: metav1.NewTime(facts.Now).Rfc3339Copy(), Reason: reason, Message: message}
		move.From = sets.List(sets.New(move.From...).Insert(from...))
		move.To = sets.List(sets.New(move.To...).Insert(to...))
	}
	move.To = slices.DeleteFunc(slices.Clone(move.To), func(member string) bool { return !next.Runs(member) })
	return move
}

func reasonOf(state State) string {
	switch state {
	case Lost:
		return v1alpha1.ReasonFailover
	case Draining:
		return v1alpha1.ReasonDrained
	default:
		return v1alpha1.ReasonPlacementChanged
	}
}

// movers returns the members that lose what others gain, and those others. A change of a total
// or of the count alone has members of only one sort, and is no move.
func movers(current, next Schedule) (from, to []string) {
	losers, gainers := sets.New[string](), sets.New[string]()
	add := func(before, after map[string]int32) {
		fewer, more := withMore(before, after), withMore(after, before)
		if len(fewer) > 0 && len(more) > 0 {
			losers.Insert(fewer...)
			gainers.Insert(more...)
		}
	}
	if len(next.Workloads) == 0 {
		add(oneEach(current.Members), oneEach(next.Members))
	}
	for _, w := range next.Workloads {
		add(current.sharesOf(w.Name), w.Shares)
	}
	return sets.List(losers), sets.List(gainers)
}

// withMore returns the members that have more in a than in b.
func withMore(a, b map[string]int32) []string {
	var members []string
	for member, replicas := range a {
		if replicas > b[member] {
			members = append(members, member)
		}
	}
	return members
}

func oneEach(members []string) map[string]int32 {
	shares := map[string]int32{}
	for _, member := range members {
		shares[member] = 1
	}
	return shares
}

// List names some members in a message.
func List(members []string) string {
	if len(members) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(members[:maxNamed], ", "), len(members)-maxNamed)
	}
	return strings.Join(members, ", ")
}

// Sent is what a member's Delivery says. Share is nil if it has none, or a removal.
type Sent struct {
	Share *v1alpha1.Share
	// Healthy is set if the member has acknowledged that Delivery as applied and healthy.
	Healthy bool
}

// Advance ends the parts of the move that are done.
func Advance(s Schedule, sentTo func(member string) Sent) Schedule {
	if len(s.Awaited(sentTo)) > 0 {
		return s
	}
	s.Move.To = nil
	hasTooMuch := func(member string) bool {
		sent := sentTo(member).Share
		if sent == nil || sent.Vacate {
			return false
		}
		return !s.Has(member) || slices.ContainsFunc(s.Workloads, func(w Workload) bool { return replicasIn(sent, w.Name) > w.Shares[member] })
	}
	if !slices.ContainsFunc(s.Move.From, hasTooMuch) {
		s.Move.From = nil
	}
	return s
}

// Awaited returns the members that gain by the move, and are not healthy with all of it yet.
func (s Schedule) Awaited(sentTo func(member string) Sent) []string {
	return slices.DeleteFunc(slices.Clone(s.Move.To), func(member string) bool {
		sent := sentTo(member)
		if sent.Share == nil || sent.Share.Vacate || !sent.Healthy {
			return false
		}
		return !slices.ContainsFunc(s.Workloads, func(w Workload) bool { return replicasIn(sent.Share, w.Name) < w.Shares[member] })
	})
}

// ShareOf returns what a member is to run now. sent is its present share, or nil.
func (s Schedule) ShareOf(member string, sent *v1alpha1.Share) *v1alpha1.Share {
	result := &v1alpha1.Share{Divided: s.Policy.Divide != ""}
	for _, w := range s.Workloads {
		replicas := w.Shares[member]
		if s.Move.Holds(member) {
			replicas = max(replicas, replicasIn(sent, w.Name))
		}
		result.Workloads = append(result.Workloads, v1alpha1.WorkloadShare{
			Group: w.Group, Kind: w.Kind, Namespace: w.Namespace, Name: w.Name.Name, Replicas: replicas, Total: w.Total,
		})
	}
	return result
}

func replicasIn(sent *v1alpha1.Share, name share.Name) int32 {
	if sent == nil {
		return 0
	}
	for _, w := range sent.Workloads {
		if share.NameOf(w) == name {
			return w.Replicas
		}
	}
	return 0
}
