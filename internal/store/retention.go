package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/berth/berth/internal/billing"
)

const (
	// defaultFinishedSpan is how long a finished request can still be read.
	defaultFinishedSpan = 90 * 24 * time.Hour
	// staleChoreSpan is how long a chore stays due before it counts as no longer wanted.
	staleChoreSpan = 24 * time.Hour
	// expiredTokenSpan is how long a token's bearer is told that it has expired, and not that it is unknown.
	expiredTokenSpan = 30 * 24 * time.Hour
)

// Prune deletes, from each table that grows, at most that many of the records
// that have outlived their retention. It reports whether there may be more.
//
// Whatever the retention, it keeps a request while an attempt of its is watched
// for a late arrival, and this month's charges, which budgets count.
func (s *Store) Prune(ctx context.Context, keep Retention, most int32) (more bool, err error) {
	now := s.Now()
	note := func(deleted int64, failure error) {
		more, err = more || deleted == int64(most), errors.Join(err, failure)
	}
	note(s.q.PruneRequests(ctx, now.Add(-cmp.Or(keep.FinishedRequests, defaultFinishedSpan)), now.Add(-LateArrivalSpan), most))
	note(s.q.PruneIdempotencyKeys(ctx, now.Add(-IdempotencyWindow), most))
	note(s.q.PruneTokens(ctx, now.Add(-expiredTokenSpan), most))
	note(s.q.PruneChores(ctx, now.Add(-staleChoreSpan), most))
	note(s.q.PruneSightings(ctx, now.Add(-sightingSpan), most))
	if keep.Events > 0 {
		note(s.q.PruneEvents(ctx, most, now.Add(-keep.Events)))
	}
	if keep.Usage > 0 {
		before, _ := billing.Month(now)
		if limit := now.Add(-keep.Usage); limit.Before(before) {
			before = limit
		}
		note(s.q.PrunePurchases(ctx, before))
		note(s.q.PruneCharges(ctx, before, most))
	}
	return more, err
}
