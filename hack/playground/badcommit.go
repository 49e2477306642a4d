package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

const checkoutSubscription = `apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata: {name: checkout, namespace: shop}
spec:
  serviceAccountName: deployer
  progressDeadline: 6s
  source:
    git: {url: %q, ref: {branch: main}}
`

const checkoutObjects = "-n shop get services,deployments -o name"

// badCommitSections follow one commit from its pull request to its rollback.
func (p *playground) badCommitSections(r *repository) []section {
	return []section{
		{title: "Follow Git: a Subscription applies the branch main", actions: []action{
			r.commit("main", "hack/playground/demo/commit-1", "Add the checkout"),
			p.subscribeTo(r),
			p.show(step{tplsync: true, args: "-n shop sync checkout"}),
		}},
		{title: "Preview: a pull request would prune a Service", actions: []action{
			r.branch("payments", "main", ""),
			r.commit("payments", "hack/playground/demo/commit-2", "Switch to the new payments"),
			p.show(step{tplsync: true, args: "-n shop preview checkout --ref payments", code: 1, prints: `pruned +Service shop/legacy-payments`}),
		}},
		{title: "Fail: the commit is merged, and does not become healthy in time", actions: []action{
			r.branch("main", "payments", "Ada merges the branch payments into main."),
			p.show(step{tplsync: true, args: "-n shop sync checkout", code: 3, prints: `ProgressDeadlineExceeded`}),
			p.show(step{args: checkoutObjects, until: `^deployment.apps/new-payments\s*$`}),
			p.show(step{tplsync: true, args: "-n shop history checkout", prints: `Failed .* 1 pruned +Ada +Switch to the new payments`}),
		}},
		{title: "Roll back: the Service returns, and stays although Git has not changed", actions: []action{
			p.show(step{tplsync: true, args: "-n shop rollback checkout"}),
			p.show(step{args: checkoutObjects, until: `^service/legacy-payments\s*$`}),
			p.show(step{tplsync: true, args: "-n shop history checkout", prints: `Healthy .*rollback to #1`}),
		}},
	}
}

// subscribeTo returns an action that creates the Subscription. Its URL is known only now.
func (p *playground) subscribeTo(r *repository) action {
	return func(ctx context.Context) error {
		manifest := fmt.Sprintf(checkoutSubscription, r.URL)
		file := filepath.Join(p.Dir(), "checkout.yaml")
		if err := os.WriteFile(file, []byte(manifest), 0o600); err != nil {
			return err
		}
		p.prompt("kubectl apply -f -")
		output, err := p.kubectl(ctx, "apply", "-f", file)
		fmt.Print(manifest, output)
		return err
	}
}
