package feedback

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

const (
	// maxMatches is how many objects of a member one rule reports.
	maxMatches = 10
	// maxText bounds each field of a result, as the CRDs do.
	maxText = 512
)

// Object is one of a Subscription's objects on a member.
type Object struct {
	Ref
	// Live is nil if the object is not there, or if no rule matches it.
	Live *unstructured.Unstructured
	// Shared is set if another host owns the object.
	Shared bool
	// ReadError says why it is not known whether the object is there, or is empty.
	ReadError string
}

// Mask returns a copy of an object's content without its secret values.
type Mask func(content map[string]any) map[string]any

// Evaluate returns at least one result for each rule. An expression sees its object only after
// the mask, since a secret that it had cut up or encoded could not be recognized in the result.
func (rules Rules) Evaluate(objects []Object, mask Mask) []v1alpha1.Feedback {
	var all []v1alpha1.Feedback
	for _, r := range rules {
		for _, result := range r.evaluate(objects, mask) {
			result.Object = clip(result.Object)
			result.Problem = clip(result.Problem)
			all = append(all, v1alpha1.Feedback{Name: r.name, FeedbackResult: result})
		}
	}
	return all
}

// Fail returns the same problem for each rule.
func (rules Rules) Fail(problem string) []v1alpha1.Feedback {
	var all []v1alpha1.Feedback
	for _, r := range rules {
		all = append(all, v1alpha1.Feedback{Name: r.name, FeedbackResult: v1alpha1.FeedbackResult{Problem: clip(problem)}})
	}
	return all
}

func (r rule) evaluate(objects []Object, mask Mask) []v1alpha1.FeedbackResult {
	candidates, err := r.candidates(objects)
	if err != nil {
		return []v1alpha1.FeedbackResult{{Problem: err.Error()}}
	}
	matched := slices.DeleteFunc(candidates, r.excludes)
	if len(matched) == 0 {
		return []v1alpha1.FeedbackResult{{Problem: "the target matches none of the Subscription's objects"}}
	}
	slices.SortFunc(matched, func(a, b Object) int { return a.key().Compare(b.key()) })

	var results []v1alpha1.FeedbackResult
	for _, object := range matched[:min(len(matched), maxMatches)] {
		results = append(results, r.resultFor(object, mask))
	}
	if len(matched) > maxMatches {
		problem := fmt.Sprintf("the target matches %d objects, and only the first %d are reported", len(matched), maxMatches)
		results = append(results, v1alpha1.FeedbackResult{Problem: problem})
	}
	return results
}

// excludes reports whether a candidate is known to lack the target's labels or annotations.
func (r rule) excludes(candidate Object) bool {
	if !r.needsLive || candidate.ReadError != "" {
		return false
	}
	return candidate.Live == nil || !r.target.Matches(candidate.Live)
}

func (r rule) resultFor(object Object, mask Mask) v1alpha1.FeedbackResult {
	result := v1alpha1.FeedbackResult{Object: object.key().String()}
	switch {
	case object.ReadError != "":
		result.Problem = object.ReadError
	case object.Live == nil && object.Shared:
		result.Problem = "it is shared, and only the host that owns it can report on it"
	case object.Live == nil:
		result.Problem = "it has not been applied"
	default:
		value, err := run(r.program, mask(object.Live.Object))
		result.Value = value
		if err != nil {
			result.Problem = err.Error()
		}
	}
	return result
}

// clip also removes invalid UTF-8, which would come back from the hub changed, and so be written again and again.
func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText-3] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
