package broker

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Tenants lists the caller's tenants, and for an admin all.
func (b *Broker) Tenants(ctx context.Context, c *auth.Caller, page Page) (wire.TenantList, error) {
	rules, err := b.rules(ctx, c)
	if err != nil {
		return wire.TenantList{}, err
	}
	visible := slices.DeleteFunc(slices.Clone(rules.TenantNames), func(name string) bool { return !c.Admin && !c.In(name) })
	names, next, err := pageOf(visible, page, func(name string) string { return name })
	if err != nil {
		return wire.TenantList{}, err
	}
	list := wire.TenantList{Items: make([]wire.Tenant, len(names)), NextPageToken: next}
	for i, name := range names {
		view, err := b.tenantView(ctx, rules, rules.Tenants[name])
		if err != nil {
			return wire.TenantList{}, err
		}
		list.Items[i] = view.Value
	}
	return list, nil
}

// Tenant reads a tenant.
func (b *Broker) Tenant(ctx context.Context, c *auth.Caller, name string) (Stored[wire.Tenant], error) {
	rules, tenant, err := b.tenant(ctx, c, name)
	if err != nil {
		return Stored[wire.Tenant]{}, err
	}
	return b.tenantView(ctx, rules, tenant)
}

func (b *Broker) tenantView(ctx context.Context, rules *store.Rules, tenant *capacity.Tenant) (Stored[wire.Tenant], error) {
	view := stored(tenantForm(*tenant), false)
	now := b.store.Now()
	standing, err := b.budget(ctx, b.store, rules, tenant.Name, now)
	view.Value.Budget = &wire.Budget{
		Month: now.Format("2006-01"), SpentUSD: *dollarsForm(&standing.SpentUSD), CommittedUSD: *dollarsForm(&standing.CommittedUSD),
	}
	if monthly := tenant.MonthlyBudgetUSD; monthly != nil {
		view.Value.Budget.RemainingUSD = dollarsForm(new(monthly.Sub(standing.SpentUSD).Sub(standing.CommittedUSD)))
	}
	return view, err
}

// PutTenant creates or replaces a tenant.
func (b *Broker) PutTenant(ctx context.Context, c *auth.Caller, name string, in wire.TenantInput, ifMatch string) (view Stored[wire.Tenant], err error) {
	if err := requireAdmin(c); err != nil {
		return view, err
	}
	tenant, err := readTenant(name, in)
	if err != nil {
		return view, err
	}
	var before *capacity.Tenant
	e, err := b.editRules(ctx, c, func(e *rulesEdit) error {
		before = e.tenants[name]
		if err := checkVersion(ifMatch, formOf(before, tenantForm)); err != nil {
			return err
		}
		return e.putTenant(ctx, tenant)
	})
	if err != nil {
		return view, err
	}
	view, err = b.tenantView(ctx, e.tx.Rules, tenant)
	view.Created = before == nil
	return view, err
}

// DeleteTenant deletes a tenant with its members, robots, policies, templates
// and shares. Admins can still read its history.
func (b *Broker) DeleteTenant(ctx context.Context, c *auth.Caller, name, ifMatch string) error {
	if _, _, err := b.tenant(ctx, c, name); err != nil {
		return err
	}
	if err := requireAdmin(c); err != nil {
		return err
	}
	_, err := b.editRules(ctx, c, func(e *rulesEdit) error {
		if err := checkDelete(object{"tenant", name, name}, ifMatch, formOf(e.tenants[name], tenantForm)); err != nil {
			return err
		}
		return e.deleteTenant(ctx, name)
	})
	return err
}

func (e *rulesEdit) putTenant(ctx context.Context, tenant *capacity.Tenant) error {
	before := e.tenants[tenant.Name]
	if !differs(&e.audited, object{"tenant", tenant.Name, tenant.Name}, formOf(before, tenantForm), formOf(tenant, tenantForm)) {
		return nil
	}
	e.tenants[tenant.Name] = tenant
	e.rules.PutTenant(tenant)
	if before == nil {
		e.rules.RetireHistory(tenant.Name)
		return nil
	}
	for _, project := range before.Projects {
		if _, kept := tenant.Project(project.ID); kept {
			continue
		}
		if err := e.checkIdle(ctx, tenant.Name, project.ID, "remove the project "+project.ID); err != nil {
			return err
		}
	}
	return nil
}

func (e *rulesEdit) deleteTenant(ctx context.Context, name string) error {
	if err := e.checkIdle(ctx, name, "", "delete it"); err != nil {
		return err
	}
	differs(&e.audited, object{"tenant", name, name}, formOf(e.tenants[name], tenantForm), nil)
	delete(e.tenants, name)
	e.rules.DeleteTenant(name)
	for _, pool := range e.pools {
		if _, has := pool.Shares[name]; has {
			without := *pool
			without.Shares = maps.Clone(pool.Shares)
			delete(without.Shares, name)
			e.pools[pool.Name] = &without
		}
	}
	return nil
}

// checkIdle refuses while the tenant has an unfinished request, in one project or with "" in any.
func (e *rulesEdit) checkIdle(ctx context.Context, tenant, project, act string) error {
	filter := store.Unfinished(tenant)
	filter.Project, filter.Limit = project, 1
	ids, err := e.tx.Find(ctx, filter)
	if len(ids) > 0 {
		return capacity.Errorf(capacity.InUse, "The tenant %s has unfinished requests, such as %s; release them before you %s.", tenant, ids[0], act)
	}
	return err
}

var serviceAccountForm = regexp.MustCompile(`^[\w.+-]{1,100}@[\w.-]{1,150}$`)

func readTenant(name string, in wire.TenantInput) (*capacity.Tenant, error) {
	var m mistakes
	m.agree("name", in.Name, name)
	m.tenantName("name", name)
	m.count("projects", len(in.Projects))
	tenant := &capacity.Tenant{Name: name, MonthlyBudgetUSD: m.dollars("monthlyBudgetUsd", in.MonthlyBudgetUSD)}
	const notAccount = "%.100q is not a service account; write its address, such as berth@ml-prod.iam.gserviceaccount.com"
	seen := map[string]bool{}
	for i, project := range in.Projects {
		path := tree.Index("projects", i)
		m.projectID(path+".id", project.ID)
		if seen[project.ID] {
			m.add(path+".id", "%.100q is listed twice; keep one", project.ID)
		}
		seen[project.ID] = true
		if project.Impersonate != "" && !serviceAccountForm.MatchString(project.Impersonate) {
			m.add(path+".impersonate", notAccount, project.Impersonate)
		}
		m.count(path+".serviceAccounts", len(project.ServiceAccounts))
		for j, account := range project.ServiceAccounts {
			if account != "*" && account != "default" && !serviceAccountForm.MatchString(account) {
				m.add(tree.Index(path+".serviceAccounts", j), notAccount+`, or "*" for any`, account)
			}
		}
		tenant.Projects = append(tenant.Projects, capacity.Project(project))
	}
	return tenant, m.err()
}

func tenantForm(t capacity.Tenant) wire.Tenant {
	return wire.Tenant{
		Name: t.Name, MonthlyBudgetUSD: dollarsForm(t.MonthlyBudgetUSD),
		Projects: each(t.Projects, func(p capacity.Project) wire.Project { return wire.Project(p) }),
	}
}
