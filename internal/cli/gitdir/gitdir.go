// Package gitdir reads a Git checkout on the user's machine. It runs the git program, which
// unlike a library knows every layout of a repository, and changes nothing.
package gitdir

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// Repository is a checkout.
type Repository struct {
	// Root is the absolute path of its top directory.
	Root string
}

// Open returns the checkout that contains dir.
func Open(ctx context.Context, dir string) (*Repository, error) {
	root, err := (&Repository{Root: dir}).text(ctx, "rev-parse", "--show-toplevel")
	if err != nil {
		return nil, err
	}
	return &Repository{Root: filepath.FromSlash(root)}, nil
}

// Remotes returns the URLs of the remotes. They may contain credentials.
func (r *Repository) Remotes(ctx context.Context) []string {
	// git fails if there is none.
	lines, _ := r.text(ctx, "config", "--get-regexp", `^remote\..*\.url$`)
	var urls []string
	for line := range strings.Lines(lines) {
		_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, url)
	}
	return urls
}

// Commit returns the hash of the commit that ref names. A branch may exist only in the remote "origin", as in most CI jobs.
func (r *Repository) Commit(ctx context.Context, ref string) (commit string, found bool) {
	for _, name := range []string{ref, "refs/remotes/origin/" + ref} {
		commit, err := r.text(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
		if err == nil {
			return commit, true
		}
	}
	return "", false
}

// Tracked returns the path in the repository of a file on the disk, if Git tracks that file.
func (r *Repository) Tracked(ctx context.Context, file string) (path string, isTracked bool) {
	in := &Repository{Root: filepath.Dir(file)}
	root, err := in.text(ctx, "rev-parse", "--show-toplevel")
	if err != nil || filepath.FromSlash(root) != r.Root {
		return "", false
	}
	path, err = in.text(ctx, "--literal-pathspecs", "ls-files", "-z", "--full-name", "--error-unmatch", "--", filepath.Base(file))
	return strings.TrimSuffix(path, "\x00"), err == nil
}

func (r *Repository) text(ctx context.Context, args ...string) (string, error) {
	output, err := r.run(ctx, nil, args...)
	return strings.TrimSuffix(string(output), "\n"), err
}

func (r *Repository) run(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = r.Root
	command.Stdin = bytes.NewReader(stdin)
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(failed.Stderr))
	}
	return output, err
}
