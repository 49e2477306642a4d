package delivery

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/mask"
	"github.com/tplsync/tplsync/internal/controller/statesync"
	"github.com/tplsync/tplsync/internal/controller/tenant"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/internal/status"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// applier carries out a Delivery that is not a removal.
type applier struct {
	driver      *hostDriver
	state       *statesync.Syncer
	hub         client.Reader
	cluster     *rest.Config
	publishAPIs func(context.Context) error
	scalePaths  func(context.Context, []schema.GroupKind) (fleet.ScalePaths, error)
	charts      chartRenderer
	apis        apiChecker

	// account is the ServiceAccount of the last order that was submitted.
	account string
	// publishedFor is the revision of the last order whose new APIs the hub was told of.
	publishedFor string
}

func (a *applier) apply(ctx context.Context, d *v1alpha1.Delivery, p *progress) error {
	revision := fleet.OrderRevision(d.Spec)
	err := a.ensureOrder(ctx, d, revision, p)
	if err != nil || !p.notReceived.IsZero() {
		// The previous order's objects are still running, so their state is still saved.
		p.state = a.state.Save(ctx, d, p.host)
		return err
	}
	p.state = a.state.Sync(ctx, d, p.host)
	if d.Spec.Payload.Chart && !d.Spec.Suspend {
		a.apis.check(ctx, revision, p)
	}
	return a.publishNewAPIs(ctx, revision, p.host)
}

// ensureOrder makes the record match the Delivery, or says in p why it does not.
func (a *applier) ensureOrder(ctx context.Context, d *v1alpha1.Delivery, revision string, p *progress) error {
	order := request{
		id:   revision,
		send: func() error { return a.submit(ctx, d, revision, hasOrder(p.host)) },
		accepted: func() bool {
			record := p.record()
			recorded, _ := splitNotes(record.Revision)
			return recorded == revision && !record.Queued && !record.Purging
		},
	}
	if !order.accepted() && !d.Spec.Suspend {
		if err := a.driver.attempt(ctx, order, p); err != nil {
			return err
		}
	}
	mustSuspend := d.Spec.Suspend && !p.record().Suspended
	mustResume := !d.Spec.Suspend && p.record().Suspended && order.accepted()
	if mustSuspend || mustResume {
		if err := a.driver.setSuspended(ctx, d.Spec.Suspend, p); err != nil {
			return err
		}
	}
	switch {
	case !p.notReceived.IsZero():
		// The order was refused.
	case !order.accepted():
		p.notReceived = status.Progressing(v1alpha1.ReasonSuspended, "suspended before the order was taken")
	case p.record().Err != nil:
		// The synchronizer has the order and will retry it, but may not have stored it yet.
		p.notReceived = status.For(p.record().Err)
	}
	return nil
}

func (a *applier) submit(ctx context.Context, d *v1alpha1.Delivery, revision string, hasRecord bool) error {
	// If the objects are in place, an order may need no write, so a wrong account would go unnoticed.
	if hasRecord && d.Spec.ServiceAccountName != a.account {
		if err := a.checkAccount(ctx, d); err != nil {
			return err
		}
	}
	a.account = d.Spec.ServiceAccountName

	order, err := a.newOrder(ctx, d, revision)
	if err != nil {
		return err
	}
	if !hasRecord {
		if err := a.recreateFirst(ctx, d, &order); err != nil {
			return err
		}
	}
	// A chart's release has chosen its operation, and a member that joins during a rollback installs.
	if d.Spec.Rollback && !d.Spec.Payload.Chart && hasRecord && order.Hooks.Operation != synchronizer.OperationVacate {
		order.Hooks.Operation = synchronizer.OperationRollback
	}
	klog.FromContext(ctx).V(1).Info("Submitting an order", "revision", d.Spec.Revision, "templates", len(order.Templates))
	_, err = a.driver.engine.Submit(ctx, order)
	if refused, ok := errors.AsType[*report.OrderError](err); ok {
		refused.Message = mask.New(order.Secrets).Text(refused.Message)
	}
	return err
}

