package store

import (
	"context"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// Spot is one request in the queue of one pool.
type Spot struct{ ID, Pool string }

// Positions returns where the waiters stand in their tenants' queues, from 1. It
// reads each queue once. A single waiter need not be stored, as in a dry run.
func (r reader) Positions(ctx context.Context, waiters []capacity.Waiter) (map[Spot]int, error) {
	positions, asked := map[Spot]int{}, map[totalKey]bool{}
	var pools, tenants, ids []string
	for _, w := range waiters {
		ids = append(ids, w.ID)
		for _, pool := range PoolsOf(&w) {
			if key := (totalKey{pool, w.Tenant}); !asked[key] {
				asked[key], pools, tenants = true, append(pools, pool), append(tenants, w.Tenant)
			}
		}
	}
	if len(waiters) > 1 {
		rows, err := r.q.Positions(ctx, pools, tenants, ids)
		for _, row := range rows {
			positions[Spot{row.RequestID, row.LanesPool}] = int(row.Place)
		}
		return positions, err
	}
	for _, pool := range pools {
		w := &waiters[0]
		ahead, err := r.q.CountAhead(ctx, db.CountAheadParams{Pool: pool, Tenant: w.Tenant, Rank: -int64(w.Priority), QueuedAt: w.QueuedAt})
		if err != nil {
			return nil, err
		}
		positions[Spot{w.ID, pool}] = int(ahead) + 1
	}
	return positions, nil
}
