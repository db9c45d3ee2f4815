package admission

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// holder is a holder during one pass, or a waiter that the pass gave room.
type holder struct {
	*capacity.Holder
	load load
	// notice and minRun are the longest among its pools.
	notice, minRun time.Duration
	// gone is set while the planned ledger does not have it.
	gone bool
	// takenAt is when it is to go, if this pass made it a victim.
	takenAt time.Time
	// fresh is set when this pass gave it room, so that it cannot be a victim too.
	fresh bool
}

// choice is one demand of a waiter that names only pools that exist.
type choice struct {
	index int
	// load is what it adds: for a change, the new total less what is held.
	load load
}

// waiter is a waiter during one pass.
type waiter struct {
	*Entry
	// choices has those that would fit if the pools were empty.
	choices []choice
	// holder is what a change applies to.
	holder *holder
	// overdueAt is when its age starts to outrank priority and share.
	overdueAt time.Time
	overdue   bool
	place
	verdict verdict
}

// pass is the working state of one look at a snapshot.
type pass struct {
	*Snapshot
	pools    map[string]*pool
	accounts int
	holders  []holder
	// allotted has the waiters that this pass gave room.
	allotted []*holder
	waiters  []waiter
	charges  []charge

	empty, physical, planned ledger

	windows []window
	plan    Plan
}

func newPass(s *Snapshot) *pass {
	p := &pass{
		Snapshot: s,
		pools:    map[string]*pool{},
		waiters:  make([]waiter, len(s.Waiting)),
		charges:  make([]charge, 0, len(s.Waiting)+len(s.Holders)),
	}
	choices := make([]choice, 0, len(s.Waiting))
	for i := range s.Waiting {
		w, first := &p.waiters[i], len(choices)
		w.Entry = &s.Waiting[i]
		for index, demand := range w.Choices {
			if ld, known := p.load(w.Tenant, demand, w.Reclaimable); known {
				choices = append(choices, choice{index, ld})
			}
		}
		w.choices = slices.Clip(choices[first:])
	}
	stored := p.readHoldings()

	p.empty = ledger{make([]capacity.Usage, p.accounts), make([]totals, len(p.pools))}
	for _, pl := range p.pools {
		p.empty.totals[pl.index] = pl.idle
	}
	p.planned = p.empty.clone()
	p.planned.add(stored)
	p.physical = p.planned.clone()
	for i := range p.holders {
		p.seat(&p.holders[i])
	}
	for i := range p.waiters {
		p.prepare(&p.waiters[i])
	}
	return p
}

// readHoldings reads the holders, or else returns the stored totals of the
// pools that waiters name.
func (p *pass) readHoldings() (stored load) {
	if !p.HoldersKnown {
		for name := range p.pools {
			for tenant, u := range p.Usage[name] {
				stored = append(stored, charge{p.account(name, tenant), u.Used, u.Firm})
			}
		}
		return stored
	}
	p.holders = make([]holder, len(p.Holders))
	for i := range p.Holders {
		h := &p.Holders[i]
		ld, _ := p.load(h.Tenant, h.Demand, h.Reclaimable)
		p.holders[i] = newHolder(h, ld)
	}
	return nil
}

func newHolder(of *capacity.Holder, ld load) holder {
	h := holder{Holder: of, load: ld, gone: of.Leaving}
	h.notice, h.minRun = ld.protection()
	return h
}

// protection returns the longest notice and minRun among the load's pools.
func (ld load) protection() (notice, minRun time.Duration) {
	for _, c := range ld {
		notice, minRun = max(notice, c.pool.Notice), max(minRun, c.pool.MinRun)
	}
	return notice, minRun
}

func (p *pass) seat(h *holder) {
	p.physical.add(h.load)
	if !h.Leaving {
		p.planned.add(h.load)
	}
	for _, c := range h.load {
		c.pool.longestNotice = max(c.pool.longestNotice, h.notice)
		if h.Leaving {
			c.pool.noteLeaving(h, p.goneAt(h.Holder))
		} else {
			c.pool.holders = append(c.pool.holders, h)
		}
	}
}

// everyHolder yields the holders, and then the waiters given room so far.
func (p *pass) everyHolder(yield func(*holder) bool) {
	for i := range p.holders {
		if !yield(&p.holders[i]) {
			return
		}
	}
	slices.Values(p.allotted)(yield)
}

