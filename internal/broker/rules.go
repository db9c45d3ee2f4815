package broker

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// rulesEdit is an audited transaction that has the rules to itself. Tenants and
// pools constrain each other, so pools are staged, and checked and written last.
type rulesEdit struct {
	audited
	rules store.RulesTx
	// tenants and pools are as the edit leaves them.
	tenants map[string]*capacity.Tenant
	pools   map[string]*capacity.Pool
	// poolPaths says where in the input each staged pool stands.
	poolPaths map[string]string
	// dryRun rolls the edit back once it has succeeded.
	dryRun bool
}

// editRules commits what fn changes. If that is nothing, it writes nothing, and
// the rules keep their version.
func (b *Broker) editRules(ctx context.Context, c *auth.Caller, fn func(*rulesEdit) error) (*rulesEdit, error) {
	var e *rulesEdit
	err := b.store.EditRules(ctx, func(tx store.RulesTx) error {
		e = &rulesEdit{
			audited: audited{tx: tx.Tx, actor: c.Subject}, rules: tx,
			tenants: maps.Clone(tx.Rules.Tenants), pools: map[string]*capacity.Pool{}, poolPaths: map[string]string{},
		}
		for _, pool := range tx.Rules.Pools {
			e.pools[pool.Name] = pool
		}
		if err := fn(e); err != nil {
			return err
		}
		if err := e.writePools(ctx); err != nil {
			return err
		}
		if e.dryRun || !e.changed {
			return errRolledBack
		}
		return nil
	})
	if errors.Is(err, errRolledBack) {
		return e, nil
	}
	return e, err
}

func (e *rulesEdit) writePools(ctx context.Context) error {
	for _, pool := range e.tx.Rules.Pools {
		if e.pools[pool.Name] != nil {
			continue
		}
		totals, err := e.tx.Totals(ctx, []string{pool.Name})
		if err != nil {
			return err
		}
		if used := usedIn(totals[pool.Name]); used > 0 {
			return capacity.Errorf(capacity.InUse, "Requests hold %d units of the pool %s; pause it, and delete it once they are released.", used, pool.Name)
		}
		differs(&e.audited, object{"pool", "", pool.Name}, formOf(pool, poolForm), nil)
		e.rules.DeletePool(pool.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(e.pools)) {
		was, is := e.tx.Rules.Pools.Get(name), e.pools[name]
		if err := e.checkGuarantees(is); err != nil {
			return err
		}
		if was != is && differs(&e.audited, object{"pool", "", name}, formOf(was, poolForm), formOf(is, poolForm)) {
			e.rules.PutPool(is)
		}
	}
	return nil
}
