package pipeline

import (
	"context"

	"github.com/tplsync/tplsync/internal/source"
	"github.com/tplsync/tplsync/internal/source/git"
)

// Commit returns the subject and the author of a Git revision. They are cached with its files,
// so after a build it makes no request. It returns the zero value for any other source, and
// if the files cannot be fetched: the build reports that.
func (r Revision) Commit(ctx context.Context) source.Commit {
	if r.remote == nil {
		return source.Commit{}
	}
	if _, isGit := r.remote.request.Remote.(git.Repository); !isGit {
		return source.Commit{}
	}
	done, err := r.remote.reserveMemory(ctx)
	if err != nil {
		return source.Commit{}
	}
	defer done()
	files, err := r.remote.loader.Fetch(ctx, r.remote.request, r.remote.revision)
	if err != nil {
		return source.Commit{}
	}
	return source.CommitOf(files)
}
