package webhook

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// event is what a request claims. Only isFrom shows whether to believe it.
type event struct {
	// repositories are the keys, in repositoryIndex, of the repository that the event is about.
	repositories []string
	// refs are the branches and tags that were pushed. If there is none, any may have been.
	refs []string
	// isPing is set if the server only tests the connection and the token.
	isPing bool
	// isFrom reports whether the sender knows a token.
	isFrom func(token string) bool
}

// errNoPush is for the other events that a server may be set up to send.
var errNoPush = errors.New("only push events are used")

// parse tells the servers apart by their headers. Gitea comes first, because it also sends GitHub's.
func parse(header http.Header, body []byte) (event, error) {
	switch {
	case header.Get("X-Gitea-Event") != "":
		return parseGitea(header, body)
	case header.Get("X-GitHub-Event") != "":
		return parseGitHub(header, body)
	case header.Get("X-Gitlab-Event") != "":
		return parseGitLab(header, body)
	case header.Get("X-Event-Key") != "":
		return parseBitbucket(header, body)
	default:
		return parseGeneric(header, body)
	}
}

// signed returns the check of a signature: the HMAC-SHA256 of content in hexadecimal, perhaps after "sha256=".
func signed(content []byte, signature string) func(token string) bool {
	claimed, err := hex.DecodeString(strings.TrimPrefix(signature, "sha256="))
	return func(token string) bool {
		mac := hmac.New(sha256.New, []byte(token))
		mac.Write(content)
		return err == nil && hmac.Equal(mac.Sum(nil), claimed)
	}
}

// presented returns the check of a token that the sender has sent as it is.
func presented(claimed string) func(token string) bool {
	// Digests have one length, so the time of the comparison does not reveal the token's.
	claimedDigest := sha256.Sum256([]byte(claimed))
	return func(token string) bool {
		digest := sha256.Sum256([]byte(token))
		return hmac.Equal(digest[:], claimedDigest[:])
	}
}

// unwrapForm returns the JSON of a body that is either JSON or a form with the field "payload".
func unwrapForm(body []byte) []byte {
	if !bytes.HasPrefix(body, []byte("payload=")) {
		return body
	}
	form, _ := url.ParseQuery(string(body)) // A damaged form gives no valid JSON.
	return []byte(form.Get("payload"))
}
