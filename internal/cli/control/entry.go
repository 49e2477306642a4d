package control

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/status/summary"
)

var errNoHistory = errors.New("it has no history: nothing has been applied yet, or historyLimit is 0")

// EntryRef names an entry of a history, by its number or else by its revision. The zero value names none.
type EntryRef struct {
	Number   int64
	Revision RevisionRef
}

// ParseEntryRef reads "3", "#3" or a revision. Digits that are as many as a short hash has are a revision.
func ParseEntryRef(text string) (EntryRef, error) {
	number, err := strconv.ParseInt(strings.TrimPrefix(text, "#"), 10, 64)
	if err != nil || len(text) >= minHashDigits && isHex(text) {
		revision, err := ParseRevisionRef(text)
		return EntryRef{Revision: revision}, err
	}
	if number < 1 {
		return EntryRef{}, errors.New("the entries are numbered from 1")
	}
	return EntryRef{Number: number}, nil
}

// IsZero reports whether the reference names no entry.
func (r EntryRef) IsZero() bool { return r == EntryRef{} }

// Find returns the entry that the reference names. A revision names the entry that
// first applied it, and not a rollback to that. Several such entries are an error.
func (r EntryRef) Find(status v1alpha1.SubscriptionStatus) (v1alpha1.HistoryEntry, error) {
	entries := status.History
	if len(entries) == 0 {
		return v1alpha1.HistoryEntry{}, errNoHistory
	}
	if r.Number != 0 {
		entry := history.Find(status, r.Number)
		if entry == nil {
			return v1alpha1.HistoryEntry{}, fmt.Errorf("its history has no entry #%d; it has %s", r.Number, listNumbers(entries))
		}
		return *entry, nil
	}

	matches := slices.DeleteFunc(slices.Clone(entries), func(e v1alpha1.HistoryEntry) bool { return !r.Revision.Matches(e.Revision) })
	originals := slices.DeleteFunc(slices.Clone(matches), func(e v1alpha1.HistoryEntry) bool { return e.RollbackTo != 0 })
	switch {
	case len(matches) == 0:
		return v1alpha1.HistoryEntry{}, fmt.Errorf("its history has no entry for the revision %s; a commit that changed no object has none", r.Revision)
	case len(originals) == 0:
		return matches[0], nil
	case len(originals) == 1:
		return originals[0], nil
	default:
		return v1alpha1.HistoryEntry{}, fmt.Errorf("%s matches the entries %s; name one by its number", r.Revision, listNumbers(originals))
	}
}

func listNumbers(entries []v1alpha1.HistoryEntry) string {
	numbers := make([]string, len(entries))
	for i, entry := range entries {
		numbers[i] = fmt.Sprintf("#%d", entry.Number)
	}
	return strings.Join(numbers, ", ")
}

// DescribeEntry reads `#3 main@sha1:3f2a9c1d04be "Raise the limit"`.
func DescribeEntry(entry v1alpha1.HistoryEntry) string {
	return fmt.Sprintf("#%d %s", entry.Number, describeRevision(entry.Revision, entry.Subject))
}

func describeRevision(revision, subject string) string {
	if subject == "" {
		return summary.ShortRevision(revision)
	}
	return fmt.Sprintf("%s %q", summary.ShortRevision(revision), subject)
}
