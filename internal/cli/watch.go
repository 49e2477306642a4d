package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/cli/filewatch"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/source/sourceignore"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// pruneDelay is how long the files must stay unchanged before --watch prunes. A
// script that is still writing them may pause for much longer than an apply waits.
const pruneDelay = 10 * time.Second

// watchState says how far the cluster follows the files.
type watchState int

const (
	// watchStarting lasts until the synchronizer has accepted an order.
	watchStarting watchState = iota
	// watchApplied means that the last order was applied, and no error came after it.
	watchApplied
	// watchFailed means that the next change is submitted even if it gives the same objects.
	watchFailed
)

// watcher runs apply --watch.
type watcher struct {
	app      *app
	job      job
	input    *inputFlags
	flags    runFlags
	files    *filewatch.Watcher
	running  *running
	progress *progressQueue

	state watchState
	// readAt is when the last read began.
	readAt time.Time
	// nonEmpty are the files that had content at the last successful read.
	nonEmpty []string
	// last is the last input that the synchronizer did not refuse.
	last manifests
	// pruneDue receives when the last order may prune. It is nil if no prune is delayed.
	pruneDue <-chan time.Time
}

// watch runs until ctx ends or its lifetime is over. Only the first order can make it fail.
func (a *app) watch(ctx context.Context, j job, input *inputFlags, flags runFlags, lifetime timeout) error {
	ctx, cancel := lifetime.context(ctx)
	defer cancel()
	files, err := filewatch.New()
	if err != nil {
		return err
	}
	defer files.Close()
	progress := newProgressQueue()
	s, err := j.cluster.open(synchronizer.Options{Progress: progress.add})
	if err != nil {
		return err
	}
	started := start(ctx, s)
	defer started.stop()

	w := &watcher{app: a, job: j, input: input, flags: flags, files: files, running: started, progress: progress}
	if err := w.applyFirst(ctx); err != nil {
		return err
	}
	a.screen.Note("watching " + input.describe() + "; Ctrl-C stops")
	w.loop(ctx)
	if w.pruneDue != nil {
		a.screen.Note("stopped before pruning; the next apply deletes the objects that are no longer in the manifests")
	}
	return nil
}

// applyFirst returns only the errors that end the watch. The synchronizer retries after the others.
func (w *watcher) applyFirst(ctx context.Context) error {
	read, err := w.reload(ctx)
	if err != nil {
		return err
	}
	err = w.submit(read, synchronizer.PruneNever)
	switch {
	case err == nil:
		return nil
	case w.state == watchStarting:
		return err
	case ctx.Err() != nil:
		return withCode(exitUnfinished, err)
	}
	w.app.screen.Error(err.Error())
	return nil
}

func (w *watcher) loop(ctx context.Context) {
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-w.progress.ready:
			w.showProgress(w.progress.drain())
		case <-w.files.Changed():
			err = w.reapply(ctx)
		case <-w.pruneDue:
			err = w.prune(ctx)
		}
		if err != nil && ctx.Err() == nil {
			w.state = watchFailed
			w.app.screen.Error(err.Error())
		}
	}
}

func (w *watcher) reapply(ctx context.Context) error {
	read, err := w.reload(ctx)
	if err != nil {
		// Cancel the prune: the last order may have come from a half-finished edit.
		w.pruneDue = nil
		return fmt.Errorf("%w; the last valid manifests stay applied", err)
	}
	if w.state == watchApplied && read.sameAs(w.last) {
		if w.pruneDue != nil {
			w.pruneDue = time.After(pruneDelay)
		}
		return nil
	}
	w.pruneDue = nil
	return w.submit(read, synchronizer.PruneNever)
}

// prune submits the last order again, with the user's prune policy. It does nothing
// if the files have changed since they were read, because reapply runs next.
func (w *watcher) prune(ctx context.Context) error {
	if w.files.ChangedSince(w.readAt) {
		return nil
	}
	if !w.flags.yes {
		ctx, cancel := w.flags.timeout.context(ctx)
		defer cancel()
		if err := w.app.countDown(ctx, w.job, w.last); err != nil {
			w.pruneDue = time.After(pruneDelay)
			return err
		}
	}
	if w.files.ChangedSince(w.readAt) {
		return nil
	}
	w.pruneDue = nil
	return w.submit(w.last, w.job.order.Prune)
}

