package store

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
)

// RulesTx is a transaction that may change the rules. No request changes and
// no pass runs while it lasts, so it should be short. Its Rules are current, and
// do not show its own writes.
type RulesTx struct{ *Tx }

// EditRules runs fn and commits its changes under a new version of the rules.
// Holds and queue rows are matched to the pools anew in the same transaction.
func (s *Store) EditRules(ctx context.Context, fn func(RulesTx) error) error {
	return s.Do(ctx, 0, func(tx *Tx) error {
		tx.editing = true
		tx.LockAdmission()
		queued(tx.q.Lock(ctx, lockRules, ""))
		if err := tx.refreshRules(ctx); err != nil {
			return err
		}
		if err := fn(RulesTx{tx}); err != nil {
			return err
		}
		tx.writeRequests()
		tx.changes.sendRequests(ctx, &tx.pipe)
		queued(tx.q.RaiseRulesVersion(ctx))
		after, err := tx.loadRules(ctx, tx.Rules)
		if err != nil {
			return err
		}
		return tx.rematch(ctx, tx.Rules, after)
	})
}

const rematchPage = 500

// rematch brings what follows from the pools up to date with the edit.
func (tx *Tx) rematch(ctx context.Context, before, after *Rules) error {
	tx.Rules = after
	refiltered, repriced := false, string(encode(before.Prices)) != string(encode(after.Prices))
	for _, pool := range slices.Concat(before.Pools, after.Pools) {
		was, is := before.Pools.Get(pool.Name), after.Pools.Get(pool.Name)
		moved := was == nil || is == nil || !was.SameFilters(is)
		refiltered = refiltered || moved
		repriced = repriced || moved && pool.HourlyUSDPerUnit != nil ||
			!moved && string(encode(was.HourlyUSDPerUnit)) != string(encode(is.HourlyUSDPerUnit))
		_, everyTenant := pool.Shares[capacity.EveryTenant]
		if moved || everyTenant || before.Settings.Paused != after.Settings.Paused || string(encode(was)) != string(encode(is)) {
			tx.wake(pool.Name)
		}
	}
	if before.Settings.Paused != after.Settings.Paused {
		tx.wake(noPool)
	}
	for page := (Filter{States: UnfinishedStates(), Limit: rematchPage}); refiltered || repriced; {
		ids, err := tx.Find(ctx, page)
		if err != nil || len(ids) == 0 {
			return err
		}
		records, err := tx.load(ctx, ids)
		if err != nil {
			return err
		}
		for _, rec := range records {
			rec.derive(before)
			if repriced {
				rec.CutSpans(tx.Now)
				_, spans := rec.Drain()
				tx.charge(rec.Request, spans, before.Book)
			}
			tx.write(rec)
		}
		tx.changes.sendRequests(ctx, &tx.pipe)
		page.Before = ids[len(ids)-1]
	}
	return nil
}

// PutTenant creates or replaces a tenant.
func (tx RulesTx) PutTenant(t *capacity.Tenant) { queued(tx.q.PutTenant(tx.ctx, t.Name, encode(t))) }

// DeleteTenant deletes a tenant with its policies, templates, members and robots.
func (tx RulesTx) DeleteTenant(name string) { queued(tx.q.DeleteTenant(tx.ctx, name)) }

// PutPool creates or replaces a pool.
func (tx RulesTx) PutPool(p *capacity.Pool) {
	queued(tx.q.PutPool(tx.ctx, p.Name, encode(p)))
	tx.recordPurchase(p)
}

// DeletePool deletes a pool with its history.
func (tx RulesTx) DeletePool(name string) {
	queued(tx.q.DeletePool(tx.ctx, name))
	queued(tx.q.EndPurchase(tx.ctx, tx.Now, name))
	queued(tx.q.DeleteSamples(tx.ctx, name))
}

// PutPolicy creates or replaces a policy, which must compile.
func (tx RulesTx) PutPolicy(p capacity.Policy) {
	queued(tx.q.PutPolicy(tx.ctx, p.Tenant, p.Name, encode(p)))
}

// DeletePolicy deletes a policy. The tenant is empty for the platform's.
func (tx RulesTx) DeletePolicy(tenant, name string) { queued(tx.q.DeletePolicy(tx.ctx, tenant, name)) }

// PutSettings replaces the settings.
func (tx RulesTx) PutSettings(s Settings) { queued(tx.q.PutSettings(tx.ctx, encode(s))) }

// PutPrices replaces the price overrides.
func (tx RulesTx) PutPrices(prices []billing.Price) { queued(tx.q.PutPrices(tx.ctx, encode(prices))) }
