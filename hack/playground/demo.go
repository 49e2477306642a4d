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
		repository, err := serveRepository(ctx, p.Dir())
		if err != nil {
			return err
		}
		defer repository.Close()
		sections := append(p.sections(), p.badCommitSections(repository)...)
		return runDemo(ctx, `"make sandbox" leaves a cluster like this one running.`, sections)
	})
}

func (p *playground) sections() []section {
	return []section{
		{title: "Install: a Subscription lists a CRD, a Widget of that kind and two ConfigMaps", actions: []action{
			p.show(step{args: apply + "1-install.yaml"}),
			p.show(step{args: applied}),
			p.show(step{args: subscription, until: `storefront +True`}),
			p.show(step{args: widgets, until: `sign +red`}),
			p.show(step{args: configMaps, until: `banner +Sale\s+greeting +Hello`}),
		}},
		{title: "Change: the Widget turns blue", actions: []action{
			p.show(step{args: apply + "2-change.yaml"}),
			p.show(step{args: widgets, until: `sign +blue`}),
		}},
		{title: "Prune: the ConfigMap banner is removed from the Subscription", actions: []action{
			p.show(step{args: apply + "3-prune.yaml"}),
			p.show(step{args: configMaps, until: `^NAME +TEXT\s+greeting +Hello\s*$`}),
		}},
		{title: "Heal: someone edits a ConfigMap by hand", actions: []action{
			p.show(step{args: `-n shop patch configmap greeting -p {"data":{"text":"Vandalised"}} -o jsonpath={.data}`}),
			p.show(step{args: configMaps, until: `greeting +Hello`}),
			p.show(step{args: "-n shop events --for configmap/greeting", until: `data\.text.*kubectl-patch`}),
		}},
		{title: "Purge: deleting the Subscription deletes all its objects", actions: []action{
			p.show(step{args: "-n shop delete subscription storefront --timeout=2m"}),
			p.show(step{args: "-n shop get configmaps -l app=storefront", until: `^No resources found`}),
			p.show(step{args: "get crd widgets.demo.tplsync.io", until: `NotFound`}),
		}},
	}
}
