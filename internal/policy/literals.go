package policy

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"

	"github.com/berth/berth/internal/capacity"
)

// widenLiterals lets a rule write values as the rest of the API does, where CEL
// alone would refuse them: days in duration("7d"), and a whole number beside a
// cost, as in cost.hourlyUsd * 24 or cost.totalUsd == 0.
func widenLiterals(tree *ast.AST) {
	factory := ast.NewExprFactory()
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind {
			return
		}
		call := e.AsCall()
		args := call.Args()
		switch name := call.FunctionName(); {
		case name == overloads.TypeConvertDuration && len(args) == 1:
			text, _ := args[0].AsLiteral().(types.String)
			if d, err := capacity.ParseDuration(string(text)); err == nil {
				args[0].SetKindCase(factory.NewLiteral(args[0].ID(), types.String(d.String())))
			}
		case name == operators.Equals || name == operators.NotEquals || isArithmetic(name):
			for i, arg := range args {
				if whole, ok := arg.AsLiteral().(types.Int); ok && isCost(args[1-i]) {
					arg.SetKindCase(factory.NewLiteral(arg.ID(), types.Double(whole)))
				}
			}
		}
	}))
}

func isArithmetic(function string) bool {
	return function == operators.Add || function == operators.Subtract ||
		function == operators.Multiply || function == operators.Divide
}

func isCost(e ast.Expr) bool {
	if e.Kind() == ast.SelectKind {
		return e.AsSelect().Operand().AsIdent() == "cost"
	}
	call := e.AsCall()
	return isArithmetic(call.FunctionName()) && (isCost(call.Args()[0]) || isCost(call.Args()[1]))
}
