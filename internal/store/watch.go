package store

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// LateArrivalSpan is how long a place stays watched for an abandoned attempt.
const LateArrivalSpan = 7 * 24 * time.Hour

// sightingSpan is how long a wait or a stockout at Google counts as recent.
const sightingSpan = 7 * 24 * time.Hour

// Places lists where attempts are open or were lately abandoned.
func (s *Store) Places(ctx context.Context, rules *Rules) ([]capacity.Place, error) {
	rows, err := s.q.Places(ctx, s.Now().Add(-LateArrivalSpan))
	places := make([]capacity.Place, len(rows))
	for i, row := range rows {
		places[i] = capacity.Place{
			Kind: capacity.Kind(row.Kind), Project: row.Project, Location: row.Location,
			Identity: rules.Identity(row.Tenant, row.Project),
		}
	}
	return places, err
}

// OpenAttempt is what the watch needs of an attempt.
type OpenAttempt = db.OpenAttemptsRow

// OpenAttempts lists those of a place, or of all locations if it names none.
func (r reader) OpenAttempts(ctx context.Context, place capacity.Place) ([]OpenAttempt, error) {
	return r.q.OpenAttempts(ctx, place.Project, string(place.Kind), place.Location)
}

// IsAbandoned reports whether this database recorded the marker's attempt, for
// that very resource, as abandoned.
func (s *Store) IsAbandoned(ctx context.Context, target capacity.Target, marker capacity.Marker) (bool, error) {
	return s.q.IsAbandoned(ctx, db.IsAbandonedParams{
		RequestID: marker.Request, Number: int32(marker.Attempt), //nolint:gosec // A wrong number matches no row.
		Project: target.Project, Kind: string(target.Kind), Location: target.Location, Name: target.Name,
	})
}

// Wake makes the requests due for a step.
func (s *Store) Wake(ctx context.Context, ids []string) error {
	for chunk := range slices.Chunk(ids, 100) {
		if err := s.Do(ctx, 0, func(tx *Tx) error {
			for _, id := range chunk {
				tx.changes.stepsMoved = append(tx.changes.stepsMoved, stepMove{id: id, dueAt: tx.Now})
			}
			tx.hints |= Steps
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// RefreshResource stores a newer answer that differs only in what its digest leaves out.
func (s *Store) RefreshResource(ctx context.Context, a OpenAttempt, resource []byte) error {
	return s.q.RefreshResource(ctx, db.RefreshResourceParams{RequestID: a.RequestID, Number: a.Number, Digest: a.Digest, Resource: string(resource)})
}

// PutUnmanaged records what a survey found outside Berth in the pool.
func (s *Store) PutUnmanaged(ctx context.Context, pool string, amount int64) error {
	defer s.hints.raise(Admissions, true)
	return s.q.PutUnmanaged(ctx, s.Now(), pool, amount)
}

// TakeChores returns those of the chores that are due, and makes them due again
// after the period. Of all replicas, one gets each.
func (s *Store) TakeChores(ctx context.Context, names []string, period time.Duration) ([]string, error) {
	now := s.Now()
	return s.q.TakeChores(ctx, slices.Sorted(slices.Values(names)), now.Add(period), now)
}

// Heartbeat says that this replica works, and returns how many have within the span.
func (s *Store) Heartbeat(ctx context.Context, span time.Duration) (int, error) {
	now := s.Now()
	count, err := s.q.Heartbeat(ctx, now.Add(-span), s.hints.self, now)
	return int(count), err
}

// Sighting is what Google did lately with one accelerator in one location.
type Sighting struct {
	Accelerator, Location string
	// ReadyAt is the last delivery. Wait is a moving mean of the time that
	// deliveries took, in which the last counts half.
	ReadyAt time.Time
	Wait    time.Duration
	// Stockouts counts those since the last delivery.
	StockoutAt time.Time
	Stockouts  int64
}

// PutSighting adds to what is remembered of the accelerator and location.
func (s *Store) PutSighting(ctx context.Context, seen Sighting) error {
	return s.q.PutSighting(ctx, db.PutSightingParams{
		Accelerator: seen.Accelerator, Location: seen.Location, ReadyAt: nullIfZero(seen.ReadyAt),
		WaitMs: seen.Wait.Milliseconds(), StockoutAt: nullIfZero(seen.StockoutAt), Stockouts: seen.Stockouts,
	})
}

// Sightings returns those of the last week.
func (s *Store) Sightings(ctx context.Context) ([]Sighting, error) {
	rows, err := s.q.Sightings(ctx, s.Now().Add(-sightingSpan))
	sightings := make([]Sighting, len(rows))
	for i, row := range rows {
		sightings[i] = Sighting{
			Accelerator: row.Accelerator, Location: row.Location, ReadyAt: zeroIfNull(row.ReadyAt),
			Wait: time.Duration(row.WaitMs) * time.Millisecond, StockoutAt: zeroIfNull(row.StockoutAt), Stockouts: row.Stockouts,
		}
	}
	return sightings, err
}

func nullIfZero(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

func zeroIfNull(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}
