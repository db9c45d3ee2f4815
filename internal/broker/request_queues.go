package broker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

const (
	// fullDepth is how much of each tenant's queue an explanation plays through.
	// A page whose requests wait in more than fewPools reads less of each.
	fullDepth = 64
	fewPools  = 4
)

func explainDepth(pools int) store.Depth {
	byRank := min(fullDepth, max(4, fullDepth*fewPools/pools))
	return store.Depth{ByRank: byRank, ByAge: byRank / 8}
}

func poolsOf(waiters map[string]capacity.Waiter) (pools []string) {
	for _, w := range waiters {
		pools = append(pools, store.PoolsOf(&w)...)
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// explain says why each of the waiters waits, and returns the holders that it read.
func (v *viewer) explain(ctx context.Context, from records, waiters map[string]capacity.Waiter, waits map[string]time.Duration) (map[string]admission.Explanation, []capacity.Holder, error) {
	far, err := v.explainFar(ctx, from, waiters)
	maps.DeleteFunc(waiters, func(id string, _ capacity.Waiter) bool { _, done := far[id]; return done })
	if err != nil || len(waiters) == 0 {
		return far, nil, err
	}
	explained, holders, err := v.play(ctx, from, waiters, waits)
	if err == nil {
		maps.Copy(explained, far)
	}
	return explained, holders, err
}

// explainFar spares a page that spans many pools from reading all their queues
// and holders for requests that are too far down to get an estimate anyway.
func (v *viewer) explainFar(ctx context.Context, from records, waiters map[string]capacity.Waiter) (map[string]admission.Explanation, error) {
	pools := poolsOf(waiters)
	if len(pools) <= fewPools || len(waiters) == 1 {
		return nil, nil
	}
	positions, err := from.Positions(ctx, slices.Collect(maps.Values(waiters)))
	if err != nil {
		return nil, err
	}
	snapshot := &admission.Snapshot{Now: v.now, Pools: v.rules.Pools, Tenants: v.rules.TenantNames}
	for _, w := range waiters {
		if beyond(fullDepth, positions, &w) {
			snapshot.Waiting = append(snapshot.Waiting, admission.Entry{Waiter: w})
		}
	}
	if len(snapshot.Waiting) == 0 {
		return nil, nil
	}
	if err := from.AddTotals(ctx, snapshot, pools); err != nil {
		return nil, err
	}
	explained := admission.ExplainFar(snapshot)
	place(fullDepth, positions, explained)
	return explained, nil
}

// play plays the waiters, as the caller read them, against the heads of the queues.
func (v *viewer) play(ctx context.Context, from records, waiters map[string]capacity.Waiter, waits map[string]time.Duration) (map[string]admission.Explanation, []capacity.Holder, error) {
	pools := poolsOf(waiters)
	depth := explainDepth(len(pools))
	snapshot, pools, err := from.Snapshot(ctx, v.rules, v.now, pools, depth)
	if err != nil {
		return nil, nil, err
	}
	if err := from.AddHolders(ctx, snapshot, pools); err != nil {
		return nil, nil, err
	}
	// A request may have been admitted since it was read.
	snapshot.Holders = slices.DeleteFunc(snapshot.Holders, func(h capacity.Holder) bool {
		w, asked := waiters[h.ID]
		return asked && w.Held == nil
	})
	positions, err := from.Positions(ctx, addWaiters(snapshot, waiters))
	if err != nil {
		return nil, nil, err
	}
	for i := range snapshot.Waiting {
		entry := &snapshot.Waiting[i]
		if _, asked := waiters[entry.ID]; asked {
			entry.Far = beyond(depth.ByRank, positions, &entry.Waiter)
		}
	}
	snapshot.ExpectedWait = waits
	v.played += len(snapshot.Waiting) + len(snapshot.Holders)
	explained := admission.Explain(snapshot, slices.Collect(maps.Keys(waiters))...)
	place(depth.ByRank, positions, explained)
	return explained, snapshot.Holders, nil
}

// addWaiters puts the waiters into the snapshot, and returns those that may have
// unread requests of their tenant before them.
func addWaiters(snapshot *admission.Snapshot, waiters map[string]capacity.Waiter) (deep []capacity.Waiter) {
	atHead, unread, cutShort := map[string]bool{}, maps.Clone(waiters), map[string]bool{}
	for i := range snapshot.Waiting {
		entry := &snapshot.Waiting[i]
		if w, asked := waiters[entry.ID]; asked {
			entry.Waiter, atHead[entry.ID] = w, !entry.AfterGap
			delete(unread, entry.ID)
		}
		cutShort[entry.Tenant] = cutShort[entry.Tenant] || entry.Last
	}
	for _, w := range unread {
		snapshot.Waiting = append(snapshot.Waiting, admission.Entry{Waiter: w})
	}
	for _, w := range waiters {
		if cutShort[w.Tenant] && !atHead[w.ID] && w.StartAt.IsZero() {
			deep = append(deep, w)
		}
	}
	return deep
}

// beyond reports whether unread requests stand before the waiter in all its pools.
func beyond(depth int, positions map[store.Spot]int, w *capacity.Waiter) bool {
	return !slices.ContainsFunc(store.PoolsOf(w), func(pool string) bool { return positions[store.Spot{ID: w.ID, Pool: pool}] <= depth+1 })
}

// place corrects the positions that lie beyond the heads of their queues. What
// stands unread before them leaves no basis for an estimate.
func place(depth int, positions map[store.Spot]int, explained map[string]admission.Explanation) {
	for id, e := range explained {
		if position := positions[store.Spot{ID: id, Pool: e.Pool}]; position > depth+1 {
			e.Position, e.EstimatedStart = max(e.Position, position), time.Time{}
			explained[id] = e
		}
	}
}
