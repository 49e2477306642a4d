package placement

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/backoff"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/kube/capabilities"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/pipeline/route"
)

// renderRetry spaces the attempts at a fetch or a render that may succeed later.
var renderRetry = backoff.Policy{First: 2 * time.Second, Max: 5 * time.Minute, Jitter: 0.1}

// content caches what is made from one revision of one spec. What the hub renders is rendered
// once for each renderKey. A payload is encoded once for the members that are alike.
type content struct {
	key      contentKey
	variants *variants
	// earlier has the variants of the previous specs, for as long as a member may have one of them.
	earlier []*variants
	// guessed has the variants of the specs that may have come before this process. It is nil until it is needed.
	guessed []*variants
	// answeredRequest is the Subscription's status.lastSyncRequest when this process first saw it.
	answeredRequest string
	chart           chartCache
	renders         renderCache
	// routes, and the notes and secrets of their render, are for clustersFrom. routes is nil until that has succeeded.
	routes  *route.Table
	notes   []string
	secrets []string
	// workloads is for placement.replicas.
	workloads foundWorkloads
}

type contentKey struct {
	uid         types.UID
	generation  int64
	syncRequest string
	revision    string
	values      string
	// rollback tells a rollback from the source, and two rollbacks from each other.
	rollback string
}

// contentFor returns previous if it is for the same order, and otherwise new content. previous may be nil.
func contentFor(order Order, previous *content) *content {
	sub := order.Subscription
	key := contentKey{
		uid:         sub.UID,
		generation:  sub.Generation,
		syncRequest: sub.Annotations[v1alpha1.AnnotationSyncNow],
		revision:    order.revisionName(),
		values:      order.valuesDigest(),
	}
	if order.Rollback {
		key.rollback = order.ID
	}
	answered := sub.Status.LastSyncRequest
	if previous != nil && previous.key.uid == key.uid {
		answered = previous.answeredRequest
		// Removing the annotation is not a new request, and does not cancel the last one.
		key.syncRequest = cmp.Or(key.syncRequest, previous.key.syncRequest)
	}
	if previous != nil && previous.key == key {
		return previous
	}
	c := &content{key: key, variants: newVariants(order, key.syncRequest, answered), answeredRequest: answered, renders: renderCache{}}
	if previous != nil && pipeline.Polled(sub.Spec.Source) {
		c.earlier = previous.earlier
		if previous.key.generation != key.generation {
			c.earlier = append(c.earlier, previous.variants)
		}
	}
	return c
}

// release frees the chart and the rendered templates once no member waits for them. Failures stay cached.
func (c *content) release(s *plan.Snapshot) {
	if !slices.ContainsFunc(s.Selected(), (*plan.Member).IsOutdated) {
		maps.DeleteFunc(c.renders, func(_ renderKey, r *rendering) bool { return r.err == nil })
		c.earlier = nil
		c.guessed = nil
		if c.chart.err == nil {
			c.chart = chartCache{}
		}
	}
}

// retryTimes returns when each failed fetch or render is due again. Some may be zero, or past.
func (c *content) retryTimes() []time.Time {
	times := []time.Time{c.chart.retryAt, c.chart.readRetryAt}
	for _, r := range c.renders {
		times = append(times, r.retryAt)
	}
	return times
}

// attempt is how a fetch or a render ended.
type attempt struct {
	err error
	// failures counts the attempts in a row that failed, and failedAt is the time of the last.
	failures int
	failedAt time.Time
	// retryAt is zero unless err may end without a change to the spec or the revision.
	retryAt time.Time
}

// isDue reports whether a failed attempt should be repeated now.
func (a *attempt) isDue() bool { return !a.retryAt.IsZero() && !time.Now().Before(a.retryAt) }

// end records the result of another attempt.
func (a *attempt) end(err error) {
	a.err = err
	a.retryAt = time.Time{}
	if err != nil && !failure.IsTerminal(err) {
		a.failures++
		a.failedAt = time.Now()
		a.retryAt = a.failedAt.Add(renderRetry.Pause(a.failures))
	}
}

// renderKey is what the members have in common that share a render.
type renderKey struct {
	// cluster stands for a cluster's capabilities. It is empty for a render that did not ask for them.
	cluster string
	// values stands for the member variables in a chart's values.
	values memberInput
}

type renderCache map[renderKey]*rendering

// rendering is the result of a render.
type rendering struct {
	attempt
	output   pipeline.Output
	payloads map[payloadKey]payloadResult
	// memberVariables has those that the output uses once it has a variant's patches.
	memberVariables map[*variant][]string
}

// payloadKey is what the members have in common that share a payload.
type payloadKey struct {
	likeness
	deliverer plan.Deliverer
}

type payloadResult struct {
	payload *plan.Payload
	err     error
}

type renderFunc func(context.Context, pipeline.Capabilities) (pipeline.Output, error)

// get returns the rendering for a cluster, which clusterKey stands for. It calls
// render if there is none, or if a failure is due to be retried.
func (c renderCache) get(ctx context.Context, clusterKey renderKey, cluster pipeline.Capabilities, render renderFunc) *rendering {
	failures := 0
	anyCluster := renderKey{values: clusterKey.values}
	for _, key := range []renderKey{anyCluster, clusterKey} {
		cached, ok := c[key]
		if !ok {
			continue
		}
		if !cached.isDue() {
			return cached
		}
		if pipeline.Recurs(ctx, cached.err, cluster) {
			cached.end(cached.err)
			return cached
		}
		failures = cached.failures
		delete(c, key)
	}

	key := anyCluster
	r := &rendering{attempt: attempt{failures: failures}, payloads: map[payloadKey]payloadResult{}, memberVariables: map[*variant][]string{}}
	output, err := render(ctx, func(ctx context.Context) (capabilities.Cluster, error) {
		key = clusterKey
		return cluster(ctx)
	})
	r.output = output
	r.end(err)
	if ctx.Err() == nil {
		c[key] = r
	}
	return r
}
