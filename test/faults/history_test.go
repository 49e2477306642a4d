package faults_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"
)

// A thing is one of the few objects that a history's hosts and people fight over.
type thing string

const (
	one     thing = "one" // three ConfigMaps in the hosts' own namespace
	two     thing = "two"
	three   thing = "three"
	ballast thing = "ballast" // one so large that its host's record needs shards
	space   thing = "space"   // a Namespace
	inner   thing = "inner"   // a ConfigMap in it
	crd     thing = "crd"
	left    thing = "left" // two of its objects
	right   thing = "right"
)

var (
	things = []thing{one, two, three, ballast, space, inner, crd, left, right}
	// contents has what goes when a Namespace or a CRD does.
	contents = map[thing][]thing{space: {inner}, crd: {left, right}}
)

func (t thing) isContainer() bool { return contents[t] != nil }

type host string

var hosts = []host{"a", "b", "c"}

// An order is what a host asks for. One that wants nothing is a purge.
type order struct {
	// values has the content of each thing, which is "" for a container.
	values                          map[thing]string
	adopt, despiteFailures, release bool
	revision                        string
}

func (o order) isPurge() bool { return len(o.values) == 0 }

func (o order) names(t thing) bool {
	_, named := o.values[t]
	return named
}

// needs also counts the Namespace that is made unasked.
func (o order) needs(t thing) bool { return o.names(t) || t == space && o.names(inner) }

func (o order) String() string {
	var words []string
	for _, t := range slices.Sorted(maps.Keys(o.values)) {
		words = append(words, strings.TrimSuffix(string(t)+"="+o.values[t], "="))
	}
	for word, set := range map[string]bool{"purge": o.isPurge(), "+adopt": o.adopt, "+despite": o.despiteFailures, "+release": o.release} {
		if set {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// A history is a list of steps. The seed fixes those, but not how they interleave with runs.
type history struct {
	oneShot bool
	steps   []step
}

type step interface{ take(w *world) }

type (
	ordering struct {
		host  host
		order order
		// overlap has the next step begin without waiting for the answer.
		overlap bool
	}
	handling struct {
		deed  deed
		thing thing
	}
	restarting struct{}
	// settling stops the faults, and waits for convergence.
	settling struct{}
)

// oneOf draws evenly. rapid's own choices lean to the first, and would leave the last faults nearly untried.
func oneOf[T any](t *rapid.T, choices ...T) T {
	n := 0
	for range 8 {
		if n *= 2; rapid.Bool().Draw(t, "bit") {
			n++
		}
	}
	return choices[n*len(choices)/256]
}

func oneIn(t *rapid.T, n int) bool { return oneOf(t, append(make([]bool, n-1), true)...) }

func drawOrdering(t *rapid.T, large bool) ordering {
	s := ordering{host: oneOf(t, hosts...), overlap: oneIn(t, 3)}
	if oneIn(t, 5) {
		s.order.release = oneIn(t, 5)
		return s
	}
	s.order = order{values: map[thing]string{}, adopt: oneIn(t, 5), despiteFailures: oneIn(t, 2)}
	wanted := []thing{oneOf(t, one, two, three)}
	for _, thing := range things {
		if oneIn(t, 3) && (thing != ballast || large && s.host == hosts[0]) {
			wanted = append(wanted, thing)
		}
	}
	for _, thing := range wanted {
		if s.order.values[thing] = ""; !thing.isContainer() {
			s.order.values[thing] = oneOf(t, "1", "1", "1", "2") // Hosts mostly agree.
		}
	}
	return s
}

func drawFault(t *rapid.T) fault {
	f := fault{kind: oneOf(t, faultKinds...), aim: oneOf(t, anyRequest, anyRequest, objectWrite, objectWrite, recordWrite), after: oneOf(t, 0, 0, 1, 2, 3)}
	switch f.kind {
	case race:
		f.aim, f.after, f.deed = oneOf(t, objectWrite, objectDelete), oneOf(t, 0, 0, 1), oneOf(t, replace, replace, edit, remove)
	case partialDiscovery, missingGroup:
		f.aim, f.after = discovery, 0
	}
	return f
}

const (
	scenes        = 12
	settleEvery   = 6
	faultsInScene = 2
)

// anyHistory is made of scenes: faults lie in wait, somebody may meddle, and a host sends an order.
var anyHistory = rapid.Custom(func(t *rapid.T) history {
	h, large := history{oneShot: oneIn(t, 3)}, oneIn(t, 4)
	for scene := 1; scene <= scenes; scene++ {
		for range oneOf(t, 0, 1, faultsInScene, faultsInScene) {
			h.steps = append(h.steps, drawFault(t))
		}
		for range oneOf(t, 0, 1, 2) {
			h.steps = append(h.steps, handling{oneOf(t, deeds...), oneOf(t, things...)})
		}
		s := drawOrdering(t, large)
		s.order.revision = fmt.Sprint(scene)
		if h.steps = append(h.steps, s); oneIn(t, 10) {
			h.steps = append(h.steps, restarting{})
		}
		if scene%settleEvery == 0 {
			h.steps = append(h.steps, settling{})
		}
	}
	return h
})
