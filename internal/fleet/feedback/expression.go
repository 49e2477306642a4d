package feedback

import (
	"errors"
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/utils/lru"

	"github.com/tplsync/tplsync/internal/kube/celhealth"
)

// maxCost bounds one evaluation. It is a tenth of a health check's limit, since a rule runs on up to ten objects.
const maxCost = 10_000

// programs is shared, so that an expression is compiled once for the whole fleet.
var programs = lru.New(1024)

func compile(expression string) (cel.Program, error) {
	if cached, ok := programs.Get(expression); ok {
		return cached.(cel.Program), nil
	}
	env, err := celhealth.Environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if problems := issues.Errors(); len(problems) > 0 {
		at := problems[0].Location
		return nil, fmt.Errorf("the expression is invalid at %d:%d: %s", max(at.Line(), 1), max(at.Column(), 0)+1, problems[0].Message)
	}
	program, err := env.Program(ast, cel.EvalOptions(cel.OptOptimize), cel.CostTracking(&library.CostEstimator{}), cel.CostLimit(maxCost))
	if err != nil {
		return nil, fmt.Errorf("the expression is invalid: %w", err)
	}
	programs.Add(expression, program)
	return program, nil
}

// run returns an expression's value for an object, as text.
func run(program cel.Program, object map[string]any) (string, error) {
	value, _, err := program.Eval(map[string]any{"object": object})
	switch {
	case errors.As(err, new(interpreter.EvalCancelledError)):
		return "", fmt.Errorf("the expression costs more than the limit of %d", maxCost)
	case err != nil && celhealth.IsMissing(err):
		return "", fmt.Errorf("no value yet: %w", err)
	case err != nil:
		return "", fmt.Errorf("the expression failed: %w", err)
	}
	value = unwrap(value)
	if value == types.NullValue {
		return "", errors.New("no value yet")
	}
	return format(value)
}
