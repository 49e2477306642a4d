package timeline

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
	"github.com/tplsync/tplsync/internal/status"
)

// Request returns the value of the annotation for a rollback if it is due to be answered, or "".
// A suspended Subscription applies nothing, so its request waits.
func Request(sub *v1alpha1.Subscription) string {
	request := status.Clip(sub.Annotations[v1alpha1.AnnotationRollbackTo])
	if request == sub.Status.LastRollbackRequest || sub.Spec.Suspend || sub.DeletionTimestamp != nil {
		return ""
	}
	return request
}

// Answer begins or ends a rollback, as a request asks. An error says why it has done neither.
// The request counts as answered in any case.
func Answer(s *v1alpha1.SubscriptionStatus, request string, now time.Time) error {
	s.LastRollbackRequest = request
	wanted, _, _ := strings.Cut(request, "/")
	if wanted == v1alpha1.RollbackToSource {
		endRollback(s)
		return nil
	}
	number, err := strconv.ParseInt(wanted, 10, 64)
	if err != nil {
		return fmt.Errorf("%s is %q, which is neither the number of a history entry nor %q", v1alpha1.AnnotationRollbackTo, wanted, v1alpha1.RollbackToSource)
	}
	entry := history.Find(*s, number)
	switch {
	case entry == nil:
		return fmt.Errorf("cannot roll back to entry %d: the history has no such entry", number)
	case entry.Content == nil:
		return fmt.Errorf("cannot roll back to entry %d: its objects were not stored", number)
	}
	beginRollback(s, *entry, now)
	return nil
}

// RollBackIfFailed returns to the last healthy entry if the newest has failed and the spec asks
// for that. A rollback that fails is not rolled back in turn.
func RollBackIfFailed(s *v1alpha1.SubscriptionStatus, spec v1alpha1.SubscriptionSpec, now time.Time) {
	newest := history.Newest(*s)
	if spec.OnFailure != v1alpha1.OnFailureRollback || spec.Suspend || newest == nil {
		return
	}
	healthy := lastHealthy(*s)
	if newest.Outcome != v1alpha1.OutcomeFailed || newest.RollbackTo != 0 || healthy == nil {
		return
	}
	beginRollback(s, *healthy, now)
	s.Rollback.Automatic = true
}

// RetryIfAsked ends an automatic rollback if someone has asked for a sync, and reports whether it has.
func RetryIfAsked(s *v1alpha1.SubscriptionStatus, sub *v1alpha1.Subscription) bool {
	request := status.Clip(sub.Annotations[v1alpha1.AnnotationSyncNow])
	isAsked := request != "" && request != s.LastSyncRequest && !sub.Spec.Suspend
	if !isAsked || s.Rollback == nil || !s.Rollback.Automatic {
		return false
	}
	endRollback(s)
	return true
}

func beginRollback(s *v1alpha1.SubscriptionStatus, to v1alpha1.HistoryEntry, now time.Time) {
	newest := NewestNumber(*s)
	rollback := &v1alpha1.RollbackStatus{From: newest, To: to.Number}
	if s.Rollback != nil {
		rollback.From = s.Rollback.From // That is still what the source gives.
	}
	s.Rollback = rollback
	s.ComparedInputs = ""
	s.PendingApproval = nil
	add(s, v1alpha1.HistoryEntry{
		Number:     newest + 1,
		Revision:   to.Revision,
		Time:       metav1.NewTime(now).Rfc3339Copy(),
		Subject:    to.Subject,
		Author:     to.Author,
		RollbackTo: to.Number,
		Outcome:    v1alpha1.OutcomeProgressing,
		Content:    to.Content.DeepCopy(),
	})
}

func endRollback(s *v1alpha1.SubscriptionStatus) {
	s.Rollback = nil
	s.ComparedInputs = ""
}

// RollbackEntry returns the number of the entry of the rollback that is in force, or 0.
func RollbackEntry(s v1alpha1.SubscriptionStatus) int64 {
	if s.Rollback == nil {
		return 0
	}
	return NewestNumber(s)
}
