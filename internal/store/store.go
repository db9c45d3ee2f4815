// Package store keeps Berth's state in PostgreSQL, and holds all of its SQL.
//
// A transition is decided in Go on rows read without locks, and commits in one
// round trip that first fences on what it read: the request's version, the
// rules' version and, for a worker, its lease's epoch. A failed fence aborts
// the whole transaction, and the transition is decided again. The commit also
// writes all that follows from the transition: queue rows, holds, totals,
// charges, events and wake-ups.
//
// Only work that can raise a pool's use on the strength of what else is in the
// pool takes the admission lock, so a release never waits for a pass.
//
// Locks are taken in this order: admission, tenant, rules, name, requests,
// steps, totals by pool and tenant, feed.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/singleflight"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// Options are the store's settings. The zero value is ready for use.
type Options struct {
	// Now is the clock for leases and wake-ups; time.Now by default.
	Now func() time.Time
	Log *slog.Logger
	// AroundCommit, if set, is given every commit to run. Fault tests use it
	// to fail a commit before or after it lands.
	AroundCommit func(commit func() error) error
}

// reader has the queries that work both inside and outside a transaction.
type reader struct {
	conn db.DBTX
	q    *db.Queries
	*shared
}

func (r reader) inTransaction() bool {
	switch conn := r.conn.(type) {
	case *pgxpool.Pool:
		return false
	case *pipeline:
		return !conn.idle()
	}
	return true
}

// shared is what all the readers of one replica have in common.
type shared struct {
	memo    memo
	loading coalescer[string, []db.LoadRequestsRow]
	bearers coalescer[[]byte, []db.BearersRow]
}

// Store is a connection pool with the caches and signals of one replica.
type Store struct {
	reader
	pool    *pgxpool.Pool
	options Options
	rules   atomic.Pointer[Rules]
	flights singleflight.Group
	hints   hints
	feed    feed
	commits atomic.Int64

	committing coalescer[*changes, bool]
}

// defaultConnections applies unless the URL has pool_max_conns. Nothing holds
// a connection while it waits for anything but the database.
const defaultConnections = 16

// Open makes a store for a migrated database. It connects when first used.
func Open(ctx context.Context, url string, options Options) (*Store, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("database URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	config.AfterConnect, config.PrepareConn = setUpPlanner, refreshPlans
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("database: %w", err)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if options.Log == nil {
		options.Log = slog.Default()
	}
	s := &Store{reader: reader{conn: pool, q: db.New(pool), shared: &shared{}}, pool: pool, options: options}
	s.loading.run, s.bearers.run, s.committing.run = s.loadEach, s.q.Bearers, s.commitTogether
	s.hints.init()
	return s, nil
}

// Now is the time as PostgreSQL can keep it: in UTC, to the microsecond.
func (s *Store) Now() time.Time { return s.options.Now().UTC().Truncate(time.Microsecond) }

// Run passes hints between replicas and follows the event feed until ctx ends.
// Without it, only this replica's loops are woken, and Watch never fires.
func (s *Store) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.listen(ctx) })
	loops.Go(func() { s.notify(ctx) })
	loops.Go(func() { s.follow(ctx) })
	loops.Wait()
}

// Commits counts the transactions that this replica has committed for callers
// and steps. Passes, claims and renewals, which serve many requests, are left out.
func (s *Store) Commits() int64 { return s.commits.Load() }

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Close waits for the connections in use and closes all.
func (s *Store) Close() { s.pool.Close() }

// IsUnavailable reports whether the error means that the database cannot be
// reached or cannot serve just now, so that the call is worth repeating.
func IsUnavailable(err error) bool {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connection, transaction state (a standby, an idle timeout), rollback,
		// resources, lock timeout and shutdown.
		switch pg.Code[:2] {
		case "08", "25", "40", "53", "55", "57":
			return true
		}
	}
	_, connect := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connect || network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, pgconn.ErrConnClosed) || pgconn.SafeToRetry(err) || pgconn.Timeout(err) ||
		capacity.CodeOf(err) == capacity.Unavailable
}
