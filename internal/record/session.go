package record

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/internal/mark"
	"github.com/tplsync/tplsync/internal/template"
)

const (
	// lease is how long after its last renewal a lock lapses.
	lease = 12 * time.Second
	// A holder renews often, and stops writing well before its lock lapses.
	renewEvery = 3 * time.Second
	holdFor    = 9 * time.Second
)

var (
	// ErrAdvanced means that the stored record is not the one that was loaded.
	ErrAdvanced = errors.New("another process has changed the record")
	// ErrLocked means that another process is at work for the owner.
	ErrLocked = errors.New("another process holds the record's lock")

	errLockLost = errors.New("the record's lock could not be renewed in time")
)

// lockedOut reports whether a head's lock is another process's, and stands.
func (s *Store) lockedOut(writer string, renewed time.Time) bool {
	// A time that is far ahead comes from a broken clock, and would never lapse.
	return s.client.Now().Sub(renewed).Abs() < lease && !strings.HasPrefix(writer, s.process)
}

// LoadUnlocked is Load, but it waits for as long as a dead process's lock can
// last. It returns ErrLocked if another process is still at work then.
func (s *Store) LoadUnlocked(ctx context.Context, gate kube.Gate, owner mark.Owner) (*Record, []*template.Template, error) {
	record, templates, err := s.Load(ctx, gate, owner)
	if err != nil || !s.lockedOut(record.head.writer, record.head.lock) {
		return record, templates, err
	}
	pause := 50 * time.Millisecond
	for deadline := time.Now().Add(lease + renewEvery); time.Now().Before(deadline); pause = min(2*pause, time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
		var secret metav1.PartialObjectMetadata
		_, err := s.client.Through(gate).Do(ctx, kube.Request{Verb: http.MethodGet, Target: s.target(headName(owner)), MetadataOnly: true}, &secret)
		if err != nil || !s.lockedOut(writerOf(&secret), lockOf(&secret)) {
			return s.Load(ctx, gate, owner)
		}
	}
	return nil, nil, ErrLocked
}

// Session is one run's use of a record. It takes the lock when the run first
// needs to write, so a run that changes nothing writes nothing.
type Session struct {
	store     *Store
	record    *Record
	templates []*template.Template
	gate      kube.Gate
	// abort ends the run once the lock is lost.
	abort context.CancelCauseFunc

	// saving is held while the record is stored, and guards the next three.
	saving sync.Mutex
	inline []byte
	// strays is set if there may be shards that the head does not name.
	strays      bool
	stopRenewal func()

	// writing is held while the head is written. It guards record.head and expiry.
	writing sync.Mutex
	expiry  *time.Timer
}

// Begin starts a session for a run with these templates. If the lock is lost it
// calls abort, which must stop the run's writes.
func (s *Store) Begin(gate kube.Gate, record *Record, templates []*template.Template, abort context.CancelCauseFunc) *Session {
	return &Session{store: s, record: record, templates: templates, gate: gate, abort: abort}
}

// Secure returns nil once the lock is held and every intent is stored. It comes
// before each write to an object, and makes no request if that is so already.
func (s *Session) Secure(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case s.record.pending() == intent:
		return s.save(ctx, true)
	default:
		return s.lock(ctx)
	}
}

// Close stores the run's outcome and lets go of the lock, in one write.
func (s *Session) Close(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	switch pending := s.record.pending(); {
	case pending >= outcome || pending == hint && s.locked():
		return s.save(ctx, false)
	case s.locked():
		return s.patchLock(ctx, false)
	default:
		return nil
	}
}

// End stops renewing the lock, and makes no request. Every session needs it.
func (s *Session) End() {
	s.saving.Lock()
	defer s.saving.Unlock()
	if s.locked() {
		s.stopRenewal()
		s.stopRenewal = nil
	}
}

func (s *Session) locked() bool { return s.stopRenewal != nil }

// Delete removes the record. The session has no more use then, but for End.
func (s *Session) Delete(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if stored := s.stored(); stored.version == "" {
		return nil
	} else if stored.Sharded {
		// The head goes last, so that a kill leaves no shard that nothing leads to.
		s.strays = true
		if err := s.save(ctx, true); err != nil {
			return err
		}
	} else if err := s.checkLock(); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	target := s.store.target(headName(s.record.Owner))
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &s.record.head.version}}
	switch _, err := s.store.client.Do(ctx, kube.Request{Verb: http.MethodDelete, Target: target, Body: options}, nil); {
	case apierrors.IsConflict(err):
		return ErrAdvanced
	case err != nil && !kube.IsGone(err, target):
		return wrap("deleting", err)
	}
	s.record.head = head{}
	return nil
}

func (s *Session) stored() head {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.record.head
}

// checkLock fails while another process's lock stands.
func (s *Session) checkLock() error {
	stored := s.stored()
	switch {
	case s.locked() || stored.lock.IsZero():
		return nil
	case s.store.lockedOut(stored.writer, stored.lock):
		return ErrLocked
	}
	s.strays = s.strays || stored.Sharded // Its holder may have died between a shard and the head.
	return nil
}

func (s *Session) lock(ctx context.Context) error {
	if s.locked() {
		return nil
	}
	if err := s.checkLock(); err != nil {
		return err
	}
	if err := s.patchLock(ctx, true); err != nil {
		return err
	}
	s.startRenewal(ctx)
	return nil
}

