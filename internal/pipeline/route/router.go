// Package route decides which members of a fleet get which objects, when a
// Subscription sets placement.clustersFrom. It does no I/O.
package route

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/kube/celhealth"
)

// maxCost bounds the evaluation of clustersFrom on one object.
const maxCost = 100_000

var secretKind = schema.GroupKind{Kind: "Secret"}

// Destination is the result of clustersFrom for one object. Its printed form is
// hashed into the names of revisions.
type Destination struct {
	// Members are sorted, and need not exist.
	Members []string `json:"members,omitempty"`
	// EvalError says why the expression failed, and is otherwise empty.
	EvalError string `json:"evalError,omitempty"`
}

// Router evaluates clustersFrom.
type Router struct{ program cel.Program }

// NewRouter compiles sub's clustersFrom. It returns nil if there is none.
func NewRouter(sub *v1alpha1.Subscription) (*Router, error) {
	if sub.Spec.Placement == nil || sub.Spec.Placement.ClustersFrom == "" {
		return nil, nil
	}
	program, err := compile(sub.Spec.Placement.ClustersFrom)
	if err != nil {
		return nil, failure.Terminalf(v1alpha1.ReasonInvalidSpec, "placement.clustersFrom: %w", err)
	}
	return &Router{program: program}, nil
}

func compile(expression string) (cel.Program, error) {
	env, err := celhealth.Environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if errs := issues.Errors(); len(errs) > 0 {
		return nil, errors.New(errs[0].Message)
	}
	return env.Program(ast, cel.CostTracking(&library.CostEstimator{}), cel.CostLimit(maxCost))
}

// Route returns the members that an object names.
func (r *Router) Route(object *unstructured.Unstructured) Destination {
	members, err := r.evaluate(object)
	if err == nil {
		slices.Sort(members)
		return Destination{Members: slices.Compact(members)}
	}
	// CEL's errors quote values, so a Secret gets no details.
	if object.GroupVersionKind().GroupKind() == secretKind {
		return Destination{EvalError: "clustersFrom fails on it"}
	}
	return Destination{EvalError: "clustersFrom fails on it: " + err.Error()}
}

func (r *Router) evaluate(object *unstructured.Unstructured) ([]string, error) {
	value, _, err := r.program.Eval(map[string]any{"object": object.Object})
	if err != nil {
		return nil, err
	}
	return flatten(value)
}

// flatten accepts lists of any depth, because mapping over a node selector's terms gives them.
func flatten(value ref.Val) ([]string, error) {
	switch value := value.(type) {
	case types.Null:
		return nil, nil
	case types.String:
		if value == "" {
			return nil, nil
		}
		return []string{string(value)}, nil
	case traits.Lister:
		var names []string
		for entries := value.Iterator(); entries.HasNext() == types.True; {
			more, err := flatten(entries.Next())
			if err != nil {
				return nil, err
			}
			names = append(names, more...)
		}
		return names, nil
	default:
		return nil, fmt.Errorf("it gives a %s, and not a name or a list of names", value.Type().TypeName())
	}
}
