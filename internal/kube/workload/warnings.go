package workload

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// warnings are the Warning Events about one object.
type warnings []corev1.Event

func (w warnings) where(matches func(corev1.Event) bool) warnings {
	return slices.DeleteFunc(slices.Clone(w), func(event corev1.Event) bool { return !matches(event) })
}

func (w warnings) withReason(reason string) warnings {
	return w.where(func(event corev1.Event) bool { return event.Reason == reason })
}

// withPrefix selects by the message, because the kubelet has one reason for all probes, and one for many failures.
func (w warnings) withPrefix(prefix string) warnings {
	return w.where(func(event corev1.Event) bool { return strings.HasPrefix(event.Message, prefix) })
}

// aboutContainer selects by the field path, which is like "spec.containers{app}".
func (w warnings) aboutContainer(name string) warnings {
	return w.where(func(event corev1.Event) bool { return strings.HasSuffix(event.InvolvedObject.FieldPath, "{"+name+"}") })
}

// first returns the warning that was first seen earliest, or nil.
func (w warnings) first() *corev1.Event {
	if len(w) == 0 {
		return nil
	}
	return new(slices.MinFunc(w, func(a, b corev1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
}

// last returns the warning that was seen most recently, or nil.
func (w warnings) last() *corev1.Event {
	if len(w) == 0 {
		return nil
	}
	return new(slices.MaxFunc(w, func(a, b corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) }))
}

// lastSeen covers the fields of both APIs for Events.
func lastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	default:
		return event.CreationTimestamp.Time
	}
}
