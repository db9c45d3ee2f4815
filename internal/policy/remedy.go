package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"

	"github.com/berth/berth/internal/capacity"
)

const maxReported = 5

// refusal words CEL's complaints as field errors, each with a remedy.
func refusal(issues *cel.Issues) error {
	var fields []capacity.FieldError
	for _, issue := range issues.Errors()[:min(maxReported, len(issues.Errors()))] {
		message := strings.TrimSuffix(issue.Message, " (in container '')") + "; " + remedy(issue.Message)
		if at := issue.Location; at.Line() > 0 {
			message = fmt.Sprintf("line %d, column %d: %s", at.Line(), max(at.Column(), 0)+1, message)
		}
		fields = append(fields, capacity.FieldError{Field: "when", Message: message})
	}
	return capacity.InvalidFields(fields)
}

func remedy(complaint string) string {
	says := func(text string) bool { return strings.Contains(complaint, text) }
	switch {
	case says("undefined field"):
		return "the fields are " + outline()
	case says("undeclared reference"):
		return "the variables are " + strings.Join(slices.Sorted(maps.Keys(variables)), ", ") + ", and text goes in quotes"
	case says("duration"):
		return `write a duration as duration("8h") or duration("7d")`
	case says("timestamp"):
		return `write a time as timestamp("2030-01-31T09:00:00Z")`
	case says("invalid matches"):
		return "write the pattern in RE2's syntax"
	case says("no matching overload"), says("expected type"), says("does not support"), says("cannot be range"):
		return "use values of the types that it takes, or convert one with int(), double() or string()"
	case says("limit"), says("recursion"):
		return "split the condition into several policies"
	}
	return "write CEL, with ==, &&, || and ! as operators and text in straight quotes"
}

// outline lists the fields of every variable.
func outline() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		parts = append(parts, name+".{"+strings.Join(variables[name].fieldNames(), ",")+"}")
	}
	return strings.Join(parts, ", ") + "; held is like footprint"
}

// failure words an evaluation error for the requester, who may have to pass it
// on to whoever wrote the policy.
func failure(err error) string {
	advice := "ask the policy's author to correct it"
	if strings.HasPrefix(err.Error(), "no such key") {
		advice = `set that key in the request, or ask the policy's author to test for it first with has() or "in"`
	}
	return fmt.Sprintf("it could not be evaluated (%v); %s", err, advice)
}
