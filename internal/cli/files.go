package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/tplsync/tplsync/internal/cli/chartref"
	"github.com/tplsync/tplsync/internal/render/kustomize"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/render/sops"
)

// fileInput is the input of a command with -f or -k.
type fileInput struct {
	flags *inputFlags
	stdin io.Reader
	keys  ageKeys
	// sources keeps its downloads from one read of --watch to the next.
	sources chartref.Sources
}

// render reads the templates of an order. Without --allow-empty, there must be some.
func (f *fileInput) render(ctx context.Context, decrypter *sops.Decrypter) (manifests, error) {
	read, err := f.read(ctx, decrypter)
	if err == nil && len(read.documents) == 0 && !f.flags.allowEmpty {
		return manifests{}, fmt.Errorf("no objects in %s: to delete all objects of the host, run purge or pass --allow-empty", f.flags.describe())
	}
	return read, err
}

// read reads the files or builds the Kustomization. It gives up when ctx ends, even if
// it is blocked on stdin or on a named pipe. With another error it returns the secrets so far.
func (f *fileInput) read(ctx context.Context, decrypter *sops.Decrypter) (manifests, error) {
	var (
		read manifests
		err  error
	)
	if f.flags.kustomization != "" {
		read, err = f.readKustomization(ctx)
	} else {
		read, err = interruptible(ctx, func() (manifests, error) { return f.readFiles(ctx, decrypter) })
	}
	if ctx.Err() != nil {
		return manifests{}, fmt.Errorf("%w while reading %s", context.Cause(ctx), f.flags.describe())
	}
	return read, err
}

func (f *fileInput) manifestInput() manifest.Input {
	return manifest.Input{
		Paths:      f.flags.files,
		Recursive:  f.flags.recursive,
		Exclude:    f.flags.exclude,
		AllowEmpty: f.flags.allowEmpty,
		Stdin:      f.stdin,
	}
}

func (f *fileInput) readFiles(ctx context.Context, decrypter *sops.Decrypter) (manifests, error) {
	var read manifests
	input := f.manifestInput()
	input.Decrypt = decrypter.File
	input.OnGap = func(gap manifest.Gap) { read.gaps = append(read.gaps, gap) }
	input.OnContent = func(key string) { read.filled = append(read.filled, key) }
	builds := map[string]kustomize.Result{}
	input.Build = func(dir string) (manifest.Built, error) {
		built, err := f.build(ctx, dir)
		builds[dir] = built
		read.notes = append(read.notes, built.Notes...)
		read.secrets = append(read.secrets, built.Secrets...)
		return manifest.Built{Stream: built.Stream, Gaps: built.Gaps, Filled: built.Filled}, err
	}
	documents, err := manifest.Read(input)
	read.documents = documents
	read.origins = f.origins(documents, builds)
	return read, err
}

func (f *fileInput) readKustomization(ctx context.Context) (manifests, error) {
	dir := f.flags.kustomization
	built, err := f.build(ctx, dir)
	if err != nil {
		return manifests{}, err
	}
	read := manifests{filled: built.Filled, notes: built.Notes, secrets: built.Secrets}
	for _, gap := range built.Gaps {
		gap.Name = filepath.Join(dir, gap.Name)
		read.gaps = append(read.gaps, gap)
	}
	read.documents, err = manifest.Parse(dir+manifest.RenderedSuffix, built.Stream)
	read.origins = f.origins(read.documents, map[string]kustomize.Result{dir: built})
	return read, err
}
