package cli

import (
	"fmt"
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status/summary"
)

func TestALargeFleetsFeedbackIsSummedUpUnlessFull(t *testing.T) {
	result := v1alpha1.FeedbackResult{Object: "Deployment shop/web", Value: "3"}
	group := v1alpha1.FeedbackGroup{FeedbackResult: result, Members: 40, Clusters: []string{"m0", "m1", "m2"}}
	s := summary.Subscription{Feedback: []v1alpha1.FeedbackSummary{{Name: "ready", Values: []v1alpha1.FeedbackGroup{group}, Omitted: 2}}}
	for i := range 40 {
		s.Clusters = append(s.Clusters, summary.Member{Name: fmt.Sprint("m", i), Feedback: []v1alpha1.Feedback{{Name: "ready", FeedbackResult: result}}})
	}

	if got := feedbackTable(s, false).Footer; got != "and 2 more (--full lists each member's feedback)" {
		t.Errorf("got the footer %q", got)
	}
	if rows, _ := feedbackOfSummary(s.Feedback); len(rows) != 1 || rows[0].members != "m0, m1, m2 and 37 more" {
		t.Errorf("got the rows %+v", rows)
	}
	if got := feedbackTable(s, true).Footer; got != "" {
		t.Errorf("with --full, got the footer %q", got)
	}
	if rows := feedbackOfMembers(s.Clusters); len(rows) != 40 || rows[0].members != "m0 (unreachable)" {
		t.Errorf("got the rows %+v", rows)
	}
}
