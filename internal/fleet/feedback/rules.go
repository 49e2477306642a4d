// Package feedback turns live objects into the values that a Subscription's feedback rules
// ask for, and sums up the values of many members. It does no I/O.
package feedback

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/render/transform"
)

// maxScopes bounds the watches that one rule needs.
const maxScopes = 10

var (
	errSecret        = errors.New("target: it can match a Secret, and feedback cannot read Secrets; name other kinds in target.kind")
	errTooManyScopes = fmt.Errorf("the target covers more than %d pairs of a kind and a namespace; narrow it", maxScopes)
)

// Scope is what one watch covers.
type Scope struct {
	Kind      schema.GroupVersionKind
	Namespace string
}

// Ref names one of a Subscription's objects.
type Ref struct {
	Scope
	Name string
}

func (r Ref) key() mark.Key {
	return mark.Key{GroupKind: r.Kind.GroupKind(), Namespace: r.Namespace, Name: r.Name}
}

// Rules are compiled feedback rules. They are safe for concurrent use.
type Rules []rule

type rule struct {
	name string
	// err is set if the rule is invalid. It then matches nothing.
	err    error
	target *transform.Matcher
	// names is the target without its labels and annotations, which only a live object has.
	names *transform.Matcher
	// needsLive is set if the two differ.
	needsLive bool
	program   cel.Program
}

// Parse compiles rules. An invalid one reports its error in place of values.
func Parse(specs []v1alpha1.FeedbackRule, targetNamespace string) Rules {
	rules := make(Rules, len(specs))
	for i, spec := range specs {
		parsed, err := parseRule(spec, transform.Naming{DefaultNamespace: targetNamespace})
		parsed.name = spec.Name
		parsed.err = err
		rules[i] = parsed
	}
	return rules
}

// Check returns the error of the first invalid rule.
func Check(specs []v1alpha1.FeedbackRule) error {
	for i, r := range Parse(specs, "") {
		if r.err != nil {
			return fmt.Errorf("feedback[%d].%w", i, r.err)
		}
	}
	return nil
}

// parseRule begins its errors with the name of the field.
func parseRule(spec v1alpha1.FeedbackRule, naming transform.Naming) (rule, error) {
	selector := transform.Selector(spec.Target)
	target, err := selector.Compile(naming)
	if err != nil {
		return rule{}, fmt.Errorf("target.%w", err)
	}
	if target.MatchesKind("", "Secret") {
		return rule{}, errSecret
	}
	program, err := compile(spec.Value)
	if err != nil {
		return rule{}, fmt.Errorf("value: %w", err)
	}

	needsLive := len(selector.Labels) > 0 || selector.LabelSelector != "" || selector.AnnotationSelector != ""
	selector.Labels = nil
	selector.LabelSelector = ""
	selector.AnnotationSelector = ""
	names, err := selector.Compile(naming)
	return rule{target: target, names: names, needsLive: needsLive, program: program}, err
}

// mayMatch reports whether the rule matches an object, if that has the right labels and annotations.
func (r rule) mayMatch(ref Ref) bool {
	if r.err != nil || !r.names.MatchesKind(ref.Kind.Group, ref.Kind.Kind) {
		return false
	}
	named := &unstructured.Unstructured{}
	named.SetGroupVersionKind(ref.Kind)
	named.SetNamespace(ref.Namespace)
	named.SetName(ref.Name)
	return r.names.Matches(named)
}

// candidates returns the objects that the rule may match.
func (r rule) candidates(objects []Object) ([]Object, error) {
	var found []Object
	scopes := sets.New[Scope]()
	for _, object := range objects {
		if r.mayMatch(object.Ref) {
			found = append(found, object)
			scopes.Insert(object.Scope)
		}
	}
	if scopes.Len() > maxScopes {
		return nil, errTooManyScopes
	}
	return found, r.err
}

// Scopes returns what has to be watched to evaluate the rules for some objects.
func (rules Rules) Scopes(objects []Object) sets.Set[Scope] {
	scopes := sets.New[Scope]()
	for _, r := range rules {
		candidates, _ := r.candidates(objects) // Evaluate reports the error.
		for _, object := range candidates {
			scopes.Insert(object.Scope)
		}
	}
	return scopes
}

// Match reports whether any rule reads a live object.
func (rules Rules) Match(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(rules, func(r rule) bool { return r.err == nil && r.target.Matches(live) })
}
