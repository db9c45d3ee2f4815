package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// ErrLeaseLost means that another worker has the request now, or nobody needs to.
var ErrLeaseLost = errors.New("the lease is lost")

// Lease is one worker's right to take steps for a request. Callers and passes
// may still change the request, so the worker's transitions are kept as a
// journal, and are replayed on the newer request when a commit meets one.
type Lease struct {
	// Request has the journal applied. A commit may replace it.
	*capacity.Request
	Rules *Rules
	// DueAt is when the step was due, and Until is the end of the lease as claimed.
	DueAt, Until time.Time
	// LapsedAt is the end of an earlier lease that was never given back.
	LapsedAt time.Time

	id           string
	epoch, wakes int64
	record       *record
	overtaken    bool
	journal      []func(*capacity.Request)
}

// Claim leases, for the term, up to that many requests that are due and not in
// the busy projects.
func (s *Store) Claim(ctx context.Context, most int32, busy []string, term time.Duration) ([]*Lease, error) {
	now := s.Now()
	rows, err := s.q.ClaimSteps(ctx, db.ClaimStepsParams{Now: now, Until: now.Add(term), Most: most, Busy: append([]string{}, busy...)})
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	rules, err := s.CurrentRules(ctx)
	if err != nil {
		return nil, err
	}
	claimed, ids := map[string]db.ClaimStepsRow{}, make([]string, len(rows))
	for i, row := range rows {
		claimed[row.RequestID], ids[i] = row, row.RequestID
	}
	records, err := s.load(ctx, ids)
	leases := make([]*Lease, len(records))
	for i, rec := range records {
		row := claimed[rec.ID]
		leases[i] = &Lease{id: rec.ID, DueAt: row.DueAt, Until: now.Add(term), epoch: row.Epoch, wakes: row.Wakes}
		if row.LapsedAt != nil {
			leases[i].LapsedAt = row.LapsedAt.UTC()
		}
		leases[i].reset(rec, rules)
	}
	return leases, err
}

func (l *Lease) reset(rec *record, rules *Rules) {
	rec.derive(rules)
	l.record, l.Request, l.Rules = rec, rec.Request, rules
	for _, transition := range l.journal {
		transition(l.Request)
	}
}

// Apply makes a transition, which must depend on nothing but the request and
// the values that it has captured.
func (l *Lease) Apply(transition func(*capacity.Request)) {
	l.journal = append(l.journal, transition)
	transition(l.Request)
}

// Overtaken reports whether someone else changed the request during the lease,
// which leaves it due for another step.
func (l *Lease) Overtaken() bool { return l.overtaken }

// Renew extends the leases to that time, and returns those that it could.
func (s *Store) Renew(ctx context.Context, leases []*Lease, until time.Time) ([]*Lease, error) {
	byID, ids, epochs := map[string]*Lease{}, make([]string, len(leases)), make([]int64, len(leases))
	for i, l := range leases {
		ids[i], epochs[i] = l.id, l.epoch
		if other := byID[l.id]; other == nil || other.epoch < l.epoch {
			byID[l.id] = l
		}
	}
	renewedIDs, err := s.q.RenewSteps(ctx, until, ids, epochs)
	renewed := make([]*Lease, len(renewedIDs))
	for i, id := range renewedIDs {
		renewed[i] = byID[id]
	}
	return renewed, err
}

// Commit stores the journal and keeps the lease. It costs nothing when the
// journal changed nothing. After any error the lease must be dropped.
func (s *Store) Commit(ctx context.Context, l *Lease) error { return s.commitLease(ctx, l, nil) }

// Finish stores the journal and gives the lease back. next says when the
// request, as it is stored, is due again; zero is never.
func (s *Store) Finish(ctx context.Context, l *Lease, next func(*capacity.Request) time.Time) error {
	return s.commitLease(ctx, l, next)
}

func (s *Store) commitLease(ctx context.Context, l *Lease, next func(*capacity.Request) time.Time) error {
	for range maxTries {
		err := s.tryLease(ctx, l, next)
		switch conflictOf(err) {
		case "":
			l.journal = nil
			return err
		case "lease":
			return ErrLeaseLost
		}
		rules, err := s.CurrentRules(ctx)
		if err != nil {
			return err
		}
		records, err := s.load(ctx, []string{l.id})
		if err != nil {
			return err
		}
		if len(records) == 0 || records[0].State.Final() {
			return ErrLeaseLost
		}
		l.reset(records[0], rules)
		l.overtaken = true
	}
	return ErrLeaseLost
}

func (s *Store) tryLease(ctx context.Context, l *Lease, next func(*capacity.Request) time.Time) error {
	tx := s.begin(ctx, l.Rules)
	if tx.write(l.record) {
		tx.changes.rules = l.Rules.Version
	} else if tx = s.begin(ctx, l.Rules); next == nil {
		return nil
	}
	c, move := tx.changes, stepMove{id: l.id, epoch: l.epoch, dueAt: never}
	switch {
	case next == nil:
		c.stepsMoved = append(c.stepsMoved, move)
	case l.State.Final():
		c.stepsDeleted = append(c.stepsDeleted, move)
	default:
		move.ends, move.wakes, move.dueAt = true, l.wakes, cmp.Or(next(l.Request), never)
		c.stepsMoved = append(c.stepsMoved, move)
	}
	return tx.commit()
}

// NextStep is when the next request that is not due yet will be; zero for never.
func (s *Store) NextStep(ctx context.Context, after time.Time) (time.Time, error) {
	return firstTime(s.q.NextStep(ctx, after))
}

func firstTime(times []time.Time, err error) (time.Time, error) {
	if len(times) == 0 || !times[0].Before(never) {
		return time.Time{}, err
	}
	return times[0], err
}
