package gitdir

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/tplsync/tplsync/internal/source/memfs"
)

// The modes of a tree's entries that are not regular files.
const (
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// limits are wider than the manager's, which are checked when it fetches. They only protect this machine's memory.
var limits = memfs.Limits{Size: 1 << 30, Files: 1_000_000}

// entry is a line of git ls-tree.
type entry struct {
	mode, hash, path string
	size             int64
}

// Files returns the files of a commit, as a fetch without submodules gives them.
// It does not use git archive, because attributes can make that leave out or rewrite files.
func (r *Repository) Files(ctx context.Context, commit string) (fs.FS, error) {
	entries, err := r.entries(ctx, commit)
	if err != nil {
		return nil, err
	}
	var (
		hashes bytes.Buffer
		size   int64
	)
	for _, e := range entries {
		if e.mode != modeSubmodule {
			hashes.WriteString(e.hash + "\n")
			size += e.size
		}
	}
	if size > limits.Size {
		return nil, fmt.Errorf("the files of %s take more than %d MiB", commit, limits.Size>>20)
	}
	contents, err := r.run(ctx, hashes.Bytes(), "cat-file", "--batch=")
	if err != nil {
		return nil, err
	}
	return assemble(entries, contents)
}

func (r *Repository) entries(ctx context.Context, commit string) ([]entry, error) {
	listing, err := r.text(ctx, "ls-tree", "-r", "-z", "--long", "--full-tree", "--end-of-options", commit)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for line := range strings.SplitSeq(listing, "\x00") {
		facts, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(facts); len(fields) == 4 {
			size, _ := strconv.ParseInt(fields[3], 10, 64) // A submodule has none.
			entries = append(entries, entry{mode: fields[0], hash: fields[2], path: path, size: size})
		}
	}
	return entries, nil
}

// assemble takes the output of git cat-file with an empty header: each file between two line ends.
func assemble(entries []entry, contents []byte) (fs.FS, error) {
	files := memfs.New(limits)
	for _, e := range entries {
		if e.mode == modeSubmodule {
			if err := files.AddSubmodule(memfs.Submodule{Path: e.path, Commit: e.hash}); err != nil {
				return nil, err
			}
			continue
		}
		if int64(len(contents)) < e.size+2 || contents[0] != '\n' {
			return nil, fmt.Errorf("the checkout lacks the content of %s", e.path)
		}
		mode := fs.FileMode(0o644)
		if e.mode == modeLink {
			mode = fs.ModeSymlink
		}
		if err := files.Add(e.path, mode, contents[1:1+e.size]); err != nil {
			return nil, err
		}
		contents = contents[e.size+2:]
	}
	return files, nil
}
