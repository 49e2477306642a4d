package pipeline

import (
	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// DriftPolicy returns the drift policy of a Subscription's order. A request to sync heals under any policy.
func DriftPolicy(policy v1alpha1.DriftPolicy, syncRequested bool) synchronizer.DriftPolicy {
	switch {
	case policy != v1alpha1.DriftReport:
		return synchronizer.DriftHeal
	case syncRequested:
		return synchronizer.DriftHealThenReport
	default:
		return synchronizer.DriftReport
	}
}
