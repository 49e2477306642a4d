package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/pipeline/release"
)

// This file is for a chart that was applied by a version which stored no release.
// Its objects exist only as the recorded templates, after all the stages.

// ErrChartUnchanged tells the caller of Build to keep the recorded templates.
var ErrChartUnchanged = errors.New("the chart is that of the recorded order")

// Reuse says what the recorded templates of a chart with no stored release are good for.
type Reuse int

const (
	// ReuseNothing upgrades the release.
	ReuseNothing Reuse = iota
	// ReuseAsTemplates submits them as they are.
	ReuseAsTemplates
	// ReuseAsObjects runs the stages on them, as if they had just been rendered.
	ReuseAsObjects
)

// forcedUpgradeNote explains an upgrade that a stored release would have avoided.
const forcedUpgradeNote = "the release was upgraded, which runs its upgrade hooks and renews its random values: " +
	"an older tplsync installed the chart and stored no release, so this change to the spec needed a new render"

// findReuse also returns the notes for an upgrade that neither the chart nor its values may have asked for.
func (s remoteSource) findReuse(ctx context.Context, chart release.Chart, history History) (Reuse, []string, error) {
	if history.SpecDigest == "" || chart.Options.RenderRequest != "" {
		return ReuseNothing, nil, nil
	}
	recorded := history.recordedSubscription(s.sub)
	if recorded != nil && renderDigest(recorded) != renderDigest(s.sub) {
		return ReuseNothing, nil, nil
	}
	recordedDigest, err := s.chartDigestAt(ctx, history.Revision)
	if err != nil || recordedDigest != chart.Digest {
		return ReuseNothing, nil, err
	}
	if recorded == nil || ReuseAfter(recorded, s.sub) == ReuseNothing {
		return ReuseNothing, []string{forcedUpgradeNote}, nil
	}
	return ReuseAfter(recorded, s.sub), nil, nil
}

// recordedSubscription returns sub with the spec of the recorded order, or nil if that cannot be found.
func (h History) recordedSubscription(sub *v1alpha1.Subscription) *v1alpha1.Subscription {
	if h.Spec != nil {
		return &v1alpha1.Subscription{ObjectMeta: sub.ObjectMeta, Spec: *h.Spec}
	}
	for _, earlier := range PossibleEarlier(sub) {
		if InputsOf(earlier).Digest() == h.SpecDigest {
			return earlier
		}
	}
	return nil
}

// PossibleEarlier returns what sub may have been before an edit that needs no render. Records
// and Deliveries have only a digest of their spec, so an edit that this process has not seen
// is found by trying these: each value of the fields that have few, and the other fields unset.
func PossibleEarlier(sub *v1alpha1.Subscription) []*v1alpha1.Subscription {
	type spec = v1alpha1.SubscriptionSpec
	specs := []spec{sub.Spec}
	specs = vary(specs, func(s *spec) *v1alpha1.PrunePolicy { return &s.Prune },
		"", v1alpha1.PruneAfterSuccess, v1alpha1.PruneAfterHealthy, v1alpha1.PruneDespiteFailures, v1alpha1.PruneNever)
	specs = vary(specs, func(s *spec) *bool { return &s.Adopt }, false, true)
	specs = vary(specs, func(s *spec) *bool { return &s.Recreate }, false, true)
	specs = vary(specs, func(s *spec) *bool { return &s.Privileged }, false, true)
	specs = vary(specs, func(s *spec) *string { return &s.ServiceAccountName }, "")
	specs = vary(specs, func(s *spec) *string { return &s.TargetNamespace }, "", sub.Namespace)
	specs = vary(specs, func(s *spec) **v1alpha1.ChartOptions { return &s.Chart }, nil)
	specs = vary(specs, func(s *spec) **v1alpha1.Filter { return &s.Filter }, nil)
	specs = vary(specs, func(s *spec) *[]v1alpha1.Patch { return &s.Patches }, nil)
	specs = vary(specs, func(s *spec) **v1alpha1.KustomizeOptions { return &s.Kustomize }, nil)
	specs = vary(specs, func(s *spec) *map[string]string { return &s.Variables }, nil)
	specs = vary(specs, func(s *spec) *[]v1alpha1.VariablesReference { return &s.VariablesFrom }, nil)
	specs = vary(specs, func(s *spec) *[]v1alpha1.Rule { return &s.Rules }, nil)

	earlier := make([]*v1alpha1.Subscription, len(specs))
	for i := range specs {
		earlier[i] = &v1alpha1.Subscription{ObjectMeta: sub.ObjectMeta, Spec: specs[i], Status: sub.Status}
	}
	return earlier
}

// vary returns specs, and a copy of each for every other value of a field.
func vary[T any](specs []v1alpha1.SubscriptionSpec, field func(*v1alpha1.SubscriptionSpec) *T, values ...T) []v1alpha1.SubscriptionSpec {
	varied := slices.Clone(specs)
	for _, value := range values {
		for _, spec := range specs {
			if !equality.Semantic.DeepEqual(*field(&spec), value) {
				*field(&spec) = value
				varied = append(varied, spec)
			}
		}
	}
	return varied
}

// ReuseAfter returns what a change of the spec allows, if the chart's files are the same.
func ReuseAfter(recorded, wanted *v1alpha1.Subscription) Reuse {
	switch {
	case renderDigest(recorded) != renderDigest(wanted):
		return ReuseNothing
	case hasSameStages(recorded, wanted):
		return ReuseAsTemplates
	case hasSameStages(recorded, &v1alpha1.Subscription{}):
		return ReuseAsObjects
	default:
		return ReuseNothing
	}
}

// hasSameStages reports whether two Subscriptions are sure to make the same templates from the same objects.
func hasSameStages(a, b *v1alpha1.Subscription) bool {
	if len(a.Spec.VariablesFrom) > 0 || len(b.Spec.VariablesFrom) > 0 {
		return false // Their content may have changed too.
	}
	sameVariables := HasVariables(a.Spec) == HasVariables(b.Spec) && maps.Equal(a.Spec.Variables, b.Spec.Variables)
	return sameVariables && equality.Semantic.DeepEqual(stageSpecOf(a, nil), stageSpecOf(b, nil))
}

// renderDigest covers the fields that decide a chart's objects before the filter.
func renderDigest(sub *v1alpha1.Subscription) string {
	spec := sub.Spec
	options := releaseOptionsOf(sub)
	return Digest(spec.Source, spec.Values, spec.ValuesFiles, spec.ValuesFrom, options.Name, options.Namespace, options.CRDs)
}
