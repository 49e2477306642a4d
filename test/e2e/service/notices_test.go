package service

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// inbox takes notices and commit statuses. It keeps each as a word and the commit that it is about.
type inbox struct {
	mu    sync.Mutex
	lines []string
}

func (i *inbox) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	var body struct{ Kind, Revision, State string }
	_ = json.NewDecoder(r.Body).Decode(&body) // Anything else gives a line that no test expects.
	line := body.Kind + " " + strings.TrimPrefix(body.Revision, "main@sha1:")
	if body.State != "" {
		line = body.State + " " + path.Base(r.URL.Path)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.lines = append(i.lines, line)
}

func (i *inbox) has(want ...string) func() error {
	return func() error {
		i.mu.Lock()
		defer i.mu.Unlock()
		return equal("the inbox", strings.Join(i.lines, ", "), strings.Join(want, ", "))
	}
}

// receiver returns an entry of spec.notify. Its address has secretValue in it.
func (n *tenant) receiver(kind string, handler http.Handler) string {
	server := httptest.NewServer(handler)
	n.t.Cleanup(server.Close)
	secret := map[string][]byte{"address": []byte(server.URL + "/repos/acme/" + secretValue), "token": []byte(secretValue)}
	return fmt.Sprintf("{type: %s, %s}", kind, n.credentials(strings.ToLower(kind), secret))
}

func TestEachChangeFailureRollbackAndRecoveryIsToldOnce(t *testing.T) {
	n := newTenant(t)
	var notices, statuses inbox
	hanging := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	receivers := []string{
		n.receiver("Slack", hanging),
		n.receiver("Webhook", &notices),
		n.receiver("GitHub", &statuses),
		n.receiver("GitLab", http.NotFoundHandler()),
	}
	repository := testsource.NewGit(t, testsource.Options{})
	good := repository.Commit(files{"a.yaml": manifest("a", "1")})
	n.subscribe("shop", git(repository.URL), "onFailure: Rollback", "notify: ["+strings.Join(receivers, ", ")+"]")
	n.ready("shop")

	// A status is told even if the answer to its write is lost.
	n.manager.proxy.InterceptN(1, apiproxy.Like(apiproxy.Request{Namespace: n.namespace, Subresource: "status"}), apiproxy.DropAnswer())
	unparsable := repository.Commit(files{"a.yaml": "kind: ["})
	n.await("shop", v1alpha1.ReasonRenderFailed)
	refused := repository.Commit(files{"a.yaml": manifest("a", "2") + "  not a key: x\n"})
	n.await("shop", v1alpha1.ReasonRolledBack)
	fixed := repository.Commit(files{"a.yaml": manifest("a", "3")})
	n.ready("shop", fixed)

	n.eventually(notices.has("Applied "+good, "Failed "+unparsable, "Failed "+refused, "RolledBack "+good, "Applied "+fixed, "Recovered "+fixed))
	n.eventually(statuses.has("success "+good, "failure "+unparsable, "failure "+refused, "success "+fixed))
	n.event("NoticeFailed", "GitLab receiver in the Secret gitlab", "404 Not Found")
}

func TestASubscriptionsMetricsGoWithIt(t *testing.T) {
	n := newTenant(t)
	reader := n.ServiceAccount(t, n.namespace, "prometheus")
	n.Kubectl(t, "create", "clusterrolebinding", n.namespace, "--clusterrole=tplsync-metrics-reader", "--user="+reader.Name)
	// The manager makes its own certificate.
	scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	scrape := func() string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+n.manager.metrics+"/metrics", nil)
		must(t, err)
		request.Header.Set("Authorization", "Bearer "+reader.Config().BearerToken)
		response, err := scraper.Do(request)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		return string(body)
	}
	n.subscribe("shop", inline(configMap("a", "1")))
	took := n.ready("shop").Status.TimeToHealthy.Seconds()
	labels := fmt.Sprintf(`{namespace=%q,subscription="shop"}`, n.namespace)
	n.eventually(func() error {
		return containsAll(scrape(), "tplsync_subscription_ready"+labels+" 1\n", fmt.Sprintln("tplsync_subscription_time_to_healthy_seconds"+labels, took))
	})
	must(t, equal("an empty histogram", strings.Contains(scrape(), "tplsync_revision_time_to_healthy_seconds_count 0\n"), false))

	n.unsubscribe("shop")
	n.eventually(func() error { return equal("the series exist", strings.Contains(scrape(), labels), false) })
}

func TestOnNeedsNoQuotes(t *testing.T) {
	n := newTenant(t)
	var notices inbox
	receiver := strings.Replace(n.receiver("Webhook", &notices), "{type:", "{on: [AwaitingApproval], type:", 1)
	n.subscribe("shop", inline(configMap("a", "1")), "approval: Manual", "notify: ["+receiver+"]")
	pending := n.await("shop", v1alpha1.ReasonAwaitingApproval).Status.PendingApproval
	n.eventually(notices.has("AwaitingApproval " + pending.Revision))
}
