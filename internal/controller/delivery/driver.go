package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/backoff"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/tenant"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

var (
	// refusalRetry spaces the attempts at an order or a purge that the synchronizer did not accept.
	refusalRetry = backoff.Policy{First: 30 * time.Second, Max: 10 * time.Minute}
	// renderRetry spaces the attempts at a chart that failed.
	renderRetry = backoff.Policy{First: 2 * time.Second, Max: 5 * time.Minute, Jitter: 0.1}
)

// hostDriver calls the synchronizer for one host, and keeps a step's progress up to date.
type hostDriver struct {
	engine  *synchronizer.Synchronizer
	host    synchronizer.Host
	refusal refusal
}

// refresh reads the host's status.
func (h *hostDriver) refresh(ctx context.Context, p *progress) error {
	var err error
	p.host, err = h.engine.Status(ctx, h.host)
	return err
}

func (h *hostDriver) setSuspended(ctx context.Context, suspended bool, p *progress) error {
	change := h.engine.Resume
	if suspended {
		change = h.engine.Suspend
	}
	if err := change(ctx, h.host); err != nil {
		return err
	}
	return h.refresh(ctx, p)
}

// request is an order or a purge.
type request struct {
	// id is the same for two attempts at the same request.
	id   string
	send func() error
	// accepted reports whether the record has the request. From then on the synchronizer
	// retries it and reports its failures.
	accepted func() bool
}

// attempt sends a request, unless the same one was refused a short while ago. A refusal is
// noted in p, and is not returned as an error.
func (h *hostDriver) attempt(ctx context.Context, r request, p *progress) error {
	if !h.refusal.blocks(r.id, time.Now()) {
		sendErr := r.send()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if _, ok := errors.AsType[connectionError](sendErr); ok {
			return sendErr
		}
		if err := h.refresh(ctx, p); err != nil || r.accepted() {
			h.refusal = refusal{}
			return err
		}
		h.refusal = h.refusal.next(r.id, sendErr, time.Now())
	}
	p.notReceived = status.For(h.refusal.err)
	p.retryIn = time.Until(h.refusal.retryAt)
	return nil
}

// connectionError is a failed request to the hub or the cluster. It is not a refusal, so it is retried soon.
type connectionError struct{ error }

func (e connectionError) Unwrap() error { return e.error }

// refusal is the last request that the synchronizer did not accept. Each attempt wakes the
// worker, so without a pause the worker would never rest.
type refusal struct {
	requestID string
	err       error
	// failures counts the attempts in a row that need someone to act.
	failures int
	// retryAt is zero if the request is never retried.
	retryAt time.Time
}

// blocks reports whether it is too early to send a request.
func (r refusal) blocks(requestID string, now time.Time) bool {
	if r.requestID != requestID {
		return false
	}
	return r.retryAt.IsZero() || now.Before(r.retryAt)
}

// next returns the refusal after another attempt, which ended with err. Each attempt at an
// order downloads its payload, so the pause grows while the error needs someone to act.
func (r refusal) next(requestID string, err error, now time.Time) refusal {
	next := refusal{requestID: requestID, err: classifyRefusal(err), failures: 1}
	if failure.IsTerminal(next.err) {
		return next
	}
	downloaded := !errors.Is(err, tenant.ErrNoAccount)
	policy := refusalRetry
	pauseGrows := downloaded && status.For(next.err).Stalled
	_, rendering := errors.AsType[renderError](err)
	_, restoring := errors.AsType[restoreError](err)
	if rendering || restoring {
		policy = renderRetry
		pauseGrows = true
	}
	if pauseGrows && r.requestID == requestID {
		next.failures = r.failures + 1
	}
	next.retryAt = now.Add(policy.Pause(next.failures))
	return next
}

// classifyRefusal gives a reason and a class to the synchronizer's answers that lack them.
func classifyRefusal(err error) error {
	if err == nil {
		return failure.Transientf(v1alpha1.ReasonApplyFailed, "another process has changed the record")
	}
	if _, ok := errors.AsType[*report.OrderError](err); ok {
		return failure.Terminalf(v1alpha1.ReasonRenderFailed, "%w", err)
	}
	return err
}
