package broker

import (
	"context"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const (
	defaultHistorySpan   = 7 * 24 * time.Hour
	defaultHistoryPoints = 200
	maxHistoryPoints     = 1000
)

// PoolHistory shows a pool at even steps, from when it was first sampled. A
// period that reaches the present ends with the pool as it is. A member sees the
// totals and their own tenants' shares.
func (b *Broker) PoolHistory(ctx context.Context, c *auth.Caller, name string, params wire.GetPoolHistoryParams) (wire.PoolHistory, error) {
	history := wire.PoolHistory{Pool: name}
	rules, pool, err := b.visiblePool(ctx, c, name)
	if err != nil {
		return history, err
	}
	current, err := b.store.CurrentSample(ctx, rules, pool)
	if err != nil {
		return history, err
	}
	first, err := b.store.FirstSampled(ctx, name)
	if err != nil {
		return history, err
	}
	times, toPresent, err := readHistoryTimes(params, first, current.At)
	if err != nil {
		return history, err
	}
	samples, err := b.store.SamplesAt(ctx, name, times)
	if toPresent {
		samples = append(samples, current)
	}
	history.Points = each(samples, func(s store.Sample) wire.PoolPoint { return poolPoint(c, s) })
	return history, err
}

// readHistoryTimes returns the past times to show. first is zero for a pool that has no history.
func readHistoryTimes(params wire.GetPoolHistoryParams, first, now time.Time) (times []time.Time, toPresent bool, err error) {
	var m mistakes
	to := m.moment("to", params.To, now)
	from := m.moment("from", params.From, capacity.Earlier(to, now).Add(-defaultHistorySpan))
	m.when(to.Before(from), "to", "is before from; give a later time")
	toPresent, to = !to.Before(now) && !from.After(now), capacity.Earlier(to, now)
	step := m.period("step", params.Step)
	if step == 0 {
		from = capacity.Later(from, capacity.Later(first, now.Add(-store.HistorySpan)))
		step = max(to.Sub(from)/defaultHistoryPoints, 0).Truncate(time.Second) + time.Second
	} else if to.Sub(from)/step >= maxHistoryPoints-1 {
		m.add("step", "%s gives more than %d points; write a longer step, or ask for a shorter period", capacity.FormatDuration(step), maxHistoryPoints)
	}
	if err := m.err(); err != nil {
		return nil, false, err
	}
	for t := from; t.Before(to); t = t.Add(step) {
		times = append(times, t)
	}
	return times, toPresent, nil
}

func poolPoint(c *auth.Caller, s store.Sample) wire.PoolPoint {
	point := wire.PoolPoint{Time: s.At, Capacity: s.Capacity, Shares: map[string]wire.SharePoint{}}
	for tenant, share := range s.Shares {
		if point.Used += share.Used; c.Admin || c.In(tenant) {
			point.Shares[tenant] = wire.SharePoint{Used: share.Used, Guaranteed: share.Guaranteed}
		}
	}
	return point
}
