// Package mark names objects and owners, and writes and reads the labels and
// annotations that tie one to the other. It makes no request.
//
// The hashes here are stored on objects, so their inputs can never change.
package mark

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/pkg/extension"
)

// Key is an object's identity. It has no version, and no namespace if the kind has none.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// String reads "Kind namespace/name", or "Kind name".
func (k Key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// Compare orders keys by kind, then by namespace and name.
func (k Key) Compare(other Key) int {
	if k.GroupKind != other.GroupKind {
		return cmp.Or(strings.Compare(k.Kind, other.Kind), strings.Compare(k.Group, other.Group))
	}
	return cmp.Or(strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Name, other.Name))
}

// The synchronizer IDs of the command line and of the manager. Each has its own records.
const (
	CommandLineID = "cli"
	ManagerID     = "manager"
)

// Owner is one source of one host, under one synchronizer.
type Owner struct {
	ID     string
	Host   types.NamespacedName
	Source string
	// Hash identifies the owner in labels and in names.
	Hash Hash
}

// NewOwner returns the owner with its hash.
func NewOwner(id string, host types.NamespacedName, source string) Owner {
	return Owner{ID: id, Host: host, Source: source, Hash: Hash(digest(id, host.Namespace, host.Name, source))}
}

// Hash is the value of an owner's tplsync.io/owner label.
type Hash string

// ManagerPrefix begins the name of every owner's field manager.
const ManagerPrefix = "tplsync/"

// Manager returns the name of the owner's field manager.
func (h Hash) Manager() string { return ManagerPrefix + string(h) }

// Stamp ties the owner to one object. It leaves the group out, so that it still
// fits an object that is served in two groups.
func (h Hash) Stamp(key Key) string { return digest(string(h), key.Kind, key.Namespace, key.Name) }

// StampedBy returns the owner whose stamp an object has, or "". It tries the likely owners, and
// then those named by field managers, so that it finds the owner even if the label was removed.
func StampedBy(live metav1.Object, key Key, stamp string, likely ...Hash) Hash {
	for _, owner := range likely {
		if owner != "" && owner.Stamp(key) == stamp {
			return owner
		}
	}
	for _, entry := range live.GetManagedFields() {
		if owner, ok := strings.CutPrefix(entry.Manager, ManagerPrefix); ok && Hash(owner).Stamp(key) == stamp {
			return Hash(owner)
		}
	}
	return ""
}

// ClaimAnnotation returns the key of the annotation for the owner's claim.
func (h Hash) ClaimAnnotation() string { return extension.AnnotationClaimPrefix + string(h) }

// Claim returns the value of the owner's claim on an object.
func (o Owner) Claim(key Key) string { return o.Hash.Stamp(key) + " " + o.Host.String() }

// Claimant returns the owner and the host of a claim, if the annotation is a
// claim that fits the object.
func Claimant(key Key, annotation, value string) (owner Hash, host string, ok bool) {
	hash, ok := strings.CutPrefix(annotation, extension.AnnotationClaimPrefix)
	if !ok {
		return "", "", false
	}
	stamp, host, _ := strings.Cut(value, " ")
	return Hash(hash), host, Hash(hash).Stamp(key) == stamp
}

// Is reports whether a label or an annotation is a mark or a claim.
func Is(name string) bool {
	marks := []string{extension.LabelSynchronizer, extension.LabelOwner, extension.AnnotationHost, extension.AnnotationStamp, AnnotationKeptBy}
	return slices.Contains(marks, name) || strings.HasPrefix(name, extension.AnnotationClaimPrefix)
}

var alphabet = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// digest keeps 120 bits, so that nobody can pick a name that hashes to another's.
func digest(parts ...string) string {
	input := make([]byte, 0, 256)
	for _, part := range parts {
		input = binary.AppendUvarint(input, uint64(len(part)))
		input = append(input, part...)
	}
	sum := sha256.Sum256(input)
	return alphabet.EncodeToString(sum[:15])
}
