package git

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"

	"github.com/tplsync/tplsync/internal/source/memfs"
)

// checkout returns a commit's files. Submodules are not followed.
func checkout(ctx context.Context, objects *memory.Storage, hash plumbing.Hash, limits memfs.Limits) (*memfs.FS, error) {
	commit, err := object.GetCommit(objects, hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return nil, noSuchCommit(hash)
	}
	if err != nil {
		return nil, errPack
	}
	w := &worktree{objects: objects, files: memfs.New(limits), lfs: lfsAttributes{rules: map[string][]filterRule{}}}
	if err := w.addTree(ctx, commit.TreeHash, ""); err != nil {
		return nil, err
	}
	if err := w.lfs.markPointers(ctx, w.files); err != nil {
		return nil, err
	}
	w.files.SetCommit(commit.Message, commit.Author.Name)
	return w.files, nil
}

// worktree copies Git objects into files.
type worktree struct {
	objects *memory.Storage
	files   *memfs.FS
	lfs     lfsAttributes
}

// addTree adds the entries of a tree. prefix is empty or ends in a slash.
func (w *worktree) addTree(ctx context.Context, hash plumbing.Hash, prefix string) error {
	tree, err := object.GetTree(w.objects, hash)
	if err != nil {
		return errPack
	}
	for _, entry := range tree.Entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := w.addEntry(ctx, entry, prefix+entry.Name); err != nil {
			return err
		}
	}
	return nil
}

func (w *worktree) addEntry(ctx context.Context, entry object.TreeEntry, name string) error {
	if entry.Mode == filemode.Submodule {
		return w.files.AddSubmodule(memfs.Submodule{Path: name, Commit: entry.Hash.String()})
	}
	if entry.Mode == filemode.Dir {
		if err := w.files.Add(name, fs.ModeDir, nil); err != nil {
			return err
		}
		return w.addTree(ctx, entry.Hash, name+"/")
	}
	data, err := w.readBlob(entry.Hash)
	if err != nil {
		return errPack
	}
	if entry.Mode == filemode.Symlink {
		return w.files.Add(name, fs.ModeSymlink, data)
	}
	w.lfs.noteFile(name, data)
	return w.files.Add(name, 0, data)
}

func (w *worktree) readBlob(hash plumbing.Hash) ([]byte, error) {
	blob, err := w.objects.EncodedObject(plumbing.BlobObject, hash)
	if err != nil {
		return nil, err
	}
	content, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	data := make([]byte, blob.Size())
	_, err = io.ReadFull(content, data)
	return data, errors.Join(err, content.Close())
}
