package service

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// push sends GitLab's push event for the branch main, and returns the answer's code.
func (r *replica) push(t *testing.T, repository, token string) int {
	t.Helper()
	body := fmt.Sprintf(`{"object_kind": "push", "ref": "refs/heads/main", "project": {"git_http_url": %q}}`, repository)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+r.webhooks, strings.NewReader(body))
	must(t, err)
	request.Header.Set("X-Gitlab-Event", "Push Hook")
	request.Header.Set("X-Gitlab-Token", token)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestAPushToAnyReplicaStartsACheck(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"a.yaml": manifest("a", "1")})
	source := fmt.Sprintf("interval: 1h, source: {git: {url: %q}}", repository.URL)
	webhook := "webhook: {" + n.credentials("push", map[string][]byte{"token": []byte(secretValue + "\n")}) + "}"
	// A parent must take no offence at the annotation on its child.
	n.subscribe("parent", inline(subscription("shop", source+", "+webhook)))
	n.subscribe("no-rights", source, webhook, "suspend: true", "serviceAccountName: nobody")
	parent := n.ready("parent")

	follower := n.start(t)
	t.Cleanup(follower.Kill)
	revision := repository.Commit(files{"a.yaml": manifest("a", "2")})
	must(t, equal("a wrong token", follower.push(t, repository.URL, "wrong"), http.StatusUnauthorized))
	began := time.Now()
	for range 10 {
		must(t, equal("the right token", follower.push(t, repository.URL, secretValue), http.StatusAccepted))
	}
	seconds := int(time.Since(began).Seconds())
	shop := n.ready("shop", revision)
	n.holds(files{"a": "2"})
	must(t, equal("lastSyncRequest", shop.Status.LastSyncRequest, ""))
	n.event("WebhookFailed", "forbidden", "nobody")

	count := func(resource string) int {
		return len(follower.proxy.Requests().Where(apiproxy.Like(apiproxy.Request{Namespace: n.namespace, Resource: resource})))
	}
	if reads, writes := count("secrets"), count("subscriptions"); reads > 2*(1+seconds) || writes > 1+seconds {
		t.Errorf("11 events in %d s caused %d reads of Secrets and %d writes", seconds, reads, writes)
	}
	must(t, equal("the annotation of a suspended Subscription", n.get("no-rights").Annotations[v1alpha1.AnnotationCheckNow], ""))
	must(t, equal("the parent's warnings", toYAML(n.ready("parent").Status.Warnings), toYAML(parent.Status.Warnings)))
	follower.audit(t, n.namespace)
}
