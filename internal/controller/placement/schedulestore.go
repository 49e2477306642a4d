package placement

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/fleet/schedule"
)

// scheduleStore keeps one Subscription's schedule in a Secret. It reads that once, and again after a failed write.
type scheduleStore struct {
	hub       hubClient
	namespace string

	loaded bool
	// version is the Secret's resourceVersion, or "" if there is none.
	version string
	// stored is nil if there is no Secret, or a damaged one.
	stored *schedule.Schedule
}

func (st *scheduleStore) key() client.ObjectKey {
	return client.ObjectKey{Namespace: st.namespace, Name: schedule.SecretName(st.hub.host)}
}

func (st *scheduleStore) load(ctx context.Context) (_ schedule.Schedule, isStored bool, _ error) {
	if !st.loaded {
		if err := st.read(ctx); err != nil {
			return schedule.Schedule{}, false, failure.Transientf(v1alpha1.ReasonDeliveryFailed, "reading the schedule: %w", err)
		}
		st.loaded = true
	}
	if st.stored == nil {
		return schedule.Schedule{}, false, nil
	}
	return *st.stored, true, nil
}

func (st *scheduleStore) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var secret corev1.Secret
	err := st.hub.server.Get(ctx, st.key(), &secret)
	st.version = secret.ResourceVersion
	st.stored = nil
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	stored, err := schedule.FromSecret(&secret)
	if errors.Is(err, schedule.ErrDamaged) {
		klog.FromContext(ctx).Info("The stored schedule is damaged; going by the members' Deliveries")
		return nil
	}
	if err == nil {
		st.stored = &stored
	}
	return err
}

func (st *scheduleStore) put(ctx context.Context, next schedule.Schedule) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secret := next.Secret(st.namespace, st.hub.host)
	secret.ResourceVersion = st.version
	var err error
	if st.version == "" {
		err = st.hub.server.Create(ctx, secret)
	} else {
		err = st.hub.server.Update(ctx, secret)
	}
	if err != nil {
		st.loaded = false
		return failure.Transientf(v1alpha1.ReasonDeliveryFailed, "storing the schedule: %w", err)
	}
	st.version = secret.ResourceVersion
	st.stored = &next
	return nil
}

// exists makes no request.
func (st *scheduleStore) exists(ctx context.Context) bool {
	if st.loaded || st.version != "" {
		return st.version != ""
	}
	cached := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	return !apierrors.IsNotFound(st.hub.cache.Get(ctx, st.key(), cached))
}

func (st *scheduleStore) delete(ctx context.Context) error {
	if !st.exists(ctx) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := st.hub.server.Delete(ctx, schedule.Schedule{}.Secret(st.namespace, st.hub.host))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the schedule: %w", err)
	}
	st.loaded = true
	st.version = ""
	st.stored = nil
	return nil
}
