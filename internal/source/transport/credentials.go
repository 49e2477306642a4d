package transport

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"strings"
	"unicode"

	"github.com/tplsync/tplsync/internal/source/sourceerr"
)

// Credentials is a Secret's data. Its keys are those that Flux reads.
type Credentials map[string][]byte

// Text returns a value without the line ending that `kubectl create secret --from-file` keeps.
func (c Credentials) Text(key string) string { return strings.TrimRight(string(c[key]), "\r\n") }

// AuthorityOnly returns the certificate authority, and nothing that is secret.
func (c Credentials) AuthorityOnly() Credentials {
	return Credentials{"ca.crt": c["ca.crt"], "caFile": c["caFile"]}
}

// TLSConfig returns a configuration with the Secret's certificate authority and client certificate.
func (c Credentials) TLSConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority := cmp.Or(c.Text("ca.crt"), c.Text("caFile")); authority != "" {
		roots, err := x509.SystemCertPool() // A copy, so that one tenant's CA is not another's.
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(authority)) {
			return nil, sourceerr.Unauthorizedf("the Secret's ca.crt holds no PEM certificate")
		}
		config.RootCAs = roots
	}
	if len(c["tls.crt"])+len(c["tls.key"]) > 0 {
		certificate, err := tls.X509KeyPair(c["tls.crt"], c["tls.key"])
		if err != nil {
			return nil, sourceerr.Unauthorizedf("the Secret's tls.crt and tls.key are not a PEM certificate and its key")
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// Login is a token, or a user name and a password, or empty.
type Login struct {
	Username string
	Password string
	Token    string
}

// Login returns the Secret's login.
func (c Credentials) Login() (Login, error) {
	login := Login{Username: c.Text("username"), Password: c.Text("password"), Token: c.Text("bearerToken")}
	isIncomplete := (login.Username == "") != (login.Password == "")
	switch {
	case strings.ContainsFunc(login.Token, unicode.IsControl):
		return Login{}, sourceerr.Unauthorizedf("the Secret's bearerToken holds a control character")
	case login.Token != "" && login.Password != "":
		return Login{}, sourceerr.Unauthorizedf("the Secret has both bearerToken and password; keep one")
	case login.Token == "" && isIncomplete:
		return Login{}, sourceerr.Unauthorizedf("the Secret needs both username and password")
	}
	return login, nil
}

// Authorize adds the login, if there is one, to a request.
func (l Login) Authorize(request *http.Request) {
	if value := l.authorization(); value != "" {
		request.Header.Set("Authorization", value)
	}
}

// authorization returns the value of the HTTP header, or "".
func (l Login) authorization() string {
	switch {
	case l.Token != "":
		return "Bearer " + l.Token
	case l.Password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(l.Username+":"+l.Password))
	default:
		return ""
	}
}
