package store

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// Each constant is the first key of a PostgreSQL advisory lock. docs/architecture.md says what each lock protects.
const (
	lockAdmission int32 = 0x42520001 + iota
	lockTenant
	lockRules
	lockName
	lockFeed
)

const maxTries = 30

// ErrContention ends a call that met a concurrent change on every try.
var ErrContention error = &capacity.Error{
	Code: capacity.Unavailable, Detail: "Too many callers are changing this at once; try again.", RetryAfter: time.Second,
}

// Tx is one transaction. Its writes are queued and sent with the commit, so write methods return no error and cannot
// tell whether they matched a row. Reads take no locks unless a Lock method was called first.
type Tx struct {
	reader
	store *Store
	pipe  *pipeline
	ctx   context.Context // A transaction lives within one call.

	// Rules is the configuration that the transaction works with. A commit that saves a request fails, and is retried,
	// if the rules have changed since.
	Rules *Rules
	// Now is when this try began.
	Now time.Time
	// Retry counts the earlier tries, each of which failed with a conflict.
	Retry int
	// Shared is set if DoWithOthers runs this try in one database transaction with other submissions, which has its locks.
	Shared bool

	// loaded has the record of every request value that the transaction has read or inserted. Reading one request
	// twice gives two values, and so two records.
	loaded map[*capacity.Request]*record
	// saved has the records that the commit stores, by request ID.
	saved map[string]*record
	// saveErr is set by a wrong call of Save, and fails the transaction.
	saveErr error
	changes *changes
	hints   Topic
	// ownWrites go to this replica's tallies once the transaction has committed.
	ownWrites []ownWrite
	// lockedTenants saves a round trip for a lock that the transaction already has.
	lockedTenants []string
	// inCycle is set in an admission cycle, whose own changes must not wake the pools for another cycle.
	inCycle bool
	// editingRules is set while the transaction holds the rules lock exclusively.
	editingRules bool
}

// Do runs fn and commits what it saved. After a conflict it runs fn again, so fn must have no other side effects. The
// rules that fn sees have at least rulesVersion, which is normally the version that was read with the caller's
// credentials.
func (s *Store) Do(ctx context.Context, rulesVersion int64, fn func(*Tx) error) error {
	for try := range maxTries {
		rules, err := s.Rules(ctx, rulesVersion)
		if err != nil {
			return err
		}
		tx := s.begin(ctx, rules)
		tx.Retry = try
		err = tx.run(fn)
		switch conflictOf(err) {
		case noConflict:
			return err
		case rulesChanged:
			rulesVersion = rules.Version + 1
		}
		time.Sleep(rand.N(time.Duration(try)*time.Millisecond + 1)) //nolint:gosec // Jitter.
	}
	return ErrContention
}

func (s *Store) begin(ctx context.Context, rules *Rules) *Tx {
	return s.beginOn(ctx, rules, &pipeline{pool: s.pool})
}

func (s *Store) beginOn(ctx context.Context, rules *Rules, pipe *pipeline) *Tx {
	tx := &Tx{
		store: s, pipe: pipe, ctx: ctx, Rules: rules, Now: s.Now(),
		loaded: map[*capacity.Request]*record{}, saved: map[string]*record{},
		changes: newChanges(),
	}
	tx.reader = reader{conn: tx.pipe, q: db.New(tx.pipe), shared: s.shared}
	return tx
}

func (tx *Tx) run(fn func(*Tx) error) error {
	defer tx.pipe.close(tx.ctx)
	if err := fn(tx); err != nil {
		return err
	}
	if err := tx.prepareCommit(); err != nil {
		return err
	}
	return tx.commit()
}

// prepareCommit turns what was saved into changes.
func (tx *Tx) prepareCommit() error {
	if err := tx.writeRequests(); err != nil {
		return err
	}
	return tx.claimKey()
}

func (tx *Tx) commit() error {
	tx.changes.now = tx.Now
	if len(tx.changes.woken) > 0 {
		tx.hints |= Admissions
	}
	if len(tx.changes.events) > 0 {
		tx.hints |= Events
	}
	commit := func() error { return tx.store.commitChanges(tx.ctx, tx.changes) }
	writes := !tx.changes.empty()
	if !writes || !tx.pipe.idle() {
		tx.changes.send(tx.ctx, tx.pipe)
		commit, writes = func() error { return tx.pipe.commit(tx.ctx) }, tx.pipe.queued.Len() > 0
	}
	var err error
	if around := tx.store.options.AroundCommit; around != nil && writes {
		err = around(commit)
	} else {
		err = commit()
	}
	if err == nil {
		for _, w := range tx.ownWrites {
			w.keep()
		}
		tx.store.hints.raise(tx.hints, true)
		if writes && !tx.inCycle {
			tx.store.commits.Add(1)
		}
	}
	return err
}

// queued discards the result of a statement that a pipeline has only queued, which is always nil. If the statement
// fails, the next read or the commit returns the error.
func queued(error) {}

