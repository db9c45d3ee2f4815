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
	// Keyring encrypts the URLs and secrets of webhooks. By default they are stored in clear.
	Keyring Keyring
	// AroundCommit, if set, wraps every commit. Fault tests use it to fail a commit before or after it is stored.
	AroundCommit func(commit func() error) error
}

// reader has the queries that work both inside and outside a transaction.
type reader struct {
	conn db.DBTX
	q    *db.Queries
	// asOf is set only in an AsOf.
	asOf time.Time
	// uncommitted has the requests that a shared transaction has accepted so far, which its tallies must count.
	uncommitted []countedRequest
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

// shared is the state that all readers of one replica share.
type shared struct {
	pool         *pgxpool.Pool
	now          func() time.Time
	keyring      Keyring
	log          *slog.Logger
	decoded      decodeCaches
	tallies      tallies
	requestReads coalescer[string, []db.LoadRequestsRow]
	tokenReads   coalescer[[]byte, []db.BearersRow]
	signInReads  coalescer[[]string, []db.SignInsRow]
}

// Store is a connection pool with the caches and signals of one replica.
type Store struct {
	reader
	options Options
	rules   atomic.Pointer[Rules]
	flights singleflight.Group
	hints   hints
	feed    feed
	commits atomic.Int64

	groupCommit coalescer[*changes, bool]
	// submitters has a *submitters for each tenantOrDepartment.
	submitters  sync.Map
	scanEditors scanEditors
}

// defaultConnections is the size of the connection pool unless the URL sets pool_max_conns. A small pool is enough,
// because no connection is held during a wait for Google or a caller.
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
	config.AfterConnect = setUpPlanner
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
	s := &Store{options: options}
	s.reader = reader{conn: pool, q: db.New(pool), shared: &shared{
		pool: pool, now: s.Now, log: options.Log, keyring: options.Keyring,
	}}
	s.requestReads.run, s.tokenReads.run, s.groupCommit.run = s.loadEach, s.q.Bearers, s.commitGroup
	s.signInReads.run = s.readSignIns
	s.scanEditors.turn = make(chan struct{}, 1)
	s.hints.init()
	return s, nil
}

// Now returns the current time at PostgreSQL's precision: in UTC, to the microsecond.
func (s *Store) Now() time.Time { return s.options.Now().UTC().Truncate(time.Microsecond) }

// Run exchanges hints with other replicas and follows the event feed until ctx ends. Without it, hints wake only this
// replica's loops, and Watch never fires.
func (s *Store) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { s.listen(ctx) })
	loops.Go(func() { s.notify(ctx) })
	loops.Go(func() { s.follow(ctx) })
	loops.Wait()
}

// Commits counts the transactions that this replica has committed for callers and worker steps. It leaves out admission
// cycles, lease claims and lease renewals, each of which serves many requests.
func (s *Store) Commits() int64 { return s.commits.Load() }

// Ping checks that the database responds.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Close waits until no connection is in use, and closes all of them.
func (s *Store) Close() { s.pool.Close() }

// IsUnavailable reports whether the error means that the database is unreachable or temporarily unable to serve, so
// that the call is retryable.
func IsUnavailable(err error) bool {
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		// These SQLSTATE classes are connection failures, invalid transaction states (a standby, an idle timeout),
		// rollbacks, exhausted resources, lock timeouts and shutdowns.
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
