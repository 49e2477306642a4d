package source

import (
	"net/url"
	"strings"
)

// Ref is a repository and one ref in it, in a form that does not depend on how a
// spec spells them. The zero value matches nothing.
type Ref struct {
	// Repository comes from RepositoryName.
	Repository string
	// Kind is the way in which the revision is chosen, such as "branch" or "semver".
	Kind string
	// Name is empty for a default branch whose name is not known yet.
	Name string
}

// Matches reports whether two Refs may be the same. A name that is not known yet matches any.
func (r Ref) Matches(other Ref) bool {
	if r.Repository == "" || r.Repository != other.Repository || r.Kind != other.Kind {
		return false
	}
	return r.Name == other.Name || r.Name == "" || other.Name == ""
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "oci": "443", "ssh": "22"}

// RepositoryName reduces an address to the type of source, its host and its path. Git
// hosts serve a repository over every protocol, in any letter case, and with or without ".git".
func RepositoryName(sourceType, address string) string {
	if !strings.Contains(address, "://") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	parsed, err := url.Parse(address)
	if err != nil {
		return sourceType + " " + address
	}
	host := parsed.Host
	if parsed.Port() == defaultPorts[parsed.Scheme] {
		host = parsed.Hostname()
	}
	path := strings.TrimSuffix(strings.Trim(parsed.Path, "/"), ".git")
	return sourceType + " " + strings.ToLower(host+"/"+path)
}

// RepositoryPath returns the path in a Git repository's RepositoryName, such as "owner/name".
func RepositoryPath(address string) string {
	_, path, _ := strings.Cut(RepositoryName("git", address), "/")
	return path
}
