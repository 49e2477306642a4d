package receiver

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/tplsync/tplsync/internal/source/transport"
)

// The mocks enforce what each service documents. They are read only after Send has returned.

const accessToken = "hunter2"

// direct reaches the mocks without a proxy.
var direct = transport.Network{
	Check:    func(netip.Addr) error { return nil },
	ProxyFor: func(*url.URL) (*url.URL, error) { return nil, nil },
}

// serve returns the Secret of a receiver at path, with a private CA.
func serve(t *testing.T, path, pattern string, handle http.HandlerFunc) transport.Credentials {
	t.Helper()
	mux := http.NewServeMux()
	mux.Handle(pattern, handle)
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	return transport.Credentials{
		"address": []byte(server.URL + path + "\n"),
		"token":   []byte(accessToken + "\n"),
		"ca.crt":  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}
}

func decode[T any](r *http.Request, into *T) bool {
	body, err := io.ReadAll(r.Body)
	return err == nil && r.Header.Get("Content-Type") == "application/json" && json.Unmarshal(body, into) == nil
}

// slackMock follows "Sending messages using incoming webhooks" and "Formatting message text".
type slackMock struct {
	shown string
	// active has the mentions, links and formatting that Slack would act on.
	active []string
}

func (m *slackMock) handle(w http.ResponseWriter, r *http.Request) {
	message := struct {
		Text      string `json:"text"`
		Markup    bool   `json:"mrkdwn"`
		LinkNames bool   `json:"link_names"`
	}{Markup: true}
	if !decode(r, &message) || message.Text == "" {
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	special := `<[^>]*>`
	if message.Markup {
		special += "|[*_~`]"
	}
	if message.LinkNames {
		special += `|[@#]\w+`
	}
	m.active = regexp.MustCompile(special).FindAllString(message.Text, -1)
	m.shown = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace(message.Text)
	_, _ = io.WriteString(w, "ok")
}

// alertmanagerMock follows "Alerts API": labels identify an alert, and it fires until its endsAt.
type alertmanagerMock map[string]postedAlert

type postedAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

func (m alertmanagerMock) handle(w http.ResponseWriter, r *http.Request) {
	var alerts []postedAlert
	isInvalid := func(a postedAlert) bool { return a.Labels["alertname"] == "" || a.EndsAt.Before(a.StartsAt) }
	if !decode(r, &alerts) || slices.ContainsFunc(alerts, isInvalid) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	for _, posted := range alerts {
		identity, _ := json.Marshal(posted.Labels)
		m[string(identity)] = posted
	}
}

// firing returns the labels of the alerts that fire after a while.
func (m alertmanagerMock) firing(after time.Duration) (labels []string) {
	for identity, posted := range m {
		if posted.EndsAt.After(time.Now().Add(after)) {
			labels = append(labels, identity)
		}
	}
	slices.Sort(labels)
	return labels
}

// statusMock follows GitHub's "Create a commit status" or GitLab's "Set commit pipeline status".
type statusMock struct {
	states []string
	got    []string
}

func (m *statusMock) handle(w http.ResponseWriter, r *http.Request) {
	var posted struct{ State, Context, Description string }
	isLong := func(r rune) bool { return utf8.RuneLen(r) == 4 }
	switch {
	case r.Header.Get("Authorization") != "Bearer "+accessToken:
		w.WriteHeader(http.StatusUnauthorized)
	case !decode(r, &posted) || !slices.Contains(m.states, posted.State):
		w.WriteHeader(http.StatusBadRequest)
	case utf8.RuneCountInString(posted.Description) > 140 || strings.ContainsFunc(posted.Description, isLong):
		w.WriteHeader(http.StatusUnprocessableEntity)
	default:
		m.got = append(m.got, strings.Join([]string{r.PathValue("repository"), r.PathValue("sha"), posted.Context, posted.State}, " "))
		w.WriteHeader(http.StatusCreated)
	}
}
