package placement

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/placement/plan"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/fleet/state"
	"github.com/tplsync/tplsync/internal/fleet/statestore"
)

// hubState is a Subscription's migration and saved state in the manager's namespace. No
// agent can write there. The hub copies from the active member's namespace, and so can
// reject what was written in an old epoch. After any error it must be loaded again.
type hubState struct {
	hub       hubClient
	store     *statestore.Store
	migration state.Migration
	// copied has the resourceVersion at which each of the active member's Secrets was last read.
	copied map[client.ObjectKey]string
}

// readFrom says where a member's Secrets are listed.
type readFrom int

const (
	fromCache readFrom = iota
	fromServer
)

// loadHubState reads the stored state. It starts from initial if no migration is stored.
func loadHubState(ctx context.Context, hub hubClient, namespace string, initial state.Migration) (*hubState, error) {
	store := statestore.New(hub.server, namespace, hub.host)
	stored, err := store.LoadWithMigration(ctx)
	if err != nil {
		return nil, err
	}
	h := &hubState{hub: hub, store: store, migration: initial, copied: map[client.ObjectKey]string{}}
	if stored != nil {
		h.migration = *stored
	} else if initial.Active != "" {
		if err := h.setMigration(ctx, initial); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func (h *hubState) stored() plan.Stored {
	return plan.Stored{Migration: h.migration, Entries: h.store.Len()}
}

func (h *hubState) setMigration(ctx context.Context, migration state.Migration) error {
	if err := h.store.PutMigration(ctx, migration); err != nil {
		return err
	}
	h.migration = migration
	return nil
}

// entryVersions returns the resourceVersions of the entries in a member's namespace, by name.
func (h *hubState) entryVersions(ctx context.Context, m *plan.Member, from readFrom) (map[string]string, error) {
	versions := map[string]string{}
	if from == fromServer {
		store := statestore.New(h.hub.server, m.Namespace(), h.hub.host)
		if err := store.Load(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", m.Name(), err)
		}
		for name, stored := range store.All() {
			versions[name] = stored.Version
		}
		return versions, nil
	}
	secrets, err := h.hub.cachedSecrets(ctx)
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		if secret.Namespace == m.Namespace() && secret.Labels[fleet.LabelHolds] == state.HoldsEntry {
			versions[secret.Name] = secret.ResourceVersion
		}
	}
	return versions, nil
}

// copyFromActive copies the entries that the active member has changed.
func (h *hubState) copyFromActive(ctx context.Context, s *plan.Snapshot, from readFrom) error {
	active := s.Member(h.migration.Active)
	if active == nil || active.Namespace() == "" || !h.migration.Accepts(active.Name(), h.migration.Since) {
		return nil
	}
	versions, err := h.entryVersions(ctx, active, from)
	if err != nil {
		return err
	}
	var changed []client.ObjectKey
	for name, version := range versions {
		key := client.ObjectKey{Namespace: active.Namespace(), Name: name}
		if h.copied[key] != version {
			changed = append(changed, key)
		}
	}
	var mu sync.Mutex
	return inParallel(ctx, changed, func(ctx context.Context, key client.ObjectKey) error {
		var secret corev1.Secret
		if err := h.hub.server.Get(ctx, key, &secret); err != nil {
			return client.IgnoreNotFound(fmt.Errorf("reading the state of %s: %w", active.Name(), fleet.Redact(err)))
		}
		if err := h.copyEntry(ctx, &secret); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		h.copied[key] = secret.ResourceVersion
		return nil
	})
}

// copyEntry stores one of the active member's entries, unless the hub has it already.
func (h *hubState) copyEntry(ctx context.Context, secret *corev1.Secret) error {
	entry, err := state.EntryOf(secret, h.hub.host)
	if errors.Is(err, state.ErrDamaged) {
		// Keep the last good copy. The member replaces a damaged entry before it acknowledges a hold.
		return nil
	}
	if err != nil {
		return err
	}
	if !h.migration.Accepts(h.migration.Active, entry.Epoch) {
		return nil
	}
	stored := h.store.Get(entry.Key)
	if errors.Is(stored.Err, state.ErrNewer) {
		return stored.Err
	}
	samePrevious := entry.Previous == nil || bytes.Equal(stored.Previous, entry.Previous)
	if stored.Exists() && stored.Err == nil && stored.SameContent(entry) && samePrevious {
		return nil
	}
	if entry.Previous == nil {
		entry.Previous = stored.With(entry.Value).Previous
	}
	entry.Saved = time.Now().UTC().Truncate(time.Second)
	if err := h.store.Put(ctx, entry); err != nil {
		return fmt.Errorf("saving state: %w", err)
	}
	return nil
}

// copyToMember puts the saved state where a member can read it. A migration's target starts from
// the hub's copy alone. The active member's own entries may be newer, so it gets only those it lacks.
func (h *hubState) copyToMember(ctx context.Context, m *plan.Member, role v1alpha1.Role) error {
	isNew := m.Delivery == nil
	from := fromCache
	if isNew {
		from = fromServer
	}
	present, err := h.entryVersions(ctx, m, from)
	if err != nil {
		return err
	}
	memberStore := statestore.New(h.hub.server, m.Namespace(), h.hub.host)
	if isNew && role == v1alpha1.RoleRestore {
		if err := inParallel(ctx, slices.Collect(maps.Keys(present)), memberStore.Delete); err != nil {
			return fmt.Errorf("clearing old state of %s: %w", m.Name(), err)
		}
		clear(present)
	}

	// Only state from a migration gets the current epoch, which makes it replace an object's own.
	// A copy left by an earlier Subscription is older than whatever an adopted object has.
	epoch := h.migration.Since
	if role == v1alpha1.RoleRestore && h.migration.Active != "" {
		epoch = h.migration.Epoch
	}
	var missing []statestore.Stored
	for name, stored := range h.store.All() {
		if present[name] == "" {
			missing = append(missing, stored)
		}
	}
	return inParallel(ctx, missing, func(ctx context.Context, stored statestore.Stored) error {
		if stored.Err != nil {
			return stored.Err
		}
		stored.Epoch = epoch
		if err := memberStore.Put(ctx, stored.Entry); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("handing state to %s: %w", m.Name(), err)
		}
		return nil
	})
}

// unmatchedRule describes the first of the rules at the indexes that matches no saved object, or returns "".
func (h *hubState) unmatchedRule(rules state.Rules, indexes []int) string {
	entries := slices.Collect(maps.Values(h.store.All()))
	for _, i := range indexes {
		matches := func(stored statestore.Stored) bool { return rules[i].MatchesEntry(stored.Entry) }
		if !slices.ContainsFunc(entries, matches) {
			return state.UnmatchedWarning(i)
		}
	}
	return ""
}

func (h *hubState) status() *v1alpha1.StateStatus {
	result := &v1alpha1.StateStatus{Cluster: h.migration.Active, Epoch: h.migration.Epoch, Step: h.migration.Step, Forced: h.migration.Forced}
	var lastSaved time.Time
	for _, stored := range h.store.All() {
		if stored.Value != nil {
			result.SavedObjects++
		}
		if stored.Saved.After(lastSaved) {
			lastSaved = stored.Saved
		}
	}
	if !lastSaved.IsZero() {
		result.LastSaved = new(metav1.NewTime(lastSaved))
	}
	return result
}
