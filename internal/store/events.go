package store

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// Event ids are committed out of order, so a reader that paged by id alone would skip some. A writer therefore holds
// the feed lock in shared mode from just before it draws its ids until it commits. A reader first takes that lock
// exclusively for an instant, after which every id drawn so far is either committed or rolled back.

const maxMessage = 4000

func insertEvents(ctx context.Context, q *db.Queries, events []capacity.Event) {
	if len(events) == 0 {
		return
	}
	var p db.InsertEventsParams
	for _, e := range events {
		// The message may come from Google, and PostgreSQL's text type rejects NUL and invalid UTF-8.
		message := strings.ToValidUTF8(strings.ReplaceAll(e.Message[:min(len(e.Message), maxMessage)], "\x00", ""), "")
		p.At, p.Types, p.Actors = append(p.At, e.Time), append(p.Types, string(e.Type)), append(p.Actors, e.Actor)
		p.Tenants = append(p.Tenants, e.Tenant)
		p.RequestIds = append(p.RequestIds, e.RequestID)
		p.RequestNames = append(p.RequestNames, e.RequestName)
		p.States, p.Reasons = append(p.States, string(e.State)), append(p.Reasons, string(e.Reason))
		p.Messages, p.Subjects = append(p.Messages, message), append(p.Subjects, e.Subject)
	}
	queued(q.LockShared(ctx, lockFeed))
	queued(q.InsertEvents(ctx, p))
}

// LastEvent returns an id up to which no more events can appear. Every event that committed before the call has at most
// that id.
func (s *Store) LastEvent(ctx context.Context) (int64, error) {
	var last int64
	var batch pgx.Batch
	// Writers queue behind this lock request, so it must not wait long for a writer that is stuck.
	batch.Queue("SELECT set_config('lock_timeout', '2s', true)")
	batch.Queue("SELECT pg_advisory_xact_lock($1, hashtext(''))", lockFeed)
	batch.Queue("SELECT coalesce(max(id), 0) FROM events").QueryRow(func(row pgx.Row) error { return row.Scan(&last) })
	err := s.pool.SendBatch(ctx, &batch).Close()
	return last, err
}

// EventFilter chooses a page of events.
type EventFilter struct {
	// RequestID chooses one request's events. Otherwise Tenants chooses those
	// of some tenants, unless All is set. All leaves out each tenant's copy of a pool's event.
	RequestID string
	Tenants   []string
	All       bool
	Match     EventMatch
	// After is the last id of the page before. Through comes from LastEvent or
	// FollowedEvent.
	After, Through int64
	Limit          int32
}

// Events returns a page of events, oldest first.
func (r reader) Events(ctx context.Context, f EventFilter) ([]capacity.Event, error) {
	var rows []db.Event
	var err error
	switch {
	case !f.Match.isEmpty():
		return r.matchingEvents(ctx, f, "ASC")
	case f.RequestID != "":
		rows, err = r.q.EventsOfRequest(ctx, db.EventsOfRequestParams{
			RequestID: f.RequestID, After: f.After, Through: f.Through, Most: f.Limit,
		})
	case f.All:
		rows, err = r.q.AllEvents(ctx, f.After, f.Through, f.Limit)
	default:
		rows, err = r.q.EventsOfTenants(ctx, db.EventsOfTenantsParams{
			Tenants: f.Tenants, After: f.After, Through: f.Through, Most: f.Limit,
		})
	}
	return eventsOf(rows), err
}

// RecentEvents returns a page of events, newest first. After must be zero.
func (r reader) RecentEvents(ctx context.Context, f EventFilter) ([]capacity.Event, error) {
	var rows []db.Event
	var err error
	switch {
	case !f.Match.isEmpty():
		return r.matchingEvents(ctx, f, "DESC")
	case f.RequestID != "":
		rows, err = r.q.RecentEventsOfRequest(ctx, f.RequestID, f.Through, f.Limit)
	case f.All:
		rows, err = r.q.RecentEvents(ctx, f.Through, f.Limit)
	default:
		rows, err = r.q.RecentEventsOfTenants(ctx, f.Tenants, f.Through, f.Limit)
	}
	return eventsOf(rows), err
}

