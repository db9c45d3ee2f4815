package admission

import (
	"slices"
	"time"
)

// window is the start of a booking that is still to come, with all that is
// committed at that time. Commitments grow only at such starts, so what fits
// at each of them fits throughout.
type window struct {
	booking *waiter
	ledger  ledger
}

func (w *waiter) booking() bool { return !w.StartAt.IsZero() && w.Held == nil }

// booked is the load that a booking holds: its first usable choice.
func (w *waiter) booked() load {
	if !w.booking() || len(w.choices) == 0 {
		return nil
	}
	return w.choices[0].load
}

func (p *pass) openWindows() {
	for i := range p.waiters {
		if w := &p.waiters[i]; w.booked() != nil && w.StartAt.After(p.Now) {
			p.windows = append(p.windows, window{w, p.committedAt(w.StartAt, nil)})
		}
	}
}

// committedAt is the ledger at a later time, of the holders that cannot be
// made to go by then and of the bookings, less one, that cover it.
func (p *pass) committedAt(t time.Time, except *waiter) ledger {
	l := p.empty.clone()
	for i := range p.holders {
		if h := &p.holders[i]; h.staysAt(t) {
			l.pin(h.load)
		}
	}
	for i := range p.waiters {
		if w := &p.waiters[i]; w != except && w.booking() && !w.StartAt.After(t) && !over(w.EndBy, t) {
			l.add(w.booked())
		}
	}
	return l
}

// staysAt reports whether the holder may be there at t whatever is done about
// it. One that is reclaimable stays only as long as it is protected.
func (h *holder) staysAt(t time.Time) bool {
	return !h.Leaving && !over(h.EndsAt, t) && (!h.Reclaimable || h.protectedUntil().Add(h.notice).After(t))
}

// pin adds the load as firm.
func (l ledger) pin(ld load) {
	for _, c := range ld {
		l.post(charge{c.account, c.used, c.used})
	}
}

// addedAt returns what admitting the waiter now would add to the commitments at t.
func (p *pass) addedAt(w *waiter, ld load, t time.Time) (added load) {
	if w.holder != nil && !w.holder.staysAt(t) {
		// The change may be what makes all of it stay.
		grown := ld
		ld = slices.Clone(w.holder.load).widen(grown)
		for i, c := range ld {
			ld[i].used = w.holder.load.in(c.pool).used + grown.in(c.pool).used
		}
	}
	notice, minRun := ld.protection()
	protectedUntil := p.Now.Add(minRun)
	if w.holder != nil {
		protectedUntil = w.holder.protectedUntil()
	}
	if over(p.sureEnd(w), t) || w.Reclaimable && !protectedUntil.Add(notice).After(t) {
		return nil
	}
	for _, c := range ld {
		added = append(added, charge{c.account, c.used, c.used})
	}
	return added
}

// windowInTheWay returns the booking that the choice could make late, if any.
// Of several it returns the one that ends last.
func (p *pass) windowInTheWay(w *waiter, ch choice) (found obstacle) {
	for i := 0; i < len(p.windows) && !w.booking(); i++ {
		win := &p.windows[i]
		b := win.booking
		for _, c := range p.addedAt(w, ch.load, b.StartAt) {
			outranks := b.Reclaimable && b.Tenant != w.Tenant && win.ledger.guarantees(c)
			if b.booked().in(c.pool).account == nil || outranks {
				continue
			}
			limit, size := win.ledger.excess(c)
			if (size > 0 || limit > 0 && b.Tenant == w.Tenant) && (found.window == nil || b.EndBy.After(found.window.booking.EndBy)) {
				found = obstacle{pool: c.pool, window: win, ownLimit: limit > 0}
			}
		}
	}
	return found
}

func (p *pass) enterWindows(w *waiter, ld load) {
	for i := 0; i < len(p.windows) && !w.booking(); i++ {
		p.windows[i].ledger.add(p.addedAt(w, ld, p.windows[i].booking.StartAt))
	}
}

// considerBooking admits a booking from its start. One notice ahead of that it
// sets its room aside, so that its victims go on time.
func (p *pass) considerBooking(w *waiter) {
	ld := w.booked()
	if len(w.choices) == 0 || !w.StartAt.After(p.Now) {
		p.consider(w, slices.DeleteFunc(slices.Clone(w.choices), func(ch choice) bool { return !ld.covers(ch.load) }))
		return
	}
	notice, _ := ld.protection()
	for _, c := range ld {
		for _, h := range c.pool.holders {
			if h.Reclaimable {
				notice = max(notice, h.notice)
			}
		}
	}
	noticeAt := w.StartAt.Add(-notice)
	p.wake(noticeAt)
	p.wake(w.StartAt)
	ready := (w.Promised || !noticeAt.After(p.Now)) && ld.paused() == nil && (p.await(w, w.choices[:1]) || p.reclaim(w, w.choices[:1]))
	if !ready || w.verdict.outcome == awaiting {
		w.verdict = verdict{outcome: booked, load: ld}
	}
}

// gatherEnding counts on the holders that end before the booking starts, which
// need no taking.
func (s *search) gatherEnding() {
	for _, mine := range s.load {
		for _, h := range mine.pool.victimsFirst() {
			if !h.gone && s.endsInTime(h) {
				s.take(h)
			}
		}
	}
}

func (s *search) endsInTime(h *holder) bool {
	return s.asker.StartAt.After(s.Now) && over(h.EndsAt, s.asker.StartAt)
}
