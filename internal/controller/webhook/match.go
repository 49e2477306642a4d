package webhook

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/pipeline"
	"github.com/tplsync/tplsync/internal/source"
)

const (
	// repositoryIndex finds the Subscriptions that have a webhook, by their repository's key.
	repositoryIndex = "webhook.repository"

	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
)

func repositoryIndexValues(object client.Object) []string {
	spec := object.(*v1alpha1.Subscription).Spec
	from := spec.Source
	switch {
	case spec.Webhook == nil:
		return nil
	case from.Git != nil:
		return gitKeys(from.Git.URL)
	case from.OCI != nil:
		return []string{addressKey(from.OCI.URL)}
	case from.Helm != nil:
		return []string{addressKey(from.Helm.Repository)}
	case from.Bucket != nil:
		return []string{addressKey(strings.TrimSuffix(from.Bucket.Endpoint, "/") + "/" + from.Bucket.Bucket)}
	}
	return nil
}

// gitKeys returns the distinct keys of Git repositories. A key is the path alone, since a cluster
// often reaches a server under another name or port than the one in its events. The token tells servers apart.
func gitKeys(addresses ...string) []string {
	var keys []string
	for _, address := range nonEmpty(addresses...) {
		keys = append(keys, "git "+source.RepositoryPath(address))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// addressKey returns the key of any other source: its host and its path.
func addressKey(address string) string {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	return source.RepositoryName("address", address)
}

// findFunc returns the Subscriptions that have a webhook and a repository's key. They must not be changed.
type findFunc func(ctx context.Context, repository string) ([]v1alpha1.Subscription, error)

func followersIn(cache client.Reader) findFunc {
	return func(ctx context.Context, repository string) ([]v1alpha1.Subscription, error) {
		var found v1alpha1.SubscriptionList
		err := cache.List(ctx, &found, client.MatchingFields{repositoryIndex: repository}, client.UnsafeDisableDeepCopy)
		return found.Items, err
	}
}

// concerns reports whether an event about a Subscription's repository may give it a new revision.
func (e event) concerns(sub *v1alpha1.Subscription) bool {
	if e.isPing || sub.Spec.Suspend || sub.DeletionTimestamp != nil {
		return false
	}
	followed := pipeline.FollowedRef(sub.Spec.Source, sub.Status.AttemptedRevision)
	return len(e.refs) == 0 || slices.ContainsFunc(e.refs, func(pushed string) bool { return moves(pushed, followed) })
}

// moves reports whether a push can change where a followed ref leads. pushed is a full
// name, or a short one that may be either a branch or a tag.
func moves(pushed string, followed source.Ref) bool {
	isShort := !strings.HasPrefix(pushed, "refs/")
	branch, isBranch := strings.CutPrefix(pushed, branchPrefix)
	tag, isTag := strings.CutPrefix(pushed, tagPrefix)
	switch followed.Kind {
	case "branch":
		isUnknownDefault := followed.Name == "" || followed.Name == "HEAD"
		return (isBranch || isShort) && (branch == followed.Name || isUnknownDefault)
	case "tag":
		return (isTag || isShort) && tag == followed.Name
	case "semver":
		return isTag || isShort
	case "commit", "digest":
		return false
	default:
		return true
	}
}
