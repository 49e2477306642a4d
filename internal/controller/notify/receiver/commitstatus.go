package receiver

import (
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/controller/notify/notice"
	"github.com/tplsync/tplsync/internal/source"
)

// GitHub's limits on a status. GitLab's are no lower.
const (
	maxDescription = 140
	maxContext     = 255
	// maxRune is the last character of three bytes. GitHub refuses longer ones, such as emoji.
	maxRune = 0xFFFF
)

// Commit is a status for a commit of a Subscription's source.
type Commit struct {
	Subscription types.NamespacedName
	// Source is the URL of the Subscription's repository.
	Source string
	Status notice.CommitStatus
}

// GitHub is a Commit for GitHub's REST API.
type GitHub struct{ Commit }

// GitLab is a Commit for GitLab's REST API.
type GitLab struct{ Commit }

var (
	githubStates = map[notice.CommitState]string{notice.CommitPending: "pending", notice.CommitSucceeded: "success", notice.CommitFailed: "failure"}
	gitlabStates = map[notice.CommitState]string{notice.CommitPending: "pending", notice.CommitSucceeded: "success", notice.CommitFailed: "failed"}

	githubRepositoryPath = regexp.MustCompile(`(^|/)repos/[^/]+/[^/]+$`)
)

func (g GitHub) request(to target) (request, error) {
	address := githubRepository(to.address, g.Source).JoinPath("statuses", g.Status.Hash)
	prepared, err := g.post(to, address, githubStates)
	if err != nil {
		return request{}, err
	}
	prepared.header.Set("Accept", "application/vnd.github+json")
	return prepared, nil
}

func (g GitLab) request(to target) (request, error) {
	address := gitlabProject(to.address, g.Source).JoinPath("statuses", g.Status.Hash)
	return g.post(to, address, gitlabStates)
}

// post makes the request that both servers take.
func (c Commit) post(to target, address *url.URL, states map[notice.CommitState]string) (request, error) {
	if to.token == "" || strings.ContainsFunc(to.token, unicode.IsControl) {
		return request{}, permanentf("the Secret needs an access token under the key %q", keyToken)
	}
	prepared, err := post(address, struct {
		State       string `json:"state"`
		Context     string `json:"context"`
		Description string `json:"description"`
	}{
		State:       states[c.Status.State],
		Context:     shorten(path.Join("tplsync", to.cluster, c.Subscription.String()), maxContext),
		Description: shorten(c.Status.Description, maxDescription),
	})
	// Unlike GitLab's PRIVATE-TOKEN, this header is dropped by a redirect to another server.
	prepared.header.Set("Authorization", "Bearer "+to.token)
	return prepared, err
}

// githubRepository returns a repository's URL in the API. address is that URL, the API's
// root, or the repository's page. For the root, the repository is the source's.
func githubRepository(address *url.URL, sourceURL string) *url.URL {
	given := strings.Trim(address.Path, "/")
	if githubRepositoryPath.MatchString(given) {
		return address
	}
	isRoot := given == "" || strings.HasSuffix(given, "api/v3")
	root := &url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/"}
	hostname := address.Hostname()
	isCloud := hostname == "github.com" || strings.HasSuffix(hostname, ".ghe.com")
	switch {
	case isCloud && !strings.HasPrefix(hostname, "api."):
		root.Host = "api." + address.Host
	case isRoot:
		root = address
	default:
		root.Path = "/api/v3"
	}
	if isRoot {
		return root.JoinPath("repos", source.RepositoryPath(sourceURL))
	}
	return root.JoinPath("repos", source.RepositoryPath(address.String()))
}

// gitlabProject returns a project's URL in the API. address is that URL, the server's or the
// API's root, or the project's page. For a root, the project is the source's.
func gitlabProject(address *url.URL, sourceURL string) *url.URL {
	given := strings.Trim(address.Path, "/")
	root := &url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/api/v4"}
	project := source.RepositoryPath(sourceURL)
	switch {
	case strings.Contains(given, "api/v4/projects/"):
		return address
	case strings.HasSuffix(given, "api/v4"):
		root = address
	case given != "":
		project = source.RepositoryPath(address.String())
	}
	return root.JoinPath("projects", url.PathEscape(project))
}

// shorten returns at most limit characters, all of which GitHub accepts.
func shorten(text string, limit int) string {
	runes := []rune(text)
	for i, r := range runes {
		if r > maxRune {
			runes[i] = '?'
		}
	}
	if len(runes) > limit {
		runes = append(runes[:limit-1], '…')
	}
	return string(runes)
}
