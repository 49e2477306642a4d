package source

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"oras.land/oras-go/v2/registry/remote/auth"
)

// credentials is a Secret's data. Its keys are those that Flux reads.
type credentials map[string][]byte

// text drops the line ending that `kubectl create secret --from-file` keeps.
func (c credentials) text(key string) string { return strings.TrimRight(string(c[key]), "\r\n") }

func (c credentials) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authority := cmp.Or(c.text("ca.crt"), c.text("caFile")); authority != "" {
		roots, err := x509.SystemCertPool() // A copy, so that one tenant's CA is not another's.
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM([]byte(authority)) {
			return nil, errorf(Unauthorized, "the Secret's ca.crt holds no PEM certificate")
		}
		config.RootCAs = roots
	}
	if len(c["tls.crt"])+len(c["tls.key"]) > 0 {
		certificate, err := tls.X509KeyPair(c["tls.crt"], c["tls.key"])
		if err != nil {
			return nil, errorf(Unauthorized, "the Secret's tls.crt and tls.key are not a PEM certificate and its key")
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

// login returns the Secret's token, or its user name and password.
func (c credentials) login() (auth.Credential, error) {
	login := auth.Credential{Username: c.text("username"), Password: c.text("password"), AccessToken: c.text("bearerToken")}
	switch {
	case strings.ContainsFunc(login.AccessToken, unicode.IsControl):
		return auth.EmptyCredential, errorf(Unauthorized, "the Secret's bearerToken holds a control character")
	case login.AccessToken != "" && login.Password != "":
		return auth.EmptyCredential, errorf(Unauthorized, "the Secret has both bearerToken and password; keep one")
	case login.AccessToken == "" && (login.Username == "") != (login.Password == ""):
		return auth.EmptyCredential, errorf(Unauthorized, "the Secret needs both username and password")
	}
	return login, nil
}

// authorization returns the value of the HTTP header, or "".
func (c credentials) authorization() (string, error) {
	login, err := c.login()
	switch {
	case login.AccessToken != "":
		return "Bearer " + login.AccessToken, nil
	case login.Password != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(login.Username+":"+login.Password)), nil
	}
	return "", err
}

// registryLogin returns the login for a repository of the registry at host.
// Credential helpers that a Docker configuration names are never run.
func (c credentials) registryLogin(host, repository string) (auth.Credential, error) {
	data, found := c[".dockerconfigjson"]
	if !found {
		return c.login()
	}
	var config struct {
		Auths map[string]struct{ Username, Password, Auth, IdentityToken, RegistryToken string }
	}
	if json.Unmarshal(data, &config) != nil {
		return auth.EmptyCredential, errorf(Unauthorized, "the Secret's .dockerconfigjson is not a Docker configuration")
	}
	var best, bestScope string
	for _, name := range slices.Sorted(maps.Keys(config.Auths)) {
		if scope := registryScope(name); strings.HasPrefix(registryScope(host)+repository+"/", scope) && len(scope) > len(bestScope) {
			best, bestScope = name, scope
		}
	}
	if bestScope == "" {
		return auth.EmptyCredential, errorf(Unauthorized, "the Secret's .dockerconfigjson has no entry for %s", host)
	}
	entry := config.Auths[best]
	if entry.Auth != "" {
		pair, err := base64.StdEncoding.DecodeString(entry.Auth)
		if err != nil {
			return auth.EmptyCredential, errorf(Unauthorized, "the Secret's .dockerconfigjson has an auth for %s that is not base64", host)
		}
		entry.Username, entry.Password, _ = strings.Cut(string(pair), ":")
	}
	return auth.Credential{Username: entry.Username, Password: entry.Password, RefreshToken: entry.IdentityToken, AccessToken: entry.RegistryToken}, nil
}

// registryScope turns the many spellings of a Docker configuration's keys into
// "host/" or "host/path/".
func registryScope(name string) string {
	if _, rest, found := strings.Cut(name, "://"); found {
		name = rest
	}
	host, path, _ := strings.Cut(strings.TrimSuffix(name, "/"), "/")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = "docker.io"
	}
	if path == "" || path == "v1" || path == "v2" {
		return host + "/"
	}
	return host + "/" + path + "/"
}
