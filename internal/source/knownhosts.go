package source

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

var errHostKey = errorf(Unauthorized, "the server's host key is not the one in the Secret's known_hosts")

// hostKeys are the keys that one host may present.
type hostKeys []ssh.PublicKey

// knownKeys finds a host's keys in known_hosts data. The knownhosts package
// reads only files, and a tenant's data does not go to the disk.
func knownKeys(knownHosts []byte, address string) (hostKeys, error) {
	host := knownhosts.Normalize(address)
	var keys, revoked hostKeys
	for line := range bytes.Lines(knownHosts) {
		marker, patterns, key, _, _, err := ssh.ParseKnownHosts(line)
		switch {
		case err != nil: // A comment, or a line that OpenSSH would skip too.
		case marker == "revoked":
			revoked = append(revoked, key)
		case marker == "" && matchesHost(patterns, host):
			keys = append(keys, key)
		}
	}
	if keys = slices.DeleteFunc(keys, revoked.has); len(keys) == 0 {
		return nil, errorf(Unauthorized, "the Secret's known_hosts has no key for %s", host)
	}
	return keys, nil
}

func matchesHost(patterns []string, host string) bool {
	var matched bool
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchesPattern(pattern, strings.ToLower(host)) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func matchesPattern(pattern, host string) bool {
	if hashed, found := strings.CutPrefix(pattern, "|1|"); found {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(host))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	// Brackets set off a port here, and are no character class.
	matched, _ := path.Match(strings.NewReplacer("[", `\[`, "]", `\]`).Replace(strings.ToLower(pattern)), host)
	return matched
}

func (k hostKeys) has(key ssh.PublicKey) bool {
	return slices.ContainsFunc(k, func(known ssh.PublicKey) bool { return bytes.Equal(known.Marshal(), key.Marshal()) })
}

func (k hostKeys) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	if !k.has(key) {
		return errHostKey
	}
	return nil
}

// algorithms keeps a server that has several keys from offering one that is not known.
func (k hostKeys) algorithms() []string {
	var names []string
	for _, key := range k {
		if key.Type() == ssh.KeyAlgoRSA {
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			names = append(names, key.Type())
		}
	}
	return names
}
