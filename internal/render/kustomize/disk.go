package kustomize

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/tplsync/tplsync/internal/render/worker"
)

// ReadDir builds the Kustomization in a directory of the local disk, where its bases
// may lie anywhere, and its files anywhere in its Git work tree. The result names files
// by their paths from dir.
//
// The build has a worker process to itself, which the end of ctx kills. The program
// must call worker.Main.
func (b Builder) ReadDir(ctx context.Context, dir string) (Result, error) {
	return b.readDir(ctx, dir, func(string) {})
}

// Inputs returns the absolute paths of the files that ReadDir reads, or looks
// for, before it ends or fails.
func (b Builder) Inputs(ctx context.Context, dir string) []string {
	var paths []string
	// A failed build's inputs count too, since its fix will change one of them.
	_, _ = b.readDir(ctx, dir, func(path string) { paths = append(paths, path) })
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (b Builder) readDir(ctx context.Context, dir string, onInput func(path string)) (Result, error) {
	if isRemote(dir) {
		return Result{}, errors.New("a Kustomization must be a local directory, not a URL")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Result{}, err
	}
	home, _ := os.UserHomeDir()
	pool := worker.NewPool(worker.CommandLimits())
	defer pool.Close()
	reportInput := inputRequest.Handler(func(_ context.Context, path string) (struct{}, error) {
		onInput(path)
		return struct{}{}, nil
	})
	handlers := append(worker.ServeFiles(b.Remotes.Beside(nil)), reportInput)
	result, err := diskJob.Run(ctx, pool, "", diskCall{Builder: b, Dir: dir, Home: home}, handlers...)
	if errors.Is(err, worker.ErrMemoryLimit) {
		return Result{}, fmt.Errorf("%s: %w; if it really needs more, pipe the output of kustomize build into -f -", dir, err)
	}
	return result, err
}

// inputRequest tells the parent of a path at once, so that it is known even if the worker dies.
const inputRequest worker.Request[string, struct{}] = "report input"

type diskCall struct {
	Builder Builder
	Dir     string
	// Home is the user's home directory, if it is known.
	Home string
}

var diskJob = worker.NewJob("kustomize from disk", func(parent *worker.Parent, call diskCall) (Result, error) {
	root, err := filepath.EvalSymlinks(call.Dir)
	if err != nil {
		return Result{}, err
	}
	files := call.Builder.newSandboxFS(disk{files: filesys.MakeFsOnDisk(), parent: parent}, parent.Files())
	files.boundary = newBoundary(root, call.Home)
	stream, err := call.Builder.buildEdited(files, root)
	if err != nil {
		return Result{}, err
	}
	return files.resultOfBuild(stream, root)
})

// disk is the local disk as a storage. It tells the parent of each input.
type disk struct {
	files  storage
	parent *worker.Parent
}

func (d disk) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	dir, file, err := d.files.CleanedAbs(path)
	isDir := err == nil && file == ""
	if !isDir {
		d.report(path)
	}
	return dir, file, err
}

func (d disk) ReadFile(path string) ([]byte, error) {
	d.report(path)
	return d.files.ReadFile(path)
}

func (d disk) report(path string) {
	_, _ = inputRequest.Ask(d.parent, path) // It fails only if the parent has ended.
}
