package memfs

import (
	"strings"
	"testing"
)

func TestACommitsTextIsOneShortLine(t *testing.T) {
	for message, want := range map[string]string{
		"":                                "",
		"\nRaise the limit\r\n\nBecause.": "Raise the limit",
		"red\x1b[31m\u202etext\x00":       "red [31m text",
		"Latin-1: \xe9":                   "Latin-1: \ufffd",
		strings.Repeat("é", maxSubject):   strings.Repeat("é", maxSubject),
		strings.Repeat("é", 1<<20):        strings.Repeat("é", maxSubject-1) + "…",
	} {
		files := New(Limits{})
		files.SetCommit(message, "Ada")
		if got := files.Commit(); got != (Commit{Subject: want, Author: "Ada"}) {
			t.Errorf("%.40q: got %q, want %q", message, got, want)
		}
	}
}
