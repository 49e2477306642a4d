package faults_test

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A standstill is the cluster and the hosts' last orders, at one instant.
type standstill struct {
	*world
	live   map[thing]state
	orders map[host]order
}

// A complaint is a way in which a host has not converged. Its thing is "" for the host's status.
type complaint struct {
	host  host
	thing thing
	text  string
}

func (c complaint) Error() string { return fmt.Sprintf("host %s: %s %s", c.host, c.thing, c.text) }

// settle stops the faults, and waits until the cluster and each status are what the last orders call for.
func (w *world) settle() {
	for _, call := range w.calls {
		call.Wait()
	}
	w.weather.calm(w)
	w.note("the faults stop")
	orders := map[host]order{}
	w.alone(func() {
		for _, h := range hosts {
			orders[h] = w.possible[h][len(w.possible[h])-1]
		}
		for _, t := range pinnable {
			w.patch(t, `{"metadata": {"finalizers": null}}`)
		}
	})
	w.await("no convergence", func() error { return w.checkRest(orders) })
	w.note("converged")
	w.total.add("convergences")
}

func (w *world) checkRest(orders map[host]order) error {
	said, errs := map[host]bool{}, []error{}
	for _, h := range hosts {
		applied, err := w.driver.applied(h, orders[h])
		if err != nil {
			errs = append(errs, fmt.Errorf("host %s: %w", h, err))
			continue
		}
		said[h] = applied
	}
	resync := map[host]bool{}
	w.alone(func() {
		r := standstill{w, map[thing]state{}, orders}
		for _, t := range things {
			if r.live[t] = w.read(t); r.live[t].terminating {
				errs = append(errs, fmt.Errorf("%s is terminating", t))
			}
		}
		for h := range said {
			w.possible[h] = []order{orders[h]}
		}
		for _, c := range r.complaints(said) {
			errs, resync[c.host] = append(errs, c), resync[c.host] || r.needsResync(c)
		}
		if len(errs) == 0 {
			r.unhide()
		}
	})
	// No timer stands in for a resync, since one would hide every lost wake-up.
	for h, due := range resync {
		if due && w.driver.submit(h, orders[h]) {
			w.note("%s repeats its order, for a resync", h)
		}
	}
	return errors.Join(errs...)
}

func (r standstill) needsResync(c complaint) bool {
	return slices.ContainsFunc(things, func(t thing) bool {
		return (c.thing == t || c.thing == "") && r.orders[c.host].names(t) && slices.Contains(r.hidden[t], c.host)
	})
}

func (r standstill) unhide() {
	for t, s := range r.live {
		if s.labelled || !s.exists() {
			delete(r.hidden, t)
		}
	}
}

func (r standstill) complaints(said map[host]bool) (found []complaint) {
	for _, h := range hosts {
		for _, t := range things {
			if text := r.judge(h, t); text != "" {
				found = append(found, complaint{h, t, fmt.Sprintf("%s: it is %v", text, r.live[t])})
			}
		}
		if applied, ok := said[h]; ok && applied == r.fails(h) {
			found = append(found, complaint{h, "", fmt.Sprintf("has a wrong report: applied is %t", applied)})
		}
	}
	return found
}

// judge says what is wrong with a thing, as far as one host goes.
func (r standstill) judge(h host, t thing) string {
	o, s := r.orders[h], r.live[t]
	switch {
	case !o.names(t) && s.heldBy(h) && !r.mayLinger(h, t):
		return "is leaked"
	case !o.names(t) || r.lacksKind(t) || r.isForeign(t) && !o.adopt:
		return ""
	case !s.heldBy(h) || s.owner == "":
		return "is wanted, and not held"
	case s.owner == h && (s.value != o.values[t] || !s.labelled):
		return "is not healed"
	default:
		return ""
	}
}

func (r standstill) isForeign(t thing) bool { return r.live[t].exists() && len(r.live[t].holders) == 0 }

func (r standstill) lacksKind(t thing) bool {
	return slices.Contains(contents[crd], t) && !r.live[crd].exists()
}

// fails reports whether a template of a host cannot be applied.
func (r standstill) fails(h host) bool {
	for t, value := range r.orders[h].values {
		if r.lacksKind(t) || r.isForeign(t) || r.live[t].owner != h && r.live[t].value != value {
			return true
		}
	}
	return false
}

// mayLinger reports whether a host may still hold what it does not name.
func (r standstill) mayLinger(h host, t thing) bool {
	o := r.orders[h]
	return !o.isPurge() && (r.fails(h) && !o.despiteFailures || r.mayKeep(t) || slices.ContainsFunc(contents[t], o.names))
}

// end purges every host. Then nothing of theirs may be left, not even a part of a record.
func (w *world) end() {
	w.weather.calm(w)
	for _, h := range hosts {
		if w.ctx.Err() == nil {
			ordering{host: h}.take(w)
		}
	}
	w.settle()
	w.alone(func() {
		for _, h := range hosts {
			parts := &metav1.PartialObjectMetadataList{}
			parts.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
			w.must(w.cluster.Client.List(w.ctx, parts, client.MatchingLabels{"tplsync.io/record-owner": string(w.owner(h).Hash)}))
			for _, part := range parts.Items {
				w.failf("a part of a record was leaked: Secret %s", part.Name)
			}
		}
		w.remove(crd) // Each costs every later history a little.
	})
}
