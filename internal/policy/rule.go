// Package policy turns CEL rules and the facts of a request into a verdict.
// It does no I/O and reads no clock.
package policy

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"github.com/berth/berth/internal/capacity"
)

const (
	maxLength  = 10_000
	maxNesting = 64
	// maxCost is in CEL's units, about one for each operation.
	maxCost = 100_000
)

// Rule is a policy that has been checked and compiled. It is safe for
// concurrent use.
type Rule struct {
	capacity.Policy
	program  cel.Program
	usesHeld bool
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	options := []cel.EnvOption{
		cel.CustomTypeAdapter(registry),
		cel.CustomTypeProvider(provider{registry}),
		cel.OptionalTypes(),
		ext.Strings(),
		ext.Sets(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ParserRecursionLimit(maxNesting),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
	}
	for name, shape := range variables {
		options = append(options, cel.Variable(name, shape.celType))
	}
	return cel.NewEnv(options...)
})

// Compile checks a policy's condition against the variables' types. A mistake
// is INVALID on the field "when", with its position and a remedy.
func Compile(p capacity.Policy) (*Rule, error) {
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	if strings.TrimSpace(p.When) == "" {
		return nil, capacity.Invalidf("when", "is empty; write a condition such as footprint.tpuChips > 16, or true for every request")
	}
	parsed, issues := env.Parse(p.When)
	if issues.Err() != nil {
		return nil, refusal(issues)
	}
	widenLiterals(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, refusal(issues)
	}
	if result := checked.OutputType(); !result.IsExactType(cel.BoolType) {
		return nil, capacity.Invalidf("when", "line 1, column 1: the result is of type %s, not true or false; compare it with something, as in footprint.gpus > 0 or request.spec.x == true", result)
	}
	program, err := env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCost))
	if err != nil {
		return nil, capacity.Invalidf("when", "%v; correct the constant", err)
	}
	return &Rule{Policy: p, program: program, usesHeld: reachesHeld(checked.NativeRep())}, nil
}

// UsesHeld reports whether the rule may read tenant.held or user.held. When no
// rule does, the caller need not fill them in.
func (r *Rule) UsesHeld() bool { return r.usesHeld }

// reachesHeld counts every use of tenant or user, except the plain selection
// of another field, because the whole value can be passed on.
func reachesHeld(tree *ast.AST) bool {
	for _, ident := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		if name := strings.TrimPrefix(ident.AsIdent(), "."); name != "tenant" && name != "user" {
			continue
		}
		parent, ok := ident.Parent()
		if !ok || parent.Kind() != ast.SelectKind || parent.AsSelect().FieldName() == "held" {
			return true
		}
	}
	return false
}

// title is the policy's name, after "TENANT/" when it is a tenant's own.
func (r *Rule) title() string {
	if r.Tenant == "" {
		return r.Name
	}
	return r.Tenant + "/" + r.Name
}
