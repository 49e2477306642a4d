package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/objpath"
	"github.com/tplsync/tplsync/internal/render/transform"
	"github.com/tplsync/tplsync/pkg/extension"
)

// To hold an object is to set the annotation that pauses its controller. These
// annotations tell the holds that tplsync sets from anybody else's.
const (
	// AnnotationHeld is on an object whose hold tplsync may remove.
	AnnotationHeld = "tplsync.io/held"
	// AnnotationUnrestored is on an object from its creation until it has its
	// saved state. Until then, an empty state does not mean that it was cleared.
	AnnotationUnrestored = "tplsync.io/unrestored"
	// AnnotationHeldByTemplate is on an object whose own template asks for the hold.
	AnnotationHeldByTemplate = "tplsync.io/held-by-template"
)

const defaultQuiet = 10 * time.Second

// Rule is a StateRule with its target and its paths parsed.
type Rule struct {
	v1alpha1.StateRule
	target          *transform.Matcher
	path, purpose   objpath.Path
	secrets         []objpath.Path
	targetNamespace string
}

// Rules are in the order of the spec.
type Rules []Rule

// Parse checks what the CRD's validation cannot, and parses the targets and paths.
// targetNamespace is where the templates go that name none.
func Parse(specs []v1alpha1.StateRule, targetNamespace string) (Rules, error) {
	rules := make(Rules, len(specs))
	for i, spec := range specs {
		rule, err := parseRule(spec, targetNamespace)
		if err != nil {
			return nil, fmt.Errorf("state[%d].%w", i, err)
		}
		rules[i] = rule
	}
	return rules, nil
}

// parseRule returns errors that begin with the name of the field.
func parseRule(spec v1alpha1.StateRule, targetNamespace string) (Rule, error) {
	target, err := transform.Selector(spec.Target).CompileLiteral(transform.Naming{DefaultNamespace: targetNamespace})
	if err != nil {
		return Rule{}, fmt.Errorf("target.%w", err)
	}
	path, err := parsePath(spec.Path)
	if err != nil {
		return Rule{}, fmt.Errorf("path: %w", err)
	}
	for _, step := range path {
		if _, isField := step.Name(); !isField {
			return Rule{}, errors.New("path: cannot lead into a list, since a new object has no entry to restore")
		}
	}
	rule := Rule{StateRule: spec, target: target, path: path, targetNamespace: targetNamespace}
	if spec.Purpose != "" {
		rule.purpose, err = parsePath(spec.Purpose)
		if err != nil {
			return Rule{}, fmt.Errorf("purpose: %w", err)
		}
		if name, _ := rule.purpose[0].Name(); name == "status" {
			return Rule{}, errors.New("purpose: cannot be in the status, since a new object has none")
		}
	}
	for i, text := range spec.Secrets {
		path, err := objpath.Parse(text)
		if err != nil {
			return Rule{}, fmt.Errorf("secrets[%d]: %w", i, err)
		}
		if name, _ := path[0].Name(); name == "status" && !isBelow(path, rule.path) {
			return Rule{}, fmt.Errorf("secrets[%d]: must be below %s, since no other part of the status is restored", i, rule.path)
		}
		rule.secrets = append(rule.secrets, path)
	}
	elsewhere := spec.Target.Namespace != "" && targetNamespace != "" && spec.Target.Namespace != targetNamespace
	if rule.CoversCreated() && elsewhere {
		return Rule{}, fmt.Errorf("target.namespace: the scope Namespace covers only the target namespace, %s", targetNamespace)
	}
	if strings.HasPrefix(spec.Hold.Annotation, "tplsync.io/") {
		return Rule{}, errors.New("hold.annotation: must be the controller's own, and none of tplsync.io")
	}
	return rule, nil
}

func parsePath(text string) (objpath.Path, error) {
	path, err := objpath.Parse(text)
	if err == nil && strings.Contains(path.String(), "[*]") {
		err = fmt.Errorf("%s names more than one field", text)
	}
	return path, err
}

// isBelow reports whether path is parent, or leads through it.
func isBelow(path, parent objpath.Path) bool {
	return len(path) >= len(parent) && path[:len(parent)].String() == parent.String()
}

