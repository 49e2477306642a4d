package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/bench/internal/objects"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

const (
	// perMember is the number of objects on each member: one small application.
	perMember = 10
	// perPlacement is the number of members for one Subscription. Each member
	// needs a patch, and the number of patches is limited.
	perPlacement = 100
	memberLimit  = 2 * mebibyte
)

// A fleet is a hub that pushes to members, each of which is a namespace on one of
// two real API servers. Each has its own connection, synchronizer and watches.
type fleet struct {
	*hub
	servers []*testbed
}

func measureFleet(ctx context.Context, s *settings, results *table) error {
	return withTestbed(ctx, s, func(tb *testbed) error {
		return withTestbed(ctx, s, func(a *testbed) error {
			return withTestbed(ctx, s, func(b *testbed) error {
				h, err := startHub(ctx, tb)
				if err != nil {
					return err
				}
				return (&fleet{hub: h, servers: []*testbed{a, b}}).measure(ctx, results)
			})
		})
	})
}

func (f *fleet) measure(ctx context.Context, results *table) error {
	empty, err := f.manager.resident(ctx)
	if err != nil {
		return err
	}
	log.Printf("fleet: %d members", f.members)
	set := objects.New(recordsNamespace, perMember)
	if err := f.join(ctx); err != nil {
		return err
	}
	if _, err := f.deliver(ctx, set); err != nil {
		return err
	}
	if _, err := f.timeWrites(ctx, set); err != nil {
		return err
	}

	var times, floors []time.Duration
	for range f.reps {
		set = set.Changed(perMember)
		floor, err := f.timeWrites(ctx, set)
		if err != nil {
			return err
		}
		f.requests()
		took, err := f.deliver(ctx, set)
		if err != nil {
			return err
		}
		log.Printf("fleet: %s, floor %s, the manager's requests %s", duration(took), duration(floor), summary(f.requests()))
		times = append(times, took)
		floors = append(floors, floor)
	}
	results.within(fmt.Sprintf("%s: a change to all %d objects of each, until all have acknowledged", f, perMember), median(times), 3, "the floor", median(floors))
	return errors.Join(f.reportRest(ctx, empty, results), f.manager.stop(ctx))
}

func (f *fleet) String() string {
	return fmt.Sprintf("%s pushed members (namespaces of %d API servers)", count(f.members), len(f.servers))
}

// reportRest reports the memory and the requests of the idle hub. empty is its memory without members.
func (f *fleet) reportRest(ctx context.Context, empty memory, results *table) error {
	if err := sleep(ctx, 3*time.Second); err != nil {
		return err
	}
	f.requests()
	if err := sleep(ctx, f.rest); err != nil {
		return err
	}
	// The manager rediscovers the hub's own kinds with or without a fleet.
	idle := append(f.proxy.Reset().Where(func(r apiproxy.Request) bool { return r.Verb != apiproxy.Discovery }), f.requests()...)
	full, err := f.manager.resident(ctx)
	if err != nil {
		return err
	}
	each := (full - empty) / memory(f.members)
	results.row(f.String()+": the hub's memory", fmt.Sprintf("%v resident, from %v with none: %.2f MiB a member", full, empty, ratio(each, mebibyte)),
		fmt.Sprintf("under %v a member", memberLimit), each < memberLimit)
	others := idle.Where(func(r apiproxy.Request) bool { return !isHeartbeat(r) && r.Verb != "watch" })
	results.row(f.String()+": at rest, besides the discovery of the hub itself",
		fmt.Sprintf("in %v: %s requests for heartbeats; others but watches: %s", f.rest, count(len(idle.Where(isHeartbeat))), summary(others)),
		"watches and heartbeats only", len(others) == 0)
	return nil
}

// isHeartbeat reports whether a request probes a member, renews its Lease or updates its last contact.
func isHeartbeat(r apiproxy.Request) bool {
	isProbe := apiproxy.Like(apiproxy.Request{URI: "/version"})(r)
	isStatus := r.Resource == "memberclusters" && r.Subresource == "status"
	return isProbe || isStatus || r.Resource == "leases"
}

