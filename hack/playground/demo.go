package main

import (
	"context"
	"fmt"
)

const (
	apply        = "apply -f hack/playground/demo/"
	subscription = "-n shop get subscription storefront"
	applied      = "-n shop wait subscription/storefront --for=condition=Ready --timeout=2m"
	widgets      = "-n shop get widgets"
	configMaps   = "-n shop get configmaps -l app=storefront -o custom-columns=NAME:.metadata.name,TEXT:.data.text"
)

func demo(ctx context.Context) error {
	fmt.Println("Starting etcd, kube-apiserver, kube-controller-manager and bin/manager on loopback.")
	return withPlayground(ctx, func(p *playground) error {
		return stage(ctx, `"make sandbox" leaves a cluster like this one running.`, p.scenes())
	})
}

func (p *playground) scenes() []scene {
	return []scene{
		{"Install: one order holds a CRD, an object of its kind and two ConfigMaps", []cue{
			p.cue(step{args: apply + "1-install.yaml"}),
			p.cue(step{args: applied}),
			p.cue(step{args: subscription, until: `storefront +True`}),
			p.cue(step{args: widgets, until: `sign +red`}),
			p.cue(step{args: configMaps, until: `banner +Sale\s+greeting +Hello`}),
		}},
		{"Change: the Widget turns blue", []cue{
			p.cue(step{args: apply + "2-change.yaml"}),
			p.cue(step{args: widgets, until: `sign +blue`}),
		}},
		{"Prune: the ConfigMap banner leaves the order", []cue{
			p.cue(step{args: apply + "3-prune.yaml"}),
			p.cue(step{args: configMaps, until: `^NAME +TEXT\s+greeting +Hello\s*$`}),
		}},
		{"Heal: someone edits a ConfigMap by hand", []cue{
			p.cue(step{args: `-n shop patch configmap greeting -p {"data":{"text":"Vandalised"}} -o jsonpath={.data}`}),
			p.cue(step{args: configMaps, until: `greeting +Hello`}),
			p.cue(step{args: "-n shop events --for configmap/greeting", until: `data\.text.*kubectl-patch`}),
		}},
		{"Purge: deleting the Subscription removes all that it made", []cue{
			p.cue(step{args: "-n shop delete subscription storefront --timeout=2m"}),
			p.cue(step{args: "-n shop get configmaps -l app=storefront", until: `^No resources found`}),
			p.cue(step{args: "get crd widgets.demo.tplsync.io", until: `NotFound`}),
		}},
	}
}
