package cli

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/cli/chartref"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// job is what apply, diff and install work on: an order without templates, the
// cluster that it goes to, and the way to read its input.
type job struct {
	cluster cluster
	order   synchronizer.Order
	render  renderFunc
	// files is set for -f and -k.
	files *fileInput
	// chartPath is set for a chart on disk.
	chartPath string
}

// newJob checks the flags, and makes no request. wait is set if the command waits for health.
func (a *app) newJob(host string, flags *orderFlags, wait bool) (job, error) {
	order, err := flags.order()
	if err != nil {
		return job{}, err
	}
	c, err := a.connect()
	if err != nil {
		return job{}, err
	}
	order.Host = c.host(host)
	keys := readAgeKeys()
	if !flags.input.chart.isSet() {
		files := &fileInput{flags: &flags.input, stdin: a.streams.In, keys: keys, sources: chartref.NewSources()}
		return job{cluster: c, order: order, render: keys.decrypting(files.render), files: files}, nil
	}

	chart := &chartInput{flags: &flags.input.chart, cluster: c, host: order.Host, stdin: a.streams.In}
	chart.ref, err = chartref.Parse(chart.flags.where)
	if err != nil {
		return job{}, err
	}
	chart.options, err = chart.flags.options(order.Host)
	if err != nil {
		return job{}, err
	}
	chart.options.Adopt = order.Adopt
	// As in Helm, post hooks wait for healthy workloads only with --wait.
	chart.options.NoWait = !wait
	return job{cluster: c, order: order, render: keys.decrypting(chart.render), chartPath: chart.ref.Path}, nil
}

// read is job.read, and shows what the renderer has to say.
func (a *app) read(ctx context.Context, j job) (manifests, error) {
	read, err := j.read(ctx)
	if err == nil {
		a.announce(read)
	}
	return read, err
}

// read loads the manifests, and refuses them if a gap in them would damage objects.
func (j job) read(ctx context.Context) (manifests, error) {
	read, err := runPipeline(ctx, j.render)
	if err != nil {
		return manifests{}, err
	}
	return read, j.checkGaps(ctx, read)
}

// orderFor completes the job's order with what was read.
func (j job) orderFor(read manifests) synchronizer.Order {
	order := j.order
	order.Templates = make([]client.Object, len(read.templates))
	for i, template := range read.templates {
		order.Templates[i] = template
	}
	order.Revision = notesOf(read).revision()
	order.Secrets = read.secrets
	order.Origins = read.origins
	if read.release != nil {
		read.release.Configure(&order)
	}
	return order
}

// plan says what applying the manifests would do.
func (j job) plan(ctx context.Context, read manifests) (report.Plan, error) {
	s, err := j.cluster.open(synchronizer.Options{OneShot: true})
	if err != nil {
		return report.Plan{}, err
	}
	plan, err := s.Plan(ctx, j.orderFor(read))
	return plan, causeIfEnded(ctx, read.locate(err))
}

// planPrunes is plan, but includes the prunes that a failed object would block.
// An object that fails in a dry run may succeed a moment later.
func (j job) planPrunes(ctx context.Context, read manifests) (report.Plan, error) {
	j.order.Prune = synchronizer.PruneDespiteFailures
	plan, err := j.plan(ctx, read)
	return plan, withoutObjectErrors(err)
}

// isWanted is false for an object that is no longer in the manifests.
func isWanted(object report.Object) bool { return object.Health != "" }
