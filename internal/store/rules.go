package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
)

// Rules is all that admins have set and that decisions depend on, as of one
// version. It is shared and must not be changed.
type Rules struct {
	Version  int64
	Settings Settings
	Tenants  map[string]*capacity.Tenant
	// TenantNames is sorted.
	TenantNames []string
	Pools       capacity.Pools
	// Policies are by tenant, in name order; the platform's are under "".
	Policies map[string][]*policy.Rule
	// Prices are the admin's overrides, which Book includes.
	Prices []billing.Price
	Book   *billing.Book
}

// Settings are the platform's switches.
type Settings struct {
	// Paused stops every change at Google.
	Paused    bool      `json:"paused,omitempty"`
	Retention Retention `json:"retention,omitzero"`
	// WebhookAllowedNetworks are private networks that webhooks may reach.
	WebhookAllowedNetworks []string `json:"webhookAllowedNetworks,omitempty"`
}

// Retention says how long records are kept. Zero is each one's default.
type Retention struct {
	FinishedRequests time.Duration `json:"finishedRequests,omitempty"`
	Events           time.Duration `json:"events,omitempty"`
	Usage            time.Duration `json:"usage,omitempty"`
	Deliveries       time.Duration `json:"deliveries,omitempty"`
}

// PoliciesFor returns the platform's policies and then the tenant's own.
func (r *Rules) PoliciesFor(tenant string) []*policy.Rule {
	if len(r.Policies[tenant]) == 0 {
		return r.Policies[""]
	}
	return slices.Concat(r.Policies[""], r.Policies[tenant])
}

// Identity is whom Berth calls Google as for the tenant's project.
func (r *Rules) Identity(tenant, project string) string {
	if t := r.Tenants[tenant]; t != nil {
		p, _ := t.Project(project)
		return p.Impersonate
	}
	return ""
}

// Rules returns rules of at least that version, from memory if it can.
func (s *Store) Rules(ctx context.Context, atLeast int64) (*Rules, error) {
	rules := s.rules.Load()
	// A load that was under way may be too old; the one after it cannot be.
	for range 2 {
		if rules != nil && rules.Version >= atLeast {
			break
		}
		loaded, err, _ := s.flights.Do("rules", func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			defer cancel()
			rules, err := s.loadRules(ctx, s.rules.Load())
			if err == nil {
				s.rules.Store(rules)
			}
			return rules, err
		})
		if err != nil {
			return nil, err
		}
		rules, _ = loaded.(*Rules)
	}
	return rules, nil
}

// CurrentRules returns the rules as they are now.
func (s *Store) CurrentRules(ctx context.Context) (*Rules, error) {
	version, err := s.q.RulesVersion(ctx)
	if err != nil {
		return nil, err
	}
	if cached := s.rules.Load(); cached != nil && cached.Version > version {
		// The database has been restored, or an edit has just overtaken the read.
		s.rules.CompareAndSwap(cached, nil)
	}
	return s.Rules(ctx, version)
}

// loadRules reads the rules, and compiles only the policies that earlier lacks.
func (r reader) loadRules(ctx context.Context, earlier *Rules) (*Rules, error) {
	row, err := r.q.LoadRules(ctx)
	if err != nil {
		return nil, err
	}
	rules := &Rules{Version: row.RulesVersion, Tenants: map[string]*capacity.Tenant{}, Policies: map[string][]*policy.Rule{}}
	var tenants []*capacity.Tenant
	var policies []capacity.Policy
	if err := errors.Join(
		json.Unmarshal(row.Doc, &rules.Settings), json.Unmarshal(row.Prices, &rules.Prices),
		json.Unmarshal(row.Tenants, &tenants), json.Unmarshal(row.Pools, &rules.Pools), json.Unmarshal(row.Policies, &policies),
	); err != nil {
		return nil, fmt.Errorf("stored rules: %w", err)
	}
	for _, tenant := range tenants {
		rules.Tenants[tenant.Name], rules.TenantNames = tenant, append(rules.TenantNames, tenant.Name)
	}
	for _, p := range policies {
		rule := earlier.compiled(p)
		if rule == nil {
			if rule, err = policy.Compile(p); err != nil {
				return nil, fmt.Errorf("stored policy %s: %s", p.Name, err.Error())
			}
		}
		rules.Policies[p.Tenant] = append(rules.Policies[p.Tenant], rule)
	}
	rules.Book = billing.NewBook(rules.Prices, rules.Pools)
	return rules, nil
}

func (r *Rules) compiled(p capacity.Policy) *policy.Rule {
	if r != nil {
		for _, rule := range r.Policies[p.Tenant] {
			if rule.Name == p.Name && string(encode(rule.Policy)) == string(encode(p)) {
				return rule
			}
		}
	}
	return nil
}
