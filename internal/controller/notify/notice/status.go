package notice

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/history"
)

// The functions here read a status. They return the zero value for what it lacks.

func isReady(current v1alpha1.SubscriptionStatus) bool {
	return meta.IsStatusConditionTrue(current.Conditions, v1alpha1.ConditionReady)
}

// told returns the incident that the receivers have been told of.
func told(current v1alpha1.SubscriptionStatus) v1alpha1.Incident {
	if current.Incident == nil || current.Incident.Reason == "" {
		return v1alpha1.Incident{}
	}
	return *current.Incident
}

func newest(current v1alpha1.SubscriptionStatus) v1alpha1.HistoryEntry {
	return ptr.Deref(history.Newest(current), v1alpha1.HistoryEntry{})
}

func entryOf(current v1alpha1.SubscriptionStatus, number int64) v1alpha1.HistoryEntry {
	return ptr.Deref(history.Find(current, number), v1alpha1.HistoryEntry{})
}

// isFromSource is false for a rollback, and for the entry of what an earlier release had applied.
func isFromSource(entry v1alpha1.HistoryEntry) bool {
	return entry.RollbackTo == 0 && !history.IsBaseline(entry)
}
