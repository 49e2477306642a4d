package agenttoken

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/runner"
	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	// checkStoreEvery is how soon a store that was deleted, or restored from a backup, is written again.
	checkStoreEvery = time.Hour
	// pausePerToken spaces the searches of an agent whose tokens are all refused.
	pausePerToken  = 3 * time.Second
	requestTimeout = 30 * time.Second
)

var errAllRefused = errors.New(`the hub refuses every token of this agent: run "tplsync join" again, and apply its output`)

// KeeperOptions says where a Keeper works.
type KeeperOptions struct {
	// Name is the name of the MemberCluster.
	Name string
	// Hub has the token from the agent's manifests.
	Hub *rest.Config
	// Member reaches the agent's own cluster, where the tokens are stored in Namespace.
	Member    *rest.Config
	Namespace string
}

// Keeper is the agent's side of a renewal. It chooses the token of each request to the hub.
type Keeper struct {
	options     KeeperOptions
	hubConfig   *rest.Config
	hub, member client.Client
	loop        *runner.Loop
	// started is closed after the first attempt to read the store. Requests to the hub wait for that.
	started     chan struct{}
	markStarted func()

	// Only the loop uses these two.
	hasLoaded  bool
	nextSearch time.Time

	mu sync.Mutex
	// current is the token that requests carry.
	current string
	// stored is the last token that was put first in the store, and refused the last that got a 401.
	stored, refused string
	// offered names the Secret that the hub offers, or is empty.
	offered string
}

// Renews reports whether config has a token that "tplsync join" could have made for the member.
// Any other credential is its administrator's to renew.
func Renews(config *rest.Config, member string) bool {
	return secretOf(mountedToken(config), member) != ""
}

// NewKeeper returns a Keeper that makes no request until Run.
func NewKeeper(options KeeperOptions) (*Keeper, error) {
	k := &Keeper{options: options, loop: runner.New(), started: make(chan struct{}), current: mountedToken(options.Hub)}
	k.markStarted = sync.OnceFunc(func() { close(k.started) })
	k.hubConfig = rest.CopyConfig(options.Hub)
	k.hubConfig.BearerToken = ""
	k.hubConfig.BearerTokenFile = ""
	k.hubConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{keeper: k, next: next} })

	var err error
	k.hub, err = newClient(k.hubConfig)
	if err != nil {
		return nil, err
	}
	k.member, err = newClient(options.Member)
	if err != nil {
		return nil, err
	}
	return k, nil
}

// newClient returns a client that needs no discovery, and whose requests cannot hang.
func newClient(config *rest.Config) (client.Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	return fleet.NewHubClient(config)
}

// HubConfig returns a config whose requests carry the current token.
func (k *Keeper) HubConfig() *rest.Config { return rest.CopyConfig(k.hubConfig) }

// InUse names the hub's Secret with the current token. It is empty until that token is
// stored, because the hub revokes all others when a heartbeat names one.
func (k *Keeper) InUse() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stored != k.current {
		return ""
	}
	return secretOf(k.current, k.options.Name)
}

// Offered takes the name of the Secret that the hub offers, which is empty if there is none. It does not block.
func (k *Keeper) Offered(secret string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if secret == secretOf(k.current, k.options.Name) {
		secret = ""
	}
	k.offered = secret
	if secret != "" {
		k.loop.Wake()
	}
}

// Run works until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	k.loop.Run(ctx, func(ctx context.Context) (time.Duration, error) { return checkStoreEvery, k.step(ctx) })
}

func (k *Keeper) step(ctx context.Context) error {
	store, err := k.load(ctx)
	if err != nil {
		return err
	}
	if err := k.replaceRefused(ctx, store.tokens()); err != nil {
		return err
	}
	if err := k.storeAndUse(ctx, store, k.token()); err != nil {
		return err
	}
	return k.takeOffer(ctx, store)
}

