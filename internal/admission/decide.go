package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// outcome is what a pass did with a waiter.
type outcome int

const (
	skipped    outcome = iota // it took no part
	admitted                  // it has its quota
	reclaiming                // it has a promise, and its victims have not gone
	awaiting                  // it needs only what is leaving anyway
	short                     // it does not fit
	behind                    // an earlier waiter may not be passed
	windowed                  // it would run into a booking
	booked                    // its own window has not begun
	paused                    // every choice has a paused pool
	unfit                     // no choice would fit in empty pools
)

// verdict is an outcome with its grounds.
type verdict struct {
	outcome outcome
	// load is the choice that the outcome is about.
	load load
	// short is measured before any victim or leaving holder has gone.
	short shortfall
	obstacle
	// start is when a blocked waiter can start, once startKnown; zero is never.
	start      time.Time
	startKnown bool
}

// allotted reports whether the waiter is in the planned ledger.
func (v *verdict) allotted() bool {
	return v.outcome == admitted || v.outcome == reclaiming || v.outcome == awaiting
}

func (p *pass) run() {
	first, rest := p.split()
	if len(first) > 0 && !p.HoldersKnown {
		p.plan.NeedHolders = true
		return
	}
	for _, w := range first {
		p.visit(w)
	}
	p.openWindows()
	for w := range p.inOrder(slices.DeleteFunc(rest, p.idle), p.planned) {
		if p.visit(w); p.plan.NeedHolders {
			return
		}
	}
}

func (p *pass) visit(w *waiter) {
	if p.idle(w) {
		return
	}
	if w.touches(func(a *account) bool { return a.pool.closed }) {
		w.closePools()
		return
	}
	if w.AfterGap && !w.overdue && !w.Promised && !w.booking() && !w.touches(func(a *account) bool { return a.blocked != nil }) {
		p.wake(w.overdueAt)
		return
	}

	reclaims := len(p.plan.Reclaim)
	switch {
	case p.upcoming(w) && len(w.choices) > 0:
		p.makeRoom(w)
	case w.booking():
		p.consider(w, w.ownChoices())
	default:
		p.consider(w, w.choices)
	}

	result := w.verdict.outcome
	if w.Last && (result == admitted || len(p.plan.Reclaim) > reclaims) {
		w.closePools()
		p.plan.Again = true
	}
	if result != admitted {
		p.wake(w.overdueAt)
	}
	if w.Promised && !w.verdict.allotted() && result != booked {
		// Its other choices come back with the next snapshot.
		p.plan.Unpromise, p.plan.Again = append(p.plan.Unpromise, w.ID), true
	}
}

// consider tries what disturbs least first: room that is free, room that is
// being given back, and only then a reclaim.
func (p *pass) consider(w *waiter, choices []choice) {
	if len(choices) == 0 {
		w.verdict.outcome = unfit
		return
	}
	var buffer [4]choice
	open, live := buffer[:0], false
	for _, ch := range choices {
		if ch.load.paused() == nil {
			live = true
			if p.obstacle(w, ch).pool == nil {
				open = append(open, ch)
			}
		}
	}
	switch {
	case !live:
		w.verdict = verdict{outcome: paused, load: choices[0].load}
	case p.admit(w, open):
	case !p.HoldersKnown:
		p.plan.NeedHolders = true
	case p.await(w, open), p.reclaim(w, open):
	default:
		p.block(w, choices)
	}
}

// admit gives the waiter its first choice that fits now, or in a race all of them.
func (p *pass) admit(w *waiter, open []choice) bool {
	var indexes []int
	var total load
	for _, ch := range open {
		if p.physical.fits(ch.load) && p.planned.fits(ch.load) && !p.crowdsOut(w, ch.load) {
			indexes, total = append(indexes, ch.index), total.widen(ch.load)
			if !w.Race {
				break
			}
		}
	}
	if indexes == nil {
		return false
	}
	w.verdict = verdict{outcome: admitted, load: total}
	p.allot(w, total)
	p.physical.add(total)
	p.plan.Admit = append(p.plan.Admit, Admission{w.ID, indexes})
	return true
}

// widen returns the larger charge of the two loads in each pool.
func (ld load) widen(other load) load {
	for _, c := range other {
		if i := slices.IndexFunc(ld, func(have charge) bool { return have.pool == c.pool }); i < 0 {
			ld = append(ld, c)
		} else if c.used > ld[i].used {
			ld[i] = c
		}
	}
	return ld
}

// await sets room aside for a waiter that fits once the leaving have gone.
func (p *pass) await(w *waiter, open []choice) bool {
	for _, ch := range open {
		if p.planned.fits(ch.load) {
			p.setAside(w, ch.load, w.Promised)
			return true
		}
	}
	return false
}

func (p *pass) setAside(w *waiter, ld load, promised bool) {
	w.verdict = verdict{outcome: awaiting, load: ld, short: p.physical.shortfall(ld)}
	if promised {
		w.verdict.outcome = reclaiming
	}
	p.allot(w, ld)
	for _, c := range ld {
		if by := c.pool.awaitedBy; by == nil || byAge(w, by) < 0 {
			c.pool.awaitedBy = w
		}
	}
}

// allot enters the waiter in the planned ledger, as a holder for the rest of the pass.
func (p *pass) allot(w *waiter, ld load) {
	p.planned.add(ld)
	if !p.HoldersKnown {
		return
	}
	for _, win := range p.windows {
		win.ledger.add(p.addedAt(w, ld, win.booking.StartAt))
	}
	h := p.asHolder(w, ld)
	p.allotted = append(p.allotted, h)
	for _, c := range ld {
		c.pool.holders = append(c.pool.holders, h)
	}
	if w.holder != nil {
		w.holder.fresh = true
	}
}

// asHolder is the holder that the waiter becomes: now if there is room, and
// else once victims have had their notice.
func (p *pass) asHolder(w *waiter, ld load) *holder {
	h := newHolder(&capacity.Holder{
		ID: w.ID, Tenant: w.Tenant, Priority: w.Priority, Reclaimable: w.Reclaimable,
		QueuedAt: w.QueuedAt, AdmittedAt: p.Now, EndsAt: p.sureEnd(w), Duration: w.Duration,
	}, ld)
	h.fresh = true
	switch {
	case w.holder != nil:
		h.AdmittedAt, h.ReadyAt, h.notice, h.minRun = w.holder.AdmittedAt, w.holder.ReadyAt, w.holder.notice, w.holder.minRun
	case !p.physical.fits(ld):
		h.AdmittedAt = p.Now.Add(ld.victimNotice())
		for _, c := range ld {
			h.AdmittedAt = capacity.Later(h.AdmittedAt, c.pool.clearAt)
		}
	}
	return &h
}

// touches reports whether the test holds for an account of any of its choices.
func (w *waiter) touches(test func(*account) bool) bool {
	for _, ch := range w.choices {
		for _, c := range ch.load {
			if test(c.account) {
				return true
			}
		}
	}
	return false
}

func (w *waiter) closePools() {
	for _, ch := range w.choices {
		for _, c := range ch.load {
			c.pool.closed = true
		}
	}
}
