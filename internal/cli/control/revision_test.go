package control

import (
	"strings"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

func TestWhatNamesARevision(t *testing.T) {
	const commit = "main@sha1:3f2a9c1d04be5566778899aabbccddeeff001122"
	for _, test := range []struct {
		ref      RevisionRef
		revision string
		want     bool
	}{
		{commit, commit, true},
		{"3f2a9c1", commit, true},
		{"3F2A9C1D", commit, true},
		{"sha1:3f2a9c1", commit, true},
		{"main@sha1:3f2a9c1d04be", commit, true},
		{"3f2a9c1", strings.TrimPrefix(commit, "main@"), true},
		{"0123456", "inline@0123456789abcdef", true},
		{"1.2.3", "1.2.3", true},

		{"main", commit, false},
		{"main@sha1:", commit, false},
		{"main@sha1:3f2", commit, false},
		{"dev@sha1:3f2a9c1", commit, false},
		{"3f2a9c2", commit, false},
		{"f2a9c1d", commit, false},
		{"deadbeef", "deadbeef@sha1:3f2a9c1d", false},
		{"1.2.3", "1.2.30", false},
		{"", "", false},
	} {
		if got := test.ref.Matches(test.revision); got != test.want {
			t.Errorf("%q matches %q: got %t", test.ref, test.revision, got)
		}
	}
}

func TestWhatNamesAnEntry(t *testing.T) {
	status := v1alpha1.SubscriptionStatus{History: []v1alpha1.HistoryEntry{
		{Number: 7, Revision: "main@sha1:bbbbbbbb"},
		{Number: 6, Revision: "main@sha1:12345678", RollbackTo: 4},
		{Number: 5, Revision: "main@sha1:bbbbbbbb"},
		{Number: 4, Revision: "main@sha1:12345678"},
		{Number: 3, Revision: "main@sha1:cccccccc", RollbackTo: 1},
	}}
	for text, want := range map[string]string{
		"5":       "#5 ",
		"#5":      "#5 ",
		"1234567": "#4 ",
		"ccccccc": "#3 ",
		"bbbbbbb": "matches the entries #7, #5",
		"ddddddd": "no entry for the revision",
		"2":       "no entry #2; it has #7, #6, #5, #4, #3",
		"bbb":     "too short",
		"0":       "numbered from 1",
		"-1":      "numbered from 1",
		"":        "empty",
	} {
		var entry v1alpha1.HistoryEntry
		ref, err := ParseEntryRef(text)
		if err == nil {
			entry, err = ref.Find(status)
		}
		got := DescribeEntry(entry)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