// By returns the actor and the time to record for a change that is made in this transaction.
func (tx *Tx) By(actor string) capacity.Cause { return capacity.Cause{Actor: actor, At: tx.Now} }

// LockAdmission takes the admission lock, which excludes admission cycles and other callers of this method. After it, a
// pool's use can only fall until the commit. LockTenant is the only lock that may be taken before it.
func (tx *Tx) LockAdmission() { queued(tx.q.Lock(tx.ctx, lockAdmission, "")) }

// LockTenant serializes the transactions that call it for one tenant, so that each can read the tenant's use and
// spending and then safely add to them.
func (tx *Tx) LockTenant(tenant string) {
	if !slices.Contains(tx.lockedTenants, tenant) {
		tx.lockedTenants = append(tx.lockedTenants, tenant)
		queued(tx.q.Lock(tx.ctx, lockTenant, tenant))
	}
}

// Audit records an event that does not come from a request's transition, such as an edit of a pool.
func (tx *Tx) Audit(event capacity.Event) {
	event.Time = tx.Now
	tx.changes.events = append(tx.changes.events, event)
}

// Request reads a request that may then be changed and saved.
func (tx *Tx) Request(ctx context.Context, id string) (*capacity.Request, error) {
	rec, err := tx.loadOne(ctx, id)
	if err != nil {
		return nil, err
	}
	rec.derive(tx.Rules)
	tx.loaded[rec.Request] = rec
	return rec.Request, nil
}

// Requests reads those of the requests that exist, as Request does.
func (tx *Tx) Requests(ctx context.Context, ids []string) ([]*capacity.Request, error) {
	records, err := tx.load(ctx, ids)
	for _, rec := range records {
		rec.derive(tx.Rules)
		tx.loaded[rec.Request] = rec
	}
	return requestsOf(records), err
}

// Save makes the commit store r as it is at that time, so r may still be changed after the call.
//
// r must be a pointer that this transaction's Request or Requests returned, or that was given to Insert, because only
// then is the version known that the change is based on. Saving anything else, or two separately read copies of one
// request, is a programming error: the transaction fails and stores nothing.
func (tx *Tx) Save(r *capacity.Request) {
	rec, earlier := tx.loaded[r], tx.saved[r.ID]
	switch {
	case rec == nil:
		tx.saveErr = fmt.Errorf("save request %s: this transaction did not read that copy of it", r.ID)
	case earlier != nil && earlier != rec:
		tx.saveErr = fmt.Errorf("save request %s: this transaction has already saved another copy of it", r.ID)
	default:
		tx.saved[r.ID] = rec
	}
}

// Insert makes the commit store a new request, and checks its name as CheckNameUnique does.
func (tx *Tx) Insert(r *capacity.Request, sameName []*capacity.Request) {
	tx.loaded[r] = &record{Request: r}
	tx.Save(r)
	tx.CheckNameUnique(r, sameName)
}

// CheckNameUnique makes the commit fail with a conflict if an unfinished request, other than those in sameName, has the name
// of r in the same tenant, or for the same kind and project. A first try may give no requests without having looked for
// any, because a conflict causes a retry.
func (tx *Tx) CheckNameUnique(r *capacity.Request, sameName []*capacity.Request) {
	known := []string{r.ID}
	for _, other := range sameName {
		known = append(known, other.ID)
	}
	tx.changes.names = append(tx.changes.names, nameCheck{r.Name, r.Tenant, r.Project, string(r.Kind), known})
}

func (tx *Tx) writeRequests() error {
	if tx.saveErr != nil {
		return tx.saveErr
	}
	if len(tx.saved) > 0 && !tx.editingRules {
		tx.changes.rulesVersion = tx.Rules.Version
	}
	for _, id := range slices.Sorted(maps.Keys(tx.saved)) {
		rec := tx.saved[id]
		isNew := rec.version == 0
		if changed := tx.write(rec); changed && !isNew {
			tx.wakeStep(rec.Request)
		}
	}
	clear(tx.saved)
	clear(tx.loaded)
	return nil
}

// never is the due time of a request that needs no step until something wakes it.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// firstStepAt returns when the worker should next reconcile a request that this transaction changed.
func (tx *Tx) firstStepAt(r *capacity.Request) time.Time {
	if len(r.Open()) > 0 || len(r.After) > 0 || r.ReadyToBuy() {
		tx.hints |= Steps
		return tx.Now
	}
	at := r.NextTimer()
	if at.IsZero() {
		return never
	}
	if at.Sub(tx.Now) < PollInterval {
		tx.hints |= Steps
	}
	return at
}

func (tx *Tx) wakeStep(r *capacity.Request) {
	if c := tx.changes; r.State.Final() {
		c.stepsDeleted = append(c.stepsDeleted, stepUpdate{id: r.ID})
	} else {
		c.stepsUpdated = append(c.stepsUpdated, stepUpdate{id: r.ID, dueAt: tx.firstStepAt(r)})
	}
}
