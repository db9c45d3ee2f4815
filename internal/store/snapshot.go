package store

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
)

// headsQuery reads, for each pool, every waiter that goes first and, for each
// tenant with a queue there, one more than $2 by rank and $3 by age. The
// recursion steps from tenant to tenant in the index, never along a queue.
// The lane is hidden from the planner where it reads by rank: without
// statistics it would take the partial index by age, and sort the whole queue.
const headsQuery = `
WITH RECURSIVE lanes AS (
    SELECT p.pool, (SELECT min(q.tenant) FROM queue q WHERE q.pool = p.pool AND q.lane = 'waiting') AS tenant
    FROM unnest((SELECT $1::text[])) p (pool)
    UNION ALL
    SELECT l.pool, (SELECT min(q.tenant) FROM queue q WHERE q.pool = l.pool AND q.lane = 'waiting' AND q.tenant > l.tenant)
    FROM lanes l WHERE l.tenant IS NOT NULL
)
SELECT head.waiter::text, head.place FROM lanes l, LATERAL (
    (SELECT waiter, row_number() OVER (ORDER BY rank, queued_at, request_id ROWS UNBOUNDED PRECEDING) AS place FROM queue q
        WHERE q.pool = l.pool AND q.lane = (SELECT 'waiting') AND q.tenant = l.tenant ORDER BY rank, queued_at, request_id LIMIT (SELECT $2::int + 1))
    UNION ALL
    (SELECT waiter, -1 FROM queue q
        WHERE q.pool = l.pool AND q.lane = 'waiting' AND q.tenant = l.tenant ORDER BY queued_at, request_id LIMIT (SELECT $3::int))
) head
UNION ALL
SELECT waiter::text, 0 FROM queue WHERE pool = ANY((SELECT $1::text[])::text[]) AND lane = 'first'`

// Depth is how much of each tenant's queue a snapshot reads.
type Depth struct{ ByRank, ByAge int }

// Snapshot reads the heads of the pools' queues, and of every pool that those
// waiters also stand in, with the pools' totals. It returns all those pools.
func (r reader) Snapshot(ctx context.Context, rules *Rules, now time.Time, pools []string, depth Depth) (*admission.Snapshot, []string, error) {
	snapshot := &admission.Snapshot{Now: now, Pools: rules.Pools, Tenants: rules.TenantNames}
	index := map[string]int{}
	var read []string
	for len(pools) > 0 {
		known := len(snapshot.Waiting)
		if err := r.readHeads(ctx, snapshot, index, pools, depth); err != nil {
			return nil, nil, err
		}
		read, pools = append(read, pools...), nil
		for _, entry := range snapshot.Waiting[known:] {
			for _, choice := range entry.Choices {
				for pool := range choice {
					if !slices.Contains(read, pool) && !slices.Contains(pools, pool) {
						pools = append(pools, pool)
					}
				}
			}
		}
	}
	return snapshot, read, r.AddTotals(ctx, snapshot, read)
}

// AddTotals completes a snapshot with how much of the pools is in use.
func (r reader) AddTotals(ctx context.Context, snapshot *admission.Snapshot, pools []string) (err error) {
	if snapshot.Usage, err = r.Totals(ctx, pools); err != nil {
		return err
	}
	if slices.ContainsFunc(pools, func(name string) bool { p := snapshot.Pools.Get(name); return p != nil && p.CountUnmanaged }) {
		snapshot.Unmanaged, err = r.Unmanaged(ctx, pools)
	}
	return err
}

func (r reader) readHeads(ctx context.Context, snapshot *admission.Snapshot, index map[string]int, pools []string, depth Depth) error {
	rows, err := r.conn.Query(ctx, headsQuery, pools, depth.ByRank, depth.ByAge)
	if err != nil {
		return err
	}
	var doc string
	var place, previous int
	_, err = pgx.ForEachRow(rows, []any{&doc, &place}, func() error {
		if place > depth.ByRank {
			snapshot.Waiting[previous].Last = true
			return nil
		}
		waiter, err := r.memo.waiters.decode(doc)
		i, seen := index[waiter.ID]
		if !seen {
			i, index[waiter.ID] = len(snapshot.Waiting), len(snapshot.Waiting)
			snapshot.Waiting = append(snapshot.Waiting, admission.Entry{Waiter: waiter, AfterGap: true})
		}
		if place >= 0 {
			snapshot.Waiting[i].AfterGap, previous = false, i
		}
		return err
	})
	return err
}

// AddHolders completes a snapshot with all that holds quota in its pools.
func (r reader) AddHolders(ctx context.Context, snapshot *admission.Snapshot, pools []string) error {
	docs, err := r.q.Holders(ctx, pools)
	if err != nil {
		return err
	}
	seen := make(map[string]bool, len(docs))
	snapshot.Holders, snapshot.HoldersKnown = make([]capacity.Holder, 0, len(docs)), true
	for _, doc := range docs {
		holder, err := r.memo.holders.decode(doc)
		if err != nil {
			return err
		}
		if !seen[holder.ID] {
			seen[holder.ID] = true
			snapshot.Holders = append(snapshot.Holders, holder)
		}
	}
	return nil
}

// Totals returns what each tenant holds in each of the pools.
func (r reader) Totals(ctx context.Context, pools []string) (map[string]map[string]capacity.Usage, error) {
	rows, err := r.q.Totals(ctx, pools)
	totals := map[string]map[string]capacity.Usage{}
	for _, row := range rows {
		if totals[row.Pool] == nil {
			totals[row.Pool] = map[string]capacity.Usage{}
		}
		totals[row.Pool][row.Tenant] = capacity.Usage{Used: row.Used, Firm: row.Firm}
	}
	return totals, err
}

// Unmanaged returns what the last survey found outside Berth in each pool.
func (r reader) Unmanaged(ctx context.Context, pools []string) (map[string]int64, error) {
	rows, err := r.q.Unmanaged(ctx, pools)
	amounts := map[string]int64{}
	for _, row := range rows {
		amounts[row.Pool] = row.Amount
	}
	return amounts, err
}

// CountWaiting returns how many requests each tenant has waiting in each pool.
func (r reader) CountWaiting(ctx context.Context, pools []string) (map[string]map[string]int64, error) {
	rows, err := r.q.CountWaiting(ctx, pools)
	counts := map[string]map[string]int64{}
	for _, row := range rows {
		if counts[row.Pool] == nil {
			counts[row.Pool] = map[string]int64{}
		}
		counts[row.Pool][row.Tenant] = row.Count
	}
	return counts, err
}

// memo spares each pass from decoding the rows that the pass before it read.
type memo struct {
	waiters decoded[capacity.Waiter]
	holders decoded[capacity.Holder]
}

const memoSize = 8192

type decoded[T any] struct {
	mu     sync.Mutex
	values map[string]T
}

func (d *decoded[T]) decode(doc string) (T, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	value, ok := d.values[doc]
	if ok {
		return value, nil
	}
	if err := decode([]byte(doc), &value); err != nil {
		return value, err
	}
	if d.values == nil || len(d.values) >= memoSize {
		d.values = map[string]T{}
	}
	d.values[doc] = value
	return value, nil
}
