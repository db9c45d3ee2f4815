package broker

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// Pools lists the pools in which one of the caller's tenants has a share, and for an admin all.
func (b *Broker) Pools(ctx context.Context, c *auth.Caller, page Page) (list wire.PoolList, err error) {
	rules, err := b.rules(ctx, c)
	if err != nil {
		return list, err
	}
	pools := slices.DeleteFunc(slices.Clone(rules.Pools), func(p *capacity.Pool) bool { return !seesPool(c, p) })
	if pools, list.NextPageToken, err = pageOf(pools, page, poolName); err != nil {
		return list, err
	}
	list.Items, err = b.poolViews(ctx, c, pools)
	return list, err
}

// Pool reads a pool. A member sees the totals and their own tenants' shares.
func (b *Broker) Pool(ctx context.Context, c *auth.Caller, name string) (Stored[wire.Pool], error) {
	_, pool, err := b.visiblePool(ctx, c, name)
	if err != nil {
		return Stored[wire.Pool]{}, err
	}
	return b.poolView(ctx, c, pool)
}

// PutPool creates or replaces a pool. Lowering a quota evicts nobody.
func (b *Broker) PutPool(ctx context.Context, c *auth.Caller, name string, in wire.PoolInput, ifMatch string) (view Stored[wire.Pool], err error) {
	if err := requireAdmin(c); err != nil {
		return view, err
	}
	pool, err := readPool(name, in)
	if err != nil {
		return view, err
	}
	var before *capacity.Pool
	if _, err := b.editRules(ctx, c, func(e *rulesEdit) error {
		before, e.pools[name], e.poolPaths[name] = e.pools[name], pool, ""
		return checkVersion(ifMatch, formOf(before, poolForm))
	}); err != nil {
		return view, err
	}
	view, err = b.poolView(ctx, c, pool)
	view.Created = before == nil
	return view, err
}

// DeletePool deletes a pool in which nothing is held.
func (b *Broker) DeletePool(ctx context.Context, c *auth.Caller, name, ifMatch string) error {
	if err := requireAdmin(c); err != nil {
		return err
	}
	_, err := b.editRules(ctx, c, func(e *rulesEdit) error {
		defer delete(e.pools, name)
		return checkDelete(object{"pool", "", name}, ifMatch, formOf(e.pools[name], poolForm))
	})
	return err
}

func (b *Broker) visiblePool(ctx context.Context, c *auth.Caller, name string) (*store.Rules, *capacity.Pool, error) {
	rules, err := b.rules(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	pool := rules.Pools.Get(name)
	if pool == nil || !seesPool(c, pool) {
		return nil, nil, object{"pool", "", name}.missing()
	}
	return rules, pool, nil
}

func seesPool(c *auth.Caller, pool *capacity.Pool) bool {
	for tenant := range c.Roles {
		if _, has := pool.ShareOf(tenant); has {
			return true
		}
	}
	return c.Admin
}

func poolName(p *capacity.Pool) string { return p.Name }

func (b *Broker) poolView(ctx context.Context, c *auth.Caller, pool *capacity.Pool) (Stored[wire.Pool], error) {
	views, err := b.poolViews(ctx, c, []*capacity.Pool{pool})
	if err != nil {
		return Stored[wire.Pool]{}, err
	}
	// A hash of the whole pool would let a member confirm a guess at the other shares.
	if !c.Admin {
		return stored(views[0], false), nil
	}
	return Stored[wire.Pool]{Value: views[0], ETag: etagOf(poolForm(*pool))}, nil
}

func (b *Broker) poolViews(ctx context.Context, c *auth.Caller, pools []*capacity.Pool) ([]wire.Pool, error) {
	names := each(pools, poolName)
	totals, err := b.store.Totals(ctx, names)
	if err != nil {
		return nil, err
	}
	waiting, err := b.store.CountWaiting(ctx, names)
	if err != nil {
		return nil, err
	}
	var unmanaged map[string]int64
	if slices.ContainsFunc(pools, func(p *capacity.Pool) bool { return p.CountUnmanaged }) {
		unmanaged, err = b.store.Unmanaged(ctx, names)
	}
	return each(pools, func(p *capacity.Pool) wire.Pool {
		form := poolForm(*p)
		view := wire.Pool{
			Name: p.Name, Resource: p.Resource, Capacity: p.Capacity, Tiers: form.Tiers,
			Projects: append([]string{}, p.Projects...), Locations: append([]string{}, p.Locations...),
			Reservations: append([]string{}, p.Reservations...), HourlyUSDPerUnit: form.HourlyUSDPerUnit,
			CountUnmanaged: p.CountUnmanaged, Paused: p.Paused, MinRun: form.MinRun, Notice: form.Notice,
			MaxWait: durationForm(p.MaxWait), Used: usedIn(totals[p.Name]), Shares: sharesSeen(c, p, totals[p.Name]),
		}
		for _, count := range waiting[p.Name] {
			view.Waiting += int(count)
		}
		if p.CountUnmanaged {
			view.Unmanaged = unmanaged[p.Name]
		}
		return view
	}), err
}

// sharesSeen gives an admin the shares as they were set, with the use of all
// tenants that have none under "*". A member gets each of their tenants' by name.
func sharesSeen(c *auth.Caller, pool *capacity.Pool, usage map[string]capacity.Usage) map[string]wire.Share {
	seen := map[string]wire.Share{}
	show := func(key string, s capacity.Share) {
		seen[key] = wire.Share{Guaranteed: s.Guaranteed, Limit: s.Limit, LendLimit: s.LendLimit, Weight: s.Weight, Used: usage[key].Used}
	}
	if !c.Admin {
		for tenant := range c.Roles {
			if share, has := pool.ShareOf(tenant); has {
				show(tenant, share)
			}
		}
		return seen
	}
	for key, share := range pool.Shares {
		show(key, share)
	}
	if rest, has := seen[capacity.EveryTenant]; has {
		for tenant, held := range usage {
			if _, own := pool.Shares[tenant]; !own {
				rest.Used += held.Used
			}
		}
		seen[capacity.EveryTenant] = rest
	}
	return seen
}

func usedIn(usage map[string]capacity.Usage) (used int64) {
	for _, held := range usage {
		used += held.Used
	}
	return used
}
