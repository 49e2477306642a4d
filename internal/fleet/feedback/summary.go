package feedback

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// These are the limits of the CRD.
const (
	maxGroups        = 10
	maxNamedClusters = 3
)

// Member is a member's Delivery.
type Member struct {
	Name     string
	Delivery *v1alpha1.Delivery
}

// Summarize returns a summary for each rule. members must be sorted by name. A member that
// has not been sent a rule as it is now counts for nothing.
func Summarize(rules []v1alpha1.FeedbackRule, members []Member) []v1alpha1.FeedbackSummary {
	var summaries []v1alpha1.FeedbackSummary
	for _, rule := range rules {
		var values, problems []v1alpha1.FeedbackGroup
		for _, group := range groupResults(rule, members) {
			if group.Problem == "" {
				values = append(values, *group)
			} else {
				problems = append(problems, *group)
			}
		}
		summary := v1alpha1.FeedbackSummary{Name: rule.Name, Values: mostCommon(values), Problems: mostCommon(problems)}
		summary.Omitted = int32(len(values) + len(problems) - len(summary.Values) - len(summary.Problems))
		summaries = append(summaries, summary)
	}
	return summaries
}

func groupResults(rule v1alpha1.FeedbackRule, members []Member) map[v1alpha1.FeedbackResult]*v1alpha1.FeedbackGroup {
	isRule := func(sent v1alpha1.FeedbackRule) bool { return sent.Name == rule.Name && reflect.DeepEqual(sent, rule) }
	groups := map[v1alpha1.FeedbackResult]*v1alpha1.FeedbackGroup{}
	for _, m := range members {
		if !slices.ContainsFunc(m.Delivery.Spec.Feedback, isRule) {
			continue
		}
		for _, reported := range m.Delivery.Status.Feedback {
			if reported.Name != rule.Name {
				continue
			}
			group, found := groups[reported.FeedbackResult]
			if !found {
				group = &v1alpha1.FeedbackGroup{FeedbackResult: reported.FeedbackResult}
				groups[reported.FeedbackResult] = group
			}
			group.Members++
			if len(group.Clusters) < maxNamedClusters {
				group.Clusters = append(group.Clusters, m.Name)
			}
		}
	}
	return groups
}

// mostCommon returns a copy, so that a summary does not keep the other groups in memory.
func mostCommon(groups []v1alpha1.FeedbackGroup) []v1alpha1.FeedbackGroup {
	slices.SortFunc(groups, func(a, b v1alpha1.FeedbackGroup) int {
		return cmp.Or(
			cmp.Compare(b.Members, a.Members),
			cmp.Compare(a.Clusters[0], b.Clusters[0]),
			cmp.Compare(a.Object, b.Object),
			cmp.Compare(a.Value, b.Value),
			cmp.Compare(a.Problem, b.Problem),
		)
	})
	return slices.Clone(groups[:min(len(groups), maxGroups)])
}
