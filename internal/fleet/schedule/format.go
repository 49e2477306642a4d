package schedule

import (
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/base/compress"
	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	// Holds is the value of fleet.LabelHolds on a schedule's Secret.
	Holds = "schedule"

	formatVersion = 1
	dataKey       = "schedule"
	maxSize       = 64 << 20
)

var (
	// ErrDamaged means that a Secret has no schedule. FromDeliveries gives another.
	ErrDamaged = errors.New("the stored schedule is damaged")
	// ErrNewer means that a later release wrote the schedule.
	ErrNewer = errors.New("the stored schedule has a newer format; upgrade the manager")
)

// document is stored as gzip of its JSON.
type document struct {
	Version int `json:"version"`
	Schedule
}

// SecretName names the Secret, in the manager's namespace, that has a Subscription's schedule.
func SecretName(host types.NamespacedName) string { return "schedule-" + fleet.Hash(host) }

// Equal reports whether two schedules are stored the same.
func (s Schedule) Equal(other Schedule) bool { return string(s.json()) == string(other.json()) }

func (s Schedule) json() []byte {
	data, _ := json.Marshal(document{Version: formatVersion, Schedule: s}) // Every field has a JSON form.
	return data
}

// Secret returns the stored form.
func (s Schedule) Secret(namespace string, host types.NamespacedName) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   namespace,
			Name:        SecretName(host),
			Labels:      fleet.Labels(host, Holds),
			Annotations: map[string]string{fleet.LabelSubscription: host.String()},
		},
		Data: map[string][]byte{dataKey: compress.Compress(s.json())},
	}
}

// FromSecret undoes Secret. The error is ErrDamaged or ErrNewer.
func FromSecret(secret *corev1.Secret) (Schedule, error) {
	data, err := compress.Decompress(secret.Data[dataKey], maxSize)
	if err != nil {
		return Schedule{}, ErrDamaged
	}
	var doc document
	err = json.Unmarshal(data, &doc)
	if doc.Version > formatVersion {
		return Schedule{}, ErrNewer
	}
	if err != nil || doc.Version != formatVersion {
		return Schedule{}, ErrDamaged
	}
	return doc.Schedule, nil
}
