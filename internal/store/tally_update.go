package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// WithTally calls read with totals that include everything that committed before the call, or in a transaction, before it got
// its last lock. It reads only the requests that have changed since this replica last did so. read must be quick, and must
// not keep the tally's Exposures.
func (r reader) WithTally(ctx context.Context, rules *Rules, query TallyQuery, read func(Tally)) error {
	scope, tenants := rules.tallyScope(query)
	s := r.tallies.get(scope)
	// The database's locks and a connection come before the mutex, so that its holder never waits for another caller.
	conn, asOf, release, err := r.connectFor(ctx, s)
	if err != nil {
		return err
	}
	defer release()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rulesVersion != rules.Version || !s.updateBegan.After(asOf) {
		u := tallyUpdate{
			reader: reader{conn: conn, q: db.New(conn), shared: r.shared}, pooled: conn,
			sums: s, rules: rules, tenants: tenants, department: scope.department,
		}
		if err := u.run(ctx); err != nil {
			return err
		}
	}
	for _, counted := range r.uncommitted {
		s.put(counted)
		defer s.remove(counted.tenant, counted.id)
	}
	read(s.tally(query, scope.department))
	return nil
}

// connectFor returns the transaction's connection once it has its locks, or else one from the pool, and the time up to which
// the sums must be complete.
func (r reader) connectFor(ctx context.Context, s *sums) (conn *pgxpool.Conn, asOf time.Time, release func(), err error) {
	if pipe, inTransaction := r.conn.(*pipeline); inTransaction && !pipe.idle() {
		err = pipe.flush(ctx)
		return pipe.conn, pipe.flushedAt, func() {}, err
	}
	asOf = cmp.Or(r.asOf, time.Now())
	select {
	case s.connected <- struct{}{}:
	case <-ctx.Done():
		return nil, asOf, nil, ctx.Err()
	}
	conn, err = r.pool.Acquire(ctx)
	if err != nil {
		<-s.connected
		return nil, asOf, nil, err
	}
	return conn, asOf, func() { conn.Release(); <-s.connected }, nil
}

// AsOf is a reader whose tallies need only include what committed before some time, so that many calls can share one update.
type AsOf struct{ reader }

// AsOf returns such a reader. The time must come from time.Now.
func (s *Store) AsOf(t time.Time) AsOf {
	r := s.reader
	r.asOf = t
	return AsOf{r}
}

// tallyScope says whose sums answer the query. Tenants share their department's only if they share its budget.
func (r *Rules) tallyScope(query TallyQuery) (scope tenantOrDepartment, tenants []string) {
	department := query.Department
	if d := r.Departments[r.DepartmentOf[query.Tenant]]; d != nil && d.MonthlyBudgetUSD != nil {
		department = d.Name
	}
	if department == "" {
		return tenantOrDepartment{tenant: query.Tenant}, []string{query.Tenant}
	}
	return tenantOrDepartment{department: department}, r.tenantsOf[department]
}

// tallyUpdate brings sums up to date on one connection. It reads charges after requests, so that a span which ends between
// the two reads is counted twice rather than missed.
type tallyUpdate struct {
	reader
	pooled     *pgxpool.Conn
	sums       *sums
	rules      *Rules
	tenants    []string
	department string

	serverStart time.Time
}

// updateTimeout bounds an update, which goes on if its caller hangs up: the next caller would have to start from nothing.
const updateTimeout = 30 * time.Second

func (u *tallyUpdate) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), updateTimeout)
	defer cancel()
	s := u.sums
	current, own := s.rulesVersion == u.rules.Version, s.own.take(u.rules.Version)
	// An update that fails halfway leaves sums that must not be used.
	s.rulesVersion, s.updateBegan = 0, time.Now()
	if current {
		current, err = u.applyChanges(ctx, own)
	}
	if !current && err == nil {
		err = u.sumAll(ctx)
	}
	if err == nil {
		s.rulesVersion = u.rules.Version
	}
	return err
}

// put counts a request, unless it has finished since it was found.
func (u *tallyUpdate) put(r *capacity.Request) {
	if !r.State.Final() {
		u.sums.put(count(r, u.rules.PriceList, u.now()))
	}
}

func (u *tallyUpdate) sumAll(ctx context.Context) (err error) {
	s := u.sums
	s.all, s.tenants = billing.NewExposures(), map[string]*tenantSums{}
	if s.cursor, err = u.Cursor(ctx, u.tenants); err != nil {
		return err
	}
	if err := u.Each(ctx, Filter{Visible: &Visible{Tenants: u.tenants}, States: UnfinishedStates()}, u.put); err != nil {
		return err
	}
	return u.readCharges(ctx, &pgx.Batch{})
}

// applyChanges returns false if the cursor belongs to another PostgreSQL.
func (u *tallyUpdate) applyChanges(ctx context.Context, own map[string]countedRequest) (bool, error) {
	var batch pgx.Batch
	var changed []changedRequest
	u.sums.cursor.queueChanged(&batch, u.tenants, slices.Collect(maps.Keys(own)), &changed)
	if err := u.readCharges(ctx, &batch); err != nil || !u.serverStart.Equal(u.sums.cursor.serverStart) {
		return false, err
	}
	var unread []string
	for _, row := range changed {
		u.sums.remove(row.Tenant, row.ID)
		if !row.unfinished {
			continue
		}
		if counted, isOwn := own[versionKey(row.ID, row.Version)]; isOwn {
			u.sums.put(counted)
			continue
		}
		if row.Doc != nil {
			if rec, err := decodeRecord(row.LoadRequestsRow); err == nil {
				u.put(rec.Request)
				continue
			}
		}
		unread = append(unread, row.ID)
	}
	if len(unread) == 0 {
		return true, nil
	}
	if err := u.EachOf(ctx, unread, u.put); err != nil {
		return false, err
	}
	return true, u.readCharges(ctx, &pgx.Batch{})
}

const (
	// chargeTotalsQuery reads the totals of the tenants $1 and of the department $2 from the month $3 on.
	chargeTotalsQuery = `
SELECT tenant, department, month, usd FROM charge_totals WHERE tenant = ANY((SELECT $1::text[])::text[])
    AND month >= (SELECT $3::timestamptz)
UNION
SELECT tenant, department, month, usd FROM charge_totals WHERE department = (SELECT nullif($2, '')) AND month >= (SELECT $3)`

	serverQuery = `SELECT pg_postmaster_start_time(), pg_current_xact_id_if_assigned() IS NOT NULL`
)

// readCharges sends the batch, followed by the query for the charges.
func (u *tallyUpdate) readCharges(ctx context.Context, batch *pgx.Batch) error {
	since := billing.EarliestCurrentMonth(u.now())
	batch.Queue(chargeTotalsQuery, u.tenants, u.department, since).Query(func(rows pgx.Rows) (err error) {
		u.sums.charged, err = pgx.CollectRows(rows, pgx.RowToStructByPos[chargeTotal])
		return err
	})
	batch.Queue(serverQuery).QueryRow(func(row pgx.Row) error {
		var hasWritten bool
		err := row.Scan(&u.serverStart, &hasWritten)
		if err == nil && hasWritten {
			return errAfterWrite
		}
		return err
	})
	return u.pooled.SendBatch(ctx, batch).Close()
}
