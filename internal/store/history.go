package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// HistorySpan is how long a pool's samples are kept.
const HistorySpan = 90 * 24 * time.Hour

// Sample is a pool at one time.
type Sample struct {
	At       time.Time `json:"-"`
	Capacity int64     `json:"capacity"`
	// Shares has the tenants that use some of the pool or are guaranteed some.
	Shares map[string]SampledShare `json:"shares"`
}

// SampledShare is one tenant's part of a Sample.
type SampledShare struct {
	Used       int64 `json:"used"`
	Guaranteed int64 `json:"guaranteed"`
}

// CurrentSample returns the pool as it is now.
func (s *Store) CurrentSample(ctx context.Context, rules *Rules, pool *capacity.Pool) (Sample, error) {
	totals, err := s.Totals(ctx, []string{pool.Name})
	sample := Sample{At: s.Now(), Capacity: pool.Capacity, Shares: map[string]SampledShare{}}
	for _, tenant := range rules.TenantNames {
		share, _ := pool.ShareOf(tenant)
		if sampled := (SampledShare{Used: totals[pool.Name][tenant].Used, Guaranteed: share.Guaranteed}); sampled != (SampledShare{}) {
			sample.Shares[tenant] = sampled
		}
	}
	return sample, err
}

// AddSample stores the sample unless the pool's latest says the same, and
// forgets those that are older than HistorySpan.
func (s *Store) AddSample(ctx context.Context, pool string, sample Sample) error {
	if err := s.q.AddSample(ctx, pool, sample.At, string(encode(sample))); err != nil {
		return err
	}
	return s.q.ForgetSamples(ctx, pool, sample.At.Add(-HistorySpan))
}

// FirstSampled returns when the pool's history begins, or zero if it has none.
func (r reader) FirstSampled(ctx context.Context, pool string) (time.Time, error) {
	times, err := r.q.FirstSampled(ctx, pool)
	if len(times) == 0 {
		return time.Time{}, err
	}
	return times[0].UTC(), err
}

// SamplesAt returns the pool as it was at each of the times that its history covers.
func (r reader) SamplesAt(ctx context.Context, pool string, times []time.Time) ([]Sample, error) {
	rows, err := r.q.SamplesAt(ctx, times, pool)
	if err != nil {
		return nil, err
	}
	samples := make([]Sample, len(rows))
	for i, row := range rows {
		samples[i].At = row.At.UTC()
		if err := json.Unmarshal(row.Doc, &samples[i]); err != nil {
			return nil, err
		}
	}
	return samples, nil
}
