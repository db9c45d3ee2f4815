package store

import (
	"strconv"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// The statements that change many stored rows at once. Each finds a row's values
// by the position of its key, since a join's plan would depend on the size that
// the table once had. sqlc cannot read this form.

type statusRow struct {
	id             string
	version        int64
	state          capacity.State
	since          time.Time
	undecided      bool
	approvers, doc []byte
}

const updateStatusesQuery = `
WITH updated AS (
    UPDATE statuses SET version = version + 1, (state, state_since, undecided, approvers, doc) = (
        SELECT ($3::text[])[i], ($4::timestamptz[])[i], ($5::boolean[])[i], ARRAY(SELECT json_array_elements_text(($6::json[])[i])), ($7::json[])[i]
        FROM (SELECT array_position($1::text[], request_id) AS i OFFSET 0) own)
    WHERE request_id = ANY((SELECT $1::text[])::text[]) AND version = ($2::bigint[])[array_position($1, request_id)]
    RETURNING 1
)
SELECT fence(count(*) = cardinality($1), 'request') FROM updated`

func updateStatuses(pipe *pipeline, rows []statusRow) {
	var (
		ids, states     []string
		versions        []int64
		since           []time.Time
		undecided       []bool
		approvers, docs [][]byte
	)
	for _, row := range rows {
		ids, versions, states, since = append(ids, row.id), append(versions, row.version), append(states, string(row.state)), append(since, row.since)
		undecided, approvers, docs = append(undecided, row.undecided), append(approvers, row.approvers), append(docs, row.doc)
	}
	if len(rows) > 0 {
		pipe.queued.Queue(updateStatusesQuery, ids, versions, states, since, undecided, approvers, docs)
	}
}

// stepMove is a wake-up if it has no epoch. Otherwise it depends on the lease of
// that epoch, which it keeps or ends.
type stepMove struct {
	id           string
	dueAt        time.Time
	epoch, wakes int64
	ends         bool
}

const fenceLeases = `
    RETURNING epoch > 0 AND epoch = ($2::bigint[])[array_position($1, request_id)] AS leased
)
SELECT fence(count(*) FILTER (WHERE leased) = cardinality(array_remove($2, 0)), 'lease') FROM moved`

// A wake-up during a step leaves the request due.
const moveStepsQuery = `
WITH moved AS (
    UPDATE steps SET (wakes, due_at, lease_until, lapsed_at) = (
        SELECT wakes + (($2::bigint[])[i] = 0)::int,
            CASE WHEN ($3::boolean[])[i] AND wakes = ($4::bigint[])[i] THEN ($5::timestamptz[])[i] ELSE least(due_at, $5[i]) END,
            CASE WHEN NOT $3[i] THEN lease_until END, CASE WHEN NOT $3[i] THEN lapsed_at END
        FROM (SELECT array_position($1::text[], request_id) AS i OFFSET 0) own)
    WHERE request_id = ANY((SELECT $1::text[])::text[])` + fenceLeases

const deleteStepsQuery = `
WITH moved AS (
    DELETE FROM steps WHERE request_id = ANY((SELECT $1::text[])::text[])` + fenceLeases

func moveSteps(pipe *pipeline, moved, deleted []stepMove) {
	id, epoch := func(m stepMove) string { return m.id }, func(m stepMove) int64 { return m.epoch }
	if len(moved) > 0 {
		pipe.queued.Queue(moveStepsQuery, fromRows(moved, id), fromRows(moved, epoch), fromRows(moved, func(m stepMove) bool { return m.ends }),
			fromRows(moved, func(m stepMove) int64 { return m.wakes }), fromRows(moved, func(m stepMove) time.Time { return m.dueAt }))
	}
	if len(deleted) > 0 {
		pipe.queued.Queue(deleteStepsQuery, fromRows(deleted, id), fromRows(deleted, epoch))
	}
}

// changedAttempt has no Spec or Resource where those are as stored.
type changedAttempt struct {
	attemptRow
	id          string
	number      int
	abandonedAt *time.Time
}

// A closed attempt keeps no resource.
const updateAttemptsQuery = `
UPDATE attempts SET (open, abandoned_at, digest, doc, spec, resource) = (
    SELECT ($3::boolean[])[i], ($4::timestamptz[])[i], ($5::text[])[i], ($6::json[])[i], coalesce(($7::json[])[i], spec),
        CASE WHEN $3[i] THEN coalesce(($8::json[])[i], resource) END
    FROM (SELECT array_position($2::text[], request_id || '/' || number) AS i OFFSET 0) own)
WHERE request_id = ANY((SELECT $1::text[])::text[]) AND request_id || '/' || number = ANY((SELECT $2::text[])::text[])`

func updateAttempts(pipe *pipeline, rows []changedAttempt) {
	var (
		ids, keys, digests     []string
		open                   []bool
		abandonedAt            []*time.Time
		docs, specs, resources [][]byte
	)
	for _, row := range rows {
		ids, keys, digests = append(ids, row.id), append(keys, row.id+"/"+strconv.Itoa(row.number)), append(digests, row.Digest)
		open, abandonedAt = append(open, !row.closed), append(abandonedAt, row.abandonedAt)
		docs, specs, resources = append(docs, row.Doc), append(specs, row.Spec), append(resources, row.Resource)
	}
	if len(rows) > 0 {
		pipe.queued.Queue(updateAttemptsQuery, ids, keys, open, abandonedAt, digests, docs, specs, resources)
	}
}
