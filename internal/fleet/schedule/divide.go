package schedule

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

// divider divides the workloads of one schedule, one after the other.
type divider struct {
	facts  Facts
	method v1alpha1.DivisionMethod
	chosen []Member
	// room is what the workloads so far have left on each member that reports it.
	room map[string]Room
}

func newDivider(facts Facts, s Schedule) *divider {
	d := &divider{facts: facts, method: s.Policy.Divide, room: map[string]Room{}}
	for _, name := range s.Members {
		m := facts.member(name)
		d.chosen = append(d.chosen, m)
		if m.Room != nil {
			d.room[name] = *m.Room
		}
	}
	return d
}

// divide returns a workload's shares. The members for which keeps is true start with their present
// ones, and lose replicas only if those are more than the total.
func (d *divider) divide(w share.Workload, present map[string]int32, keeps func(Member) bool) (map[string]int32, error) {
	shares := map[string]int32{}
	for _, m := range d.chosen {
		if keeps(m) && present[m.Name] > 0 {
			shares[m.Name] = present[m.Name]
		} else {
			d.use(m.Name, -present[m.Name], w.Requests)
		}
	}
	missing := w.Total - sum(shares)
	if missing == 0 {
		return shares, nil
	}
	if missing < 0 {
		return d.shrink(w, shares), nil
	}

	isMoving := sum(shares) < sum(present)
	more, err := d.grow(w, missing, shares, isMoving)
	for member, replicas := range more {
		shares[member] += replicas
		d.use(member, replicas, w.Requests)
	}
	return shares, err
}

func (d *divider) use(member string, replicas int32, each share.Requests) {
	if room, isKnown := d.room[member]; isKnown {
		d.room[member] = room.after(replicas, each)
	}
}

// shrink gives no member more than it has. Those that are to leave anyway lose theirs first.
func (d *divider) shrink(w share.Workload, shares map[string]int32) map[string]int32 {
	var takers []taker
	for _, m := range d.chosen {
		t := taker{member: m.Name, weight: int64(m.Weight), limit: shares[m.Name], lot: d.facts.lot(w.Name, m.Name)}
		if d.method == v1alpha1.DivideCapacity {
			t.weight = int64(shares[m.Name])
		}
		if m.State.mustLeave() {
			t.weight = -1
		}
		takers = append(takers, t)
	}
	return handOut(w.Total, takers)
}

// grow returns who takes the missing replicas.
func (d *divider) grow(w share.Workload, missing int32, shares map[string]int32, isMoving bool) (map[string]int32, error) {
	members := d.inState(Ready)
	if d.method == v1alpha1.DivideCapacity {
		return d.growByRoom(w, missing, members)
	}
	// An edge that is offline is due its part of new replicas, but must not be given any that run elsewhere.
	if !isMoving {
		members = d.inState(Ready, Unreachable)
	}
	if len(members) == 0 {
		return nil, failure.Transientf(v1alpha1.ReasonNoMembers, "%s: no member can take %s; %s", w.Name, count(missing, "replica"), whoMayTake)
	}
	var takers []taker
	for _, m := range members {
		takers = append(takers, taker{member: m.Name, weight: int64(m.Weight), has: shares[m.Name], limit: unlimited, lot: d.facts.lot(w.Name, m.Name)})
	}
	return handOut(missing, takers), nil
}

const whoMayTake = "one has to match, be reachable and not be cordoned"

// growByRoom places all of the missing replicas, or none.
func (d *divider) growByRoom(w share.Workload, missing int32, members []Member) (map[string]int32, error) {
	var (
		takers       []taker
		room, silent int32
	)
	for _, m := range members {
		fits := d.room[m.Name].fits(w.Requests)
		limit := int32(min(fits, int64(missing)))
		takers = append(takers, taker{member: m.Name, weight: fits, limit: limit, lot: d.facts.lot(w.Name, m.Name)})
		room = min(room+limit, missing)
		if m.Room == nil {
			silent++
		}
	}
	if room == missing {
		return handOut(missing, takers), nil
	}
	message := fmt.Sprintf("%s needs room for %s, but there is room for only %d on the %s that can take them",
		w.Name, count(missing, "more replica"), room, count(int32(len(members)), "member"))
	if silent > 0 {
		message += fmt.Sprintf(", of which %d did not report any", silent)
	}
	return nil, failure.Transientf(v1alpha1.ReasonInsufficientRoom, "%s", message)
}

func (d *divider) inState(states ...State) []Member {
	return slices.DeleteFunc(slices.Clone(d.chosen), func(m Member) bool { return !slices.Contains(states, m.State) })
}

func sum(shares map[string]int32) int32 {
	var total int32
	for replicas := range maps.Values(shares) {
		total += replicas
	}
	return total
}

func count(n int32, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
