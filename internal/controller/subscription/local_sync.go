package subscription

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/backoff"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/base/mask"
	"github.com/tplsync/tplsync/internal/controller/tenant"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// maxDecoding is how many inline sources of a namespace are decoded at once. It is the length
// of the synchronizer's queue: any more would only wait there, at many times their size.
const maxDecoding = 256

// sync submits nothing when it fails, so the synchronizer goes on healing from the last order.
func (l *localTarget) sync(ctx context.Context, req request) result {
	sub := req.sub
	res := result{wanted: orderIDOf(sub), notReady: pausedBy(req), recordedSpec: req.last.recordedSpec, apis: req.last.apis}
	if res.wanted.Spec == req.last.wanted.Spec {
		res.wanted = req.last.wanted
	}

	err := l.trySync(ctx, req, &res)
	if res.recorded.Spec == res.wanted.Spec && pipeline.Polled(sub.Spec.Source) {
		res.recordedSpec = knownSpec{digest: res.recorded.Spec, spec: new(sub.Spec)}
	}
	if err != nil {
		res.notReady = status.For(err)
		res.owesSync = req.forcesSync()
	}
	switch {
	case err != nil && res.phase != terminal:
		res.retry(req.last, backoffFor(err, intervalOf(sub)))
	case pipeline.NeedsPolling(sub.Spec) && !sub.Spec.Suspend:
		res.poll(sub)
	}
	return res
}

// backoffFor returns the pauses between attempts that fail with err.
func backoffFor(err error, interval time.Duration) backoff.Policy {
	policy := sourceBackoff(interval)
	switch {
	case errors.Is(err, tenant.ErrNoAccount):
		policy.Max = resyncInterval // As for any other missing right.
	case pipeline.DependsOnCluster(err), pipeline.IsAboutRemoteBase(err), waitsForInput(err):
		policy.Max = min(syncBackoff.Max, interval) // The fix may be a new commit or new values, so keep polling.
	}
	return policy
}

// waitsForInput reports whether err ends with a new commit, or a change to a ConfigMap, a Secret or
// an object that a chart looks up.
func waitsForInput(err error) bool {
	switch failure.ReasonOf(err) {
	case v1alpha1.ReasonReadFailed, v1alpha1.ReasonRenderFailed,
		v1alpha1.ReasonSubstitutionFailed, v1alpha1.ReasonDecryptionFailed, v1alpha1.ReasonVerificationFailed:
		return failure.ClassOf(err) != failure.Transient
	default:
		return false
	}
}

// trySync submits the source's present revision if it is new or forced, and the gate is open.
func (l *localTarget) trySync(ctx context.Context, req request, res *result) error {
	state, err := l.synchronizer.Status(ctx, hostOf(req.sub))
	if err != nil {
		return err
	}
	recorded := recordedOrder(state)
	res.recorded = recorded.orderID
	if err := l.suspendOrResume(ctx, req.sub, state); err != nil {
		return err
	}
	if !res.notReady.IsZero() {
		return nil
	}

	revision, err := l.sources.resolve(ctx, req.sub, req.markStale)
	if revision.Name != "" {
		res.wanted.Revision = revision.Name
		res.wanted.Values = recorded.Values // What cannot be read is not known to have changed.
		res.wanted.APIChanges = recorded.APIChanges
	}
	if err != nil {
		return err
	}
	res.wanted.Values = revision.ValuesDigest
	revision.Replaces = []string{recorded.Revision}
	if res.wanted == res.recorded && recorded.AsksAPIs {
		changed, err := l.apisChanged(ctx, req, res)
		if err != nil {
			return err
		}
		if changed {
			res.wanted.APIChanges++
		}
	}

	// A cancelled attempt's order may still be queued, and would replace the recorded one.
	forced := req.forcesSync() || status.Queued(state)
	if res.wanted == res.recorded && !forced {
		return nil
	}
	if req.last.phase == terminal && res.wanted == req.last.wanted {
		res.phase = terminal
		res.notReady = req.last.notReady
		return nil
	}
	if l.stopsAtGate(ctx, req.sub, res) {
		if res.phase == gated {
			res.gatedOrder = l.describeGatedOrder(ctx, req, revision, res.wanted)
		}
		return nil
	}
	if err := l.checkAccount(ctx, req.sub, *res); err != nil {
		return err
	}
	return l.buildAndSubmit(ctx, req, revision, res)
}