// prepare drops the choices that could never fit, so that they hold up nobody.
func (p *pass) prepare(w *waiter) {
	if w.Held != nil {
		if i := slices.IndexFunc(p.holders, func(h holder) bool { return h.ID == w.ID }); i >= 0 {
			w.holder = &p.holders[i]
		}
	}
	usable := w.choices[:0]
	for _, ch := range w.choices {
		total := ch.load
		if w.Held != nil {
			ch.load = w.growth(total)
			total = slices.DeleteFunc(slices.Clone(total), func(c charge) bool { return ch.load.in(c.pool).account == nil })
		}
		if !p.empty.fits(total) {
			continue
		}
		usable = append(usable, ch)
		for _, c := range ch.load {
			if c.pool.MaxWait > 0 {
				w.overdueAt = capacity.Earliest(w.overdueAt, w.QueuedAt.Add(c.pool.MaxWait))
			}
		}
	}
	w.choices, w.overdue = usable, over(w.overdueAt, p.Now)
}

// growth is what a change adds to what is held. Shrinking frees nothing yet.
func (w *waiter) growth(total load) (ld load) {
	for _, c := range total {
		held := w.Held[c.pool.Name]
		more := charge{account: c.account, used: max(0, c.used-held)}
		if !w.Reclaimable {
			more.firm = more.used
			if w.HeldReclaimable {
				more.firm += held
			}
		}
		if more.used > 0 || more.firm > 0 {
			ld = append(ld, more)
		}
	}
	return ld
}

// load turns a demand into charges, and reports whether all its pools exist.
func (p *pass) load(tenant string, demand capacity.Demand, reclaimable bool) (ld load, known bool) {
	first, known := len(p.charges), demand != nil
	for name, amount := range demand {
		a := p.account(name, tenant)
		switch {
		case a == nil:
			known = false
		case amount > 0 && reclaimable:
			p.charges = append(p.charges, charge{a, amount, 0})
		case amount > 0:
			p.charges = append(p.charges, charge{a, amount, amount})
		}
	}
	ld = slices.Clip(p.charges[first:])
	slices.SortFunc(ld, func(a, b charge) int { return strings.Compare(a.pool.Name, b.pool.Name) })
	return ld, known
}

// account returns nil for a pool that does not exist. All accounts are opened
// before the first ledger is made.
func (p *pass) account(name, tenant string) *account {
	pl := p.pools[name]
	if pl == nil {
		of := p.Pools.Get(name)
		if of == nil {
			return nil
		}
		pl = &pool{
			Pool: of, index: len(p.pools), size: p.sizeOf(of), longestNotice: of.Notice,
			idle: idleTotals(of, p.Tenants), accounts: map[string]*account{},
		}
		p.pools[name] = pl
	}
	a := pl.accounts[tenant]
	if a == nil {
		share, _ := pl.ShareOf(tenant)
		a = &account{Share: share, pool: pl, index: p.accounts, topPriority: math.MinInt}
		pl.accounts[tenant] = a
		p.accounts++
	}
	return a
}

func (s *Snapshot) sizeOf(p *capacity.Pool) int64 {
	if p.CountUnmanaged {
		return p.Capacity - s.Unmanaged[p.Name]
	}
	return p.Capacity
}

// wake asks for a pass at t, if that is still to come.
func (p *pass) wake(t time.Time) {
	if t.After(p.Now) {
		p.plan.WakeAt = capacity.Earliest(p.plan.WakeAt, t)
	}
}

// idle reports whether the waiter takes no part in this pass.
func (p *pass) idle(w *waiter) bool {
	return w.Parked || over(w.EndBy, p.Now) || w.holder != nil && w.holder.gone
}

// sureEnd is the time by which the waiter, if admitted now, is certain to end.
// A duration counts only once it runs, since Google may take any time to deliver.
func (p *pass) sureEnd(w *waiter) time.Time {
	if w.holder != nil && !w.holder.ReadyAt.IsZero() && w.Duration > 0 {
		return capacity.Earliest(w.EndBy, p.Now.Add(w.Duration))
	}
	return w.EndBy
}
