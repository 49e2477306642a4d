package placement

import (
	"context"
	"testing"
	"time"

	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/kube/capabilities"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/render"
	renderworker "github.com/tplsync/tplsync/internal/render/worker"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func TestMain(m *testing.M) {
	renderworker.Main()
	m.Run()
}

func TestAFailedRenderBacksOffAndIsRepeatedOnlyForAnotherCluster(t *testing.T) {
	repository := testsource.NewGit(t, testsource.Options{})
	// Each render fails with another message.
	repository.Commit(testsource.Chart("shop", "1.0.0", map[string]string{"a.yaml": "{{ fail (randAlpha 20) }}"}))
	order := syncState{}.order()
	order.Subscription.Name = "shop"
	order.Subscription.Spec.Source.Git.URL = repository.URL
	pool := renderworker.NewPool(renderworker.DefaultLimits())
	t.Cleanup(pool.Close)
	revision, err := pipeline.New(pipeline.Options{Renderer: render.NewRenderer(pool)}).Resolve(t.Context(), order.Subscription, nil)
	if err != nil {
		t.Fatal(err)
	}
	order.Revision = &revision
	prep := &preparer{order: order, snapshot: &plan.Snapshot{}}
	renders := renderCache{}

	cluster := capabilities.Cluster{Version: "v1.34.0"}
	// attempt returns the failure, and skips the pause after it.
	attempt := func(wantPause time.Duration) string {
		t.Helper()
		r := renders.get(t.Context(), renderKey{cluster: hubClusterKey}, func(context.Context) (capabilities.Cluster, error) { return cluster, nil }, prep.render)
		pause := r.retryAt.Sub(r.failedAt)
		if r.err == nil || pause < wantPause || pause >= 2*wantPause {
			t.Fatalf("got %v and a pause of %s, want a failure and %s", r.err, pause, wantPause)
		}
		r.retryAt = r.failedAt
		return r.err.Error()
	}

	repository.SetDown(true)
	attempt(2 * time.Second)
	attempt(4 * time.Second)
	repository.SetDown(false)
	first := attempt(8 * time.Second)
	if attempt(16*time.Second) != first {
		t.Error("the chart was rendered again for the same cluster")
	}
	cluster.APIs = []string{"example.com/v1"}
	if attempt(32*time.Second) == first {
		t.Error("the chart was not rendered again for a new API")
	}
}