// For returns the first rule that matches an object, or nil.
func (rules Rules) For(object *unstructured.Unstructured) *Rule {
	for i := range rules {
		if rules[i].target.Matches(object) {
			return &rules[i]
		}
	}
	return nil
}

// MayMatch reports whether a rule may match an object of the kind.
func (rules Rules) MayMatch(group, kind string) bool {
	return slices.ContainsFunc(rules, func(r Rule) bool { return r.target.MatchesKind(group, kind) })
}

// Unmatched returns a warning for each rule that matches none of the templates. It leaves out
// the rules that may match created objects.
func (rules Rules) Unmatched(templates []*unstructured.Unstructured) []string {
	var warnings []string
	for i, rule := range rules {
		if !rule.CoversCreated() && !slices.ContainsFunc(templates, rule.target.Matches) {
			warnings = append(warnings, UnmatchedWarning(i))
		}
	}
	return warnings
}

// UnmatchedWarning says that the rule at an index matches nothing.
func UnmatchedWarning(index int) string { return fmt.Sprintf("state[%d] matches no object", index) }

// Hold puts the hold into the templates that have state, in place.
//
// A lasting hold is an ordinary field, which healing keeps. Any other is set at
// creation only: an object then starts held even if healing creates it while the
// hub is unreachable, and removing the hold does not count as drift.
func (rules Rules) Hold(templates []*unstructured.Unstructured, lasting bool) {
	for _, template := range templates {
		rule := rules.For(template)
		if rule == nil {
			continue
		}
		atCreation := []string{AnnotationUnrestored}
		if rule.IsHeld(template) {
			annotate(template, AnnotationHeldByTemplate, "true")
		} else if !lasting {
			atCreation = append(atCreation, AnnotationHeld, rule.Hold.Annotation)
		}
		annotate(template, rule.Hold.Annotation, rule.Hold.Value)
		annotate(template, AnnotationHeld, "true")
		annotate(template, AnnotationUnrestored, "true")
		ignored := Annotation(template, extension.AnnotationIgnore)
		for _, name := range atCreation {
			ignored += " " + annotations.Field(name).String()
		}
		annotate(template, extension.AnnotationIgnore, strings.TrimSpace(ignored))
	}
}

var annotations = objpath.Path{}.Field("metadata").Field("annotations")

// annotate, unlike SetAnnotations, keeps a value that is no string for the server to refuse.
func annotate(object *unstructured.Unstructured, name, value string) {
	annotations.Field(name).Set(object.Object, value)
}

// Annotation returns one of an object's annotations, or "".
func Annotation(object *unstructured.Unstructured, name string) string {
	value, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", name)
	return value
}

// IsHeld reports whether an object has the annotation that pauses its controller.
func (r *Rule) IsHeld(object *unstructured.Unstructured) bool {
	return Annotation(object, r.Hold.Annotation) == r.Hold.Value
}

// Quiet returns how long a held object's state must stay the same before it counts as final.
func (r *Rule) Quiet() time.Duration {
	if r.Hold.Quiet == nil {
		return defaultQuiet
	}
	return r.Hold.Quiet.Duration
}

// IdentityOf returns an object's key without a purpose.
func IdentityOf(object *unstructured.Unstructured) Key {
	kind := object.GroupVersionKind()
	return Key{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Key names a live object's state.
func (r *Rule) Key(object *unstructured.Unstructured) Key {
	key := IdentityOf(object)
	if purpose, ok := r.purpose.Get(object.Object); ok && r.purpose != nil && purpose != nil {
		key.Purpose = fmt.Sprint(purpose)
	}
	return key
}

// Value returns an object's state as JSON, or nil if it has none or an empty one.
func (r *Rule) Value(object *unstructured.Unstructured) []byte {
	value, _ := r.path.Get(object.Object)
	data, _ := json.Marshal(value) // It came as JSON.
	if slices.Contains([]string{"null", `""`, "{}", "[]"}, string(data)) {
		return nil
	}
	return data
}

// WithValue returns a copy of an object that has the given state.
func (r *Rule) WithValue(object *unstructured.Unstructured, value []byte) *unstructured.Unstructured {
	object = object.DeepCopy()
	if value == nil {
		r.path.Delete(object.Object)
	} else {
		r.path.Set(object.Object, json.RawMessage(value))
	}
	return object
}
