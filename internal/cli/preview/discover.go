package preview

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/internal/source"
)

// This file finds the Subscriptions of a comparison that has no cluster to list them from.

// splitByRevision returns the given documents as each revision has them. That matters for a
// file that Git tracks, because the change may be an edit of that very file.
func splitByRevision(ctx context.Context, documents []manifest.Document, c *change) (before, after []manifest.Document) {
	if c.base.Files == nil {
		return documents, documents
	}
	var files []string
	byFile := map[string][]manifest.Document{}
	for _, document := range documents {
		if byFile[document.File] == nil {
			files = append(files, document.File)
		}
		byFile[document.File] = append(byFile[document.File], document)
	}
	for _, file := range files {
		name, isTracked := c.checkout.Tracked(ctx, file)
		name, isInSource := strings.CutPrefix(name, c.prefix+"/")
		if !isTracked || !isInSource && c.prefix != "." {
			before = append(before, byFile[file]...)
			after = append(after, byFile[file]...)
			continue
		}
		before = append(before, versionIn(c.base.Files, name, byFile[file])...)
		after = append(after, versionIn(c.next.Files, name, byFile[file])...)
	}
	return before, after
}

// versionIn returns a file's documents in a revision. Those that were given stand in if it is encrypted, or cannot be read.
func versionIn(revision fs.FS, name string, given []manifest.Document) []manifest.Document {
	if revision == nil {
		return given
	}
	data, err := fs.ReadFile(revision, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	documents, parseErr := manifest.Parse(name, data)
	isEncrypted := slices.ContainsFunc(documents, func(d manifest.Document) bool { return d.Object.Object["sops"] != nil })
	if err != nil || parseErr != nil || isEncrypted {
		return given
	}
	return documents
}

// discover returns the Subscriptions in the files of both revisions that no other one there applies.
func discover(ctx context.Context, options Options, c *change) (before, after []manifest.Document, err error) {
	if err := checkRevisions(options, c); err != nil {
		return nil, nil, err
	}
	before, _, err = subscriptionsIn(c.base.Files)
	if err != nil {
		return nil, nil, err
	}
	after, broken, err := subscriptionsIn(c.next.Files)
	if err != nil {
		return nil, nil, err
	}
	inUse := sets.New[string]()
	for _, document := range slices.Concat(before, after) {
		repository, _ := gitSourceOf(document.Object)
		inUse.Insert(repository)
		// The Subscriptions of a file that no longer parses must not count as deleted.
		if err := broken[document.File]; err != nil {
			return nil, nil, err
		}
	}
	if inUse.Len() == 0 {
		return nil, nil, errors.New("the repository's files have no Subscription: pass one with -f")
	}
	if err := c.choose(ctx, options.Repository, inUse); err != nil {
		return nil, nil, err
	}
	return topmost(before, c.repository), topmost(after, c.repository), nil
}

// checkRevisions names the revision whose files are not on this machine.
func checkRevisions(options Options, c *change) error {
	const missing = "%s: the checkout has no branch, tag or commit %q: check the name or fetch it, or pass a Subscription with -f"
	switch {
	case c.checkout == nil:
		return fmt.Errorf("--base %q needs a Git checkout to find the Subscriptions: run the command in one, or pass a Subscription with -f", options.Base)
	case c.base.Files == nil:
		return fmt.Errorf(missing, "--base", options.Base)
	case c.next.Files == nil:
		return fmt.Errorf(missing, "--ref", options.Ref)
	}
	return nil
}

// subscriptionsIn also returns the errors of the files that do not parse, such as a chart's templates.
func subscriptionsIn(files fs.FS) (found []manifest.Document, broken map[string]error, err error) {
	broken = map[string]error{}
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && name == ".":
			return err
		case err != nil:
			return fs.SkipDir // It is a submodule that is not there.
		case !entry.Type().IsRegular() || !manifest.IsManifest(name):
			return nil
		}
		data, err := fs.ReadFile(files, name)
		if err != nil || !bytes.Contains(data, []byte(v1alpha1.GroupVersion.Group+"/")) {
			broken[name] = err
			return nil
		}
		documents, err := manifest.Parse(name, data)
		broken[name] = err
		found = append(found, filter(documents, isWholeSubscription)...)
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("looking for Subscriptions: %w", err)
	}
	return found, broken, nil
}

func isSubscription(document manifest.Document) bool {
	return document.Object.GroupVersionKind().GroupKind() == subscriptionKind
}

// isWholeSubscription is false for most patches, since they have no source.
func isWholeSubscription(document manifest.Document) bool {
	_, hasSource, _ := unstructured.NestedFieldNoCopy(document.Object.Object, "spec", "source")
	return isSubscription(document) && hasSource
}

// topmost leaves out the documents that lie in the directory of another. Rendering that one finds them.
func topmost(documents []manifest.Document, repository string) []manifest.Document {
	return filter(documents, func(document manifest.Document) bool {
		return !slices.ContainsFunc(documents, func(other manifest.Document) bool {
			return contains(other, document, repository) && !contains(document, other, repository)
		})
	})
}

func contains(parent, child manifest.Document, repository string) bool {
	follows, dir := gitSourceOf(parent.Object)
	return follows == repository && (dir == "." || strings.HasPrefix(child.File, dir+"/"))
}

// gitSourceOf returns an empty repository for another type of source.
func gitSourceOf(sub *unstructured.Unstructured) (repository, dir string) {
	url, found, _ := unstructured.NestedString(sub.Object, "spec", "source", "git", "url")
	if !found {
		return "", ""
	}
	dir, _, _ = unstructured.NestedString(sub.Object, "spec", "source", "git", "path")
	return source.RepositoryName("git", url), path.Clean(dir)
}
