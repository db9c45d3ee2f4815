package faults

import (
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/capacity"
)

// books is what the database says, read by plain SQL and not through the store.
type books struct {
	unfinished map[string]*entry
	// attempts has the open ones as true, and the abandoned ones as false.
	attempts           map[attemptKey]bool
	held, totals       map[account]capacity.Usage
	nextStep, nextPass time.Time
}

type entry struct {
	name           string
	state          capacity.State
	steps, waiting bool
	held, open     int64
}

type attemptKey struct {
	request string
	number  int
}

type account struct{ pool, tenant string }

const readBooks = `
SELECT 'request', s.request_id, s.state, coalesce(p.name, ''), (p.request_id IS NOT NULL)::int::bigint, 0::bigint,
    greatest(p.due_at, p.lease_until + interval '1 microsecond')
FROM statuses s LEFT JOIN steps p USING (request_id) WHERE s.state NOT IN ('RELEASED', 'FAILED', 'REJECTED')
UNION ALL SELECT 'attempt', request_id, '', '', number, open::int, NULL FROM attempts WHERE open OR abandoned_at IS NOT NULL
UNION ALL SELECT 'hold', request_id, pool, tenant, amount, CASE WHEN reclaimable THEN 0 ELSE amount END, NULL FROM holds
UNION ALL SELECT 'waiter', request_id, '', '', 0, 0, NULL FROM queue
UNION ALL SELECT 'total', '', pool, tenant, used, firm, NULL FROM pool_totals WHERE used <> 0 OR firm <> 0
UNION ALL SELECT 'pass', '', '', '', 0, 0, min(due_at) FROM wakeups`

func (w *world) readBooks() books {
	never := dawn.AddDate(100, 0, 0)
	b := books{
		unfinished: map[string]*entry{}, attempts: map[attemptKey]bool{},
		held: map[account]capacity.Usage{}, totals: map[account]capacity.Usage{}, nextStep: never, nextPass: never,
	}
	// A row about a request that has ended leaves an entry without a state.
	of := func(id string) *entry {
		if b.unfinished[id] == nil {
			b.unfinished[id] = &entry{}
		}
		return b.unfinished[id]
	}
	var (
		table, id, first, second string
		m, n                     int64
		at                       *time.Time
	)
	rows, _ := w.db.Query(w.ctx, readBooks)
	must(pgx.ForEachRow(rows, []any{&table, &id, &first, &second, &m, &n, &at}, func() error {
		switch key := (account{first, second}); table {
		case "request":
			e := of(id)
			e.state, e.name, e.steps = capacity.State(first), second, m == 1
			if at != nil && at.Before(b.nextStep) {
				b.nextStep = *at
			}
		case "attempt":
			if b.attempts[attemptKey{id, int(m)}] = n == 1; n == 1 {
				of(id).open++
			}
		case "hold":
			of(id).held += m
			b.held[key] = capacity.Usage{Used: b.held[key].Used + m, Firm: b.held[key].Firm + n}
		case "waiter":
			of(id).waiting = true
		case "total":
			b.totals[key] = capacity.Usage{Used: m, Firm: n}
		case "pass":
			if at != nil {
				b.nextPass = *at
			}
		}
		return nil
	}))(w.t)
	return b
}

func (b books) used(pool string) int64 {
	return b.totals[account{pool, vision}].Used + b.totals[account{pool, speech}].Used
}