func (s *Session) startRenewal(ctx context.Context) {
	stopped := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	s.stopRenewal = func() {
		cancel()
		<-stopped
		s.expiry.Stop()
	}
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(renewEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			// After any other failure the next tick tries again, until the expiry.
			if err := s.renew(ctx); errors.Is(err, ErrAdvanced) {
				s.abort(err)
			}
		}
	}()
}

func (s *Session) renew(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.record.head.lock.IsZero() {
		return nil // The session is closing.
	}
	return s.write(ctx, nil, nil, s.record.head, true)
}

func (s *Session) patchLock(ctx context.Context, hold bool) error {
	return s.writeHead(ctx, nil, s.stored(), hold)
}

func (s *Session) writeHead(ctx context.Context, data map[string][]byte, next head, hold bool) error {
	gate := s.gate
	if s.locked() {
		gate = nil // A renewal must not wait behind a write that waits for the pool.
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.write(ctx, gate, data, next, hold)
}

// write replaces the head's data or, given none, changes only its lock.
func (s *Session) write(ctx context.Context, gate kube.Gate, data map[string][]byte, next head, hold bool) (err error) {
	for attempt := range 4 {
		next.writer, next.lock = s.store.process+strconv.FormatInt(s.store.writes.Add(1), 10), time.Time{}
		if next.version, err = s.attempt(ctx, gate, data, &next, hold); err == nil {
			s.record.head = next
			return nil
		}
		if !s.mayRetry(ctx, err, attempt) {
			break
		}
		// The write may have landed all the same, or an earlier one that seemed to fail.
		current, readErr := s.store.get(ctx, nil, headName(s.record.Owner))
		switch {
		case readErr != nil:
			err = readErr
		case current == nil && !s.record.Exists():
		case current == nil || current.ResourceVersion != s.record.head.version && !s.wroteLast(current):
			return ErrAdvanced
		default:
			s.record.head.version, s.record.head.writer = current.ResourceVersion, writerOf(current)
		}
	}
	if failed := new(requestError); errors.As(err, &failed) {
		return err
	}
	return wrap("writing", err)
}

// wroteLast reports whether a head is the result of a write of this process
// that is later than the last one that was answered.
func (s *Session) wroteLast(current *corev1.Secret) bool {
	return strings.HasPrefix(writerOf(current), s.store.process) && writerOf(current) != s.record.head.writer
}

func (s *Session) mayRetry(ctx context.Context, err error, attempt int) bool {
	if _, passing := kube.Classify(err); !passing || apierrors.IsForbidden(err) || kube.IsNamespaceMissing(err, s.store.Namespace) {
		return false
	}
	select {
	case <-time.After(time.Duration(attempt) * 100 * time.Millisecond):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (s *Session) attempt(ctx context.Context, gate kube.Gate, data map[string][]byte, next *head, hold bool) (version string, err error) {
	if gate != nil {
		// The lock's time starts once the request does.
		leave, err := gate.Enter(ctx)
		if err != nil {
			return "", err
		}
		defer leave()
	}
	started := time.Now()
	if hold {
		next.lock = s.store.client.Now()
	}
	var answer metav1.PartialObjectMetadata
	if _, err := s.store.client.Do(ctx, s.headRequest(data, next), &answer); err != nil {
		return "", err
	}
	if left := holdFor - time.Since(started); hold && left <= 0 {
		return "", fmt.Errorf("%w: the answer took %s", errLockLost, time.Since(started).Round(time.Second))
	} else if hold && s.expiry == nil {
		s.expiry = time.AfterFunc(left, func() { s.abort(errLockLost) })
	} else if hold {
		s.expiry.Reset(left)
	}
	return answer.ResourceVersion, nil
}

func (s *Session) headRequest(data map[string][]byte, next *head) kube.Request {
	owner := s.record.Owner
	request := kube.Request{Target: s.store.target(headName(owner)), Manager: "tplsync", MetadataOnly: true}
	var lock *string
	if !next.lock.IsZero() {
		lock = new(next.lock.UTC().Format(time.RFC3339Nano))
	}
	if data == nil {
		request.Verb, request.Patch = http.MethodPatch, types.MergePatchType
		request.Body = map[string]any{"metadata": map[string]any{
			"resourceVersion": s.record.head.version,
			"annotations":     map[string]*string{annotationWriter: &next.writer, annotationLock: lock},
		}}
		return request
	}
	secret := s.secret(request.Target.Name, "head", data)
	secret.ResourceVersion = s.record.head.version
	secret.Annotations = map[string]string{annotationHost: owner.Host.String(), annotationSource: owner.Source, annotationWriter: next.writer}
	if lock != nil {
		secret.Annotations[annotationLock] = *lock
	}
	if request.Verb, request.Body = http.MethodPut, secret; !s.record.Exists() {
		request.Verb, request.Target.Name = http.MethodPost, ""
	}
	return request
}

func (s *Session) secret(name, part string, data map[string][]byte) *corev1.Secret {
	owner := s.record.Owner
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			labelPart: part, labelID: owner.ID, labelHost: hostLabel(owner.ID, owner.Host), labelOwner: string(owner.Hash),
		}},
		Type: secretType,
		Data: data,
	}
}
