package git

import (
	"context"
	"fmt"
	"path"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/source"
	"github.com/tplsync/tplsync/internal/source/memfs"
	"github.com/tplsync/tplsync/internal/source/sourceerr"
	"github.com/tplsync/tplsync/internal/source/unfetched"
)

const (
	maxSubmodules     = 100
	maxSubmoduleDepth = 8
)

// git clone --recurse-submodules leaves these submodules empty too.
var (
	errNotDeclared = unfetched.SkippedSubmodule(".gitmodules does not declare it")
	errUpdateNone  = unfetched.SkippedSubmodule(`.gitmodules says "update = none"`)
)

// superproject joins the files of a repository and its submodules. Each repository is
// fetched and cached by itself, so a new commit downloads only the submodules that it moves.
type superproject struct {
	session source.Session
	// origin is the server that gets the credentials.
	origin string
	files  *memfs.FS
	count  int
}

// checkedOut is a repository's own files, and their place in the superproject.
type checkedOut struct {
	url   string
	files *memfs.FS
	dir   string
	depth int
}

func (r Repository) withoutSubmodules() Repository {
	r.Submodules = false
	return r
}

func (r Repository) fetchWithSubmodules(ctx context.Context, session source.Session, revision source.Revision) (*memfs.FS, error) {
	files, err := session.Fetch(ctx, r.withoutSubmodules(), revision)
	if err != nil {
		return nil, err
	}
	s := &superproject{session: session, origin: r.Origin(), files: memfs.New(session.Limits.Unpacked())}
	if err := s.add(ctx, checkedOut{url: r.URL, files: files, dir: "."}); err != nil {
		return nil, err
	}
	commit := files.Commit()
	s.files.SetCommit(commit.Subject, commit.Author)
	return s.files, nil
}

// add adds a repository's files, and then its submodules.
func (s *superproject) add(ctx context.Context, repository checkedOut) error {
	if err := s.files.AddAll(repository.dir, repository.files); err != nil {
		return err
	}
	submodules := repository.files.Submodules()
	if len(submodules) == 0 {
		return nil
	}
	declarations, err := readGitmodules(repository.files)
	if err != nil {
		return sourceerr.Within(fmt.Sprintf("%.200q", path.Join(repository.dir, gitmodulesFile)), err)
	}
	for _, submodule := range submodules {
		dir := path.Join(repository.dir, submodule.Path)
		declared, found := declarations[submodule.Path]
		switch {
		case !found:
			err = s.files.AddUnfetched(dir, errNotDeclared)
		case declared.isSkipped:
			err = s.files.AddUnfetched(dir, errUpdateNone)
		default:
			err = s.addSubmodule(ctx, repository, submodule, declared.url)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *superproject) addSubmodule(ctx context.Context, parent checkedOut, submodule memfs.Submodule, declaredURL string) error {
	s.count++
	if s.count > maxSubmodules {
		return sourceerr.TooLargef("the repository has more than %d submodules", maxSubmodules)
	}
	if parent.depth == maxSubmoduleDepth {
		return sourceerr.TooLargef("submodules are nested more than %d deep", maxSubmoduleDepth)
	}
	dir := path.Join(parent.dir, submodule.Path)
	what := fmt.Sprintf("the submodule %.200q", dir)
	url, err := submoduleURL(parent.url, declaredURL)
	if err != nil {
		return sourceerr.Within(what, err)
	}
	remote := Repository{URL: url}
	files, err := s.session.Fetch(ctx, remote, source.Revision{Digest: digestPrefix + submodule.Commit})
	if isDenied(err) && remote.Origin() != s.origin {
		what += " is on another server than the source, so it gets no credentials"
	}
	if err != nil {
		return sourceerr.Within(what, err)
	}
	return s.add(ctx, checkedOut{url: url, files: files, dir: dir, depth: parent.depth + 1})
}

// isDenied reports whether credentials might have prevented err.
func isDenied(err error) bool {
	reason := failure.ReasonOf(err)
	return reason == v1alpha1.ReasonAuthenticationFailed || reason == v1alpha1.ReasonSourceNotFound
}
