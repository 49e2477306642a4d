// Package variables replaces ${NAME} in objects, as Flux's postBuild does: in each object's
// YAML text, which is then parsed again. It does no I/O and changes nothing that it is given.
// The members of a fleet have variables of their own, which also work in a chart's values.
//
// It runs in the manager, so it refuses work that would take much memory or time. Its
// errors quote no value.
package variables

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/fluxcd/pkg/envsubst"
)

// Set has variables by name. A nil Set turns substitution off. An empty one still applies defaults.
type Set map[string]Variable

// Variable is a value, and whether it came from a Secret. It is a part of a fleet's payloads.
type Variable struct {
	Value  []byte `json:"value"`
	Secret bool   `json:"secret,omitempty"`
}

var validName = regexp.MustCompile(`^[_a-zA-Z][_a-zA-Z0-9]*$`)

// Add sets a variable. Line breaks are removed from the value, because they would end it in YAML.
func (s Set) Add(name string, variable Variable) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q is no valid name for a variable: use letters, digits and underscores, and no digit first", name)
	}
	variable.Value = bytes.ReplaceAll(variable.Value, []byte("\n"), nil)
	variable.Value = bytes.ReplaceAll(variable.Value, []byte("\r"), nil)
	s[name] = variable
	return nil
}

func (s Set) evaluate(text string) (result string, err error) {
	defer func() {
		// The library slices out of range for an offset and a length whose sum overflows.
		if recover() != nil {
			err = errors.New("an offset or a length is out of range")
		}
	}()
	return envsubst.Eval(text, s.lookup)
}

func (s Set) lookup(name string) (string, bool) {
	variable, isSet := s[name]
	return string(variable.Value), isSet
}
