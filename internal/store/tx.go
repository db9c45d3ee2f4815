package store

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// The classes of advisory locks.
const (
	lockAdmission int32 = 0x42520001 + iota
	lockTenant
	lockRules
	lockName
	lockFeed
)

const maxTries = 30

// Tx is one transaction. Its writes are queued and sent at the commit, so a
// write method reports no error; and a query that returns nothing cannot tell
// whether it found a row. Reads take no locks unless a Lock method came first.
type Tx struct {
	reader
	store *Store
	pipe  pipeline
	ctx   context.Context // A transaction lives within one call.

	// Rules are fenced: the commit fails if they have changed.
	Rules *Rules
	// Now is the time of this try.
	Now time.Time
	// Retry counts the earlier tries, which met a concurrent change.
	Retry int

	loaded  map[string]*record
	saved   map[string]*record
	changes *changes
	hints   Topic
	// quiet is set in a pass, whose own changes call for no further pass.
	quiet bool
	// editing is set while the transaction holds the rules for itself.
	editing bool
}

// Do runs fn and commits what it saved. After a concurrent change it runs fn
// again, so fn must have no other effect. The rules are at least of that
// version, which is the one that came with the caller's credentials.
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
		case "":
			return err
		case "rules":
			rulesVersion = rules.Version + 1
		}
		time.Sleep(rand.N(time.Duration(try)*time.Millisecond + 1)) //nolint:gosec // Jitter.
	}
	return &capacity.Error{Code: capacity.Unavailable, Detail: "Too many callers are changing this at once; try again.", RetryAfter: time.Second}
}

func (s *Store) begin(ctx context.Context, rules *Rules) *Tx {
	tx := &Tx{
		store: s, pipe: pipeline{pool: s.pool}, ctx: ctx, Rules: rules, Now: s.Now(),
		loaded: map[string]*record{}, saved: map[string]*record{},
		changes: newChanges(),
	}
	tx.reader = reader{conn: &tx.pipe, q: db.New(&tx.pipe), shared: s.shared}
	return tx
}

func (tx *Tx) run(fn func(*Tx) error) error {
	defer tx.pipe.close(tx.ctx)
	if err := fn(tx); err != nil {
		return err
	}
	tx.writeRequests()
	return tx.commit()
}

func (tx *Tx) commit() error {
	if len(tx.changes.woken) > 0 {
		tx.hints |= Admissions
	}
	if len(tx.changes.events) > 0 {
		tx.hints |= Events
	}
	commit := func() error { return tx.store.commitChanges(tx.ctx, tx.changes) }
	writes := !tx.changes.empty()
	if !writes || !tx.pipe.idle() {
		tx.changes.send(tx.ctx, &tx.pipe)
		commit, writes = func() error { return tx.pipe.commit(tx.ctx) }, tx.pipe.queued.Len() > 0
	}
	var err error
	if around := tx.store.options.AroundCommit; around != nil && writes {
		err = around(commit)
	} else {
		err = commit()
	}
	if err == nil {
		tx.store.hints.raise(tx.hints, true)
		if writes && !tx.quiet {
			tx.store.commits.Add(1)
		}
	}
	return err
}

// queued takes the result of a statement that a pipeline has only queued,
// which is never an error. A failure shows at the next read or the commit.
func queued(error) {}

// By is the cause of a transition that the actor makes in this transaction.
func (tx *Tx) By(actor string) capacity.Cause { return capacity.Cause{Actor: actor, At: tx.Now} }

// LockAdmission keeps out admission passes, and others who call it, so that a
// Snapshot read afterwards can only lose holders. Call it before any other lock.
func (tx *Tx) LockAdmission() { queued(tx.q.Lock(tx.ctx, lockAdmission, "")) }

// LockTenant makes those who call it for one tenant take turns, so that what
// the tenant holds and has committed can be read and then added to.
func (tx *Tx) LockTenant(tenant string) { queued(tx.q.Lock(tx.ctx, lockTenant, tenant)) }

// Audit records an event that no transition of a request has made.
func (tx *Tx) Audit(event capacity.Event) {
	event.Time = tx.Now
	tx.changes.events = append(tx.changes.events, event)
}

// Request reads a request that may then be changed and saved.
func (tx *Tx) Request(ctx context.Context, id string) (*capacity.Request, error) {
	return first(tx.Requests(ctx, []string{id}))
}

// Requests reads those of the requests that exist, as Request does.
func (tx *Tx) Requests(ctx context.Context, ids []string) ([]*capacity.Request, error) {
	records, err := tx.load(ctx, ids)
	for _, rec := range records {
		rec.derive(tx.Rules)
		tx.loaded[rec.ID] = rec
	}
	return requestsOf(records), err
}

// Save has the commit store a request that this transaction read.
func (tx *Tx) Save(r *capacity.Request) { tx.saved[r.ID] = tx.loaded[r.ID] }

// Insert has the commit store a new request. Its name is fenced, as by KeepName.
func (tx *Tx) Insert(r *capacity.Request, namesakes []*capacity.Request) {
	tx.saved[r.ID] = &record{Request: r}
	tx.KeepName(r, namesakes)
}

// KeepName makes the commit depend on there being no other unfinished request
// of the name, in the tenant or for the same kind and project, than these. On a
// first try it is safe to pass none without having looked.
func (tx *Tx) KeepName(r *capacity.Request, namesakes []*capacity.Request) {
	known := []string{r.ID}
	for _, namesake := range namesakes {
		known = append(known, namesake.ID)
	}
	tx.changes.names = append(tx.changes.names, keptName{r.Name, r.Tenant, r.Project, string(r.Kind), known})
}

func (tx *Tx) writeRequests() {
	if len(tx.saved) > 0 && !tx.editing {
		tx.changes.rules = tx.Rules.Version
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
}

// never is the due time of a request that only a wake-up can concern.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// firstLook is when the worker should see a request that someone else changed.
func (tx *Tx) firstLook(r *capacity.Request) time.Time {
	if len(r.Open()) > 0 || len(r.After) > 0 {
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
		c.stepsDeleted = append(c.stepsDeleted, stepMove{id: r.ID})
	} else {
		c.stepsMoved = append(c.stepsMoved, stepMove{id: r.ID, dueAt: tx.firstLook(r)})
	}
}
