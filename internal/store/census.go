package store

import (
	"context"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// Tally is the requests in one state.
type Tally struct {
	Count int64
	// Oldest is when the first of them entered the state.
	Oldest time.Time
}

// Census counts the unfinished requests by state. Its cost does not grow with history.
func (s *Store) Census(ctx context.Context) (map[capacity.State]Tally, error) {
	var states []string
	for _, state := range UnfinishedStates() {
		states = append(states, string(state))
	}
	rows, err := s.q.Census(ctx, states)
	census := make(map[capacity.State]Tally, len(rows))
	for _, row := range rows {
		census[capacity.State(row.State)] = Tally{Count: row.Count, Oldest: row.Oldest}
	}
	return census, err
}

// Database is PostgreSQL's major version, and whether it refuses writes.
type Database = db.DatabaseRow

// Database describes the server. It needs no schema.
func (s *Store) Database(ctx context.Context) (Database, error) { return s.q.Database(ctx) }