// load reads the store. The first time, it switches from the token of the manifests to the stored one.
func (k *Keeper) load(ctx context.Context) (*store, error) {
	defer k.markStarted()
	store, err := loadStore(ctx, k.member, client.ObjectKey{Namespace: k.options.Namespace, Name: storePrefix + k.options.Name})
	if err != nil {
		return nil, err
	}
	if tokens := store.tokens(); !k.hasLoaded && len(tokens) > 0 {
		k.use(tokens[0])
	}
	k.hasLoaded = true
	return store, nil
}

// replaceRefused looks for a token that works, if the hub has refused the current one. The manifests
// have it after another "tplsync join", and the store after a restore of the hub.
func (k *Keeper) replaceRefused(ctx context.Context, stored []string) error {
	if !k.isRefused() || time.Now().Before(k.nextSearch) {
		return nil
	}
	candidates := slices.Clone(stored)
	if mounted := mountedToken(k.options.Hub); !slices.Contains(stored, mounted) {
		candidates = slices.Insert(candidates, 0, mounted)
	}
	for _, token := range candidates {
		err := k.try(ctx, token)
		if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("looking for a token that the hub accepts: %w", err)
		}
		klog.FromContext(ctx).Info("Found a token that the hub accepts", "secret", secretOf(token, k.options.Name))
		k.use(token)
		return nil
	}
	k.nextSearch = time.Now().Add(time.Duration(len(candidates)) * pausePerToken)
	return errAllRefused
}

func (k *Keeper) takeOffer(ctx context.Context, store *store) error {
	name := k.popOffer()
	if name == "" {
		return nil
	}
	var secret corev1.Secret
	if err := k.hub.Get(ctx, client.ObjectKey{Namespace: fleet.Namespace(k.options.Name), Name: name}, &secret); err != nil {
		return fmt.Errorf("reading the offered token %s: %w", name, fleet.Redact(err))
	}
	token := fleet.TokenIn(&secret)
	if secretOf(token, k.options.Name) == "" {
		return fmt.Errorf("the offered Secret %s has no token for this agent yet", name)
	}
	if err := k.try(ctx, token); err != nil {
		return fmt.Errorf("trying the offered token %s: %w", name, err)
	}
	if err := k.storeAndUse(ctx, store, token); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Renewed the token for the hub", "secret", name)
	return nil
}

// try makes one request with a token.
func (k *Keeper) try(ctx context.Context, token string) error {
	return k.hub.List(withToken(ctx, token), &v1alpha1.DeliveryList{}, client.InNamespace(fleet.Namespace(k.options.Name)), client.Limit(1))
}

func (k *Keeper) storeAndUse(ctx context.Context, store *store, token string) error {
	if err := store.putFirst(ctx, token); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = token
	k.stored = token
	return nil
}

func (k *Keeper) use(token string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = token
	k.refused = ""
}

func (k *Keeper) token() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current
}

// popOffer forgets the offer. If it is not taken, the next heartbeat brings it again.
func (k *Keeper) popOffer() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	name := k.offered
	k.offered = ""
	return name
}

func (k *Keeper) markRefused(token string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if token == k.current {
		k.refused = token
		k.loop.Wake()
	}
}

func (k *Keeper) isRefused() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.refused == k.current
}

// mountedToken reads the token's file again, because the kubelet updates it when the manifests change.
func mountedToken(config *rest.Config) string {
	content, err := os.ReadFile(config.BearerTokenFile)
	if token := strings.TrimSpace(string(content)); err == nil && token != "" {
		return token
	}
	return config.BearerToken
}

// secretOf names the hub's Secret that holds a token. It returns "" unless the token is one of the member's agent.
func secretOf(token, member string) string {
	claims := fleet.ClaimsOf(token)
	if claims.Namespace != fleet.Namespace(member) || claims.Account != fleet.AgentAccount {
		return ""
	}
	return claims.Secret
}
