// Package admission decides which waiting requests get quota, what is taken
// back for them, and why the others wait. It does no I/O and reads no clock.
//
// Everything rests on one pass over a Snapshot, which visits the waiters in
// order and keeps two ledgers. The physical one has every holder. The planned
// one has what will be held once the leaving have gone and those who wait for
// their room have it. A waiter is admitted only if it fits in both.
//
// Decide returns what the pass did, Explain returns why, and an estimate plays
// passes forward. docs/quota.md has the rules as a user meets them.
package admission

import (
	"time"

	"github.com/berth/berth/internal/capacity"
)

// Entry is a waiter with its place in the part of the queue that was read.
type Entry struct {
	capacity.Waiter
	// Last marks the final head read of a queue that goes on. AfterGap marks a
	// waiter that unread ones precede in its tenant's order.
	Last, AfterGap bool
	// Far marks one behind so many unread ones that it gets no estimate.
	Far bool
}

// Snapshot is all that admission knows. No function here changes it.
type Snapshot struct {
	Now   time.Time
	Pools capacity.Pools
	// Usage is by pool, then tenant. It is read only without HoldersKnown.
	Usage map[string]map[string]capacity.Usage
	// Unmanaged is what exists outside Berth, by pool.
	Unmanaged map[string]int64
	// Tenants is every tenant, since a "*" share applies to each.
	Tenants      []string
	Holders      []capacity.Holder
	HoldersKnown bool
	Waiting      []Entry
	// ExpectedWait is, by request ID, how long Google is still likely to take
	// over a waiter or a holder that is not ready. It serves estimates only.
	ExpectedWait map[string]time.Duration
}

// Plan is what one pass decided. It is to be stored whole or not at all.
type Plan struct {
	Admit   []Admission
	Reclaim []Reclaim
	// Unpromise has the waiters whose promise can no longer be kept.
	Unpromise []string
	// NeedHolders asks for the same call with HoldersKnown. The plan is then empty.
	NeedHolders bool
	// Again asks for another pass once this plan is stored.
	Again bool
	// WakeAt is when time alone may next change the plan; zero is never.
	WakeAt time.Time
}

// Admission gives a waiter the choices with these indexes.
type Admission struct {
	ID      string
	Choices []int
}

// Reclaim promises a waiter the choices with these indexes, and names the
// holders that must go for it.
type Reclaim struct {
	ID      string
	Choices []int
	Victims []Victim
}

// Victim is a holder to be taken back at a time that honours its notice.
type Victim struct {
	ID string
	At time.Time
}

// Decide makes one pass over the snapshot.
func Decide(s *Snapshot) Plan {
	p := newPass(s)
	p.run()
	if p.plan.NeedHolders {
		return Plan{NeedHolders: true}
	}
	plan := p.plan
	if s.HoldersKnown && !plan.Again && !plan.empty() && len(plan.Admit) < len(s.Waiting) {
		// A decision changes the order and the possible victims of those visited
		// before it. Looking here is cheaper than having the caller read it all again.
		next := newPass(s.after(plan))
		next.run()
		plan.Again, plan.WakeAt = !next.plan.empty(), next.plan.WakeAt
	}
	return plan
}

func (p *Plan) empty() bool { return len(p.Admit)+len(p.Reclaim)+len(p.Unpromise) == 0 }

// over reports whether something with that end, where zero is never, is over at t.
func over(end, t time.Time) bool { return !end.IsZero() && !end.After(t) }
