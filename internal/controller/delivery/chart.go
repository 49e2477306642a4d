package delivery

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/fleet/payload"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/pipeline/release"
	"github.com/tplsync/tplsync/internal/pipeline/stages"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/render/kustomize"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

const noKeysAdvice = "a member renders the chart and has no keys, so spec.decryption covers only valuesFiles and kustomize.components"

// chartRenderer makes the orders of one host's chart. The member has its own release of
// the chart, whose state is in its own record.
type chartRenderer struct {
	driver   *hostDriver
	cluster  *rest.Config
	renderer *render.Renderer
}

// renderError is a chart's failure. It is never terminal, because the chart may depend on
// the cluster's APIs and on the objects that it looks up.
type renderError struct{ error }

func (e renderError) Unwrap() error { return e.error }

// render returns the chart's templates, and gives order the release's state and hook options.
func (c *chartRenderer) render(ctx context.Context, d *v1alpha1.Delivery, content payload.Content, order *synchronizer.Order) (stages.Output, error) {
	chart, err := content.Chart.Open()
	if err != nil {
		return stages.Output{}, err
	}
	result, err := c.prepare(ctx, d, chart, content.Templates)
	if err != nil {
		return stages.Output{}, newRenderError(err)
	}
	rendered := func() (stages.Rendered, error) { return c.postRender(ctx, content, result) }
	output, err := stages.Run(ctx, stages.RenderFunc(rendered), content.Chart.Spec.Options(d.Spec.TargetNamespace))
	if failure.ReasonOf(err) == v1alpha1.ReasonDecryptionFailed {
		err = fmt.Errorf("%s: %w", noKeysAdvice, err)
	}
	if err != nil {
		return stages.Output{}, newRenderError(err)
	}
	if d.Spec.State != nil {
		rules, err := state.Parse(d.Spec.State.Rules, d.Spec.TargetNamespace)
		if err != nil {
			return stages.Output{}, err
		}
		output.Notes = slices.Concat(rules.Unmatched(output.Templates), output.Notes)
	}
	result.Configure(order)
	return output, nil
}

// postRender applies the Subscription's Kustomize options to a release's objects.
func (c *chartRenderer) postRender(ctx context.Context, content payload.Content, prepared release.Result) (stages.Rendered, error) {
	input := render.Input{Tenant: c.driver.host.Namespace, Kustomize: kustomize.OptionsOf(content.Chart.Kustomize)}
	secrets := slices.Concat(prepared.Secrets, content.Secrets)
	if components := content.Chart.Components; components != nil {
		files, err := components.Open()
		if err != nil {
			return stages.Rendered{}, err
		}
		input.Files = files
		input.Path = components.Path
		secrets = slices.Concat(secrets, components.Secrets)
	}
	result, err := release.PostRender(ctx, c.renderer, input, render.Result{Objects: prepared.Objects, Notes: prepared.Notes, Secrets: secrets})
	return stages.Rendered{Objects: result.Objects, Notes: result.Notes, Secrets: result.Secrets}, err
}

// prepare returns the release's objects. hubRendered has those that the hub once rendered
// from the same chart and values, or is nil.
func (c *chartRenderer) prepare(ctx context.Context, d *v1alpha1.Delivery, chart release.Chart, hubRendered []*unstructured.Unstructured) (release.Result, error) {
	stored, err := c.driver.loadRelease(ctx)
	if err != nil {
		return release.Result{}, err
	}
	if len(hubRendered) > 0 && stored.Installed && len(stored.State) == 0 {
		return release.Existing(chart, hubRendered)
	}
	return release.Prepare(ctx, release.Request{
		Chart:    chart,
		Stored:   stored,
		Cluster:  release.NewCluster(c.accountConfig(d)),
		Renderer: c.renderer,
		Tenant:   c.driver.host.Namespace,
		Rollback: d.Spec.Rollback,
	})
}

func newRenderError(err error) error {
	if failure.IsTerminal(err) {
		err = failure.Stalledf(failure.ReasonOf(err), "%w", err)
	}
	return renderError{error: err}
}

// accountConfig returns access to the member as a Delivery's account.
func (c *chartRenderer) accountConfig(d *v1alpha1.Delivery) *rest.Config {
	config := rest.CopyConfig(c.cluster)
	if name := d.Spec.ServiceAccountName; name != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: serviceaccount.MakeUsername(c.driver.host.Namespace, name)}
	}
	return config
}
