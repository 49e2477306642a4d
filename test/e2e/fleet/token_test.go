package fleet

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/config"
	fleetnames "github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
)

const longAgo = "2001-01-01T00:00:00Z"

func agentAccount(m *member) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: fleetnames.Namespace(m.name), Name: fleetnames.AgentAccount}}
}

func expires(t *testing.T, token string) bool {
	t.Helper()
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(token, &claims)
	must(t, err)
	return claims.ExpiresAt != nil
}

// awaitTokenStatus returns the edge's status.token once it is set, and is as wanted.
func (m *member) awaitTokenStatus(what string, wanted func(v1alpha1.AgentToken) bool) v1alpha1.AgentToken {
	m.t.Helper()
	var status *v1alpha1.AgentToken
	m.eventually(func() error {
		cluster := m.cluster()
		must(m.t, m.tenant.load(cluster))
		status = cluster.Status.Token
		return equal(what+" in "+toYAML(status), status != nil && wanted(*status), true)
	})
	return *status
}

func (m *member) patchTokenStatus(patch string) {
	m.t.Helper()
	must(m.t, m.tenant.Client.Status().Patch(m.t.Context(), m.cluster(), client.RawPatch(types.MergePatchType, []byte(`{"status": {"token": `+patch+`}}`))))
}

// ageToken makes the token in use due, and returns the name of its Secret.
func (m *member) ageToken() string {
	m.t.Helper()
	status := m.awaitTokenStatus("no offer", func(s v1alpha1.AgentToken) bool { return s.Offer == nil })
	m.patchTokenStatus(`{"since": "` + longAgo + `"}`)
	return status.SecretName
}

// awaitTokenAfter returns the token that follows the one in a Secret.
func (m *member) awaitTokenAfter(secret string) string {
	m.t.Helper()
	return m.tokenIn(m.awaitTokenStatus("a new token", func(s v1alpha1.AgentToken) bool { return s.SecretName != secret }).SecretName)
}

func (m *member) renewToken() string {
	m.t.Helper()
	return m.awaitTokenAfter(m.ageToken())
}

func (m *member) tokenIn(name string) string {
	m.t.Helper()
	secret := fleetnames.NewTokenSecret(m.name, name)
	m.eventually(func() error {
		return errors.Join(m.tenant.load(secret), equal("it has a token", fleetnames.TokenIn(secret) != "", true))
	})
	return fleetnames.TokenIn(secret)
}

// useToken makes an agent's request to the hub.
func (m *member) useToken(token string) error {
	access := m.tenant.Config()
	access.BearerToken = token
	hub, err := fleetnames.NewHubClient(access)
	must(m.t, err)
	return hub.List(m.t.Context(), &v1alpha1.DeliveryList{}, client.InNamespace(fleetnames.Namespace(m.name)))
}

// refuses waits, because an API server remembers a valid token for 10 s.
func (m *member) refuses(tokens ...string) {
	m.t.Helper()
	for _, token := range tokens {
		m.eventually(func() error {
			return equal(fleetnames.ClaimsOf(token).Secret+" is refused", apierrors.IsUnauthorized(m.useToken(token)), true)
		})
	}
}

