package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

const token = "It's a Secret to Everybody"

type headers = map[string]string

func sign(body string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

// server is a handler whose Subscriptions have their Secret's name as their token.
type server struct {
	*handler
	checked []string
}

// newServer takes specs by name. Those without a webhook of their own get the usual token.
func newServer(t *testing.T, specs map[string]string) *server {
	t.Helper()
	index := map[string][]v1alpha1.Subscription{}
	for name, spec := range specs {
		sub := v1alpha1.Subscription{}
		sub.Name = name
		sub.Spec.Webhook = &v1alpha1.Webhook{SecretRef: v1alpha1.LocalReference{Name: token}}
		if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &sub.Spec); err != nil {
			t.Fatal(err)
		}
		sub.Status.AttemptedRevision = "main@sha1:1234"
		for _, key := range repositoryIndexValues(&sub) {
			index[key] = append(index[key], sub)
		}
	}
	s := &server{}
	s.handler = newHandler(
		func(_ context.Context, key string) ([]v1alpha1.Subscription, error) { return index[key], nil },
		func(_ context.Context, sub *v1alpha1.Subscription) string { return sub.Spec.Webhook.SecretRef.Name },
		func(sub types.NamespacedName) { s.checked = append(s.checked, sub.Name) },
	)
	return s
}

func (s *server) post(header headers, body io.Reader) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodPost, "/", body)
	for key, value := range header {
		request.Header.Set(key, value)
	}
	response := httptest.NewRecorder()
	s.ServeHTTP(response, request)
	return response
}

// expect sends a request, and checks the answer and which Subscriptions check their source.
func (s *server) expect(t *testing.T, header headers, body string, code int, checked ...string) {
	t.Helper()
	s.checked = nil
	response := s.post(header, strings.NewReader(body))
	slices.Sort(s.checked)
	if response.Code != code || !slices.Equal(s.checked, checked) {
		t.Errorf("got %d %q and checks of %v, want %d and checks of %v", response.Code, response.Body, s.checked, code, checked)
	}
}

func (s *server) expectGeneric(t *testing.T, address, ref string, code int, checked ...string) {
	t.Helper()
	body := fmt.Sprintf(`{"url": %q, "ref": %q}`, address, ref)
	s.expect(t, headers{"X-Signature": "sha256=" + sign(body)}, body, code, checked...)
}

func git(address, ref string) string {
	if ref != "" {
		ref = ", ref: {" + ref + "}"
	}
	return fmt.Sprintf("source: {git: {url: %q%s}}", address, ref)
}

// The payloads have the fields, and the headers, that each server's documentation gives for a push.
const (
	githubPush = `{"ref": "refs/heads/main", "before": "a", "after": "b", "commits": [{"id": "b", "message": "100% & more"}],
		"repository": {"id": 1, "full_name": "Acme/Shop", "created_at": 1557933565, "html_url": "https://git.example/Acme/Shop",
		"ssh_url": "git@git.example:Acme/Shop.git", "clone_url": "https://git.example/Acme/Shop.git"}}`
	gitlabPush = `{"object_kind": "push", "ref": "refs/heads/main", "project": {"id": 15, "path_with_namespace": "acme/shop",
		"git_ssh_url": "git@git.example:acme/shop.git", "git_http_url": "https://git.example/acme/shop.git"}}`
	bitbucketPush = `{"repository": {"full_name": "acme/shop", "links": {"html": {"href": "https://git.example/acme/shop"}}},
		"push": {"changes": [{"new": null, "old": {"type": "branch", "name": "gone"}}, {"new": {"type": "branch", "name": "main"}, "old": null}]}}`
	dataCenterPush = `{"eventKey": "repo:refs_changed", "repository": {"slug": "shop", "project": {"key": "ACME"}},
		"changes": [{"ref": {"id": "refs/heads/main", "displayId": "main", "type": "BRANCH"}, "type": "UPDATE"}]}`
)