func (a *applier) checkAccount(ctx context.Context, d *v1alpha1.Delivery) error {
	account := types.NamespacedName{Namespace: a.driver.host.Namespace, Name: d.Spec.ServiceAccountName}
	err := tenant.CheckAccount(ctx, a.cluster, account, d.Spec.TargetNamespace)
	if err == nil || errors.Is(err, tenant.ErrNoAccount) {
		return err
	}
	return connectionError{error: err}
}

// newOrder downloads the payload, and renders it if it is a chart.
func (a *applier) newOrder(ctx context.Context, d *v1alpha1.Delivery, revision string) (synchronizer.Order, error) {
	content, err := payload.Read(ctx, a.hub, d)
	if errors.Is(err, payload.ErrDamaged) || errors.Is(err, payload.ErrNewer) {
		return synchronizer.Order{}, err
	}
	if err != nil {
		return synchronizer.Order{}, connectionError{error: err}
	}
	if err := a.preferRecorded(ctx, &content); err != nil {
		return synchronizer.Order{}, err
	}
	order := synchronizer.Order{
		Host:           a.driver.host,
		Namespace:      d.Spec.TargetNamespace,
		ServiceAccount: d.Spec.ServiceAccountName,
		Adopt:          d.Spec.Adopt,
		Recreate:       d.Spec.Recreate,
		Prune:          synchronizer.PrunePolicy(d.Spec.Prune),
		Drift:          pipeline.DriftPolicy(d.Spec.Drift, d.Spec.RetryHooks),
		AllowEmpty:     true, // The stages have already refused an order that is empty by mistake.
	}
	output := stages.Output{Templates: content.Templates, Secrets: content.Secrets}
	if content.Chart != nil {
		output, err = a.charts.render(ctx, d, content, &order)
		if err != nil {
			return synchronizer.Order{}, err
		}
		a.apis.rendered()
	}
	if d.Spec.Share != nil {
		output, err = a.applyShare(ctx, d, output, &order)
		if err != nil {
			return synchronizer.Order{}, err
		}
	}
	order.Secrets = output.Secrets
	order.Revision = joinNotes(revision, output.Notes)
	order.Hooks.Retry = d.Spec.RetryHooks
	if d.Spec.State != nil && order.Hooks.Change == "" {
		order.Hooks.Change = state.ChangeOf(output.Templates)
	}
	order.Templates, err = withHolds(output.Templates, d.Spec.State, d.Spec.TargetNamespace)
	return order, err
}

// preferRecorded replaces a payload's templates with the recorded ones, if it repeats the recorded order.
func (a *applier) preferRecorded(ctx context.Context, content *payload.Content) error {
	if len(content.Repeats) == 0 {
		return nil
	}
	last, err := a.driver.engine.LastOrder(ctx, a.driver.host, "")
	if err != nil {
		return err
	}
	recorded := last.Templates()
	if len(recorded) == 0 || !slices.Contains(content.Repeats, last.Revision) {
		return nil
	}
	content.Templates = make([]*unstructured.Unstructured, len(recorded))
	for i, template := range recorded {
		content.Templates[i] = template.(*unstructured.Unstructured)
	}
	return nil
}

// withHolds adds the holds to the templates that have state, in place.
func withHolds(templates []*unstructured.Unstructured, assignment *v1alpha1.DeliveryState, targetNamespace string) ([]client.Object, error) {
	if assignment != nil {
		rules, err := state.Parse(assignment.Rules, targetNamespace)
		if err != nil {
			return nil, err
		}
		rules.Hold(templates, assignment.Role != v1alpha1.RoleRun)
	}
	objects := make([]client.Object, len(templates))
	for i, template := range templates {
		objects[i] = template
	}
	return objects, nil
}

// publishNewAPIs tells the hub of the APIs that an order has added. It must come before the
// acknowledgement, because the hub may then render a chart that depends on them.
func (a *applier) publishNewAPIs(ctx context.Context, revision string, host report.Status) error {
	if a.publishedFor == revision || !host.Applied() {
		return nil
	}
	if slices.ContainsFunc(host.Objects, changesAPIs) {
		if err := a.publishAPIs(ctx); err != nil {
			return err
		}
	}
	a.publishedFor = revision
	return nil
}

func changesAPIs(object report.Object) bool {
	definesAPI := object.Kind == "CustomResourceDefinition" || object.Kind == "APIService"
	return definesAPI && object.Action != report.Unchanged
}
