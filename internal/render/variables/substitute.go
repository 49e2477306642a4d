package variables

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/internal/base/mask"
	"github.com/tplsync/tplsync/internal/kube/objjson"
	"github.com/tplsync/tplsync/internal/render/manifest"
	"github.com/tplsync/tplsync/pkg/extension"
)

const (
	// fluxSubstitute is Flux's name for extension.AnnotationSubstitute.
	fluxSubstitute = "kustomize.toolkit.fluxcd.io/substitute"
	disabled       = "disabled"

	escapeAdvice = "to keep a ${ as it is, write $${, or annotate the object with " + extension.AnnotationSubstitute + ": " + disabled
)

// Result is what Apply gives.
type Result struct {
	// Objects has one object for each that was given, in the same order.
	Objects []*unstructured.Unstructured
	// Secrets are those that were given, and the values in Objects that came from a secret.
	Secrets []string
}

// Apply substitutes the variables in objects, and those of member unless that is nil. secrets are the
// secret values that the objects have already.
func (s Set) Apply(member *Member, objects []*unstructured.Unstructured, secrets []string) (Result, error) {
	if s == nil {
		return Result{Objects: objects, Secrets: secrets}, nil
	}
	run := substitution{scope: newScope(s, member), secrets: newSecretTracker(secrets), unset: unsetVariables{}}
	results := make([]*unstructured.Unstructured, len(objects))
	for i, object := range objects {
		result, err := run.apply(object)
		if err != nil {
			return Result{}, fmt.Errorf("%s: %s", describe(object), mask.New(run.secrets.all()).Text(err.Error()))
		}
		results[i] = result
	}
	if len(run.unset) > 0 {
		return Result{}, run.unset
	}
	return Result{Objects: results, Secrets: run.secrets.all()}, nil
}

// substitution is one call of Apply.
type substitution struct {
	scope
	budget  budget
	secrets *secretTracker
	unset   unsetVariables
}

// apply returns nil for an object with an unset variable, and adds that to s.unset.
func (s *substitution) apply(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	exempt, err := isExempt(object)
	if err != nil || exempt {
		return object, err
	}
	before, err := objjson.Encode(object.Object)
	if err != nil {
		return nil, errors.New("it has no JSON form")
	}
	if !hasSyntax(before) {
		return object, nil
	}
	text, isMarked, err := s.yamlOf(object, before)
	if err != nil {
		return nil, errors.New("it has a character that YAML does not allow")
	}
	used, err := inspect(text, s.all, &s.budget)
	if invalid, ok := errors.AsType[syntaxError](err); ok {
		return nil, fmt.Errorf("%s%w; %s", invalidField(object), invalid, escapeAdvice)
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkConflicts(used); err != nil {
		return nil, err
	}
	for name := range used.unset {
		s.unset.add(s.secrets.shownName(name), describe(object))
	}
	if len(used.unset) > 0 {
		return nil, nil
	}

	s.secrets.addValues(s.all, used)
	result, err := s.evaluate(text)
	if err == nil && isMarked {
		result.Object, err = unmarkStrings(result.Object)
	}
	if err != nil {
		return nil, fmt.Errorf("substituting %s gives no valid object: %w", s.listNames(used), err)
	}
	if name, found := findCutSecret(s.all, used, result); found {
		return nil, fmt.Errorf("YAML would drop all or a part of the value of %s as a comment, a tag or an anchor; "+
			"put quotes into the value, or use it within a string of several lines", s.secrets.shownName(name))
	}
	after, _ := objjson.Encode(result.Object) // It has just been parsed.
	if err := s.budget.grow(len(after) - len(before)); err != nil {
		return nil, err
	}
	s.secrets.addDerived(s.all, used, object, result)
	return result, nil
}

// yamlOf returns the text in which an object's variables are replaced, given its JSON form.
func (s *substitution) yamlOf(object *unstructured.Unstructured, encoded []byte) (text string, isMarked bool, err error) {
	isMarked = s.member != nil && bytes.Contains(encoded, []byte(memberPrefix))
	if isMarked {
		encoded, _ = objjson.Encode(s.own.markStrings(object)) // The object has a JSON form.
	}
	data, err := yaml.JSONToYAML(encoded)
	if isMarked && s.member == AnyMember {
		return hide(string(data), s.own.leavesToMember), isMarked, err
	}
	return string(data), isMarked, err
}

func (s *substitution) evaluate(text string) (*unstructured.Unstructured, error) {
	text, err := s.all.evaluate(text)
	if err != nil {
		return nil, err
	}
	if s.member == AnyMember {
		text = reveal(text)
	}
	documents, err := manifest.Parse("", []byte(text))
	if invalid, ok := errors.AsType[*manifest.Error](err); ok {
		return nil, errors.New(invalid.Cause) // Its line is of no file that the user has.
	}
	if len(documents) != 1 {
		return nil, errors.New("the result is not one object")
	}
	return documents[0].Object, nil
}

func (s *substitution) listNames(used usage) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(used.counts)) {
		names = append(names, s.secrets.shownName(name))
	}
	return cmp.Or(boundedList(names, maxListedNames), "$$")
}

// hasSyntax reports whether substitution can change text. A lone $NAME stays as it is.
func hasSyntax(text []byte) bool {
	return bytes.Contains(text, []byte("${")) || bytes.Contains(text, []byte("$$"))
}

// isExempt reports whether a label or an annotation turns substitution off for an object.
func isExempt(object *unstructured.Unstructured) (bool, error) {
	exempt := false
	for _, field := range []string{"labels", "annotations"} {
		flux, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field, fluxSubstitute)
		own, isSet, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field, extension.AnnotationSubstitute)
		if isSet && own != disabled {
			return false, fmt.Errorf("%s can only be %q", extension.AnnotationSubstitute, disabled)
		}
		exempt = exempt || flux == disabled || own == disabled
	}
	return exempt, nil
}

// invalidField names the first field whose own text does not parse, followed by a colon. It may find none.
func invalidField(object *unstructured.Unstructured) string {
	for key, text := range scalars(object.Object) {
		if _, err := envsubst.Parse(text); err != nil {
			return fmt.Sprintf("field %q: ", key)
		}
	}
	return ""
}

// describe names an object as its source has it.
func describe(object *unstructured.Unstructured) string {
	name := cmp.Or(object.GetName(), object.GetGenerateName())
	return object.GetKind() + " " + strings.TrimPrefix(object.GetNamespace()+"/"+name, "/")
}
