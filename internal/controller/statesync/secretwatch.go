package statesync

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
)

var secretKind = corev1.SchemeGroupVersion.WithKind("Secret")

// secretCache reads the Secrets that objects name, and remembers each until it changes. It
// watches only metadata, so it never receives another Secret's data. It is safe for concurrent use.
type secretCache struct {
	cluster client.WithWatch
	wake    func()
	watches *runner.Group[string]

	mu sync.Mutex
	// watchErrs has an entry for each namespace that is watched. It is nil while the watch works.
	watchErrs map[string]error
	read      map[client.ObjectKey]*cachedSecret
}

// cachedSecret is in the cache before it is read, so that a change during the read drops it.
type cachedSecret struct {
	once sync.Once
	// secret is nil if there is none.
	secret *unstructured.Unstructured
	err    error
}

func newSecretCache(ctx context.Context, cluster client.WithWatch, wake func()) *secretCache {
	return &secretCache{
		cluster:   cluster,
		wake:      wake,
		watches:   runner.NewGroup[string](ctx),
		watchErrs: map[string]error{},
		read:      map[client.ObjectKey]*cachedSecret{},
	}
}

// get returns a Secret, which must not be changed, or nil if there is none.
func (c *secretCache) get(ctx context.Context, namespace, name string) (*unstructured.Unstructured, error) {
	key := client.ObjectKey{Namespace: namespace, Name: name}
	cached, err := c.entry(key)
	if err != nil {
		return nil, err
	}
	cached.once.Do(func() { cached.secret, cached.err = readSecret(ctx, c.cluster, key) })
	if cached.err != nil {
		c.drop(func(other client.ObjectKey) bool { return other == key })
	}
	return cached.secret, cached.err
}

// entry returns a Secret's place in the cache, and starts the watch of its namespace.
func (c *secretCache) entry(key client.ObjectKey) (*cachedSecret, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err, isWatched := c.watchErrs[key.Namespace]
	if !isWatched {
		c.watchErrs[key.Namespace] = nil
		c.watches.Go(key.Namespace, func(ctx context.Context) {
			runner.New().Run(ctx, func(ctx context.Context) (time.Duration, error) { return c.watch(ctx, key.Namespace) })
		})
	}
	if c.read[key] == nil {
		c.read[key] = &cachedSecret{}
	}
	return c.read[key], err
}

// drop forgets the Secrets that match, and reports whether there were any.
func (c *secretCache) drop(matches func(client.ObjectKey) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.read)
	maps.DeleteFunc(c.read, func(key client.ObjectKey, _ *cachedSecret) bool { return matches(key) })
	return len(c.read) < before
}

func (c *secretCache) watch(ctx context.Context, namespace string) (time.Duration, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	reset := func(err error) {
		c.mu.Lock()
		c.watchErrs[namespace] = err
		c.mu.Unlock()
		c.drop(func(key client.ObjectKey) bool { return key.Namespace == namespace })
		c.wake()
	}
	listed := func() {
		list.Items = nil
		reset(nil)
	}
	changed := func(secret *metav1.PartialObjectMetadata, _ bool) {
		if c.drop(func(key client.ObjectKey) bool { return key == client.ObjectKeyFromObject(secret) }) {
			c.wake()
		}
	}
	again, err := runner.Follow(ctx, c.cluster, list, listed, changed, client.InNamespace(namespace))
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("following its Secrets: %w", fleet.Redact(err))
		reset(err)
	}
	return again, err
}

func readSecret(ctx context.Context, cluster client.Reader, key client.ObjectKey) (*unstructured.Unstructured, error) {
	secret := &unstructured.Unstructured{}
	secret.SetGroupVersionKind(secretKind)
	err := cluster.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading its Secret %s: %w", key.Name, fleet.Redact(err))
	}
	return secret, nil
}
