package state

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

var host = types.NamespacedName{Namespace: "infra", Name: "network"}

func sample(t testing.TB, name string) *corev1.Secret {
	t.Helper()
	secret := &corev1.Secret{}
	text, err := os.ReadFile("testdata/" + name + "-v1.yaml")
	if err := errors.Join(err, yaml.UnmarshalStrict(text, secret)); err != nil {
		t.Fatal(err)
	}
	secret.TypeMeta = metav1.TypeMeta{}
	return secret
}

// The samples are never rewritten: hubs have Secrets like them, under those names and labels.
func TestVersion1StillOpens(t *testing.T) {
	entry, err := EntryOf(sample(t, "entry"), host)
	migration, migrationErr := MigrationOf(sample(t, "custody"))
	if err := errors.Join(err, migrationErr); err != nil {
		t.Fatal(err)
	}
	for _, diff := range []string{
		cmp.Diff(Entry{
			Key:   Key{Group: "infra.example", Kind: "Network", Namespace: "infra", Name: "net", Purpose: "main"},
			Epoch: 3, Saved: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Value: []byte(`{"id":"net-2"}`), Previous: []byte(`{"id":"net-1"}`),
		}, entry),
		cmp.Diff(Migration{Active: "berlin", Since: 3, Target: "paris", Epoch: 4, Step: v1alpha1.StepRestoring, Forced: true, ForceRequest: "now"}, migration),
		cmp.Diff(sample(t, "entry"), entry.Secret("tplsync-system", host)),
		cmp.Diff(sample(t, "custody"), migration.Secret("tplsync-system", host)),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestWhatIsNoSoundEntry(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Secret)
		want error
	}{
		"no header":       {func(s *corev1.Secret) { delete(s.Data, keyHeader) }, ErrDamaged},
		"a newer format":  {func(s *corev1.Secret) { s.Data[keyHeader] = []byte(`{"version": 3, "epoch": "other"}`) }, ErrNewer},
		"another's name":  {func(s *corev1.Secret) { s.Name = Key{}.SecretName(host) }, ErrDamaged},
		"a torn value":    {func(s *corev1.Secret) { s.Data[keyValue] = []byte(`{"id":`) }, ErrDamaged},
		"too much before": {func(s *corev1.Secret) { s.Data[keyPrevious] = bytes.Repeat([]byte("1"), MaxValue+1) }, ErrDamaged},
	} {
		secret := sample(t, "entry")
		c.edit(secret)
		if _, err := EntryOf(secret, host); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := EntryOf(sample(t, "entry"), types.NamespacedName{Namespace: "other", Name: "network"}); !errors.Is(err, ErrDamaged) {
		t.Errorf("another tenant's entry: got %v", err)
	}
}

func FuzzSecrets(f *testing.F) {
	entry := sample(f, "entry")
	f.Add(entry.Data[keyHeader], entry.Data[keyValue])
	f.Add(sample(f, "custody").Data[keyHeader], []byte(nil))
	f.Add([]byte(`{"version": 2}`), []byte(`[`))
	f.Fuzz(func(t *testing.T, header, value []byte) {
		secret := entry.DeepCopy()
		secret.Data[keyHeader], secret.Data[keyValue] = header, value
		e, err := EntryOf(secret, host)
		if err == nil {
			if again, err := EntryOf(e.Secret("", host), host); err != nil || !cmp.Equal(e, again) {
				t.Fatalf("%+v came back as %+v: %v", e, again, err)
			}
		}
		c, migrationErr := MigrationOf(secret)
		if again, err := MigrationOf(c.Secret("", host)); err != nil || again != c {
			t.Fatalf("%+v came back as %+v: %v", c, again, err)
		}
		for _, err := range []error{err, migrationErr} {
			if err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
				t.Fatalf("an error that may quote state: %v", err)
			}
		}
	})
}
