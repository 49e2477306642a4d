package webhook

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
)

// The lists of a payload are decoded into arrays, which drop what does not fit. As slices,
// a few megabytes from an unknown sender could take hundreds.
const (
	maxLinks   = 4
	maxChanges = 64
)

var errNotJSON = errors.New("the body is not the JSON of a push event")

// githubPayload is also Gitea's.
type githubPayload struct {
	Ref        string `json:"ref"`
	Repository struct {
		CloneURL string `json:"clone_url"`
		SSHURL   string `json:"ssh_url"`
		HTMLURL  string `json:"html_url"`
	} `json:"repository"`
}

func (p githubPayload) repositories() []string {
	return gitKeys(p.Repository.CloneURL, p.Repository.SSHURL, p.Repository.HTMLURL)
}

func parseGitHub(header http.Header, body []byte) (event, error) {
	kind := header.Get("X-GitHub-Event")
	if kind != "push" && kind != "ping" {
		return event{}, errNoPush
	}
	var payload githubPayload
	if json.Unmarshal(unwrapForm(body), &payload) != nil {
		return event{}, errNotJSON
	}
	repositories := payload.repositories()
	if kind == "ping" && len(repositories) == 0 {
		return event{}, errNoPush // It tests an organization's webhook.
	}
	return event{
		repositories: repositories,
		refs:         nonEmpty(payload.Ref),
		isPing:       kind == "ping",
		isFrom:       signed(body, header.Get("X-Hub-Signature-256")),
	}, nil
}

func parseGitea(header http.Header, body []byte) (event, error) {
	if header.Get("X-Gitea-Event") != "push" {
		return event{}, errNoPush
	}
	// Unlike GitHub, Gitea signs the JSON and not the form around it.
	content := unwrapForm(body)
	var payload githubPayload
	if json.Unmarshal(content, &payload) != nil {
		return event{}, errNotJSON
	}
	return event{
		repositories: payload.repositories(),
		refs:         nonEmpty(payload.Ref),
		isFrom:       signed(content, header.Get("X-Gitea-Signature")),
	}, nil
}

func parseGitLab(header http.Header, body []byte) (event, error) {
	kind := header.Get("X-Gitlab-Event")
	if kind != "Push Hook" && kind != "Tag Push Hook" {
		return event{}, errNoPush
	}
	var payload struct {
		Ref     string `json:"ref"`
		Project struct {
			HTTPURL string `json:"git_http_url"`
			SSHURL  string `json:"git_ssh_url"`
		} `json:"project"`
	}
	if json.Unmarshal(body, &payload) != nil {
		return event{}, errNotJSON
	}
	return event{
		repositories: gitKeys(payload.Project.HTTPURL, payload.Project.SSHURL),
		refs:         nonEmpty(payload.Ref),
		isFrom:       presented(header.Get("X-Gitlab-Token")),
	}, nil
}

func parseBitbucket(header http.Header, body []byte) (parsed event, err error) {
	switch header.Get("X-Event-Key") {
	case "repo:push":
		parsed, err = parseBitbucketCloud(body)
	case "repo:refs_changed":
		parsed, err = parseBitbucketDataCenter(body)
	default:
		return event{}, errNoPush
	}
	if len(parsed.refs) == maxChanges {
		parsed.refs = nil // Some may have been dropped.
	}
	parsed.isFrom = signed(body, header.Get("X-Hub-Signature"))
	return parsed, err
}

type bitbucketLink struct {
	Href string `json:"href"`
}

func parseBitbucketCloud(body []byte) (event, error) {
	type ref struct {
		Type string `json:"type"`
		Name string `json:"name"`
	}
	var payload struct {
		Repository struct {
			Links struct {
				HTML bitbucketLink `json:"html"`
			} `json:"links"`
		} `json:"repository"`
		Push struct {
			Changes [maxChanges]struct {
				New ref `json:"new"`
				Old ref `json:"old"`
			} `json:"changes"`
		} `json:"push"`
	}
	if json.Unmarshal(body, &payload) != nil {
		return event{}, errNotJSON
	}
	parsed := event{repositories: gitKeys(payload.Repository.Links.HTML.Href)}
	prefixes := map[string]string{"branch": branchPrefix, "tag": tagPrefix, "annotated_tag": tagPrefix}
	for _, change := range payload.Push.Changes {
		changed := cmp.Or(change.New, change.Old) // A deleted ref has no new state.
		if changed.Name != "" {
			parsed.refs = append(parsed.refs, prefixes[changed.Type]+changed.Name)
		}
	}
	return parsed, nil
}

func parseBitbucketDataCenter(body []byte) (event, error) {
	var payload struct {
		Repository struct {
			Slug    string `json:"slug"`
			Project struct {
				Key string `json:"key"`
			} `json:"project"`
			Links struct {
				Clone [maxLinks]bitbucketLink `json:"clone"`
			} `json:"links"`
		} `json:"repository"`
		Changes [maxChanges]struct {
			Ref struct {
				ID string `json:"id"`
			} `json:"ref"`
		} `json:"changes"`
	}
	if json.Unmarshal(body, &payload) != nil {
		return event{}, errNotJSON
	}
	// Some versions send no links. These are the paths for SSH and for HTTP.
	path := payload.Repository.Project.Key + "/" + payload.Repository.Slug
	addresses := []string{"ssh://server/" + path, "https://server/scm/" + path}
	for _, link := range payload.Repository.Links.Clone {
		addresses = append(addresses, link.Href)
	}
	var refs []string
	for _, change := range payload.Changes {
		refs = append(refs, change.Ref.ID)
	}
	return event{repositories: gitKeys(addresses...), refs: nonEmpty(refs...)}, nil
}

func parseGeneric(header http.Header, body []byte) (event, error) {
	var payload struct {
		URL string `json:"url"`
		Ref string `json:"ref"`
	}
	if json.Unmarshal(body, &payload) != nil || payload.URL == "" {
		return event{}, errors.New(`the request is from no known Git server, and its body is not {"url": "..."}`)
	}
	return event{
		repositories: append(gitKeys(payload.URL), addressKey(payload.URL)),
		refs:         nonEmpty(payload.Ref),
		isFrom:       signed(body, header.Get("X-Signature")),
	}, nil
}

func nonEmpty(values ...string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}