func TestAnAgentRenewsItsToken(t *testing.T) {
	n := newTenant(t)
	m := n.edge("a", shared.b)
	delivers := func(text string) {
		t.Helper()
		n.subscribe("shop", on(m), inline(configMap("a", text)))
		m.reaches(texts{"a": text})
	}
	countTokens := func() int {
		var list corev1.SecretList
		must(t, n.Client.List(t.Context(), &list, client.InNamespace(fleetnames.Namespace(m.name)), client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)}))
		return len(list.Items)
	}
	mounted, err := os.ReadFile(filepath.Join(m.files, "token"))
	must(t, err)
	first := string(mounted)
	delivers("1")

	t.Log("further tokens for the account, one of them in a Secret of another type, and a Secret that is none")
	must(t, n.Client.Create(t.Context(), fleetnames.NewTokenSecret(m.name, "spare")))
	must(t, n.Client.Create(t.Context(), fleetnames.NewTokenSecret(m.name, "opaque")))
	spare, opaque := m.tokenIn("spare"), m.tokenIn("opaque")
	n.remove(fleetnames.NewTokenSecret(m.name, "opaque"))
	for name, token := range (texts{"opaque": opaque, "unrelated": "a.b.c"}) {
		n.apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {token: %s}}", fleetnames.Namespace(m.name), name, token)
	}
	must(t, errors.Join(m.useToken(spare), m.useToken(opaque)))

	t.Log("nothing is revoked while the agent cannot store the new token")
	storing := apiproxy.Like(apiproxy.Request{Verb: "update", Namespace: config.Namespace, Name: "tplsync-hub-tokens-" + m.name})
	full := m.local.Intercept(storing, apiproxy.Fail(http.StatusServiceUnavailable))
	old := m.ageToken()
	hit(t, full)
	delivers("2")
	must(t, equal("the first token stays", m.tokenIn(old) == first, true))

	t.Log("the agent is killed when it has stored the token, and has not heard so")
	var killed atomic.Bool
	m.local.InterceptN(1, storing, func(e apiproxy.Exchange) {
		e.Server.ServeHTTP(httptest.NewRecorder(), e.HTTP)
		m.agent.kill()
		killed.Store(true)
	})
	full.Remove()
	m.eventually(func() error { return equal("it was killed", killed.Load(), true) })
	m.link.InterceptN(2, apiproxy.Like(apiproxy.Request{Resource: "leases"}), apiproxy.DropAnswer())
	must(t, m.agent.restart())
	second := m.awaitTokenAfter(old)
	m.refuses(first, spare, opaque)
	must(t, n.load(fleetnames.NewTokenSecret(m.name, "unrelated")))

	t.Log("the agent is away past the end of its token's period, and of an offer; its manifests still have the first token")
	stall := m.link.Intercept(apiproxy.Like(apiproxy.Request{Verb: "get", Resource: "secrets"}), apiproxy.Fail(http.StatusBadGateway))
	old = m.ageToken()
	m.awaitTokenStatus("an offer", func(s v1alpha1.AgentToken) bool { return s.Offer != nil })
	hit(t, stall)
	m.agent.kill()
	stall.Remove()
	m.reachable(false)
	m.patchTokenStatus(`{"offer": {"time": "` + longAgo + `"}}`)
	must(t, m.useToken(second))
	must(t, m.agent.restart())
	third := m.awaitTokenAfter(old)
	delivers("3")

	t.Log("joining again prints the token in use, and makes no other")
	must(t, equal("it printed the token in use", string(m.joinAsEdge().Data["token"]) == third, true))
	account := agentAccount(m)
	must(t, n.load(account))
	must(t, errors.Join(equal("tokens", countTokens(), 1), equal("tokens that Kubernetes may clean up", len(account.Secrets), 0)))

	t.Log("deleting the account revokes its tokens, and the running agent takes the one of the next join")
	n.remove(account)
	m.refuses(second, third)
	m.eventually(func() error { return says(m.agent.log(), "the hub refuses every token of this agent") })
	// The first release gave the token's Secret the account's name.
	must(t, errors.Join(n.Client.Create(t.Context(), agentAccount(m)), n.Client.Create(t.Context(), fleetnames.NewTokenSecret(m.name, "agent"))))
	fourth := m.tokenIn("agent")
	must(t, equal("join printed the token that exists", string(m.joinAsEdge().Data["token"]) == fourth, true))
	must(t, equal("it uses the new token", m.awaitTokenAfter(fleetnames.ClaimsOf(third).Secret) == fourth, true))
	delivers("4")

	t.Log("deleting the member revokes a renewed token")
	fifth := m.renewToken()
	n.remove(m.cluster())
	m.refuses(fifth)
	for _, token := range []string{first, second, third, fourth, fifth} {
		must(t, equal("a token is in a log", strings.Contains(m.agent.log()+n.hub.manager.log(), token), false))
	}
}
