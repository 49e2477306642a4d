// Package timeline decides how the history in a Subscription's status goes on: which entries it
// has, how the newest has ended, and when a rollback begins and ends. It is pure. Each function
// changes only the status that it is given, and may be repeated with the same facts.
//
// The status is the only state. A rollback is written there before it is carried out, so a
// manager that is killed at any point goes on from what it reads.
package timeline

import (
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
)

// Finding is what an attempt has found out by comparing its objects with the history.
type Finding struct {
	// After is the number of the newest entry at that time. The finding is void if there is a newer one.
	After int64
	// Inputs is the new status.comparedInputs, if it is set.
	Inputs string
	// Entry is set if the objects have changed, and the target has been given them.
	Entry *v1alpha1.HistoryEntry
	// DuringRollback makes the finding void once no rollback is in force. Its inputs have not been applied.
	DuringRollback bool
	// EndsRollback is set if the source no longer gives the objects that were rolled back.
	EndsRollback bool
	// RollbackChanges is set if the target has been given the objects of a rollback.
	RollbackChanges *v1alpha1.Changes
}

// NewestNumber returns the number of the newest entry, or 0.
func NewestNumber(status v1alpha1.SubscriptionStatus) int64 {
	if newest := history.Newest(status); newest != nil {
		return newest.Number
	}
	return 0
}

// Accept puts a finding into the status.
func Accept(status *v1alpha1.SubscriptionStatus, finding Finding) {
	if finding.After != NewestNumber(*status) || finding.DuringRollback && status.Rollback == nil {
		return
	}
	if finding.Inputs != "" {
		status.ComparedInputs = finding.Inputs
	}
	if finding.RollbackChanges != nil {
		history.Newest(*status).Changes = finding.RollbackChanges.DeepCopy()
	}
	if finding.EndsRollback {
		endRollback(status)
	}
	if finding.Entry != nil {
		add(status, *finding.Entry.DeepCopy())
	}
}

func add(status *v1alpha1.SubscriptionStatus, entry v1alpha1.HistoryEntry) {
	if newest := history.Newest(*status); newest != nil && newest.Outcome == v1alpha1.OutcomeProgressing {
		newest.Outcome = v1alpha1.OutcomeSuperseded
		newest.ProgressingSince = nil
	}
	status.History = slices.Insert(status.History, 0, entry)
}

// Limit returns how many entries a Subscription keeps.
func Limit(spec v1alpha1.SubscriptionSpec) int {
	if spec.HistoryLimit == nil {
		return v1alpha1.DefaultHistoryLimit
	}
	return int(*spec.HistoryLimit)
}

// Trim drops the oldest entries beyond the limit. As far as the limit allows, it keeps the entry
// that a rollback compares with, and the last healthy one, however many failures have followed.
func Trim(status *v1alpha1.SubscriptionStatus, limit int) {
	if limit == 0 {
		status.History = nil
		endRollback(status)
		return
	}
	byNeed := []int64{NewestNumber(*status)}
	if status.Rollback != nil {
		byNeed = append(byNeed, status.Rollback.From)
	}
	if healthy := lastHealthy(*status); healthy != nil {
		byNeed = append(byNeed, healthy.Number)
	}
	for _, entry := range status.History {
		byNeed = append(byNeed, entry.Number)
	}

	kept := map[int64]bool{}
	for _, number := range byNeed {
		if len(kept) < limit && history.Find(*status, number) != nil {
			kept[number] = true
		}
	}
	status.History = slices.DeleteFunc(status.History, func(entry v1alpha1.HistoryEntry) bool { return !kept[entry.Number] })
}

// lastHealthy returns the newest entry that became healthy and can be restored, or nil.
func lastHealthy(status v1alpha1.SubscriptionStatus) *v1alpha1.HistoryEntry {
	for i, entry := range status.History {
		if entry.Outcome == v1alpha1.OutcomeHealthy && entry.Content != nil {
			return &status.History[i]
		}
	}
	return nil
}
