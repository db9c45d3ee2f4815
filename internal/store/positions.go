package store

import "context"

// Positions returns where each of the requests stands in its tenant's queue in
// the pool, from 1. It reads that queue once, however many are asked for.
func (r reader) Positions(ctx context.Context, pool, tenant string, ids []string) (map[string]int64, error) {
	rows, err := r.q.Positions(ctx, pool, tenant, ids)
	positions := make(map[string]int64, len(rows))
	for _, row := range rows {
		positions[row.RequestID] = row.Place
	}
	return positions, err
}
