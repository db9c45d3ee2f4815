package broker

import (
	"fmt"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// config is a whole configuration, stored or wanted.
type config struct {
	tenants   section[capacity.Tenant]
	members   section[store.Member]
	pools     section[capacity.Pool]
	policies  section[policy.Rule]
	templates section[store.Template]
}

// section is the objects of one kind, in order and by tenant and name.
type section[T any] struct {
	all   []*T
	keys  [][2]string
	byKey map[[2]string]*T
}

func (s *section[T]) get(tenant, name string) *T { return s.byKey[[2]string{tenant, name}] }

// add reports whether the object is the first of its name.
func (s *section[T]) add(tenant, name string, value *T) bool {
	if s.byKey == nil {
		s.byKey = map[[2]string]*T{}
	}
	key := [2]string{tenant, name}
	_, repeated := s.byKey[key]
	s.all, s.keys, s.byKey[key] = append(s.all, value), append(s.keys, key), value
	return !repeated
}

func (s *section[T]) without(other section[T]) []*T {
	var rest []*T
	for i, key := range s.keys {
		if other.byKey[key] == nil {
			rest = append(rest, s.all[i])
		}
	}
	return rest
}

// configReader reads a document with the readers of the single calls, and names
// their mistakes by their place in it.
type configReader struct {
	config
	mistakes
	fault error
}

func readConfig(in wire.Config) (*config, error) {
	var r configReader
	for i, t := range in.Tenants {
		path := tree.Index("tenants", i)
		tenant, err := readTenant(t.Name, wire.TenantInput{Projects: t.Projects, MonthlyBudgetUSD: t.MonthlyBudgetUSD})
		r.entry(path, "name", err, r.tenants.add(t.Name, t.Name, tenant))
		for j, m := range t.Members {
			member, err := readMember(t.Name, m.Subject, m)
			r.entry(tree.Index(path+".members", j), "subject", err, r.members.add(t.Name, member.Subject, &member))
		}
		r.readKept(path, t.Name, t.Policies, t.Templates)
	}
	for i, p := range in.Pools {
		pool, err := readPool(p.Name, p)
		r.entry(tree.Index("pools", i), "name", err, r.pools.add(Platform, p.Name, pool))
	}
	r.readKept("", Platform, in.Policies, in.Templates)
	if r.fault != nil {
		return nil, r.fault
	}
	return &r.config, r.err()
}

// readKept reads the policies and templates of one tenant, or of the platform.
func (r *configReader) readKept(path, tenant string, policies []wire.Policy, templates []wire.Template) {
	if len(policies) > maxPolicies {
		r.add(tree.Join(path, "policies"), "has %d entries; keep to %d", len(policies), maxPolicies)
		return
	}
	for i, p := range policies {
		at := tree.Index(tree.Join(path, "policies"), i)
		rule, err := readPolicy(tenant, p.Name, p)
		r.entry(at, "name", err, r.policies.add(tenant, p.Name, rule))
		r.belongs(at, p.Tenant, tenant)
	}
	for i, t := range templates {
		at := tree.Index(tree.Join(path, "templates"), i)
		template, err := readTemplate(tenant, t.Name, t)
		r.entry(at, "name", err, r.templates.add(tenant, t.Name, &template))
		r.belongs(at, t.Tenant, tenant)
	}
}

func (r *configReader) entry(path, key string, err error, first bool) {
	switch refusal := Refusal(err); {
	case refusal != nil:
		for _, field := range refusal.Fields {
			r.add(path+"."+field.Field, "%s", field.Message)
		}
	case err != nil:
		r.fault = fmt.Errorf("%s: %w", path, err)
	case !first:
		r.add(path+"."+key, "is listed twice; keep one entry")
	}
}

// belongs keeps one tenant's rule from silently becoming everyone's.
func (r *configReader) belongs(path, said, tenant string) {
	if said != "" && said != tenant {
		r.add(path+".tenant", "is %.100q, but the entry stands elsewhere; move it under that tenant, or leave this out", said)
	}
}

// form is the configuration as it can be applied again.
func (c *config) form() wire.Config {
	form := wire.Config{Pools: each(c.pools.all, func(p *capacity.Pool) wire.PoolInput { return poolForm(*p) })}
	form.Tenants = each(c.tenants.all, func(t *capacity.Tenant) wire.TenantConfig {
		tenant := tenantForm(*t)
		return wire.TenantConfig{Name: t.Name, Projects: tenant.Projects, MonthlyBudgetUSD: tenant.MonthlyBudgetUSD}
	})
	keepers := map[string]*wire.TenantConfig{Platform: {}}
	for i := range form.Tenants {
		keepers[form.Tenants[i].Name] = &form.Tenants[i]
	}
	for _, member := range c.members.all {
		keepers[member.Tenant].Members = append(keepers[member.Tenant].Members, memberForm(*member))
	}
	for _, rule := range c.policies.all {
		p := policyForm(rule)
		p.Tenant = ""
		keepers[rule.Tenant].Policies = append(keepers[rule.Tenant].Policies, p)
	}
	for _, template := range c.templates.all {
		t := templateForm(*template)
		t.Tenant = ""
		keepers[template.Tenant].Templates = append(keepers[template.Tenant].Templates, t)
	}
	form.Policies, form.Templates = keepers[Platform].Policies, keepers[Platform].Templates
	return form
}