func eventsOf(rows []db.Event) []capacity.Event {
	events := make([]capacity.Event, len(rows))
	for i, e := range rows {
		events[i] = capacity.Event{
			ID: e.ID, Time: e.At.UTC(), Type: capacity.EventType(e.Type), Actor: e.Actor, Tenant: e.Tenant,
			RequestID: e.RequestID, RequestName: e.RequestName, State: capacity.State(e.State),
			Reason: capacity.Reason(e.Reason), Message: e.Message, Subject: e.Subject,
		}
	}
	return events
}

// AnyEvent is the key with which Watch fires for every event.
const AnyEvent = "-"

// feed lets any number of watchers share one reader of the events.
type feed struct {
	mu       sync.Mutex
	watchers map[string]watchers
	through  atomic.Int64
}

// watchers has the channels that watch one key, each with a test of whether an event in that state should fire it.
type watchers map[chan struct{}]func(capacity.State) bool

func (ws watchers) fire(state capacity.State) {
	for signal, wants := range ws {
		if wants(state) {
			trySend(signal)
		}
	}
}

func (ws watchers) fireAll() {
	for signal := range ws {
		trySend(signal)
	}
}

// Watch returns a channel that fires after an event for any of the keys, which are request ids, tenant names or
// AnyEvent. It may also fire spuriously. To miss nothing, check your condition after calling Watch, and again whenever
// the channel fires. A watch holds no database connection.
func (s *Store) Watch(keys ...string) (fired <-chan struct{}, stop func()) {
	return s.WatchStates(func(capacity.State) bool { return true }, keys...)
}

// WatchStates is like Watch, but passes over the events of a request that is in a state for which wants is false.
func (s *Store) WatchStates(wants func(capacity.State) bool, keys ...string) (fired <-chan struct{}, stop func()) {
	f, signal := &s.feed, make(chan struct{}, 1)
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.watchers) == 0 {
		f.watchers = map[string]watchers{}
		s.hints.raise(Events, false)
	}
	for _, key := range keys {
		if f.watchers[key] == nil {
			f.watchers[key] = watchers{}
		}
		f.watchers[key][signal] = wants
	}
	return signal, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, key := range keys {
			delete(f.watchers[key], signal)
			if len(f.watchers[key]) == 0 {
				delete(f.watchers, key)
			}
		}
	}
}

// FollowedEvent is like LastEvent but runs no query. The id covers every event for which Watch has fired.
func (s *Store) FollowedEvent() int64 { return s.feed.through.Load() }

// maxFollowPause limits the pause after a read of the feed. Each read makes new writers wait for the commits in
// progress, so a slower read is followed by a longer pause.
const maxFollowPause = 20 * time.Millisecond

func (s *Store) follow(ctx context.Context) {
	current := false
	for s.Await(ctx, Events, PollInterval) {
		s.feed.mu.Lock()
		watched := len(s.feed.watchers) > 0
		s.feed.mu.Unlock()
		began := time.Now()
		current = watched && s.advanceFeed(ctx, current) == nil
		time.Sleep(min(4*time.Since(began), maxFollowPause))
	}
}

// advanceFeed fires the watchers of new events. If the feed was not being followed (current is false), it fires every
// watcher instead of reading all the events that it missed.
func (s *Store) advanceFeed(ctx context.Context, current bool) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	f := &s.feed
	last, err := s.LastEvent(ctx)
	if err != nil || current && last == f.through.Load() {
		return err
	}
	var rows []db.EventKeysRow
	if current {
		if rows, err = s.q.EventKeys(ctx, f.through.Load(), last); err != nil {
			return err
		}
	}
	f.through.Store(last)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watchers[AnyEvent].fireAll()
	for _, row := range rows {
		f.watchers[row.Tenant].fire(capacity.State(row.State))
		f.watchers[row.RequestID].fire(capacity.State(row.State))
	}
	if !current {
		for _, ws := range f.watchers {
			ws.fireAll()
		}
	}
	return nil
}