func TestEachServersPushIsVerified(t *testing.T) {
	form := url.Values{"payload": {githubPush}}.Encode()
	generic := `{"url": "https://git.example/acme/shop", "ref": "main"}`
	for name, c := range map[string]struct {
		eventHeader, event, proofHeader, proof, body string
	}{
		"GitHub":                {"X-GitHub-Event", "push", "X-Hub-Signature-256", "sha256=" + sign(githubPush), githubPush},
		"GitHub's form":         {"X-GitHub-Event", "push", "X-Hub-Signature-256", "sha256=" + sign(form), form},
		"Gitea":                 {"X-Gitea-Event", "push", "X-Gitea-Signature", sign(githubPush), githubPush},
		"Gitea's form":          {"X-Gitea-Event", "push", "X-Gitea-Signature", sign(githubPush), form},
		"GitLab":                {"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", token, gitlabPush},
		"Bitbucket Cloud":       {"X-Event-Key", "repo:push", "X-Hub-Signature", "sha256=" + sign(bitbucketPush), bitbucketPush},
		"Bitbucket Data Center": {"X-Event-Key", "repo:refs_changed", "X-Hub-Signature", "sha256=" + sign(dataCenterPush), dataCenterPush},
		"generic":               {"Content-Type", "application/json", "X-Signature", "sha256=" + sign(generic), generic},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newServer(t, map[string]string{
					"shop":         git("https://git.example/acme/shop.git", "branch: main"),
					"other branch": git("https://git.example/acme/shop.git", "branch: next"),
					"other token":  git("https://git.example/acme/shop.git", "branch: main") + ", webhook: {secretRef: {name: other}}",
					"other path":   git("https://git.example/acme/shop2.git", "branch: main"),
				})
				s.expect(t, headers{c.eventHeader: c.event, c.proofHeader: c.proof}, c.body, http.StatusAccepted, "shop")
				for _, wrong := range []string{"", "sha256=", c.proof[:len(c.proof)-2], c.proof + "00", c.proof + "z", "sha256=" + sign("other")} {
					s.expect(t, headers{c.eventHeader: c.event, c.proofHeader: wrong}, c.body, http.StatusUnauthorized)
				}
				s.expect(t, headers{c.eventHeader: c.event, c.proofHeader: c.proof}, "[", http.StatusBadRequest)
			})
		})
	}
}

func TestThePublishedSignatures(t *testing.T) {
	for body, signature := range map[string]string{
		"Hello, World!": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17", // GitHub
		"Hello World!":  "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9", // Atlassian
	} {
		if !signed([]byte(body), signature)(token) {
			t.Errorf("the signature of %q is refused", body)
		}
	}
}

func TestARepositoryMatchesHoweverItIsSpelt(t *testing.T) {
	s := newServer(t, map[string]string{
		"https":    git("https://git.example/Acme/Shop/", ""),
		"internal": git("http://gitea.svc:3000/acme/shop.git", ""),
		"scp":      git("git@git.example:acme/shop.git", ""),
		"ssh":      git("ssh://git@ssh.git.example:443/acme/shop", ""),
		"oci":      "source: {oci: {url: 'oci://registry.example/acme/app'}}",
		"helm":     "source: {helm: {repository: 'https://charts.example/', chart: shop}}",
		"helm 2":   "source: {helm: {repository: 'https://other.example', chart: shop}}",
		"bucket":   "source: {bucket: {endpoint: 's3.example:9000', bucket: shop}}",
	})
	s.expectGeneric(t, "https://git.example/acme/shop.git", "", http.StatusAccepted, "https", "internal", "scp", "ssh")
	s.expectGeneric(t, "oci://registry.example/acme/app", "latest", http.StatusAccepted, "oci")
	s.expectGeneric(t, "https://charts.example", "", http.StatusAccepted, "helm")
	s.expectGeneric(t, "s3.example:9000/shop", "", http.StatusAccepted, "bucket")
}

