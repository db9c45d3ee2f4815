package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// changes is what transitions write, kept as data until it is sent. Those of
// many transactions can then be one commit, with one statement for each table.
type changes struct {
	answers []db.RememberAnswerParams
	// rules is the version that they depend on, or 0 if they depend on none.
	rules int64
	names []keptName

	// statuses lock their requests, whose other rows are written under that lock.
	statuses        []statusRow
	attemptsChanged []changedAttempt
	stepsMoved      []stepMove
	stepsDeleted    []stepMove
	// rare has the statements that are too seldom needed to be worth combining.
	rare []func(context.Context, *db.Queries) error

	requests []newRequest
	labels   []label
	attempts []newAttempt
	charges  []charge
	// dequeued and released lose all their rows of queue and holds, before
	// waiters and holds are written.
	dequeued, released []string
	waiters            []queueRow
	holds              []holdRow

	totals map[totalKey]capacity.Usage
	woken  map[string]time.Time
	events []capacity.Event
}

func newChanges() *changes {
	return &changes{totals: map[totalKey]capacity.Usage{}, woken: map[string]time.Time{}}
}

// empty need not look at the rest, which never comes without one of these.
func (c *changes) empty() bool {
	return c.rules == 0 && len(c.answers)+len(c.stepsMoved)+len(c.stepsDeleted)+len(c.woken)+len(c.events) == 0
}

// subjects lists the names and the stored requests that the changes are about.
// Every change to a stored request moves or deletes its step.
func (c *changes) subjects() []string {
	return slices.Concat(
		fromRows(c.names, func(kept keptName) string { return kept.name }),
		fromRows(slices.Concat(c.stepsMoved, c.stepsDeleted), func(move stepMove) string { return move.id }))
}

// merge returns the changes of several transactions as one, or nil if they
// depend on different rules, or two are about the same name or request.
func merge(all []*changes) *changes {
	merged, taken := newChanges(), map[string]*changes{}
	for _, c := range all {
		if merged.rules = cmp.Or(merged.rules, c.rules); c.rules != 0 && c.rules != merged.rules {
			return nil
		}
		for _, subject := range c.subjects() {
			if taken[subject] = cmp.Or(taken[subject], c); taken[subject] != c {
				return nil
			}
		}
		merged.answers = append(merged.answers, c.answers...)
		merged.names = append(merged.names, c.names...)
		merged.statuses = append(merged.statuses, c.statuses...)
		merged.attemptsChanged = append(merged.attemptsChanged, c.attemptsChanged...)
		merged.stepsMoved = append(merged.stepsMoved, c.stepsMoved...)
		merged.stepsDeleted = append(merged.stepsDeleted, c.stepsDeleted...)
		merged.rare = append(merged.rare, c.rare...)
		merged.requests = append(merged.requests, c.requests...)
		merged.labels = append(merged.labels, c.labels...)
		merged.attempts = append(merged.attempts, c.attempts...)
		merged.charges = append(merged.charges, c.charges...)
		merged.dequeued = append(merged.dequeued, c.dequeued...)
		merged.released = append(merged.released, c.released...)
		merged.waiters = append(merged.waiters, c.waiters...)
		merged.holds = append(merged.holds, c.holds...)
		merged.events = append(merged.events, c.events...)
		maps.Copy(merged.woken, c.woken)
		for key, change := range c.totals {
			merged.addToTotal(key, change)
		}
	}
	return merged
}

// sendRequests queues what is to be written for each request, and forgets it.
func (c *changes) sendRequests(ctx context.Context, pipe *pipeline) {
	q := db.New(pipe)
	slices.SortFunc(c.answers, func(a, b db.RememberAnswerParams) int { return strings.Compare(a.Key, b.Key) })
	for _, answer := range c.answers {
		queued(q.RememberAnswer(ctx, answer))
	}
	if c.rules != 0 {
		fenceRules(ctx, q, c.rules)
	}
	fenceNames(ctx, q, c.names)
	updateStatuses(pipe, c.statuses)
	moveSteps(pipe, c.stepsMoved, c.stepsDeleted)
	updateAttempts(pipe, c.attemptsChanged)
	for _, statement := range c.rare {
		queued(statement(ctx, q))
	}
	insertRequests(ctx, q, c.requests)
	insertLabels(ctx, q, c.labels)
	insertAttempts(ctx, q, c.attempts)
	insertCharges(ctx, q, c.charges)
	replaceWaiters(ctx, q, c.dequeued, c.waiters)
	replaceHolds(ctx, q, c.released, c.holds)
	*c = changes{totals: c.totals, woken: c.woken, events: c.events}
}

func fenceRules(ctx context.Context, q *db.Queries, version int64) {
	queued(q.LockShared(ctx, lockRules))
	queued(q.FenceRules(ctx, version))
}

// send queues everything. What many transactions contend for comes last.
func (c *changes) send(ctx context.Context, pipe *pipeline) {
	c.sendRequests(ctx, pipe)
	q := db.New(pipe)
	wakePools(ctx, q, c.woken)
	addToTotals(ctx, q, c.totals)
	insertEvents(ctx, q, c.events)
}

// commitChanges commits a transaction that holds no lock and has sent nothing,
// together with others that end at the same time.
func (s *Store) commitChanges(ctx context.Context, c *changes) error {
	apart, err := s.committing.do(ctx, c)
	if apart {
		_, err = s.commitTogether(ctx, []*changes{c})
	}
	return err
}

// commitTogether reports apart when nothing was stored and only some of the
// transactions may be to blame. Each must then commit alone.
func (s *Store) commitTogether(ctx context.Context, all []*changes) (apart bool, err error) {
	merged := merge(all)
	if merged == nil {
		return true, nil
	}
	pipe := pipeline{pool: s.pool}
	if len(all) > 1 {
		// A member that meets a lock must not keep the others waiting for it. This
		// also ends a deadlock, which the order of a group's statements allows.
		pipe.queued.Queue("SELECT set_config('lock_timeout', '250ms', true)")
	}
	merged.send(ctx, &pipe)
	err = pipe.commit(ctx)
	return len(all) > 1 && rolledBack(err), err
}
