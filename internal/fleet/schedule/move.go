package schedule

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// maxNamed is how many members a message names.
const maxNamed = 3

var (
	stateWords = map[State]string{Gone: "is no longer a member", Draining: "is being drained", Lost: "is unreachable"}
	// pastStateWords are for a move's message, which outlasts its cause.
	pastStateWords = map[State]string{Gone: "was no longer a member", Draining: "was drained", Lost: "was unreachable"}
)

// Move is the last time that a share went from some members to others. A move that begins
// during another includes the rest of that one.
type Move struct {
	v1alpha1.Move
	// From and To have the members that lose and that gain, until all of the latter are healthy. Both are sorted.
	From []string `json:"from,omitempty"`
	To   []string `json:"to,omitempty"`
	// Urgent is set meanwhile if a member that loses is lost, draining or gone.
	Urgent bool `json:"urgent,omitempty"`
}

// Holds reports whether a member must keep what it has, because others are not healthy yet.
func (m Move) Holds(member string) bool { return hasSorted(m.From, member) }

// Gains reports whether a member is to take what others lose.
func (m Move) Gains(member string) bool { return hasSorted(m.To, member) }

// moveBetween returns the move of next. Without a reason, the state of the members that lose gives one.
func moveBetween(current, next Schedule, reason string, facts Facts) Move {
	from, to := movers(current, next)
	move := current.Move
	if len(from) > 0 {
		message := fmt.Sprintf("from %s to %s", List(from), List(to))
		if reason == "" {
			cause := facts.member(from[0])
			reason = reasonOf(cause.State)
			message += fmt.Sprintf(", because %s %s", cause.Name, pastStateWords[cause.State])
		}
		move.Move = v1alpha1.Move{Number: move.Number + 1, Time: metav1.NewTime(facts.Now).Rfc3339Copy(), Reason: reason, Message: message}
		move.Urgent = move.Urgent || slices.ContainsFunc(from, func(name string) bool { return facts.member(name).State.mustLeave() })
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
	for _, w := range next.allWorkloads() {
		add(current.sharesOf(w.Workload), w.Shares)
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

// List names the first few items in a message, and counts the others.
func List(items []string) string {
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}
