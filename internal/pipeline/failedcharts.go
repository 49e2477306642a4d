package pipeline

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/kube/capabilities"
)

// chartError is the failure of a build that used the cluster's capabilities. It is not
// terminal, because a new version or API may end it. Until then it is sure to recur.
type chartError struct {
	// cluster is the digest of the capabilities that the chart was given.
	cluster string
	err     error
}

func (e *chartError) Error() string { return e.err.Error() }

func (e *chartError) Unwrap() error { return e.err }

// DependsOnCluster reports whether a new version or API of the cluster may end a build's error.
func DependsOnCluster(err error) bool {
	_, found := errors.AsType[*chartError](err)
	return found
}

// Recurs reports whether a build that failed with err is sure to fail again on the cluster as it is now.
func Recurs(ctx context.Context, err error, cluster Capabilities) bool {
	failed, found := errors.AsType[*chartError](err)
	if !found {
		return failure.IsTerminal(err)
	}
	current, err := cluster(ctx)
	return err == nil && Digest(current) == failed.cluster
}

// clusterRecorder notes which capabilities one build was given.
type clusterRecorder struct {
	ask Capabilities
	// given is their digest, or empty if the build did not ask.
	given string
}

func (r *clusterRecorder) record(ctx context.Context) (capabilities.Cluster, error) {
	cluster, err := r.ask(ctx)
	r.given = Digest(cluster)
	return cluster, err
}

// explain turns a terminal error into a chartError if the build asked for the capabilities.
func (r *clusterRecorder) explain(err error) error {
	if r.given == "" || !failure.IsTerminal(err) {
		return err
	}
	return failure.Stalledf(failure.ReasonOf(err), "%w", &chartError{cluster: r.given, err: err})
}

// failedChartTTL is longer than any pause between two attempts.
const failedChartTTL = time.Hour

// failedCharts saves rendering a chart at every retry while nothing has changed.
type failedCharts struct {
	byKey *cache.Expiring // of error
}

func newFailedCharts() failedCharts { return failedCharts{byKey: cache.NewExpiring()} }

// remember keeps a build's error if it is a chartError.
func (f failedCharts) remember(key string, err error) {
	if DependsOnCluster(err) {
		f.byKey.Set(key, err, failedChartTTL)
	}
}

// recall returns the last error of the build with this key, if it is sure to recur.
func (f failedCharts) recall(ctx context.Context, key string, cluster Capabilities) error {
	value, found := f.byKey.Get(key)
	if !found {
		return nil
	}
	err := value.(error)
	if !Recurs(ctx, err, cluster) {
		return nil
	}
	f.byKey.Set(key, err, failedChartTTL)
	return err
}

// buildKey changes with every input of a build but the cluster. A request to sync renders again.
func buildKey(sub *v1alpha1.Subscription, revision Revision) string {
	return Digest(InputsOf(sub).Digest(), sub.Annotations[v1alpha1.AnnotationSyncNow], revision.Name, revision.ValuesDigest, revision.Replaces, revision.archive != nil, revision.member)
}
