package store

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// noPool is the queue of requests that need no quota.
const noPool = ""

type totalKey struct{ pool, tenant string }

// PoolsOf names the pools in whose queues the waiter stands.
func PoolsOf(w *capacity.Waiter) []string {
	var pools []string
	for _, choice := range w.Choices {
		pools = slices.AppendSeq(pools, maps.Keys(choice))
	}
	if len(pools) == 0 {
		return []string{noPool}
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// laneOf sorts waiters by how a pass finds them: it reads all that go first,
// the heads of those that wait, and none that are parked.
func laneOf(w *capacity.Waiter) string {
	switch {
	case !w.StartAt.IsZero() || w.Promised:
		return "first"
	case w.Parked || !slices.ContainsFunc(w.Choices, func(d capacity.Demand) bool { return d != nil }):
		return "parked"
	}
	return "waiting"
}

func (tx *Tx) writeWaiter(before, after *capacity.Waiter) {
	if before == nil && after == nil {
		return
	}
	doc := encode(after)
	if before != nil {
		if after != nil && bytes.Equal(encode(before), doc) {
			return
		}
		queued(tx.q.DeleteWaiter(tx.ctx, before.ID))
		tx.wake(PoolsOf(before)...)
	}
	if after == nil {
		return
	}
	for _, pool := range PoolsOf(after) {
		queued(tx.q.InsertWaiter(tx.ctx, db.InsertWaiterParams{
			RequestID: after.ID, Pool: pool, Lane: laneOf(after), Tenant: after.Tenant,
			Rank: -int64(after.Priority), QueuedAt: after.QueuedAt, Waiter: doc,
		}))
		tx.wake(pool)
	}
}

func (tx *Tx) writeHolder(before, after *capacity.Holder) {
	if before == nil && after == nil {
		return
	}
	doc := encode(after)
	if before != nil && after != nil && bytes.Equal(encode(before), doc) {
		return
	}
	if before != nil {
		for pool, amount := range before.Demand {
			tx.addToTotal(pool, before, -amount)
			if after == nil || after.Demand[pool] == 0 {
				queued(tx.q.DeleteHold(tx.ctx, before.ID, pool))
			}
			// Becoming ready or starting to leave frees nothing yet.
			if after == nil || after.Demand[pool] < amount || after.Reclaimable != before.Reclaimable || after.Priority != before.Priority {
				tx.wake(pool)
			}
		}
	}
	if after != nil {
		for pool, amount := range after.Demand {
			tx.addToTotal(pool, after, amount)
			queued(tx.q.PutHold(tx.ctx, db.PutHoldParams{
				RequestID: after.ID, Pool: pool, Tenant: after.Tenant, Amount: amount, Reclaimable: after.Reclaimable, Holder: doc,
			}))
		}
	}
}

func (tx *Tx) wake(pools ...string) {
	if !tx.quiet {
		for _, pool := range pools {
			tx.woken[pool] = true
		}
	}
}

func (tx *Tx) addToTotal(pool string, h *capacity.Holder, amount int64) {
	key := totalKey{pool, h.Tenant}
	total := tx.totals[key]
	total.Used += amount
	if !h.Reclaimable {
		total.Firm += amount
	}
	tx.totals[key] = total
}

func (tx *Tx) writeTotals() {
	for _, key := range slices.SortedFunc(maps.Keys(tx.totals), func(a, b totalKey) int {
		return cmp.Or(cmp.Compare(a.pool, b.pool), cmp.Compare(a.tenant, b.tenant))
	}) {
		if change := tx.totals[key]; change != (capacity.Usage{}) {
			queued(tx.q.AddToTotal(tx.ctx, db.AddToTotalParams{Pool: key.pool, Tenant: key.tenant, Used: change.Used, Firm: change.Firm}))
		}
	}
}