func (l *localTarget) suspendOrResume(ctx context.Context, sub *v1alpha1.Subscription, state report.Status) error {
	if sub.Spec.Suspend {
		return l.synchronizer.Suspend(ctx, hostOf(sub))
	}
	// An unfinished purge belongs to an earlier Subscription of this name.
	// Resuming it would delete what this one is about to take over.
	source, _ := status.Source(state)
	// Under the recorded order, resuming would heal what is meant to stay. The next order resumes instead.
	awaitsPolicy := sub.Spec.Drift == v1alpha1.DriftReport && !source.ReportsDrift
	if source.Suspended && !source.Purging && !awaitsPolicy {
		return l.synchronizer.Resume(ctx, hostOf(sub))
	}
	return nil
}

// stopsAtGate reports whether the gate is closed, and notes it in res if a change waits there.
func (l *localTarget) stopsAtGate(ctx context.Context, sub *v1alpha1.Subscription, res *result) bool {
	closed, _ := l.gate.check(ctx, sub, res.wanted.Revision, time.Now())
	if closed.IsZero() {
		return false
	}
	if res.wanted != res.recorded {
		res.phase = gated
		res.notReady = closed
	}
	return true
}

// checkAccount checks the account of a changed spec. If every object is in place
// already, the order needs no write, and no other request would reveal a typo.
func (l *localTarget) checkAccount(ctx context.Context, sub *v1alpha1.Subscription, res result) error {
	if res.recorded.Spec == "" || res.recorded.Spec == res.wanted.Spec {
		return nil
	}
	account := types.NamespacedName{Namespace: sub.Namespace, Name: l.accounts.Name(sub)}
	return tenant.CheckAccount(ctx, l.accounts.Manager, account, pipeline.TargetNamespace(sub))
}

func (l *localTarget) buildAndSubmit(ctx context.Context, req request, revision pipeline.Revision, res *result) error {
	sub := req.sub
	if len(sub.Spec.Source.Inline) > 0 {
		done, err := l.decoding.Acquire(ctx, sub.Namespace)
		if err != nil {
			return err
		}
		defer done()
	}
	order, err := l.buildOrder(ctx, sub, revision, *res)
	if failure.IsTerminal(err) {
		res.phase = terminal
	}
	if err != nil {
		return err
	}
	// A window may have closed during a long fetch.
	if l.stopsAtGate(ctx, sub, res) {
		return nil
	}

	order.Hooks.Retry = req.forcesSync()
	order.Drift = pipeline.DriftPolicy(sub.Spec.Drift, req.forcesSync())
	klog.FromContext(ctx).V(1).Info("Submitting an order", "revision", res.wanted.Revision, "templates", len(order.Templates))
	_, submitErr := l.synchronizer.Submit(ctx, order)
	if refused, ok := errors.AsType[*report.OrderError](submitErr); ok {
		res.phase = terminal
		return failure.Terminalf(v1alpha1.ReasonRenderFailed, "%s", mask.New(order.Secrets).Text(refused.Message))
	}
	state, err := l.synchronizer.Status(ctx, hostOf(sub))
	if err != nil {
		return err
	}
	res.recorded = recordedOrder(state).orderID
	res.apis = askedAPIs{} // A forced order has the ID of the last one, but may have asked other questions.
	if res.recorded == res.wanted {
		// Once the synchronizer has the order, it retries and reports its failures itself.
		return nil
	}
	return submitErr
}

func (l *localTarget) buildOrder(ctx context.Context, sub *v1alpha1.Subscription, revision pipeline.Revision, res result) (synchronizer.Order, error) {
	history := l.historyOf(sub)
	history.Revision = res.recorded.Revision
	history.SpecDigest = res.recorded.Spec
	switch res.recorded.Spec {
	case res.wanted.Spec:
		history.Spec = &sub.Spec
	case res.recordedSpec.digest:
		history.Spec = res.recordedSpec.spec
	}
	built, err := l.sources.build(ctx, sub, revision, history)
	if errors.Is(err, pipeline.ErrChartUnchanged) {
		last, err := l.synchronizer.LastOrder(ctx, hostOf(sub), "")
		return repeatedOrder(sub, l.accounts.Name(sub), res.wanted, last), err
	}
	if err != nil {
		return synchronizer.Order{}, err
	}
	return builtOrder(sub, l.accounts.Name(sub), res.wanted, built), nil
}

func (l *localTarget) historyOf(sub *v1alpha1.Subscription) pipeline.History {
	load := func(ctx context.Context) (release.Stored, error) {
		return release.Load(ctx, l.synchronizer, hostOf(sub))
	}
	return pipeline.History{Load: load}
}
