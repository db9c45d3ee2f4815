package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Platform stands in place of a tenant for the platform's own policies and templates.
const Platform = ""

const (
	maxApprovals = 20
	// maxPolicies bounds what one tenant can make every replica compile and keep.
	maxPolicies = 500
)

// mayRead lets everyone read what the platform keeps, and a tenant's members what it keeps.
func (b *Broker) mayRead(ctx context.Context, c *auth.Caller, tenant string) (*store.Rules, error) {
	if tenant == Platform {
		return b.rules(ctx, c)
	}
	rules, _, err := b.tenant(ctx, c, tenant)
	return rules, err
}

// mayKeep lets admins change what the platform keeps, and a tenant's owners what it keeps.
func (b *Broker) mayKeep(ctx context.Context, c *auth.Caller, tenant string) error {
	if tenant == Platform {
		return requireAdmin(c)
	}
	_, _, err := b.tenant(ctx, c, tenant, capacity.Owner)
	return err
}

// Policies lists a tenant's own policies, or the platform's.
func (b *Broker) Policies(ctx context.Context, c *auth.Caller, tenant string, page Page) (list wire.PolicyList, err error) {
	rules, err := b.mayRead(ctx, c, tenant)
	if err != nil {
		return list, err
	}
	list.Items, list.NextPageToken, err = pageOf(each(rules.Policies[tenant], policyForm), page, func(p wire.Policy) string { return p.Name })
	return list, err
}

// Policy reads a policy.
func (b *Broker) Policy(ctx context.Context, c *auth.Caller, tenant, name string) (view Stored[wire.Policy], err error) {
	rules, err := b.mayRead(ctx, c, tenant)
	if err != nil {
		return view, err
	}
	form := storedPolicy(rules, tenant, name)
	if form == nil {
		return view, object{"policy", tenant, name}.missing()
	}
	return stored(*form, false), nil
}

// PutPolicy creates or replaces a policy, whose condition must type-check.
func (b *Broker) PutPolicy(ctx context.Context, c *auth.Caller, tenant, name string, in wire.Policy, ifMatch string) (view Stored[wire.Policy], err error) {
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return view, err
	}
	rule, err := readPolicy(tenant, name, in)
	if err != nil {
		return view, err
	}
	_, err = b.editRules(ctx, c, func(e *rulesEdit) error {
		if tenant != Platform && e.tenants[tenant] == nil {
			return noTenant(tenant)
		}
		before := storedPolicy(e.tx.Rules, tenant, name)
		if before == nil && len(e.tx.Rules.Policies[tenant]) >= maxPolicies {
			return capacity.Invalidf("name", "there are %d policies here already; delete or combine some", maxPolicies)
		}
		view = stored(policyForm(rule), before == nil)
		e.putPolicy(rule)
		return checkVersion(ifMatch, before)
	})
	return view, err
}

// DeletePolicy deletes a policy. Approvals that it has asked for are still needed.
func (b *Broker) DeletePolicy(ctx context.Context, c *auth.Caller, tenant, name, ifMatch string) error {
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return err
	}
	_, err := b.editRules(ctx, c, func(e *rulesEdit) error {
		e.deletePolicy(tenant, name)
		return checkDelete(object{"policy", tenant, name}, ifMatch, storedPolicy(e.tx.Rules, tenant, name))
	})
	return err
}

func (e *rulesEdit) putPolicy(rule *policy.Rule) {
	if differs(&e.audited, object{"policy", rule.Tenant, rule.Name}, storedPolicy(e.tx.Rules, rule.Tenant, rule.Name), new(policyForm(rule))) {
		e.rules.PutPolicy(rule.Policy)
	}
}

func (e *rulesEdit) deletePolicy(tenant, name string) {
	if differs(&e.audited, object{"policy", tenant, name}, storedPolicy(e.tx.Rules, tenant, name), nil) {
		e.rules.DeletePolicy(tenant, name)
	}
}

// readPolicy checks a policy, fills in its defaults and compiles it.
func readPolicy(tenant, name string, in wire.Policy) (*policy.Rule, error) {
	var m mistakes
	m.objectName(in.Name, name)
	m.text("message", in.Message)
	p := capacity.Policy{Tenant: tenant, Name: name, When: in.When, Effect: capacity.Effect(in.Effect), Message: in.Message}
	if !in.Effect.Valid() {
		m.add("effect", "%.100q is not an effect; write deny or requireApproval", in.Effect)
	}
	if in.Approvals < 0 || in.Approvals > maxApprovals {
		m.add("approvals", "is %d; write a number from 1 to %d", in.Approvals, maxApprovals)
	}
	if approvers := m.approvers(in.Approvers); p.Effect == capacity.RequireApproval {
		p.Approvals, p.Approvers = cmp.Or(in.Approvals, 1), approvers
	}
	rule, err := policy.Compile(p)
	if refusal := Refusal(err); refusal != nil {
		m = append(m, refusal.Fields...)
	}
	return rule, cmp.Or(m.err(), err)
}

func (m *mistakes) approvers(named []string) []string {
	const tenants, admins = "role:" + string(capacity.Approver), "role:" + string(capacity.Admin)
	if len(named) == 0 {
		return []string{tenants}
	}
	m.count("approvers", len(named))
	var approvers []string
	for i, approver := range named[:min(len(named), maxSettingList)] {
		field := tree.Index("approvers", i)
		switch {
		case approver == tenants || approver == admins:
		case strings.HasPrefix(approver, "role:"):
			m.add(field, "%.100q does not approve; write %s or %s", approver, tenants, admins)
		case auth.RobotTenant(spelled(approver)) != "":
			m.add(field, "a robot never approves; name a person, a group or a role")
		default:
			approver = m.subject(field, approver)
		}
		if !slices.Contains(approvers, approver) {
			approvers = append(approvers, approver)
		}
	}
	return approvers
}

func storedPolicy(rules *store.Rules, tenant, name string) *wire.Policy {
	i := slices.IndexFunc(rules.Policies[tenant], func(rule *policy.Rule) bool { return rule.Name == name })
	if i < 0 {
		return nil
	}
	return new(policyForm(rules.Policies[tenant][i]))
}

func policyForm(p *policy.Rule) wire.Policy {
	return wire.Policy{
		Tenant: p.Tenant, Name: p.Name, When: p.When, Effect: wire.Effect(p.Effect),
		Approvals: p.Approvals, Approvers: p.Approvers, Message: p.Message,
	}
}
