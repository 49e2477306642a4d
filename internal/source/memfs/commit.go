package memfs

import (
	"strings"
	"unicode"
)

// The most characters that a Commit keeps of each text.
const (
	maxSubject = 120
	maxAuthor  = 60
)

// Commit describes the commit that a revision's files are from.
type Commit struct {
	// Subject is the first line of the commit's message.
	Subject string
	// Author is the author's name, without the address.
	Author string
}

// SetCommit notes which commit the files are from. Anyone who can push chooses the
// texts, so it keeps only one short line of each, without invisible characters.
func (f *FS) SetCommit(message, author string) {
	f.commit = Commit{Subject: firstLine(message, maxSubject), Author: firstLine(author, maxAuthor)}
}

// Commit returns what SetCommit has noted, or the zero value.
func (f *FS) Commit() Commit { return f.commit }

// firstLine returns at most limit characters. It copies them, so that a long text is not kept in memory.
func firstLine(text string, limit int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	var kept []rune
	for _, r := range strings.TrimSpace(line) {
		if len(kept) == limit {
			kept[limit-1] = '…'
			break
		}
		if !unicode.IsGraphic(r) {
			r = ' '
		}
		kept = append(kept, r)
	}
	return strings.TrimSpace(string(kept))
}
