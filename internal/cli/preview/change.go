package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/internal/cli/gitdir"
	"github.com/tplsync/tplsync/internal/cli/subrender"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/source"
)

const (
	// localRevision names the files of Options.Dir.
	localRevision = "local"
	// gitPrefix begins the name of a Git repository.
	gitPrefix = "git "
)

var shortCommit = regexp.MustCompile(`^[0-9a-f]{4,39}$`)

// change is the new revision of one repository, and with a base also the old one.
type change struct {
	// repository is as from pipeline.Repository. It is empty until it is chosen, and if only specs change.
	repository string
	next, base pipeline.Substitute

	// checkout has Options.Dir, or else the working directory. It is nil if that is in none.
	checkout *gitdir.Repository
	dir      *subrender.Checkout
	// prefix is the path of Options.Dir in the checkout.
	prefix string
	// baseCommit is set if the base is from the checkout.
	baseCommit string
}

// openChange reads the revisions that come from this machine. The caller must close the change.
func openChange(ctx context.Context, options Options) (*change, error) {
	c := &change{next: pipeline.Substitute{Ref: options.Ref}, base: pipeline.Substitute{Ref: options.Base}, prefix: "."}
	c.checkout, _ = gitdir.Open(ctx, cmp.Or(options.Dir, ".")) // Without one, revisions come from the server.
	if options.Dir != "" {
		if err := c.openDir(options.Dir); err != nil {
			return nil, fmt.Errorf("--source: %w", err)
		}
	}
	if err := c.readCheckout(ctx, options); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *change) openDir(dir string) (err error) {
	c.dir, err = subrender.OpenCheckout(dir)
	if err != nil {
		return err
	}
	c.next = pipeline.Substitute{Ref: localRevision, Files: c.dir, Earlier: c.filesAt}
	if c.checkout != nil {
		c.prefix = pathIn(c.checkout.Root, dir)
	}
	return nil
}

// pathIn returns the path of an existing directory below root, which has no links in it.
func pathIn(root, dir string) string {
	absolute, absErr := filepath.Abs(dir)
	resolved, linkErr := filepath.EvalSymlinks(absolute)
	relative, relErr := filepath.Rel(root, resolved)
	if errors.Join(absErr, linkErr, relErr) != nil {
		return "."
	}
	return filepath.ToSlash(relative)
}

// readCheckout takes both revisions of a comparison from the checkout, if it has them. Against
// a cluster it only completes a short commit ID, since the manager will get the server's files.
func (c *change) readCheckout(ctx context.Context, options Options) error {
	if c.checkout == nil {
		return nil
	}
	next, hasNext := c.checkout.Commit(ctx, options.Ref)
	if options.Base == "" {
		if hasNext && shortCommit.MatchString(options.Ref) && strings.HasPrefix(next, options.Ref) {
			c.next.Ref = next
		}
		return nil
	}

	var err error
	if hasNext && options.Ref != "" {
		c.next.Earlier = c.filesAt
		c.next.Files, err = c.filesAt(ctx, next)
		if err != nil {
			return err
		}
	}
	if base, found := c.checkout.Commit(ctx, options.Base); found {
		c.baseCommit = base
		c.base.Files, err = c.filesAt(ctx, base)
	}
	return err
}

func (c *change) filesAt(ctx context.Context, digest string) (fs.FS, error) {
	files, err := c.checkout.Files(ctx, strings.TrimPrefix(digest, "sha1:"))
	if err != nil {
		return nil, err
	}
	return fs.Sub(files, c.prefix)
}

func (c *change) close() {
	if c.dir != nil {
		c.dir.Close()
	}
}

// isRevision is false if only specs change.
func (c *change) isRevision() bool { return c.next.Ref != "" }

// replaces returns the revision against which the new one is checked for emptied files,
// given the one that is applied. For local files the checkout must have that commit.
func (c *change) replaces(ctx context.Context, applied string) []string {
	if c.baseCommit != "" {
		applied = "sha1:" + c.baseCommit
	}
	if c.next.Files == nil {
		return []string{applied}
	}
	commit, isCommit := strings.CutPrefix(source.DigestOf(applied), "sha1:")
	if !isCommit || c.checkout == nil {
		return nil
	}
	if _, found := c.checkout.Commit(ctx, commit); !found {
		return nil
	}
	return []string{applied}
}

// choose sets the repository, given those that are in use.
func (c *change) choose(ctx context.Context, url string, inUse sets.Set[string]) (err error) {
	var remotes []string
	if c.checkout != nil {
		remotes = c.checkout.Remotes(ctx)
	}
	c.repository, err = chooseRepository(url, remotes, inUse)
	return err
}

// checkCheckout refuses revisions that were read from the working directory, if that is another repository's.
func (c *change) checkCheckout(ctx context.Context, options Options) error {
	if options.Dir != "" || options.Repository != "" || c.base.Files == nil && c.next.Files == nil {
		return nil
	}
	remotes := c.checkout.Remotes(ctx)
	if len(remotes) == 0 || slices.ContainsFunc(remotes, func(url string) bool { return isAt(c.repository, url) }) {
		return nil
	}
	return fmt.Errorf("%s is no remote of this checkout: pass it with --repo if the checkout is a mirror, or run the command elsewhere", addressOf(c.repository))
}

// chooseRepository takes the one at url, or else the one that is a remote of the checkout,
// or else the only Git repository, or else the only one.
func chooseRepository(url string, remotes []string, inUse sets.Set[string]) (string, error) {
	all := slices.Sorted(maps.Keys(inUse))
	all = slices.DeleteFunc(all, func(name string) bool { return name == "" })
	if len(all) == 0 {
		return "", errors.New("none of the Subscriptions has a source with revisions")
	}
	at := func(urls ...string) []string {
		return filter(all, func(name string) bool {
			return slices.ContainsFunc(urls, func(url string) bool { return isAt(name, url) })
		})
	}
	choices := [][]string{at(remotes...), filter(all, func(name string) bool { return strings.HasPrefix(name, gitPrefix) }), all}
	if url != "" {
		choices = [][]string{at(url)}
	}
	for _, choice := range choices {
		if len(choice) == 1 {
			return choice[0], nil
		}
		if len(choice) > 1 {
			return "", fmt.Errorf("the Subscriptions follow several repositories: name a Subscription, or pass --repo with one of %s", addressesOf(choice))
		}
	}
	return "", fmt.Errorf("no Subscription follows the repository of --repo; these are in use: %s", addressesOf(all))
}

// isAt also accepts an address as addressOf prints it.
func isAt(repository, url string) bool {
	sourceType, address, _ := strings.Cut(repository, " ")
	return address == url || repository == source.RepositoryName(sourceType, url)
}

func addressOf(repository string) string {
	_, address, _ := strings.Cut(repository, " ")
	return address
}

func addressesOf(repositories []string) string {
	addresses := make([]string, len(repositories))
	for i, repository := range repositories {
		addresses[i] = addressOf(repository)
	}
	return strings.Join(addresses, ", ")
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