// requests returns the requests to the hub and to the members since its last call.
func (f *fleet) requests() apiproxy.Requests {
	all := f.proxy.Reset()
	for _, server := range f.servers {
		all = append(all, server.proxy.Reset()...)
	}
	return all
}

// join registers the members, and makes a namespace for each and one for its share of the floor.
func (f *fleet) join(ctx context.Context) error {
	const (
		secret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": %q, "namespace": %q}, "stringData": {"value": %q}}`
		member = `{"apiVersion": "tplsync.io/v1alpha1", "kind": "MemberCluster", "metadata": {"name": %q, "labels": {"name": %[1]q, "part": "%d"}},
			"spec": {"mode": "Push", "kubeconfigSecretRef": {"name": %[1]q}}}`
	)
	var secrets, members [][]byte
	for s, server := range f.servers {
		kubeconfig, err := os.ReadFile(server.kubeconfig)
		if err != nil {
			return err
		}
		documents := memberSetup()
		for i := s; i < f.members; i += len(f.servers) {
			name := memberName(i)
			documents = append(documents, namespaceDocument(name), namespaceDocument("floor-"+name))
			secrets = append(secrets, fmt.Appendf(nil, secret, name, recordsNamespace, kubeconfig))
			members = append(members, fmt.Appendf(nil, member, name, i/perPlacement))
		}
		if err := server.direct.Apply(ctx, documents...); err != nil {
			return err
		}
	}
	return errors.Join(f.direct.Apply(ctx, secrets...), f.direct.Apply(ctx, members...))
}

func inNamespace(namespace string, set objects.Set) objects.Set {
	set = slices.Clone(set)
	for i := range set {
		set[i].Namespace = namespace
	}
	return set
}

// timeWrites measures the floor: writing the members' objects, with no record, payload or acknowledgement.
func (f *fleet) timeWrites(ctx context.Context, set objects.Set) (time.Duration, error) {
	documents := make([][][]byte, len(f.servers))
	for i := range f.members {
		for _, object := range inNamespace("floor-"+memberName(i), set) {
			document, err := json.Marshal(object.Unstructured())
			if err != nil {
				return 0, err
			}
			documents[i%len(f.servers)] = append(documents[i%len(f.servers)], document)
		}
	}
	return timed(func() error {
		var group errgroup.Group
		for s, server := range f.servers {
			group.Go(func() error { return server.floor.Apply(ctx, documents[s]...) })
		}
		return group.Wait()
	})
}

// deliver times set, from the Subscriptions' change until they say that every member has applied it.
func (f *fleet) deliver(ctx context.Context, set objects.Set) (time.Duration, error) {
	documents, err := f.placements(set)
	if err != nil {
		return 0, err
	}
	took, err := f.timeDelivery(ctx, f.members, documents...)
	for i := 0; i < f.members && err == nil; i++ {
		err = f.servers[i%len(f.servers)].verify(ctx, memberName(i), set)
	}
	return took, err
}

// placements returns the Subscriptions. A patch for each member moves the objects to that member's namespace.
func (f *fleet) placements(set objects.Set) (documents [][]byte, err error) {
	for first := 0; first < f.members; first += perPlacement {
		part := fmt.Sprint(first / perPlacement)
		subscription := v1alpha1.Subscription{
			TypeMeta:   metav1.TypeMeta{APIVersion: "tplsync.io/v1alpha1", Kind: "Subscription"},
			ObjectMeta: metav1.ObjectMeta{Namespace: recordsNamespace, Name: "part-" + part},
		}
		spec := &subscription.Spec
		spec.Placement = &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"part": part}}}
		for _, o := range set {
			spec.Source.Inline = append(spec.Source.Inline, runtime.RawExtension{Object: o.Unstructured()})
		}
		for i := first; i < min(first+perPlacement, f.members); i++ {
			spec.Patches = append(spec.Patches, v1alpha1.Patch{
				Target:          v1alpha1.Selector{Labels: map[string]string{"app.kubernetes.io/part-of": "bench"}},
				Patch:           "metadata: {namespace: " + memberName(i) + "}",
				ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": memberName(i)}},
			})
		}
		document, err := json.Marshal(subscription)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return documents, nil
}
