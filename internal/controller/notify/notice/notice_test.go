package notice_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/controller/notify/notice"
	"github.com/tplsync/tplsync/internal/status"
)

var (
	ready        = status.NotReady{}
	progressing  = status.Progressing(v1alpha1.ReasonProgressing, "")
	unreachable  = status.Progressing(v1alpha1.ReasonSourceUnreachable, "down")
	overloaded   = status.Progressing(v1alpha1.ReasonApplyFailed, "timeout")
	windowClosed = status.Progressing(v1alpha1.ReasonWindowClosed, "")
	unauthorized = status.Stalled(v1alpha1.ReasonAuthenticationFailed, "401")
	unrendered   = status.Stalled(v1alpha1.ReasonRenderFailed, "bad YAML")
	unhealthy    = status.Stalled(v1alpha1.ReasonUnhealthy, "it crashes")
	rolledBack   = status.Stalled(v1alpha1.ReasonRolledBack, "")
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// story edits a Subscription's next status, and writes it as the manager does. Its commits are named by a letter.
type story struct {
	t    fataler
	sub  v1alpha1.Subscription
	next v1alpha1.SubscriptionStatus
	now  time.Time
	due  time.Time
	// attempt is what has kept the source from being rendered during a rollback.
	attempt status.NotReady
}

func newStory(t fataler) *story {
	s := &story{t: t, now: time.Unix(1e9, 0)}
	s.sub.Spec.Notify = []v1alpha1.Receiver{{Type: v1alpha1.ReceiverGitHub}}
	return s
}

// healthyStory begins with the commit a, applied and healthy.
func healthyStory(t fataler) *story {
	s := newStory(t)
	s.change("a").apply().end(v1alpha1.OutcomeHealthy).write(ready, "Applied a", "a succeeded")
	return s
}

func (s *story) see(commit string) *story {
	s.next.AttemptedRevision = "main@sha1:" + commit
	return s
}

func (s *story) add(entry v1alpha1.HistoryEntry) *story {
	entry.Number = 1
	if len(s.next.History) > 0 {
		entry.Number = s.next.History[0].Number + 1
	}
	entry.Time = metav1.NewTime(s.now)
	entry.Outcome = v1alpha1.OutcomeProgressing
	s.next.History = slices.Insert(s.next.History, 0, entry)
	return s
}

func (s *story) change(commit string) *story {
	return s.see(commit).add(v1alpha1.HistoryEntry{Revision: s.next.AttemptedRevision, Changes: &v1alpha1.Changes{Changed: 1}})
}

func (s *story) rollBack(commit string) *story {
	s.next.Rollback = &v1alpha1.RollbackStatus{}
	return s.add(v1alpha1.HistoryEntry{Revision: "main@sha1:" + commit, RollbackTo: 1})
}

func (s *story) apply() *story {
	s.next.History[0].AppliedTime = new(metav1.NewTime(s.now))
	s.next.AppliedRevision = s.next.History[0].Revision
	return s
}

func (s *story) end(outcome v1alpha1.Outcome) *story {
	s.next.History[0].Outcome = outcome
	if outcome == v1alpha1.OutcomeFailed {
		s.next.History[0].Reason = v1alpha1.ReasonProgressDeadlineExceeded
	}
	return s
}

func (s *story) wait(d time.Duration) *story {
	s.now = s.now.Add(d)
	return s
}

// tell writes the status, and returns the notices and then the commit statuses.
func (s *story) tell(cause status.NotReady) (told []string) {
	conditions := status.Conditions{List: &s.next.Conditions}
	conditions.TrueUnless(v1alpha1.ConditionReady, cause, "")
	conditions.PresentIf(v1alpha1.ConditionStalled, cause.Stalled, cause)
	s.next.Incident, s.due = notice.NextIncident(&s.sub, s.sub.Status, s.next, s.attempt, s.now)
	for _, n := range notice.Between(s.sub.Status, s.next, s.now) {
		line := fmt.Sprint(n.Kind, " ", n.Revision, " ", n.Reason, n.From)
		told = append(told, strings.TrimSpace(strings.ReplaceAll(line, "main@sha1:", "")))
	}
	states := map[notice.CommitState]string{notice.CommitPending: "pending", notice.CommitSucceeded: "succeeded", notice.CommitFailed: "failed"}
	for _, commit := range notice.CommitStatuses(s.sub.Spec.Notify[0], s.sub.Status, s.next) {
		told = append(told, commit.Hash+" "+states[commit.State])
	}
	s.sub.Status = *s.next.DeepCopy()
	return told
}

// write also checks that the same status again, as after a restart, tells nothing.
func (s *story) write(cause status.NotReady, want ...string) {
	s.t.Helper()
	if diff := cmp.Diff(want, s.tell(cause)); diff != "" {
		s.t.Fatalf("%s", diff)
	}
	if again := s.tell(cause); again != nil {
		s.t.Fatalf("told again: %v", again)
	}
}

func TestACommitSucceedsOnlyOnceItIsHealthy(t *testing.T) {
	s := healthyStory(t)
	s.change("b").write(progressing)
	s.apply().write(progressing, "Applied b")
	s.end(v1alpha1.OutcomeHealthy).write(ready, "b succeeded")
	s.see("c").write(ready) // It changes no object.
}

func TestWhatAnEarlierReleaseAppliedIsNoNews(t *testing.T) {
	s := newStory(t)
	s.see("a").add(v1alpha1.HistoryEntry{Revision: "main@sha1:a"}).apply().end(v1alpha1.OutcomeHealthy).write(ready)
}

func TestAnAutomaticRollbackMarksTheBadCommit(t *testing.T) {
	s := healthyStory(t)
	s.change("b").apply().write(progressing, "Applied b")
	s.end(v1alpha1.OutcomeFailed).rollBack("a").write(rolledBack, "Failed b ProgressDeadlineExceeded", "RolledBack a b", "b failed")
	s.apply().end(v1alpha1.OutcomeHealthy).write(rolledBack)
	s.next.Rollback = nil
	s.change("c").apply().end(v1alpha1.OutcomeHealthy).write(ready, "Applied c", "Recovered c ProgressDeadlineExceeded", "c succeeded")
}

func TestARollbackNeverMarksTheGoodCommit(t *testing.T) {
	t.Run("the spec was at fault", func(t *testing.T) {
		s := healthyStory(t)
		s.change("a").end(v1alpha1.OutcomeFailed).write(unhealthy, "Failed a ProgressDeadlineExceeded")
		s.rollBack("a").write(rolledBack, "RolledBack a a")
	})
	t.Run("the rollback fails, and is undone", func(t *testing.T) {
		s := healthyStory(t)
		s.change("b").apply().end(v1alpha1.OutcomeHealthy).write(ready, "Applied b", "b succeeded")
		s.rollBack("a").write(rolledBack, "RolledBack a b", "b failed")
		s.end(v1alpha1.OutcomeFailed).write(rolledBack, "Failed a ProgressDeadlineExceeded")
		s.rollBack("b").write(rolledBack, "RolledBack b a")
	})
}

func TestAFailedChangeIsToldOnce(t *testing.T) {
	s := healthyStory(t)
	s.sub.Spec.ProgressDeadline = &metav1.Duration{Duration: time.Hour}
	s.change("b").apply().write(unhealthy, "Applied b")
	s.wait(time.Hour).write(unhealthy)
	s.end(v1alpha1.OutcomeFailed).write(unhealthy, "Failed b ProgressDeadlineExceeded", "b failed")
	s.see("c").write(unhealthy) // It changes no object.
	s.change("d").end(v1alpha1.OutcomeFailed).write(unhealthy, "Failed d ProgressDeadlineExceeded", "d failed")
	s.apply().end(v1alpha1.OutcomeHealthy).write(ready, "Applied d", "Recovered d ProgressDeadlineExceeded", "d succeeded")
}

func TestEachCommitThatDoesNotRenderIsTold(t *testing.T) {
	s := healthyStory(t)
	s.see("b").write(unrendered, "Failed b RenderFailed", "b failed")
	s.see("c").write(unrendered, "Failed c RenderFailed", "c failed")
	s.see("d").next.AppliedRevision = "main@sha1:d"
	s.write(ready, "Recovered d RenderFailed")
}

func TestAFixThatDoesNotRenderIsToldDuringARollback(t *testing.T) {
	s := healthyStory(t)
	s.change("b").apply().end(v1alpha1.OutcomeHealthy).write(ready, "Applied b", "b succeeded")
	s.rollBack("a").apply().end(v1alpha1.OutcomeHealthy).tell(rolledBack)
	s.attempt = unrendered
	s.see("c").write(rolledBack, "Failed c RenderFailed", "c failed")
	s.write(rolledBack)
}

func TestWhatBreaksLaterIsNotTheCommitsFault(t *testing.T) {
	s := healthyStory(t)
	s.write(unhealthy, "Failed a Unhealthy")
	s.write(ready, "Recovered a Unhealthy", "a succeeded")
	s.see("b").write(unauthorized, "Failed b AuthenticationFailed")
	s.write(unrendered, "Failed b RenderFailed", "b failed")
}

func TestAFailureThatMayPassIsToldAfterTwoMinutes(t *testing.T) {
	s := healthyStory(t)
	s.write(unreachable)
	s.wait(time.Minute).write(ready)
	s.write(unreachable)
	s.wait(time.Minute).write(windowClosed)

	s.wait(time.Hour).write(unreachable)
	if want := s.now.Add(2 * time.Minute); !s.due.Equal(want) {
		t.Errorf("due at %s, want %s", s.due, want)
	}
	s.wait(time.Minute).write(progressing)
	s.wait(59 * time.Second).write(unreachable)
	s.wait(time.Second).write(unreachable, "Failed a SourceUnreachable")

	// A new change has a grace period of its own.
	s.wait(time.Hour).change("b").write(overloaded)
	s.wait(2*time.Minute).write(overloaded, "Failed b ApplyFailed", "b failed")
	s.end(v1alpha1.OutcomeFailed).write(unhealthy)
}

func TestAFlappingCauseIsToldOncePerRevision(t *testing.T) {
	causes := []status.NotReady{progressing, unreachable, overloaded, windowClosed, unauthorized, unrendered, unhealthy}
	rapid.Check(t, func(t *rapid.T) {
		s := healthyStory(t).see("b")
		var told []string
		for _, cause := range rapid.SliceOf(rapid.SampledFrom(causes)).Draw(t, "causes") {
			told = append(told, s.wait(time.Minute).tell(cause)...)
		}
		count := func(prefix string, reasons ...string) (n int) {
			for _, line := range told {
				if strings.HasPrefix(line, prefix) && slices.Contains(reasons, line[strings.LastIndex(line, " ")+1:]) {
					n++
				}
			}
			return n
		}
		counts := []int{
			count("Failed", unreachable.Reason, unauthorized.Reason),
			count("Failed a", overloaded.Reason, unhealthy.Reason),
			count("Failed b", unrendered.Reason),
		}
		if slices.Max(counts) > 1 {
			t.Fatalf("told %q", told)
		}
		hasRecovered := len(s.tell(ready)) > 0
		if hasRecovered != (len(told) > 0) {
			t.Fatalf("after %q, a recovery is told: %t", told, hasRecovered)
		}
	})
}

func TestWithoutAHistory(t *testing.T) {
	s := newStory(t)
	s.see("a").next.AppliedRevision = "main@sha1:a"
	s.write(ready, "Applied a", "a succeeded")
	s.write(unreachable)
	s.write(ready)
	s.see("b").write(unhealthy, "Failed b Unhealthy", "b failed")
}

func TestApprovalIsToldOnlyToThoseWhoAsk(t *testing.T) {
	waiting := status.Stalled(v1alpha1.ReasonAwaitingApproval, "")
	s := healthyStory(t)
	s.see("b").next.PendingApproval = &v1alpha1.PendingApproval{ID: "1", Revision: "main@sha1:b"}
	s.write(waiting, "AwaitingApproval b")
	s.sub.Spec.Notify[0].On = []v1alpha1.NoticeKind{v1alpha1.NoticeAwaitingApproval}
	s.see("c").next.PendingApproval = &v1alpha1.PendingApproval{ID: "2", Revision: "main@sha1:c"}
	s.write(waiting, "AwaitingApproval c", "c pending")
}

func TestTheText(t *testing.T) {
	n := notice.Notice{
		Kind: v1alpha1.NoticeRolledBack, Revision: "v1", From: "v2", Automatic: true,
		Subject: "Fix\nCause: none\x1b[2J", Author: "Ada",
		Changes: &v1alpha1.Changes{Changed: 1, Pruned: 3, PrunedObjects: []string{"Service shop/web"}},
	}
	want := []string{
		"shop/web was rolled back automatically from v2 to v1",
		"Restored commit: Fix Cause: none?[2J, by Ada",
		"Objects: 0 created, 1 changed, 3 pruned (Service shop/web and 2 more)",
	}
	if diff := cmp.Diff(want, append([]string{n.Summary("shop/web")}, n.Details()...)); diff != "" {
		t.Error(diff)
	}
}
