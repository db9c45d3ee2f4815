package store

import (
	"bytes"
	"context"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// poolsPerPass bounds a pass, and with it how long the admission lock is held.
const poolsPerPass = 16

// PassTx is the transaction of one admission pass. Its Rules are current.
type PassTx struct {
	*Tx
	// Woken are the pools in which something has changed or come due.
	Woken []string
}

// Pass takes the due wake-ups of some pools and runs fn under the admission
// lock. It reports whether there were any.
func (s *Store) Pass(ctx context.Context, fn func(PassTx) error) (ran bool, err error) {
	err = s.Do(ctx, 0, func(tx *Tx) error {
		tx.quiet = true
		tx.LockAdmission()
		woken, err := tx.q.TakeWakeups(ctx, tx.Now, poolsPerPass)
		if ran = len(woken) > 0; err != nil || !ran {
			return err
		}
		if err := tx.refreshRules(ctx); err != nil {
			return err
		}
		return fn(PassTx{tx, woken})
	})
	return ran, err
}

// refreshRules is for a transaction that holds the admission lock, which keeps
// the rules still and may have been long in coming.
func (tx *Tx) refreshRules(ctx context.Context) error {
	version, err := tx.q.RulesVersion(ctx)
	if err == nil && version != tx.Rules.Version {
		if tx.Rules, err = tx.loadRules(ctx, tx.Rules); err == nil {
			tx.store.rules.Store(tx.Rules)
		}
	}
	tx.Now = tx.store.Now()
	return err
}

// LockRequests reads requests, by id, and keeps others from changing them, so
// that one busy request cannot fail a whole pass. Call it once.
func (tx PassTx) LockRequests(ctx context.Context, ids []string) (map[string]*capacity.Request, error) {
	if len(ids) == 0 {
		return map[string]*capacity.Request{}, nil
	}
	queued(tx.q.LockRequests(ctx, ids))
	requests, err := tx.Requests(ctx, ids)
	byID := make(map[string]*capacity.Request, len(requests))
	for _, r := range requests {
		byID[r.ID] = r
	}
	return byID, err
}

// StillWaits reports whether a locked request is the waiter that was decided on.
func (tx PassTx) StillWaits(w *capacity.Waiter) bool {
	rec := tx.loaded[w.ID]
	return rec != nil && rec.waiter != nil && bytes.Equal(encode(rec.waiter), encode(w))
}

// WakeAt asks for another pass over the pools at that time.
func (tx PassTx) WakeAt(pools []string, at time.Time) { queued(tx.q.WakePools(tx.ctx, pools, at)) }

// NextWakeup is when a pass is next due; zero for never.
func (s *Store) NextWakeup(ctx context.Context) (time.Time, error) {
	return firstTime(s.q.NextWakeup(ctx))
}
