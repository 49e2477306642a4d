package cli

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/tplsync/tplsync/internal/cli/statusview"
	"github.com/tplsync/tplsync/internal/kube/workload"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// explainTimeout is how long an apply that has failed may take to find out why.
const explainTimeout = timeout(5 * time.Second)

// explainWorkloads puts into a result what the Pods say about its workloads that are not healthy.
func (c cluster) explainWorkloads(ctx context.Context, s *synchronizer.Synchronizer, result *report.Result) workload.Findings {
	workloads, err := kubernetes.NewForConfig(c.config)
	if err != nil {
		return nil // s was made from the same configuration.
	}
	findings := statusview.Examine(ctx, workloads, s, *result)
	result.Objects = findings.Explain(result.Objects)
	return findings
}

// explainFailure is explainWorkloads for the end of an apply. It goes on after a timeout,
// which is when it is needed most, but not after Ctrl-C.
func (c cluster) explainFailure(ctx context.Context, s *synchronizer.Synchronizer, result *report.Result) workload.Findings {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	ctx, cancel := explainTimeout.context(context.WithoutCancel(ctx))
	defer cancel()
	return c.explainWorkloads(ctx, s, result)
}

// adviseOnWorkloads names the command that tells more about the first problem.
func (a *app) adviseOnWorkloads(objects []report.Object, findings workload.Findings) {
	for _, object := range workload.Suspects(objects, statusview.MaxExamined) {
		if problem := findings.ProblemOf(object); !problem.IsZero() {
			a.screen.Hint("to see more about " + object.String() + ", run: " + a.commands().ForProblem(object, problem))
			return
		}
	}
}
