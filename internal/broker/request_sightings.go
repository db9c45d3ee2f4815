package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/store"
)

// recentStockout is how long a stockout sends a location to the back.
const recentStockout = time.Hour

// sightingIndex is what Google did lately, by accelerator and location.
type sightingIndex map[[2]string]store.Sighting

// recentSightings only advises, so it is empty when it cannot be read.
func (b *Broker) recentSightings(ctx context.Context) sightingIndex {
	sightings, err := b.store.Sightings(ctx)
	if err != nil && ctx.Err() == nil {
		b.log.WarnContext(ctx, "reading recent waits and stockouts", "error", err)
	}
	index := sightingIndex{}
	for _, s := range sightings {
		index[[2]string{s.Accelerator, s.Location}] = s
	}
	return index
}

// order puts first the locations that delivered soonest, then those that are
// untried, and last those that have just been out of stock.
func (index sightingIndex) order(locations []string, accelerator string, now time.Time) {
	rank := func(location string) (int, time.Duration) {
		switch s := index[[2]string{accelerator, location}]; {
		case s.Stockouts > 0 && now.Sub(s.StockoutAt) < recentStockout:
			return 2, s.StockoutAt.Sub(now)
		case s.ReadyAt.IsZero() || s.Stockouts > 0:
			return 1, 0
		default:
			return 0, s.Wait
		}
	}
	slices.SortStableFunc(locations, func(a, b string) int {
		classA, waitA := rank(a)
		classB, waitB := rank(b)
		return cmp.Or(cmp.Compare(classA, classB), cmp.Compare(waitA, waitB))
	})
}
