package workload

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/pkg/report"
)

// Examiner reads the workloads of one host.
type Examiner struct {
	Client kubernetes.Interface
	// Masker returns the function that hides the host's secrets. The kubelet quotes an image's name,
	// and a webhook any field. It is called at most once, and only if there is something to report.
	Masker func(context.Context) (func(string) string, error)
}

// Examine returns what is wrong with the workloads that Suspects has selected.
func (e Examiner) Examine(ctx context.Context, suspects []report.Object) Findings {
	masker := sync.OnceValues(func() (func(string) string, error) { return e.Masker(ctx) })
	findings := Findings{}
	for _, object := range suspects {
		problem, err := e.problemOf(ctx, object)
		if err == nil && !problem.IsZero() {
			problem, err = masked(problem, masker)
		}
		switch {
		case apierrors.IsNotFound(err): // A hook's Job may be deleted as soon as it has failed.
		case err != nil:
			findings[KeyOf(object)] = Finding{Err: err}
		case !problem.IsZero():
			findings[KeyOf(object)] = Finding{Problem: problem}
		}
	}
	return findings
}

// masked shortens the message only afterwards, because a secret that is cut may not be recognized.
func masked(problem Problem, masker func() (func(string) string, error)) (Problem, error) {
	mask, err := masker()
	if err != nil {
		return Problem{}, fmt.Errorf("the values to mask cannot be read: %w", err)
	}
	problem.Message = kube.OneLine(mask(problem.Message))
	return problem, nil
}

func (e Examiner) problemOf(ctx context.Context, object report.Object) (Problem, error) {
	w, err := getters[KeyOf(object).GroupKind](ctx, e.Client, object.Namespace, object.Name)
	if err != nil {
		return Problem{}, err
	}
	if w.finished && object.Health != report.Unhealthy {
		return Problem{}, nil // It is from an earlier run of a hook that has not started yet.
	}
	if !w.createFailure.IsZero() {
		return w.createFailure, nil
	}
	pods, err := w.listPods(ctx, e.Client)
	if err != nil {
		return Problem{}, err
	}

	now := time.Now()
	if pod := choosePod(pods, w.runsOnce, now); pod != nil {
		problem := podProblem(pod, listWarnings(ctx, e.Client, pod), now)
		if !problem.IsZero() {
			problem.OtherPods = countOthers(notReady(pods, w.runsOnce), problem, now)
			return problem, nil
		}
	}
	if w.viaReplicaSets || w.pod != nil {
		return Problem{}, nil
	}
	return createProblem(listWarnings(ctx, e.Client, w), pods), nil
}
