package store

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// lockScans is the first key of the advisory lock that EditScans takes.
const lockScans int32 = 0x42520100

// scanEditors makes a replica's callers of EditScans wait for each other before they take a connection. Every project's scan can
// end at the same moment, and they would otherwise use up the pool while they wait for the lock.
type scanEditors struct {
	turn    chan struct{}
	waiting atomic.Int64
}

// ScansTx is a transaction that holds the lock on scans. It may take no other lock.
type ScansTx struct {
	*Tx
	// Waiting is how many other callers on this replica wait for their turn.
	Waiting int
}

// EditScans is Do under the lock that serializes the recording of scans, so that only one transaction announces a resource, and
// so that the pools' totals come from the latest scans.
func (s *Store) EditScans(ctx context.Context, rulesVersion int64, fn func(ScansTx) error) error {
	editors := &s.scanEditors
	editors.waiting.Add(1)
	select {
	case editors.turn <- struct{}{}:
		editors.waiting.Add(-1)
		defer func() { <-editors.turn }()
	case <-ctx.Done():
		editors.waiting.Add(-1)
		return ctx.Err()
	}
	return s.Do(ctx, rulesVersion, func(tx *Tx) error {
		queued(tx.q.Lock(ctx, lockScans, ""))
		return fn(ScansTx{Tx: tx, Waiting: int(editors.waiting.Load())})
	})
}

// Scans returns the recorded scans of the projects.
func (r reader) Scans(ctx context.Context, projects ...string) ([]capacity.Scan, error) {
	rows, err := r.q.Scans(ctx, projects)
	scans := make([]capacity.Scan, len(rows))
	for i, row := range rows {
		scans[i] = capacity.Scan{Project: row.Project, Kind: capacity.Kind(row.Kind)}
		if err := json.Unmarshal(row.Doc, &scans[i]); err != nil {
			return nil, err
		}
	}
	return scans, err
}

// PutScan records a scan.
func (tx *Tx) PutScan(scan capacity.Scan) error {
	doc, err := json.Marshal(scan)
	if err == nil {
		queued(tx.q.PutScan(tx.ctx, scan.Project, string(scan.Kind), doc))
	}
	return err
}

// ForgetOtherProjects deletes the scans and the quota readings of all projects but these.
func (s *Store) ForgetOtherProjects(ctx context.Context, projects []string) error {
	return s.q.ForgetOtherProjects(ctx, append([]string{}, projects...))
}

// UnmanagedUse is how much of a pool is in use outside Berth. Problem says why the amount is stale, if it is.
type UnmanagedUse = db.PoolUnmanaged

// UnmanagedUse returns the unmanaged use of each pool, whether or not the pool subtracts it.
func (r reader) UnmanagedUse(ctx context.Context, pools capacity.Pools) (map[string]UnmanagedUse, error) {
	names := make([]string, len(pools))
	for i, pool := range pools {
		names[i] = pool.Name
	}
	rows, err := r.q.UnmanagedUse(ctx, names)
	uses := map[string]UnmanagedUse{}
	for _, row := range rows {
		uses[row.Pool] = row
	}
	return uses, err
}

// PutUnmanagedUse records a pool's unmanaged use, and wakes the pool if the amount has changed.
func (tx *Tx) PutUnmanagedUse(use UnmanagedUse) {
	queued(tx.q.PutUnmanaged(tx.ctx, tx.Now, use.Pool, use.Amount))
	queued(tx.q.PutUnmanagedProblem(tx.ctx, use.Problem, use.Pool))
	tx.hints |= Admissions
}
