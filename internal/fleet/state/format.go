package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/fleet"
)

// These formats are stored, and are read by other releases.
const (
	// A Secret has the lowest version that holds its content. Version 2 adds an entry's object and Secrets.
	firstVersion  = 1
	newestVersion = 2

	// HoldsEntry and holdsMigration are values of fleet.LabelHolds.
	HoldsEntry     = "state"
	holdsMigration = "custody"

	keyHeader   = "header"
	keyValue    = "state"
	keyPrevious = "previous"
	keyObject   = "object"
	keySecrets  = "secrets"

	// MaxValue bounds an entry's Size, so that it fits in one Secret with the value before.
	MaxValue = 500 << 10
)

// The errors for a Secret that cannot be read. They never quote its contents.
var (
	ErrDamaged = errors.New("is damaged")
	ErrNewer   = errors.New("has a newer format; upgrade tplsync")
)

// Key names an object's state within its Subscription.
type Key struct {
	Group     string `json:"group"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Purpose   string `json:"purpose"`
}

// Identity returns the key without its purpose.
func (k Key) Identity() Key {
	k.Purpose = ""
	return k
}

// SecretName names the key's entry, in the manager's namespace and in a member's.
func (k Key) SecretName(host types.NamespacedName) string {
	hash := sha256.New()
	for _, part := range []string{host.Namespace, host.Name, k.Group, k.Kind, k.Namespace, k.Name, k.Purpose} {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return "state-" + hex.EncodeToString(hash.Sum(nil)[:16])
}

// Entry is one object's saved state. Each has a Secret of its own, so writers never contend.
type Entry struct {
	Key
	// Epoch is the epoch in which the entry was written.
	Epoch int64 `json:"epoch"`
	// Saved is when the hub stored it.
	Saved time.Time `json:"saved,omitzero"`
	// Value is JSON, or nil once the state is cleared. Previous is the last value before it.
	Value    []byte `json:"-"`
	Previous []byte `json:"-"`

	// Object is the manifest of a created object, or nil. UID is the object's when it was
	// saved, and Held says whether tplsync held it then.
	Object []byte    `json:"-"`
	UID    types.UID `json:"uid,omitempty"`
	Held   bool      `json:"held,omitempty"`
	// Secrets is a JSON list of the Secrets that the object names, or nil.
	Secrets []byte `json:"-"`
}

// Size returns the bytes that a restore needs.
func (e Entry) Size() int { return len(e.Value) + len(e.Object) + len(e.Secrets) }

// SameContent reports whether two entries say the same of an object, whenever they were written.
func (e Entry) SameContent(other Entry) bool {
	sameObject := bytes.Equal(e.Object, other.Object) && e.UID == other.UID && e.Held == other.Held
	return sameObject && bytes.Equal(e.Value, other.Value) && bytes.Equal(e.Secrets, other.Secrets)
}

// With returns the entry after a change to value.
func (e Entry) With(value []byte) Entry {
	if e.Value != nil && !bytes.Equal(e.Value, value) {
		e.Previous = e.Value
	}
	e.Value = value
	return e
}

// Secret returns the stored form.
func (e Entry) Secret(namespace string, host types.NamespacedName) *corev1.Secret {
	version := firstVersion
	if e.Object != nil || e.Secrets != nil {
		version = newestVersion
	}
	secret := newSecret(namespace, e.SecretName(host), host, HoldsEntry, struct {
		Version int `json:"version"`
		Entry
	}{Version: version, Entry: e})
	for key, value := range map[string][]byte{keyValue: e.Value, keyPrevious: e.Previous, keyObject: e.Object, keySecrets: e.Secrets} {
		if value != nil {
			secret.Data[key] = bytes.Clone(value)
		}
	}
	return secret
}

// EntryOf undoes Secret. An entry that is stored under another key's name counts as damaged.
func EntryOf(secret *corev1.Secret, host types.NamespacedName) (Entry, error) {
	var e Entry
	if err := readHeader(secret, newestVersion, &e); err != nil {
		return Entry{}, unreadable(secret, err)
	}
	e.Value = secret.Data[keyValue]
	e.Previous = secret.Data[keyPrevious]
	e.Object = secret.Data[keyObject]
	e.Secrets = secret.Data[keySecrets]
	if secret.Name != e.SecretName(host) || !e.isSound() {
		return Entry{}, unreadable(secret, ErrDamaged)
	}
	return e, nil
}

func (e Entry) isSound() bool {
	switch {
	case e.Size() > MaxValue:
		return false
	case e.Object != nil && e.Manifest() == nil:
		return false
	case e.Secrets != nil && len(e.SavedSecrets()) == 0:
		return false
	}
	return isValid(e.Value) && isValid(e.Previous)
}

func isValid(value []byte) bool {
	if value == nil {
		return true
	}
	return len(value) <= MaxValue && json.Valid(value)
}

// MigrationName names the Secret, in the manager's namespace, with a Subscription's Migration.
func MigrationName(host types.NamespacedName) string { return "custody-" + fleet.Hash(host) }

// Secret returns the stored form.
func (m Migration) Secret(namespace string, host types.NamespacedName) *corev1.Secret {
	return newSecret(namespace, MigrationName(host), host, holdsMigration, struct {
		Version int `json:"version"`
		Migration
	}{Version: firstVersion, Migration: m})
}

// MigrationOf undoes Secret.
func MigrationOf(secret *corev1.Secret) (Migration, error) {
	var m Migration
	if err := readHeader(secret, firstVersion, &m); err != nil {
		return Migration{}, unreadable(secret, err)
	}
	return m, nil
}

func newSecret[T any](namespace, name string, host types.NamespacedName, holds string, header T) *corev1.Secret {
	data, _ := json.Marshal(header) // Its fields all have a JSON form.
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: fleet.Labels(host, holds),
			Annotations: map[string]string{fleet.LabelSubscription: host.String()},
		},
		Type: corev1.SecretType("tplsync.io/" + holds),
		Data: map[string][]byte{keyHeader: data},
	}
}

func readHeader[T any](secret *corev1.Secret, newest int, header *T) error {
	var format struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal(secret.Data[keyHeader], &format)
	switch {
	case err == nil && format.Version > newest:
		return ErrNewer
	case err != nil || format.Version < firstVersion || json.Unmarshal(secret.Data[keyHeader], header) != nil:
		return ErrDamaged
	}
	return nil
}

func unreadable(secret *corev1.Secret, cause error) error {
	return fmt.Errorf("the Secret %s/%s %w", secret.Namespace, secret.Name, cause)
}
