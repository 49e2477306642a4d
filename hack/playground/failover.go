package main

import (
	"context"
	"fmt"
)

const (
	checkoutStatus = "-n shop status checkout"
	osloShare      = "-n tplsync-member-oslo get delivery shop.checkout -o custom-columns=WORKLOAD:.spec.share.workloads[0].name,SHARE:.spec.share.workloads[0].replicas"
	lastMove       = "-n shop get subscription checkout -o custom-columns=MOVE:.status.lastMove.reason,MESSAGE:.status.lastMove.message"
)

// failoverSections divide a Deployment between the members, and move oslo's share to berlin and back.
func (f *fleet) failoverSections() []section {
	hub := f.hub
	berlin := f.berlin
	oslo := f.oslo
	return []section{
		{title: "Divide: six replicas are shared out, two to one", actions: []action{
			hub.show(step{args: "apply -f " + fleetFiles + "checkout.yaml"}),
			berlin.showReplicas(4), berlin.startPods,
			oslo.showReplicas(2), oslo.startPods,
			hub.show(step{tplsync: true, args: checkoutStatus, until: `2/2 +2/2`}),
		}},
		{title: "Loss: oslo is cut off again, and this time stays away", actions: []action{
			f.disconnectOslo,
			hub.show(step{args: members, until: `oslo +Pull +False`}),
		}},
		{title: "Failover: berlin takes oslo's replicas, and oslo keeps its share until they are ready", actions: []action{
			berlin.showReplicas(6),
			hub.show(step{args: lastMove, until: `Failover +from oslo to berlin`}),
			hub.show(step{args: osloShare, prints: `checkout +2\n`}),
			berlin.startPods,
			hub.show(step{args: osloShare, until: `checkout +0\n`}),
		}},
		{title: "Return: oslo scales down, so the total is six again", actions: []action{
			oslo.showReplicas(2),
			f.reconnectOslo,
			oslo.showReplicas(0), oslo.startPods,
			berlin.showReplicas(6),
			hub.show(step{tplsync: true, args: checkoutStatus, until: `2/2 +2/2`}),
		}},
		{title: "Rebalance: replicas go back to oslo only when you ask", actions: []action{
			hub.show(step{tplsync: true, args: "-n shop rebalance checkout --wait=false"}),
			oslo.showReplicas(2), oslo.startPods,
			berlin.showReplicas(4), berlin.startPods,
			hub.show(step{tplsync: true, args: checkoutStatus, until: `2/2 +2/2`}),
		}},
	}
}

// showReplicas waits until a member's Deployment asks for n replicas.
func (p *playground) showReplicas(n int) action {
	return p.show(step{
		args:  "-n shop get deployment checkout -o custom-columns=NAME:.metadata.name,REPLICAS:.spec.replicas",
		until: fmt.Sprintf(`checkout +%d\n`, n),
	})
}

// startPods stands in for a member's controllers and kubelets. It reports all of the Deployment's replicas as ready.
func (p *playground) startPods(ctx context.Context) error {
	const template = `{"status": {"observedGeneration": {{.metadata.generation}}, {{$n := .spec.replicas}}
		"replicas": {{$n}}, "updatedReplicas": {{$n}}, "readyReplicas": {{$n}}, "availableReplicas": {{$n}},
		"conditions": [{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`
	patch, err := p.kubectl(ctx, "-n", "shop", "get", "deployment", "checkout", "-o", "go-template="+template)
	if err != nil {
		return err
	}
	fmt.Printf("(%s has no nodes, so the demo reports those replicas as ready.)\n", p.name)
	_, err = p.kubectl(ctx, "-n", "shop", "patch", "deployment", "checkout", "--subresource=status", "--type=merge", "-p", patch)
	return err
}
