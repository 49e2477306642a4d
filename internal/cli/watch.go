package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"

	"github.com/tplsync/tplsync/internal/cli/display"
	"github.com/tplsync/tplsync/internal/cli/filewatch"
	"github.com/tplsync/tplsync/internal/manifest"
	"github.com/tplsync/tplsync/internal/render/kustomize"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// watcher is apply --watch.
type watcher struct {
	*app
	job     job
	input   *orderFlags
	files   *filewatch.Watcher
	running *running
	journal *journal
	// filled are the files that went into the last reading that succeeded.
	filled []string
	// last is the last good order, once one was taken. It is settled if it was
	// applied, with no broken edit since.
	last           documents
	taken, settled bool
}

// watch runs until ctx ends or the limit passes. Only the first order can make it fail.
func (a *app) watch(ctx context.Context, j job, input *orderFlags, limit timeout) (err error) {
	ctx, cancel := limit.context(ctx)
	defer cancel()
	w := &watcher{app: a, job: j, input: input, journal: newJournal()}
	if w.files, err = filewatch.New(); err != nil {
		return err
	}
	defer w.files.Close()
	if w.running, err = j.cluster.start(ctx, synchronizer.Options{Progress: w.journal.add}); err != nil {
		return err
	}
	defer w.running.stop()

	first, err := w.reload(ctx)
	if err != nil {
		return err
	}
	switch err := w.submit(first); {
	case err != nil && !w.taken:
		return err
	case err != nil && ctx.Err() != nil:
		return withCode(exitUnfinished, err)
	case err != nil:
		a.screen.Error(err.Error())
	}
	a.screen.Note("watching " + input.describe() + "; Ctrl-C stops")
	w.loop(ctx)
	return nil
}

func (w *watcher) loop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.journal.wake:
			w.showNews(w.journal.drain())
		case <-w.files.Changed():
			if err := w.reapply(ctx); err != nil && ctx.Err() == nil {
				w.settled = false
				w.screen.Error(err.Error())
			}
		}
	}
}

func (w *watcher) reapply(ctx context.Context) error {
	read, err := w.reload(ctx)
	if err != nil {
		return fmt.Errorf("%w; the last good order stands", err)
	}
	if w.settled && slices.EqualFunc(read, w.last, func(a, b manifest.Document) bool { return reflect.DeepEqual(a, b) }) {
		return nil
	}
	return w.submit(read)
}

// reload watches before it reads, so that no change falls between the two.
func (w *watcher) reload(ctx context.Context) (documents, error) {
	paths := w.input.files
	if w.input.kustomization != "" {
		paths = append(kustomize.Inputs(ctx, w.input.kustomization), w.input.kustomization)
	}
	if err := w.files.Watch(paths, w.input.recursive, manifest.IsManifest); err != nil {
		return nil, err
	}
	// A file can be emptied, or filled, while it is read.
	if err := w.checkTruncated(); err != nil {
		return nil, err
	}
	read, err := w.job.read(ctx)
	if err = cmp.Or(w.checkTruncated(), err); err != nil {
		return nil, err
	}
	if w.input.kustomization == "" {
		paths = read.files()
	}
	w.filled = slices.DeleteFunc(paths, isEmpty)
	return read, nil
}

// checkTruncated refuses a file of the last order that is now empty, as it is
// while "render >file" runs and after that has failed.
func (w *watcher) checkTruncated() error {
	if i := slices.IndexFunc(w.filled, isEmpty); i >= 0 {
		return fmt.Errorf("%s is empty: to prune its objects, delete it or leave a comment in it", w.filled[i])
	}
	return nil
}

func isEmpty(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// submit shows the first run of an order. What follows it, such as later waves,
// reaches the screen through the journal, as heals do.
func (w *watcher) submit(read documents) error {
	order := w.job.order
	order.Templates = read.templates()
	var result report.Result
	err := w.running.within(0, func(ctx context.Context) (err error) {
		result, err = w.running.Submit(ctx, order)
		return read.locate(err)
	})
	if changedNothing(result, err) {
		return besidesObjects(err)
	}
	w.last, w.taken, w.settled = read, true, err == nil
	w.journal.reset(result.Objects)
	if w.json() {
		w.screen.JSONLine(toJSON(result))
		w.advise(result.Objects)
	} else {
		w.show(result, display.Style{})
	}
	return besidesObjects(err)
}

func (w *watcher) showNews(objects []report.Object) {
	switch {
	case len(objects) == 0:
	case w.json():
		w.screen.JSONLine(toJSON(report.Result{Host: w.job.order.Host, Objects: objects}))
	default:
		w.screen.Objects(objects, display.Style{})
	}
}
