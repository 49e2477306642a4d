package source

import (
	"io/fs"

	"github.com/tplsync/tplsync/internal/source/memfs"
)

// Commit is a commit's subject and author. Each is one short line of visible characters.
type Commit = memfs.Commit

// CommitOf returns the commit of files that Client.Fetch gave, or the zero value if their source has no commits.
func CommitOf(files fs.FS) Commit {
	fetched, isFetched := files.(*memfs.FS)
	if !isFetched {
		return Commit{}
	}
	return fetched.Commit()
}
