package store

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// Submissions under a budget or a policy on held take a lock, which keeps them out of the ordinary group commit. So those
// that wait for the same lock share a transaction: it takes the locks once, decides on each in turn, counting the ones before
// it, and commits them together. Whatever does not simply succeed there is run again alone, and only that result counts.

// groupTimeout bounds a shared transaction, which no single caller may cancel.
const groupTimeout = 10 * time.Second

// submitter is one caller of DoWithOthers.
type submitter struct {
	ctx    context.Context
	rules  *Rules
	tenant string
	fn     func(*Tx) error

	// done is set if err is the caller's result.
	done bool
	err  error
}

// maxSubmitters is how many callers may wait for one shared transaction. More go alone, where the gate limits them.
const maxSubmitters = 256

// submitters are the callers who wait for one tenant's or department's lock.
type submitters struct {
	store   *Store
	waiting atomic.Int64
	groups  coalescer[*submitter, struct{}]
	// connected is full while a group has a connection, so that the groups behind a lock that stalls do not take them all.
	connected chan struct{}
}

func (s *Store) submittersOf(scope tenantOrDepartment) *submitters {
	stored, exists := s.submitters.Load(scope)
	if !exists {
		fresh := &submitters{store: s, connected: make(chan struct{}, 1)}
		fresh.groups.run = fresh.run
		stored, _ = s.submitters.LoadOrStore(scope, fresh)
	}
	found, _ := stored.(*submitters)
	return found
}

// DoWithOthers is Do for a transaction that takes the tenant's and its department's lock and inserts one request. fn may run in
// another goroutine. It must be quick and take no other lock, because other submissions wait for it.
func (s *Store) DoWithOthers(ctx context.Context, rules *Rules, tenant string, fn func(*Tx) error) error {
	scope, _ := rules.tallyScope(TallyQuery{Tenant: tenant})
	others, own := s.submittersOf(scope), &submitter{ctx: ctx, rules: rules, tenant: tenant, fn: fn}
	if others.waiting.Add(1) <= maxSubmitters {
		// The caller waits even if it has hung up, because fn may be running.
		_, _ = others.groups.do(context.WithoutCancel(ctx), own)
	}
	others.waiting.Add(-1)
	if own.done {
		return own.err
	}
	return s.Do(ctx, rules.Version, fn)
}

func (ss *submitters) run(ctx context.Context, group []*submitter) (_ struct{}, _ error) {
	s := ss.store
	// A panic leaves the callers to run alone, where it happens again in the goroutine of the one that caused it.
	defer func() { _ = recover() }()
	if only := group[0]; len(group) == 1 {
		only.err = s.Do(only.ctx, only.rules.Version, only.fn)
		only.done = true
		return
	}
	ctx, cancel := context.WithTimeout(ctx, groupTimeout)
	defer cancel()
	select {
	case ss.connected <- struct{}{}:
		defer func() { <-ss.connected }()
	case <-ctx.Done():
		return
	}
	shared := s.beginOn(ctx, group[0].rules, &pipeline{pool: s.pool, sharedContext: ctx})
	defer shared.pipe.close(ctx)
	passed, merged := shared.decideEach(group)
	if len(passed) == 0 || merged == nil || shared.pipe.conn.Conn().IsClosed() {
		return
	}
	shared.changes = merged
	err := shared.commit()
	if err == nil {
		s.commits.Add(int64(len(passed) - 1))
	}
	for _, member := range passed {
		member.done, member.err = !rolledBack(err), err
	}
	return
}

// decideEach takes the group's locks and runs each member. It returns those that succeeded, and their merged changes, which
// are nil if two of them conflict.
func (tx *Tx) decideEach(group []*submitter) (passed []*submitter, merged *changes) {
	tenants := fromRows(group, func(member *submitter) string { return member.tenant })
	slices.Sort(tenants)
	for _, tenant := range tenants {
		tx.LockTenant(tenant)
	}
	if scope, _ := tx.Rules.tallyScope(TallyQuery{Tenant: group[0].tenant}); scope.department != "" {
		tx.LockDepartment(scope.department)
	}
	if tx.pipe.flush(tx.ctx) != nil {
		return nil, nil
	}
	var all []*changes
	for _, member := range group {
		if member.rules.Version != tx.Rules.Version || member.ctx.Err() != nil {
			continue
		}
		own := tx.store.beginOn(member.ctx, tx.Rules, tx.pipe)
		own.Shared, own.lockedTenants, own.uncommitted = true, slices.Clone(tx.lockedTenants), tx.uncommitted
		if member.fn(own) != nil {
			continue
		}
		var inserted []*capacity.Request
		for _, rec := range own.saved {
			inserted = append(inserted, rec.Request)
		}
		if own.prepareCommit() != nil {
			continue
		}
		for _, r := range inserted {
			tx.uncommitted = append(tx.uncommitted, count(r, tx.Rules.PriceList, own.Now))
		}
		passed, all, tx.hints = append(passed, member), append(all, own.changes), tx.hints|own.hints
		tx.ownWrites = append(tx.ownWrites, own.ownWrites...)
	}
	return passed, merge(all)
}
