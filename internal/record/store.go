package record

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/mark"
	"github.com/tplsync/tplsync/internal/template"
)

// shardsAtOnce bounds the reads and writes of one record's shards.
const shardsAtOnce = 4

// Store is the records of one synchronizer, as one process reaches them.
type Store struct {
	client kube.Client
	// ID is the synchronizer's, and Namespace holds its records.
	ID, Namespace string
	// OmitTemplates keeps templates out of what is written, and ignores those that are read.
	OmitTemplates bool

	process string
	writes  atomic.Int64
}

// NewStore makes no request.
func NewStore(client kube.Client, id, namespace string, omitTemplates bool) *Store {
	return &Store{client: client, ID: id, Namespace: namespace, OmitTemplates: omitTemplates, process: rand.Text()[:12] + "/"}
}

// UnreadableError is a record that is damaged or of a newer format. Nothing is
// done for its owner, because what the owner has is not known.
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

func (s *Store) target(name string) kube.Target {
	return kube.Target{Resource: kube.Secrets, Namespace: s.Namespace, Name: name}
}

// get returns nil for a Secret that does not exist.
func (s *Store) get(ctx context.Context, gate kube.Gate, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	_, err := s.client.Through(gate).Do(ctx, kube.Request{Verb: http.MethodGet, Target: s.target(name)}, secret)
	if kube.IsGone(err, s.target(name)) {
		return nil, nil
	}
	return secret, wrap("reading", err)
}

// requestError keeps the server's message from being shown whole: it is about a Secret.
type requestError struct {
	doing string
	cause error
}

func (e *requestError) Error() string {
	return e.doing + " the record: " + kube.Describe(e.cause, true)
}
func (e *requestError) Unwrap() error { return e.cause }

func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return &requestError{doing, err}
}

// Load reads an owner's record, and its templates if it holds them. For an owner
// that has none, it returns a new one.
func (s *Store) Load(ctx context.Context, gate kube.Gate, owner mark.Owner) (*Record, []*template.Template, error) {
	var tried string
	var damage error
	for {
		secret, err := s.get(ctx, gate, headName(owner))
		if err != nil || secret == nil {
			return New(owner), nil, err
		}
		if secret.ResourceVersion == tried {
			return nil, nil, &UnreadableError{types.NamespacedName{Namespace: s.Namespace, Name: secret.Name}, damage}
		}
		record, templates, err := s.open(ctx, gate, owner, secret)
		if failed := new(requestError); err == nil || errors.As(err, &failed) {
			return record, templates, err
		}
		// A shard goes when another process replaces the head. It is damage only if the head still stands.
		tried, damage = secret.ResourceVersion, err
	}
}

func (s *Store) open(ctx context.Context, gate kube.Gate, owner mark.Owner, secret *corev1.Secret) (*Record, []*template.Template, error) {
	record := New(owner)
	var err error
	if record.head, err = decodeHead(secret); err != nil {
		return nil, nil, err
	}
	record.spec = record.head.Spec
	entries, err := readTable[storedEntry](ctx, s, gate, record.head.Entries, secret.Data[keyEntries])
	if err != nil {
		return nil, nil, fmt.Errorf("its list of objects %w", err)
	}
	for _, stored := range entries {
		entry, err := stored.entry()
		if err != nil {
			return nil, nil, err
		}
		record.entries[entry.Key] = entry
	}
	if !record.HoldsTemplates() || s.OmitTemplates {
		return record, nil, nil
	}
	stored, err := readTable[template.Stored](ctx, s, gate, *record.head.Templates, secret.Data[keyTemplates])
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
	return record, templates, nil
}

func readTable[T any](ctx context.Context, s *Store, gate kube.Gate, t table, inline []byte) (items []T, err error) {
	if len(t.Pages) == 0 {
		return items, decodeJSON(inline, &items)
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(shardsAtOnce)
	for _, p := range t.Pages {
		group.Go(func() error {
			var data []byte
			for _, name := range p.Shards {
				shard, err := s.get(ctx, gate, name)
				if err != nil {
					return err
				}
				if shard == nil {
					return fmt.Errorf("lacks its shard %s", name)
				}
				data = append(data, shard.Data[keyShard]...)
			}
			var found []T
			err := decodeJSON(data, &found)
			mu.Lock()
			defer mu.Unlock()
			items = append(items, found...)
			return err
		})
	}
	err = group.Wait()
	return items, err
}

// Owners lists the owners that have a record, of one host or, given nil, of all.
func (s *Store) Owners(ctx context.Context, host *types.NamespacedName) ([]mark.Owner, error) {
	selector := s.heads()
	if host != nil {
		selector[labelHost] = hostLabel(s.ID, *host)
	}
	var owners []mark.Owner
	err := s.list(ctx, selector, func(secret *unstructured.Unstructured) {
		if owner, ok := s.ownerOf(secret); ok {
			owners = append(owners, owner)
		}
	})
	slices.SortFunc(owners, func(a, b mark.Owner) int {
		return slices.Compare([]string{a.Host.Namespace, a.Host.Name, a.Source}, []string{b.Host.Namespace, b.Host.Name, b.Source})
	})
	return owners, err
}

func (s *Store) heads() labels.Set { return labels.Set{labelPart: "head", labelID: s.ID} }

func (s *Store) list(ctx context.Context, selector labels.Set, visit func(*unstructured.Unstructured)) error {
	options := kube.ListOptions{Selector: selector.String(), MetadataOnly: true}
	return wrap("listing", s.client.List(ctx, s.target(""), options, func(secret *unstructured.Unstructured) bool {
		visit(secret)
		return true
	}))
}

// ownerOf returns the owner of a head. A copy under another name has none.
func (s *Store) ownerOf(secret metav1.Object) (mark.Owner, bool) {
	annotations := secret.GetAnnotations()
	namespace, name, _ := strings.Cut(annotations[annotationHost], "/")
	owner := mark.NewOwner(s.ID, types.NamespacedName{Namespace: namespace, Name: name}, annotations[annotationSource])
	return owner, secret.GetName() == headName(owner)
}

// OwnerOfPart returns the owner whose record an object is a part of, or "".
func OwnerOfPart(object metav1.Object) mark.Hash {
	return mark.Hash(object.GetLabels()[labelOwner])
}