func TestOnlyThoseThatFollowTheRefCheck(t *testing.T) {
	const shop = "https://git.example/acme/shop"
	s := newServer(t, map[string]string{
		"branch":    git(shop, "branch: v1.0"),
		"commit":    git(shop, "commit: abc"),
		"default":   git(shop, ""),
		"semver":    git(shop, "semver: 1.x"),
		"suspended": git(shop, "") + ", suspend: true",
		"tag":       git(shop, "tag: v1.0"),
	})
	for ref, checked := range map[string][]string{
		"refs/heads/main":  {"default"},
		"refs/heads/v1.0":  {"branch"},
		"refs/heads/other": nil,
		"refs/pull/1/head": nil,
		"refs/tags/main":   {"semver"},
		"refs/tags/v1.0":   {"semver", "tag"},
		"v1.0":             {"branch", "semver", "tag"},
		"":                 {"branch", "commit", "default", "semver", "tag"},
	} {
		s.expectGeneric(t, shop, ref, http.StatusAccepted, checked...)
	}

	// The followed branch comes after more changes than are read.
	many := strings.Replace(bitbucketPush, `"changes": [`, `"changes": [`+strings.Repeat(`{"new": {"type": "branch", "name": "x"}},`, maxChanges), 1)
	s.expect(t, headers{"X-Event-Key": "repo:push", "X-Hub-Signature": "sha256=" + sign(many)}, many, http.StatusAccepted, "branch", "commit", "default", "semver", "tag")
}

func TestOtherEventsCheckNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, map[string]string{"shop": git("https://git.example/acme/shop", "")})
		signature := "sha256=" + sign(githubPush)
		s.expect(t, headers{"X-GitHub-Event": "ping", "X-Hub-Signature-256": signature}, githubPush, http.StatusAccepted)
		s.expect(t, headers{"X-GitHub-Event": "ping"}, githubPush, http.StatusUnauthorized)
		s.expect(t, headers{"X-GitHub-Event": "ping"}, `{"organization": {}}`, http.StatusOK)
		s.expect(t, headers{"X-GitHub-Event": "issues", "X-Hub-Signature-256": signature}, githubPush, http.StatusOK)
		s.expect(t, headers{"X-Gitea-Event": "create", "X-GitHub-Event": "create"}, githubPush, http.StatusOK)
		s.expect(t, headers{"X-Gitlab-Event": "Note Hook", "X-Gitlab-Token": token}, gitlabPush, http.StatusOK)
		s.expect(t, headers{"X-Event-Key": "diagnostics:ping"}, `{"test": true}`, http.StatusOK)
	})
}

func TestASubscriptionWithoutATokenAcceptsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, map[string]string{"shop": git("https://git.example/acme/shop", "") + ", webhook: {secretRef: {name: ''}}"})
		s.expect(t, headers{"X-Gitlab-Event": "Push Hook"}, gitlabPush, http.StatusUnauthorized)
	})
}

func TestARefusalDoesNotShowWhetherASubscriptionExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := func(specs map[string]string) string {
			s := newServer(t, specs)
			s.token = func(context.Context, *v1alpha1.Subscription) string {
				<-time.After(refusalTime / 2)
				return token
			}
			began := time.Now()
			response := s.post(headers{"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": "wrong"}, strings.NewReader(gitlabPush))
			return fmt.Sprint(response.Code, response.Header(), response.Body, time.Since(began))
		}
		if diff := cmp.Diff(refusal(nil), refusal(map[string]string{"shop": git("https://git.example/acme/shop", "")})); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTheLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t, map[string]string{"shop": git("https://git.example/acme/shop", "")})
		push := headers{"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": token}
		largest := gitlabPush + strings.Repeat(" ", maxBodySize-len(gitlabPush))
		s.expect(t, push, largest, http.StatusAccepted, "shop")
		s.expect(t, push, largest+" ", http.StatusRequestEntityTooLarge)
		unknownLength := io.MultiReader(strings.NewReader(largest + " "))
		if got := s.post(push, unknownLength).Code; got != http.StatusRequestEntityTooLarge {
			t.Errorf("a large body of unknown length got %d", got)
		}

		<-time.After(time.Minute)
		for range requestBurst {
			s.expect(t, push, gitlabPush, http.StatusAccepted, "shop")
		}
		s.expect(t, push, gitlabPush, http.StatusTooManyRequests)
		<-time.After(time.Second)
		s.expect(t, push, gitlabPush, http.StatusAccepted, "shop")

		s.find = func(context.Context, string) ([]v1alpha1.Subscription, error) { return nil, errors.New("not started") }
		s.expect(t, push, gitlabPush, http.StatusServiceUnavailable)
	})
}
