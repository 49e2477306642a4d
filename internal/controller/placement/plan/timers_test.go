package plan

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status"
)

// The soak and the deadline are both 10 minutes.
func TestTimers(t *testing.T) {
	unhealthy := reports(v1alpha1.ConditionHealthy, status.Progressing(v1alpha1.ReasonProgressing, "starting"))
	type step struct {
		minute int
		change string
		traits []trait
		want   phase
	}
	for name, steps := range map[string][]step{
		"a soak counts from being healthy": {
			{0, "1", nil, progressing}, {5, "1", []trait{done}, soaking}, {14, "1", []trait{done}, soaking}, {15, "1", []trait{done}, healthy},
		},
		"it starts again after a fault": {
			{0, "1", []trait{done}, soaking}, {9, "1", []trait{unhealthy}, progressing}, {10, "1", []trait{done}, soaking}, {20, "1", []trait{done}, healthy},
		},
		"and for a new change":         {{0, "1", []trait{done}, soaking}, {20, "2", nil, progressing}, {21, "2", []trait{done}, soaking}},
		"but not for the same objects": {{0, "1", []trait{done}, soaking}, {9, "1", nil, progressing}, {10, "1", []trait{done}, healthy}},
		"a deadline counts from being sent the change": {
			{0, "2", []trait{has("old"), unhealthy}, waiting}, {30, "2", nil, progressing}, {39, "2", []trait{unhealthy}, progressing}, {40, "2", []trait{unhealthy}, failed},
		},
		"a member may recover": {{0, "1", nil, progressing}, {10, "1", nil, failed}, {11, "1", []trait{done}, soaking}},
	} {
		var timers Timers
		for _, step := range steps {
			m := member("a", append([]trait{selected, has("new")}, step.traits...)...)
			s := snapshot(openGate, m)
			s.Subscription.Spec.ProgressDeadline = &metav1.Duration{Duration: 10 * time.Minute}
			s.Subscription.Spec.Placement.Rollout = &v1alpha1.Rollout{Soak: s.Subscription.Spec.ProgressDeadline}
			s.Change = step.change
			s.Now = time.Unix(int64(60*step.minute), 0)
			timers = timers.Next(s)
			timers.Mark(s)
			if got := phaseOf(s, m); got != step.want {
				t.Errorf("%s: at minute %d the phase is %d, want %d", name, step.minute, got, step.want)
			}
		}
	}
}