// reload reads the input. It renews the file watches first, so that no change is missed.
func (w *watcher) reload(ctx context.Context) (manifests, error) {
	ctx, cancel := w.flags.timeout.context(ctx)
	defer cancel()
	w.readAt = time.Now()
	paths, err := w.watchInput(ctx)
	if err != nil {
		return manifests{}, err
	}

	// Check before and after, since a file can be emptied or refilled while it is read.
	if err := w.checkTruncated(); err != nil {
		return manifests{}, err
	}
	read, readErr := runPipeline(ctx, w.job.render)
	if err := w.checkTruncated(); err != nil {
		return manifests{}, err
	}
	if readErr != nil {
		return manifests{}, readErr
	}
	if !slices.Equal(read.gaps, w.last.gaps) {
		if err := w.job.checkGaps(ctx, read); err != nil {
			return manifests{}, err
		}
	}

	if len(w.input.files) > 0 {
		paths = append(paths, read.files()...)
	}
	w.nonEmpty = slices.DeleteFunc(paths, isEmpty)
	return read, nil
}

// watchInput renews the file watches, and returns their paths, apart from those of -f.
func (w *watcher) watchInput(ctx context.Context) ([]string, error) {
	if w.input.chart.isSet() {
		paths := slices.Clone(w.input.chart.valuesFiles)
		if w.job.chartPath != "" {
			paths = append(paths, w.job.chartPath)
		}
		anyFile := func(string) bool { return true }
		return paths, w.files.Watch(paths, true, anyFile, w.input.excludes)
	}
	inputs := w.job.files.kustomizationInputs(ctx)
	return inputs, w.files.Watch(slices.Concat(w.input.files, inputs), w.input.recursive, affectsReading, w.input.excludes)
}

func affectsReading(name string) bool {
	return manifest.IsManifest(name) || filepath.Base(name) == sourceignore.FileName
}

// checkTruncated refuses a file of the last order that is now empty, as it is
// while "render >file" runs and after that has failed.
func (w *watcher) checkTruncated() error {
	if i := slices.IndexFunc(w.nonEmpty, isEmpty); i >= 0 {
		return fmt.Errorf("%s is empty: to prune its objects, delete it or leave a comment in it", w.nonEmpty[i])
	}
	return nil
}

func isEmpty(file string) bool {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := os.ReadFile(file)
	return err == nil && manifest.IsBlank(data)
}

// submit applies an order, and shows the result of its first run. Later runs, such
// as later waves and heals, reach the screen through the progress queue. If policy
// is not the user's, submit schedules the prunes for later.
func (w *watcher) submit(read manifests, policy synchronizer.PrunePolicy) error {
	order := w.job.orderFor(read)
	order.Prune = policy
	// A delayed prune repeats the last order, so it is no new attempt at a failed hook.
	if policy == synchronizer.PruneNever {
		w.app.announce(read)
	} else {
		order.Hooks.Retry = false
	}
	result, err := w.running.submit(order)
	err = read.locate(err)
	_, refused := errors.AsType[*report.OrderError](err)
	if refused {
		return err
	}
	w.last = read
	// After a failed run it is not known yet whether there is anything to prune.
	mayPrune := withoutObjectErrors(err) != nil || slices.ContainsFunc(result.Objects, awaitsPrune)
	if mayPrune && policy != w.job.order.Prune {
		w.pruneDue = time.After(pruneDelay)
	}
	if changedNothing(result, err) {
		return withoutObjectErrors(err)
	}
	w.state = watchApplied
	if err != nil {
		w.state = watchFailed
	}
	w.progress.reset(result.Objects)
	result.Objects = w.explainDelay(result.Objects)
	if w.app.printsData() {
		w.app.screen.DataLine(toJSON(result))
		w.app.advise(result.Objects)
	} else {
		w.app.show(result, display.Style{})
	}
	return withoutObjectErrors(err)
}

func awaitsPrune(object report.Object) bool {
	return !isWanted(object) && object.Action != report.Pruned && object.Action != report.Released
}

// explainDelay shows as waiting the objects that are kept only until pruneDelay has passed.
func (w *watcher) explainDelay(objects []report.Object) []report.Object {
	if w.job.order.Prune == synchronizer.PruneNever {
		return objects
	}
	objects = slices.Clone(objects)
	for i := range objects {
		object := &objects[i]
		if object.Action == report.Kept && object.Reason == report.ReasonPolicy {
			object.Action = report.Waiting
			object.Reason = report.ReasonPruneBlocked
			object.Message = fmt.Sprintf("not pruned until the files have been unchanged for %s", pruneDelay)
		}
	}
	return objects
}

func (w *watcher) showProgress(objects []report.Object) {
	objects = w.explainDelay(objects)
	switch {
	case len(objects) == 0:
	case w.app.printsData():
		w.app.screen.DataLine(toJSON(report.Result{Host: w.job.order.Host, Objects: objects}))
	default:
		w.app.screen.Objects(objects, display.Style{})
	}
}
