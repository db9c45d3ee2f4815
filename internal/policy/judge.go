package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/capacity"
)

// Facts is all that a rule can see.
type Facts struct {
	Tenant  string
	Name    string
	Project string
	Kind    capacity.Kind
	Ask     *capacity.Ask
	// Extension is the sum of the extensions, the one being asked for included.
	Extension time.Duration
	// HourlyUSD has the price of each of Ask.Options; nil is unknown.
	HourlyUSD []*decimal.Decimal
	// Subject and Groups are those of whoever asks.
	Subject string
	Groups  []string
	// TenantHeld and UserHeld sum the other unfinished requests. They are read
	// only by rules whose UsesHeld is true.
	TenantHeld capacity.Footprint
	UserHeld   capacity.Footprint
	Now        time.Time
}

// Denial is one policy's refusal.
type Denial struct {
	// Policy is the policy's name, after "TENANT/" when it is a tenant's own.
	Policy  string
	Message string
}

// Verdict is what the rules say of a request. Each policy appears at most once,
// in the order of the rules.
type Verdict struct {
	Denials  []Denial
	Required []capacity.Requirement
}

// Err returns POLICY_DENIED naming every policy that denies, or nil.
func (v Verdict) Err() error {
	if len(v.Denials) == 0 {
		return nil
	}
	sentences := make([]string, len(v.Denials))
	for i, denial := range v.Denials {
		sentences[i] = fmt.Sprintf("policy %q denies this request: %s", denial.Policy, denial.Message)
	}
	return capacity.Errorf(capacity.PolicyDenied, "%s", strings.Join(sentences, "; "))
}

// Judge applies every rule to every option, as if that option were the request.
// A rule that cannot be evaluated denies, whatever its effect. Another tenant's
// rules are skipped.
func Judge(rules []*Rule, f Facts) Verdict {
	var verdict Verdict
	s := &scope{Facts: &f, specs: make([]ref.Val, len(f.Ask.Options))}
	for _, rule := range rules {
		if rule.Tenant != "" && rule.Tenant != f.Tenant {
			continue
		}
		option, err := rule.match(s)
		switch {
		case option < 0:
		case err != nil:
			verdict.deny(rule, option, failure(err))
		case rule.Effect == capacity.RequireApproval:
			verdict.Required = append(verdict.Required, rule.requirement())
		default:
			verdict.deny(rule, option, cmp.Or(rule.Message, "it matches "+rule.When))
		}
	}
	return verdict
}

func (v *Verdict) deny(rule *Rule, option int, message string) {
	if option > 0 {
		message += fmt.Sprintf(" (in alternatives[%d])", option-1)
	}
	v.Denials = append(v.Denials, Denial{Policy: rule.title(), Message: message})
}

// match returns the first option on which the rule fails, else the first that
// it matches, else -1.
func (r *Rule) match(s *scope) (int, error) {
	matched := -1
	for i := range s.Ask.Options {
		s.option = i
		result, _, err := r.program.Eval(s)
		if err != nil {
			return i, err
		}
		if result == types.True && matched < 0 {
			matched = i
		}
	}
	return matched, nil
}

func (r *Rule) requirement() capacity.Requirement {
	var approvers []string
	for _, approver := range r.Approvers {
		if !slices.Contains(approvers, approver) {
			approvers = append(approvers, approver)
		}
	}
	if approvers == nil {
		approvers = []string{"role:" + string(capacity.Approver)}
	}
	return capacity.Requirement{Policy: r.title(), Count: max(r.Approvals, 1), Approvers: approvers, Message: r.Message}
}
