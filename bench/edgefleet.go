package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/bench/internal/objects"
	"github.com/tplsync/tplsync/bench/internal/raw"
	"github.com/tplsync/tplsync/internal/controller/delivery"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

const (
	// perEdge is the number of objects on each edge. It is small, because all edges share the hub's cores.
	perEdge = 4
	// edgesAtOnce is how many edges join together, and how many take a change together. With
	// more, the API server that they share would answer too late for their probes and their locks.
	edgesAtOnce = 50
	// agentHeartbeat is the default of an agent's --heartbeat.
	agentHeartbeat = 30 * time.Second
)

// An edgeFleet is a hub and its edges. Each edge is the agent's own code, with its own synchronizer,
// watches and heartbeats. All run in this process, and each has a namespace on one shared API server.
type edgeFleet struct {
	*hub
	server *testbed
	// agentProxy is between the agents and the hub.
	agentProxy *apiproxy.Proxy
	size       int
}

// withEdgeFleet calls use once every edge of a new fleet is reachable.
func withEdgeFleet(ctx context.Context, s *settings, size int, use func(*edgeFleet) error) error {
	return withTestbed(ctx, s, func(tb *testbed) error {
		return withTestbed(ctx, s, func(server *testbed) error {
			h, err := startHub(ctx, tb)
			if err != nil {
				return err
			}
			agentProxy, err := apiproxy.Start(tb.plane.Config())
			if err != nil {
				return err
			}
			defer agentProxy.Close()

			var agents sync.WaitGroup
			defer agents.Wait()
			agentCtx, stopAgents := context.WithCancel(klog.NewContext(ctx, logr.Discard()))
			defer stopAgents()
			f := &edgeFleet{hub: h, server: server, agentProxy: agentProxy, size: size}
			if err := f.join(agentCtx, &agents); err != nil {
				return err
			}
			return errors.Join(use(f), h.manager.stop(ctx))
		})
	})
}

// join registers the edges, and starts their agents, which run until ctx ends.
func (f *edgeFleet) join(ctx context.Context, agents *sync.WaitGroup) error {
	const member = `{"apiVersion": "tplsync.io/v1alpha1", "kind": "MemberCluster", "metadata": {"name": %q, "labels": {"batch": "%d"}}, "spec": {"mode": "Pull"}}`
	var members [][]byte
	documents := memberSetup()
	for i := range f.size {
		members = append(members, fmt.Appendf(nil, member, memberName(i), i/edgesAtOnce))
		documents = append(documents, namespaceDocument(memberName(i)))
	}
	if err := errors.Join(f.direct.Apply(ctx, members...), f.server.direct.Apply(ctx, documents...)); err != nil {
		return err
	}
	for first := 0; first < f.size; first += edgesAtOnce {
		for i := first; i < min(first+edgesAtOnce, f.size); i++ {
			agent, err := delivery.Agent(f.agentProxy.Config(), delivery.Options{
				Name:      memberName(i),
				Cluster:   f.server.plane.Config(),
				Namespace: recordsNamespace,
				Heartbeat: agentHeartbeat,
			})
			if err != nil {
				return err
			}
			agents.Go(func() { _ = agent.Start(ctx) }) // An agent that fails shows as an edge that never answers.
		}
		if err := f.awaitReachable(ctx, first/edgesAtOnce); err != nil {
			return err
		}
	}
	return nil
}

func (f *edgeFleet) awaitReachable(ctx context.Context, batch int) error {
	return f.poll(ctx, func(ctx context.Context) (bool, error) {
		var list v1alpha1.MemberClusterList
		if err := f.client.List(ctx, &list, client.MatchingLabels{"batch": fmt.Sprint(batch)}); err != nil {
			return false, err
		}
		for _, member := range list.Items {
			if !meta.IsStatusConditionTrue(member.Status.Conditions, v1alpha1.ConditionReachable) {
				return false, nil
			}
		}
		return true, nil
	})
}

// deliver times set, from the change of one Subscription until it says that every edge has applied it.
func (f *edgeFleet) deliver(ctx context.Context, set objects.Set) (time.Duration, error) {
	subscription := v1alpha1.Subscription{
		TypeMeta:   metav1.TypeMeta{APIVersion: "tplsync.io/v1alpha1", Kind: "Subscription"},
		ObjectMeta: metav1.ObjectMeta{Namespace: recordsNamespace, Name: "edges"},
	}
	spec := &subscription.Spec
	spec.Placement = &v1alpha1.Placement{ClusterSelector: &metav1.LabelSelector{}, Rollout: &v1alpha1.Rollout{MaxConcurrent: edgesAtOnce}}
	// This turns the members' own variables on.
	spec.Variables = map[string]string{}
	// The API server refuses a variable as an inline object's namespace, so a patch sets it.
	spec.Patches = []v1alpha1.Patch{{
		Target: v1alpha1.Selector{Labels: map[string]string{"app.kubernetes.io/part-of": "bench"}},
		Patch:  `metadata: {namespace: "${member_name}"}`,
	}}
	for _, o := range set {
		spec.Source.Inline = append(spec.Source.Inline, runtime.RawExtension{Object: o.Unstructured()})
	}
	document, err := json.Marshal(subscription)
	if err != nil {
		return 0, err
	}
	return f.timeDelivery(ctx, f.size, document)
}

// verifyAll checks that each edge has exactly set.
func (f *edgeFleet) verifyAll(ctx context.Context, set objects.Set) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(raw.Workers)
	for i := range f.size {
		group.Go(func() error { return f.server.verify(ctx, memberName(i), set) })
	}
	return group.Wait()
}
