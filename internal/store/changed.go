package store

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/store/db"
)

// A replica keeps two things that it works out from many requests: tallies, and explanations of queues. Before each use it
// asks which of those requests have changed. A trigger stamps each status with the ID of the
// transaction that wrote it, whichever replica or release that was.

// Cursor marks which changes to some tenants' requests have been seen. Transactions commit out of the order of their IDs,
// so one ID is not enough.
type Cursor struct {
	// latest is the highest ID on a status that has been seen. It is not the server's next ID, because a crash can make
	// PostgreSQL use again the IDs after its last commit.
	latest int64
	// inProgress has the transactions that had not ended when latest was seen.
	inProgress []int64
	// serverStart tells one PostgreSQL from another, such as a promoted standby that lacks the last commits.
	serverStart time.Time
}

const (
	inProgressSQL = `ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::text::bigint)`
	// Rows that were restored from another server can have IDs that this one has yet to reach, which must not move a cursor.
	nextIDSQL = `(SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint)`

	ofTenantSQL = `SELECT * FROM statuses WHERE tenant COLLATE "POSIX" = t.name`

	// changedSQL selects the statuses of the tenants in $1 that the cursor in $2 and $3 has not seen.
	changedSQL = `
SELECT s.* FROM unnest((SELECT $1::text[])) t (name), LATERAL (
    ` + ofTenantSQL + ` AND changed_in > (SELECT $2::bigint) AND changed_in < ` + nextIDSQL + `
    UNION ALL
    SELECT own.* FROM unnest((SELECT $3::bigint[])) open (id),
        LATERAL (` + ofTenantSQL + ` AND changed_in = open.id OFFSET 0) own
    WHERE open.id <= (SELECT $2)
    OFFSET 0
) s`

	cursorQuery = `
SELECT coalesce(max(own.changed_in), 0), ` + inProgressSQL + `, pg_postmaster_start_time(),
    pg_current_xact_id_if_assigned() IS NOT NULL
FROM unnest((SELECT $1::text[])) t (name), LATERAL (
    ` + ofTenantSQL + ` AND changed_in < ` + nextIDSQL + ` ORDER BY changed_in DESC LIMIT 1
) own`

	anyChangedQuery = `SELECT pg_postmaster_start_time() <> $4 OR EXISTS (` + changedSQL + `)`
)

// errAfterWrite is a programming error. The transaction's own writes may yet be rolled back, so nothing may be kept from it.
var errAfterWrite = errors.New("a transaction that has written or locked rows cannot follow changes")

// Cursor returns a cursor that has seen every change to the tenants' requests so far.
func (r reader) Cursor(ctx context.Context, tenants []string) (c Cursor, err error) {
	var hasWritten bool
	err = r.conn.QueryRow(ctx, cursorQuery, tenants).Scan(&c.latest, &c.inProgress, &c.serverStart, &hasWritten)
	if err == nil && hasWritten {
		err = errAfterWrite
	}
	return c, err
}

// ChangedSince reports whether any request of the tenants has been made or changed since the cursor was read for them.
func (r reader) ChangedSince(ctx context.Context, tenants []string, c Cursor) (changed bool, err error) {
	err = r.conn.QueryRow(ctx, anyChangedQuery, tenants, c.latest, c.inProgress, c.serverStart).Scan(&changed)
	return changed, err
}

// changedQuery lists the changed requests. It saves a round trip under the gate's locks by also loading them, as
// LoadRequests does, if they are unfinished, small, not in a version that $5 lists, and among the first 32 of those. The others
// come without documents.
const changedQuery = `
SELECT c.changed_in, ` + inProgressSQL + `, c.state = ANY((SELECT $4::text[])::text[]), c.request_id, c.tenant,
    coalesce(r.name, ''), coalesce(r.kind, ''), coalesce(r.project, ''), coalesce(r.created_by, ''),
    coalesce(r.created_at, now()), r.ask, c.version, r.doc, r.attempts
FROM (
    SELECT *, count(*) FILTER (WHERE wanted) OVER (ROWS UNBOUNDED PRECEDING) AS number FROM (
        SELECT *, state = ANY((SELECT $4::text[])::text[])
            AND request_id || '/' || version NOT IN (SELECT unnest((SELECT $5::text[]))) AS wanted
        FROM (` + changedSQL + `) changed OFFSET 0) judged
) c LEFT JOIN LATERAL (
    SELECT requests.*, c.doc,
        ARRAY(SELECT ARRAY[a.doc::text, a.digest, '', CASE WHEN a.open THEN a.spec::text ELSE '' END]
            FROM attempts a WHERE a.request_id = requests.id ORDER BY a.open DESC, a.number DESC LIMIT 100)::text[] AS attempts
    FROM requests WHERE id = c.request_id AND c.wanted AND c.number <= 32
        AND octet_length(ask::text) + octet_length(c.doc::text) < 65536
    LIMIT 1
) r ON true`

// queueChanged adds to the batch a read of the tenants' changed requests, which moves the cursor past them. The
// caller needs no documents for the known versions.
func (c *Cursor) queueChanged(batch *pgx.Batch, tenants, known []string, into *[]changedRequest) {
	batch.Queue(changedQuery, tenants, c.latest, c.inProgress, UnfinishedStates(), known).Query(func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, func(rows pgx.CollectableRow) (row changedRequest, err error) {
			var changedIn int64
			err = rows.Scan(&changedIn, &c.inProgress, &row.unfinished, &row.ID, &row.Tenant, &row.Name, &row.Kind, &row.Project,
				&row.CreatedBy, &row.CreatedAt, &row.Ask, &row.Version, &row.Doc, &row.Attempts)
			c.latest = max(c.latest, changedIn)
			return row, err
		})
		return err
	})
}

// changedRequest is a row of changedQuery.
type changedRequest struct {
	db.LoadRequestsRow
	unfinished bool
}
