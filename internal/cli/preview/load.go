package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/subrender"
	"github.com/tplsync/tplsync/internal/render/manifest"
)

// start is what is known before anything is rendered.
type start struct {
	// hub is nil with a base.
	hub *hub
	// present has the Subscriptions before the change: the cluster's, or the base revision's.
	present                 []*v1alpha1.Subscription
	givenBefore, givenAfter subrender.Given
	notes                   []string
}

func load(ctx context.Context, options Options, c *change) (start, error) {
	if options.Base != "" {
		return loadRevisions(ctx, options, c)
	}
	return loadCluster(ctx, options)
}

func loadCluster(ctx context.Context, options Options) (start, error) {
	given, err := subrender.ReadGiven(ctx, options.Documents, options.Namespace)
	if err != nil {
		return start{}, err
	}
	hub, err := newHub(options)
	if err != nil {
		return start{}, err
	}
	s := start{hub: hub, givenBefore: given, givenAfter: given, notes: skippedNotes(given)}

	var list v1alpha1.SubscriptionList
	err = hub.client.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		if options.AllNamespaces && len(options.Names)+len(given.Subscriptions) == 0 {
			s.notes = append(s.notes, "only the namespace "+options.Namespace+" is covered: you may not list the Subscriptions of all")
		}
		hub.listedNamespace = options.Namespace
		err = hub.client.List(ctx, &list, client.InNamespace(options.Namespace))
	}
	if meta.IsNoMatchError(err) {
		return start{}, errors.New("this cluster has no Subscriptions: run tplsync install first, or compare two revisions with --base")
	}
	if err != nil {
		return start{}, fmt.Errorf("cannot list Subscriptions: %w", err)
	}
	for i := range list.Items {
		s.present = append(s.present, &list.Items[i])
	}
	return s, nil
}

// loadRevisions finds the Subscriptions of both revisions, in the given files or else in the repository.
func loadRevisions(ctx context.Context, options Options, c *change) (start, error) {
	before, after := splitByRevision(ctx, options.Documents, c)
	if !slices.ContainsFunc(options.Documents, isSubscription) {
		foundBefore, foundAfter, err := discover(ctx, options, c)
		if err != nil {
			return start{}, err
		}
		before = slices.Concat(before, foundBefore)
		after = slices.Concat(after, foundAfter)
	}

	givenAfter, err := subrender.ReadGiven(ctx, after, options.Namespace)
	if err != nil && hasTwins(after) {
		return start{}, fmt.Errorf("%w\npass the Subscriptions of one cluster with -f", err)
	}
	if err != nil {
		return start{}, err
	}
	s := start{givenAfter: givenAfter, notes: skippedNotes(givenAfter)}
	s.givenBefore, err = subrender.ReadGiven(ctx, before, options.Namespace)
	if err != nil {
		s.notes = append(s.notes, "what is not valid in the base revision counts as new: "+err.Error())
	}
	s.present = s.givenBefore.Subscriptions
	return s, nil
}

// hasTwins reports whether two documents are the same Subscription, as those of two clusters may be.
func hasTwins(documents []manifest.Document) bool {
	seen := map[key]bool{}
	for _, document := range filter(documents, isSubscription) {
		if seen[client.ObjectKeyFromObject(document.Object)] {
			return true
		}
		seen[client.ObjectKeyFromObject(document.Object)] = true
	}
	return false
}

func skippedNotes(given subrender.Given) []string {
	var notes []string
	for _, place := range given.Skipped {
		notes = append(notes, place+" is skipped: only Subscriptions, ConfigMaps, Secrets and MemberClusters are read from -f")
	}
	return notes
}
