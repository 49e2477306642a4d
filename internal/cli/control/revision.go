package control

import (
	"errors"
	"fmt"
	"strings"
)

// minHashDigits is the shortest hash that names a revision. It is Git's default.
const minHashDigits = 7

// RevisionRef names a revision as a user types it: in full, or by the start of its
// hash, with or without what precedes the hash. A branch's name alone names no revision.
type RevisionRef string

// ParseRevisionRef refuses what is sure to match nothing.
func ParseRevisionRef(text string) (RevisionRef, error) {
	if text == "" {
		return "", errors.New("the revision is empty")
	}
	if isHex(text) && len(text) < minHashDigits {
		return "", fmt.Errorf("%q is too short: give at least %d digits of the commit", text, minHashDigits)
	}
	return RevisionRef(text), nil
}

// Matches reports whether the reference names a revision, such as "main@sha1:3f2a9c1…".
func (r RevisionRef) Matches(revision string) bool {
	if string(r) == revision {
		return revision != ""
	}
	typedName, typedHash := splitHash(string(r))
	name, hash := splitHash(revision)
	if len(typedHash) < minHashDigits || !strings.HasPrefix(hash, strings.ToLower(typedHash)) {
		return false
	}
	return typedName == "" || typedName == name || strings.HasSuffix(name, "@"+typedName)
}

// splitHash splits "main@sha1:3f2a" into "main@sha1:" and "3f2a". The hash is empty if there is none.
func splitHash(revision string) (name, hash string) {
	start := strings.LastIndexAny(revision, ":@") + 1
	if !isHex(revision[start:]) {
		return revision, ""
	}
	return revision[:start], revision[start:]
}

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdefABCDEF") == "" }
