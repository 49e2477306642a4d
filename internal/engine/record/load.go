package record

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/base/panics"
	"github.com/tplsync/tplsync/internal/engine/template"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/kube/mark"
)

// UnreadableError means that a record is damaged or has a newer format. Nothing is
// applied or pruned for its owner, because the owner's objects are not known.
type UnreadableError struct {
	Secret types.NamespacedName
	Cause  error
}

func (e *UnreadableError) Error() string {
	if errors.Is(e.Cause, errNewer) {
		return fmt.Sprintf("the record in Secret %s cannot be read: %v; upgrade tplsync", e.Secret, e.Cause)
	}
	return fmt.Sprintf("the record in Secret %s is damaged: %v; restore that Secret, or delete it and submit the same order, "+
		"which takes its objects back", e.Secret, e.Cause)
}

// Load reads an owner's record, and its templates if it has them. For an owner
// without a record, it returns a new one.
func (s *Store) Load(ctx context.Context, gate kube.Gate, owner mark.Owner) (*Record, []*template.Template, error) {
	var damagedVersion string
	var damage error
	for {
		secret, err := s.get(ctx, gate, headName(owner))
		if err != nil || secret == nil {
			return New(owner), nil, err
		}
		if secret.ResourceVersion == damagedVersion {
			return nil, nil, s.unreadable(owner, damage)
		}
		record, templates, err := open(ctx, owner, secret, !s.OmitTemplates, s.shardGetter(gate))
		if err == nil || isRequestError(err) || panics.Is(err) {
			return record, templates, err
		}
		// The record is damaged only if the head is unchanged when it is read again:
		// a process that replaces the head also deletes the old shards.
		damagedVersion = secret.ResourceVersion
		damage = err
	}
}

// getShard returns nil for a shard that does not exist.
type getShard func(ctx context.Context, name string) (*corev1.Secret, error)

// open decodes a head and its shards.
func open(ctx context.Context, owner mark.Owner, secret *corev1.Secret, withTemplates bool, get getShard) (*Record, []*template.Template, error) {
	record := New(owner)
	var err error
	record.head, err = decodeHead(secret)
	if err != nil {
		return nil, nil, err
	}
	record.spec = record.head.Spec
	record.change = record.head.Change
	record.blobs = blobsOf(record.head)
	record.origins = record.head.Origins
	entries, err := readTable[storedEntry](ctx, get, record.head.Entries, secret.Data[keyEntries])
	if err != nil {
		return nil, nil, fmt.Errorf("its list of objects %w", err)
	}
	record.entries.inflated, err = entriesOf(entries)
	if err != nil {
		return nil, nil, err
	}
	record.loadDue(record.head.Due)
	if !record.HasTemplates() || !withTemplates {
		return record, nil, nil
	}
	stored, err := readTable[template.Stored](ctx, get, *record.head.Templates, secret.Data[keyTemplates])
	if err != nil {
		return nil, nil, fmt.Errorf("its list of templates %w", err)
	}
	if template.DigestStored(stored) != record.spec.Digest {
		return nil, nil, errors.New("its templates are not those of its order")
	}
	templates, err := template.Restore(stored)
	if err != nil {
		return nil, nil, errors.New("one of its templates names no object")
	}
	// The digest must fit the templates that the next write stores. The release that wrote
	// the record may have normalised them differently.
	record.spec.Digest = template.Digest(templates)
	return record, templates, nil
}

// readTable decodes a table from its pages or, if it has none, from inline.
func readTable[T any](ctx context.Context, get getShard, t table, inline []byte) ([]T, error) {
	if len(t.Pages) == 0 {
		var items []T
		err := decodeJSON(inline, &items)
		return items, err
	}
	pages := make([][]T, len(t.Pages))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(shardsAtOnce)
	for i, p := range t.Pages {
		group.Go(panics.Guard(ctx, func() error {
			data, err := readShards(ctx, get, p.Shards)
			if err != nil {
				return err
			}
			return decodeJSON(data, &pages[i])
		}))
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(pages...), nil
}

var errNoShard = errors.New("lacks its shard")

func readShards(ctx context.Context, get getShard, names []string) ([]byte, error) {
	var data []byte
	for _, name := range names {
		shard, err := get(ctx, name)
		if err != nil {
			return nil, err
		}
		if shard == nil {
			return nil, fmt.Errorf("%w %s", errNoShard, name)
		}
		data = append(data, shard.Data[keyShard]...)
	}
	return data, nil
}
