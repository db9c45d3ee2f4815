package broker

import (
	"context"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// ExportConfig returns the tenants, members, pools, policies and templates as a
// document that ApplyConfig finds no difference in.
func (b *Broker) ExportConfig(ctx context.Context, c *auth.Caller) (view Stored[wire.Config], err error) {
	if err := requireAdmin(c); err != nil {
		return view, err
	}
	err = b.editAccess(ctx, c, Platform, func(a *audited) error {
		current, err := storedConfig(ctx, a.tx)
		view = stored(current.form(), false)
		return err
	})
	return view, err
}

// ApplyConfig makes and changes all that the document has, in one transaction.
// With Prune it also deletes all that the document leaves out.
func (b *Broker) ApplyConfig(ctx context.Context, c *auth.Caller, in wire.Config, how wire.ApplyConfigParams) (result wire.ConfigResult, err error) {
	if err := requireAdmin(c); err != nil {
		return result, err
	}
	if how.Prune && in.Tenants == nil && in.Pools == nil && in.Policies == nil && in.Templates == nil {
		return result, capacity.Invalidf("body", "is empty, and pruning would delete everything; check the file, or write tenants: [] if you mean it")
	}
	wanted, err := readConfig(in)
	if err != nil {
		return result, err
	}
	e, err := b.editRules(ctx, c, func(e *rulesEdit) error {
		e.dryRun = how.DryRun
		current, err := storedConfig(ctx, e.tx)
		if err != nil {
			return err
		}
		if err := checkVersion(how.IfMatch, new(current.form())); err != nil {
			return err
		}
		if how.Prune {
			if err := e.prune(ctx, current, wanted); err != nil {
				return err
			}
		}
		return e.apply(ctx, current, wanted)
	})
	if err != nil {
		return result, err
	}
	return wire.ConfigResult{DryRun: how.DryRun, Differences: append([]wire.ConfigDifference{}, e.differences...)}, nil
}

func storedConfig(ctx context.Context, tx *store.Tx) (*config, error) {
	current := &config{}
	for _, name := range append([]string{Platform}, tx.Rules.TenantNames...) {
		if name != Platform {
			current.tenants.add(name, name, tx.Rules.Tenants[name])
		}
		for _, rule := range tx.Rules.Policies[name] {
			current.policies.add(name, rule.Name, rule)
		}
	}
	for _, pool := range tx.Rules.Pools {
		current.pools.add(Platform, pool.Name, pool)
	}
	members, err := tx.AllMembers(ctx)
	if err != nil {
		return current, err
	}
	for _, member := range members {
		current.members.add(member.Tenant, member.Subject, &member)
	}
	templates, err := tx.AllTemplates(ctx)
	for _, template := range templates {
		current.templates.add(template.Tenant, template.Name, &template)
	}
	return current, err
}

func (e *rulesEdit) prune(ctx context.Context, current, wanted *config) error {
	for _, member := range current.members.without(wanted.members) {
		e.deleteMember(*member)
	}
	for _, rule := range current.policies.without(wanted.policies) {
		e.deletePolicy(rule.Tenant, rule.Name)
	}
	for _, template := range current.templates.without(wanted.templates) {
		e.deleteTemplate(*template)
	}
	for _, pool := range current.pools.without(wanted.pools) {
		delete(e.pools, pool.Name)
	}
	for _, tenant := range current.tenants.without(wanted.tenants) {
		if err := e.deleteTenant(ctx, tenant.Name); err != nil {
			return err
		}
	}
	return nil
}

func (e *rulesEdit) apply(ctx context.Context, current, wanted *config) error {
	for _, tenant := range wanted.tenants.all {
		if err := e.putTenant(ctx, tenant); err != nil {
			return err
		}
	}
	for _, member := range wanted.members.all {
		e.putMember(current.members.get(member.Tenant, member.Subject), *member)
	}
	for _, rule := range wanted.policies.all {
		e.putPolicy(rule)
	}
	for _, template := range wanted.templates.all {
		e.putTemplate(current.templates.get(template.Tenant, template.Name), *template)
	}
	for i, pool := range wanted.pools.all {
		e.pools[pool.Name], e.poolPaths[pool.Name] = pool, tree.Index("pools", i)
	}
	return nil
}
