package variables

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/internal/base/mask"
)

// escaped matches the start of an escaped expression, with its variable.
var escaped = regexp.MustCompile(`\$\$\{#?[\pL\pN_]+`)

// Values are a chart's merged values.
type Values struct {
	JSON []byte
	// Secrets are the parts that came from Secrets, each a mapping or one value.
	Secrets [][]byte
}

// ApplyToValues substitutes a member's variables in the strings and keys of a chart's values. Each stays
// a string, and all other text stays as it is. s is what will be applied to the rendered objects, and may be nil.
func (s Set) ApplyToValues(values Values, member *Member) (Values, error) {
	if member == nil || !bytes.Contains(values.JSON, []byte(memberPrefix)) {
		return values, nil
	}
	var parsed any
	decoder := json.NewDecoder(bytes.NewReader(values.JSON))
	decoder.UseNumber()
	if decoder.Decode(&parsed) != nil {
		return Values{}, errors.New("the values are not JSON")
	}
	run := valuesSubstitution{scope: newScope(s, member), secrets: stringsIn(values.Secrets), unset: unsetVariables{}, changed: map[string]string{}}
	substituted, err := mapStrings(parsed, run.apply)
	switch {
	case err != nil:
		return Values{}, fmt.Errorf("values: %s", mask.New(run.secrets).Text(err.Error()))
	case len(run.unset) > 0:
		return Values{}, run.unset
	case len(run.changed) == 0:
		return values, nil
	}

	result := Values{Secrets: slices.Clone(values.Secrets)}
	for _, secret := range run.secrets {
		if changed, found := run.changed[secret]; found {
			result.Secrets = append(result.Secrets, []byte(changed))
		}
	}
	result.JSON, err = json.Marshal(substituted)
	return result, err
}

// stringsIn returns each document, and the values in those that are mappings.
func stringsIn(documents [][]byte) []string {
	var found []string
	for _, document := range documents {
		found = append(found, string(document))
		var mapping map[string]any
		_ = yaml.Unmarshal(document, &mapping) // What is not a mapping is one value.
		for key, text := range scalars(mapping) {
			if text != key {
				found = append(found, text)
			}
		}
	}
	return found
}

// valuesSubstitution is one call of ApplyToValues.
type valuesSubstitution struct {
	scope
	budget  budget
	secrets []string
	unset   unsetVariables
	// changed has the result of each string that had a member variable.
	changed map[string]string
}

func (s *valuesSubstitution) apply(text string) (string, error) {
	if !strings.Contains(text, memberPrefix) {
		return text, nil
	}
	if strings.Count(text, "${") > maxExpressions {
		return "", errTooMany
	}
	var result strings.Builder
	done := 0
	for _, e := range expressionsIn(text) {
		if e.start < done || !s.own.leavesToMember(e.name) || s.member == AnyMember {
			continue
		}
		value, err := s.evaluate(text[e.start:e.end])
		if err != nil {
			return "", err
		}
		result.WriteString(s.unescape(text[done:e.start]))
		result.WriteString(value)
		done = e.end
	}
	result.WriteString(s.unescape(text[done:]))
	if result.String() != text {
		s.changed[text] = result.String()
	}
	return result.String(), nil
}

// evaluate returns the value of one expression with a member variable.
func (s *valuesSubstitution) evaluate(expression string) (string, error) {
	text := hide(expression, func(name string) bool { return !s.own.leavesToMember(name) })
	used, err := inspect(text, s.all, &s.budget)
	if invalid, ok := errors.AsType[syntaxError](err); ok {
		return "", fmt.Errorf("an expression with a member variable is not valid: %w; to keep its ${ as it is, write $${", invalid)
	}
	if err != nil {
		return "", err
	}
	if err := s.checkConflicts(used); err != nil {
		return "", err
	}
	for name := range used.unset {
		s.unset.add(name, "values")
	}
	if len(used.unset) > 0 {
		return expression, nil
	}
	value, err := s.all.evaluate(text)
	if err != nil {
		return "", err
	}
	return reveal(value), s.budget.grow(len(value) - len(text))
}

// unescape turns $${member_name} into ${member_name}, unless the substitution in the objects will.
func (s *valuesSubstitution) unescape(text string) string {
	if s.own != nil {
		return text
	}
	return escaped.ReplaceAllStringFunc(text, func(start string) string {
		if isMemberVariable(strings.TrimLeft(start, "${#")) {
			return start[1:]
		}
		return start
	})
}

// mapStrings returns a copy of a JSON value in which convert has replaced each string and each key.
func mapStrings(value any, convert func(string) (string, error)) (any, error) {
	switch value := value.(type) {
	case string:
		return convert(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var err error
			items[i], err = mapStrings(item, convert)
			if err != nil {
				return nil, err
			}
		}
		return items, nil
	case map[string]any:
		return mapFields(value, convert)
	default:
		return value, nil
	}
}

func mapFields(fields map[string]any, convert func(string) (string, error)) (map[string]any, error) {
	converted := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		newKey, err := convert(key)
		if err != nil {
			return nil, err
		}
		if _, isTaken := converted[newKey]; isTaken {
			return nil, fmt.Errorf("two keys of one mapping become %q", newKey)
		}
		converted[newKey], err = mapStrings(fields[key], convert)
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}
