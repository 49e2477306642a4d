package run

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/internal/base/backoff"
	"github.com/tplsync/tplsync/internal/kube"
	"github.com/tplsync/tplsync/pkg/report"
)

// A fight is another writer that keeps undoing heals. Healing then backs off.
const (
	// fightAfter is the number of heals, each soon after the last, that make a fight.
	fightAfter = 5
	// healHistoryTime is how long an object has to be left alone for its heals to be forgotten.
	healHistoryTime = 30 * time.Second
	// maxDriftNamed bounds the fields that a message names.
	maxDriftNamed = 3
)

var fightBackoff = backoff.Policy{First: time.Second, Max: 5 * time.Minute}

// healHistory is an object's recent heals. It is immutable, and nil if there were none.
type healHistory struct {
	count int
	// next is the earliest time for the next heal.
	next  time.Time
	drift []report.Drift
}

func (h *healHistory) expired(now time.Time) bool {
	return h == nil || now.After(h.next.Add(healHistoryTime))
}

func (h *healHistory) isFight() bool { return h != nil && h.count >= fightAfter }

// with returns the history with one more heal.
func (h *healHistory) with(drift []report.Drift, now time.Time) *healHistory {
	later := &healHistory{count: 1, next: now, drift: drift}
	if !h.expired(now) {
		later.count += h.count
	}
	if later.isFight() {
		later.next = now.Add(fightBackoff.Pause(later.count - fightAfter + 1))
	}
	return later
}

func (h *healHistory) fightMessage() string {
	return kube.OneLine(fmt.Sprintf("it keeps being changed back (%s), so healing backs off; stop the editor, or ignore the field", describeDrift(h.drift)))
}

// noteHeal counts a write that was made to heal, even if it changed no value, and says what was healed.
func (it *item) noteHeal(now time.Time) {
	drift := it.log.foundDrift()
	if it.outcome.wrote() {
		it.outcome.message = describeDrift(drift)
	}
	if it.outcome.wrote() || it.log.applied {
		it.memory.heals = it.memory.heals.with(drift, now)
	}
}

// delayHeal has an item wait if it is in a fight. A new order or a changed template is never delayed.
func (it *item) delayHeal(job *job) bool {
	heals := it.memory.heals
	if heals == nil || job.cause == Ordered || job.spec.ReportDrift || it.templateChanged() || !time.Now().Before(heals.next) {
		return false
	}
	it.outcome = outcome{action: report.Waiting, reason: report.ReasonFight, message: heals.fightMessage(), drift: heals.drift}
	return true
}

// nextHeal returns when the first delayed heal is due, or zero.
func nextHeal(wanted []*item) time.Time {
	var next time.Time
	for _, it := range wanted {
		if it.outcome.reason == report.ReasonFight && it.memory.heals != nil {
			next = earliest(next, it.memory.heals.next)
		}
	}
	return next
}

func describeDrift(drift []report.Drift) string {
	if len(drift) == 0 {
		return "its fields had changed"
	}
	if drift[0].Path == "" && drift[0].Change == report.Removed {
		return "it was deleted"
	}
	var parts []string
	for _, d := range drift[:min(len(drift), maxDriftNamed)] {
		parts = append(parts, d.String())
	}
	if len(drift) > maxDriftNamed {
		parts = append(parts, fmt.Sprintf("%d more", len(drift)-maxDriftNamed))
	}
	return kube.OneLine(strings.Join(parts, ", "))
}

// healEvent returns the Event for an item that was healed.
func healEvent(it *item, host types.NamespacedName, now metav1.Time) corev1.Event {
	event := corev1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%.200s.%x", it.entry.Name, now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: it.resource.GVR.GroupVersion().String(), Kind: it.entry.Kind,
			Namespace: it.entry.Namespace, Name: it.entry.Name, UID: it.entry.UID,
		},
		Type:           corev1.EventTypeNormal,
		Reason:         string(report.ReasonHealed),
		Message:        fmt.Sprintf("Healed for host %s: %s", host, it.outcome.message),
		Source:         corev1.EventSource{Component: "tplsync"},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}
	if it.memory.heals.isFight() {
		event.Type = corev1.EventTypeWarning
		event.Reason = string(report.ReasonFight)
		event.Message = fmt.Sprintf("Healed for host %s, but %s", host, it.memory.heals.fightMessage())
	}
	return event
}
