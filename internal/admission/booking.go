package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// window is the start of a booking that is still to come, with all that is
// committed at that time. Commitments grow only at such starts, so what fits
// at each of them fits throughout.
type window struct {
	booking *waiter
	ledger  ledger
}

func (w *waiter) booking() bool { return !w.StartAt.IsZero() && w.Held == nil }

// upcoming reports whether it is a booking that has not begun.
func (p *pass) upcoming(w *waiter) bool { return w.booking() && w.StartAt.After(p.Now) }

// booked is the load that a booking holds: its first usable choice.
func (w *waiter) booked() load {
	if !w.booking() || len(w.choices) == 0 {
		return nil
	}
	return w.choices[0].load
}

func (w *waiter) bookedAt(t time.Time) bool {
	return w.booking() && !w.StartAt.After(t) && !over(w.EndBy, t)
}

// ownChoices returns those that a booking may use: they need no more than it booked.
func (w *waiter) ownChoices() []choice {
	return slices.DeleteFunc(slices.Clone(w.choices), func(ch choice) bool { return !w.booked().covers(ch.load) })
}

// makeRoom takes a booking's victims one notice ahead of its start, so that
// they go on time. From then on its window keeps the room.
func (p *pass) makeRoom(w *waiter) {
	ld := w.booked()
	w.verdict = verdict{outcome: booked, load: ld}
	noticeAt := w.StartAt.Add(-ld.victimNotice())
	p.wake(noticeAt)
	p.wake(w.StartAt)
	if ld == nil || noticeAt.After(p.Now) || ld.paused() != nil {
		return
	}

	present := p.planned
	p.planned = present.clone()
	for h := range p.everyHolder {
		// One that is only promised now can be taken by a later pass.
		if !h.gone && (over(h.EndsAt, w.StartAt) || h.fresh && p.commitment(h, w.StartAt) == nil) {
			p.planned.remove(h.load)
		}
	}
	for i := range p.waiters {
		if other := &p.waiters[i]; other != w && other.verdict.outcome == booked && other.bookedAt(w.StartAt) {
			p.planned.add(other.booked())
		}
	}
	s := p.newSearch(w, ld)
	if s.goneBy = w.StartAt; !s.find() {
		// A pass that comes late cannot cut a notice short, so the booking is late too.
		s = p.newSearch(w, ld)
		s.goneBy = p.Now.Add(ld.victimNotice())
		s.find()
	}
	p.planned = present
	if len(s.taken) > 0 {
		for _, h := range s.taken {
			p.planned.remove(h.load)
		}
		p.promise(w, w.choices[0], s.taken)
	}
}

// neededAt is how long the waiter's victims may stay. For a coming booking that
// is until the next one starts, since an earlier one may count on the same room.
func (p *pass) neededAt(w *waiter) time.Time {
	at := w.StartAt
	for i := 0; i < len(p.waiters) && p.upcoming(w); i++ {
		if other := &p.waiters[i]; p.upcoming(other) {
			at = capacity.Earliest(at, other.StartAt)
		}
	}
	return at
}

// victimNotice is the longest notice that a victim in the load's pools may have.
func (ld load) victimNotice() (notice time.Duration) {
	for _, c := range ld {
		notice = max(notice, c.pool.longestNotice)
	}
	return notice
}

func (p *pass) openWindows() {
	for i := range p.waiters {
		if w := &p.waiters[i]; p.upcoming(w) && w.booked() != nil {
			p.windows = append(p.windows, window{w, p.committedAt(w.StartAt, nil)})
		}
	}
}

// committedAt is the ledger at t, of the holders that cannot be made to go by
// then and of the bookings, less one, that cover it.
func (p *pass) committedAt(t time.Time, except *waiter) ledger {
	l := p.empty.clone()
	for h := range p.everyHolder {
		l.add(p.commitment(h, t))
	}
	for i := range p.waiters {
		if w := &p.waiters[i]; w != except && w.bookedAt(t) && !w.verdict.allotted() {
			l.add(w.booked())
		}
	}
	return l
}

// commitment returns the holder's load if it may be there at t whatever is
// done about it, and else nil. What minRun protects counts as firm, because
// nobody can take it in time.
func (p *pass) commitment(h *holder, t time.Time) load {
	switch {
	case over(h.EndsAt, t), h.Leaving && over(p.goneAt(h.Holder), t), h.gone && !h.Leaving && over(h.takenAt, t):
		return nil
	case !h.Reclaimable:
		return h.load
	case h.protectedUntil().Add(h.notice).After(t):
		return h.load.asFirm()
	case h.Leaving, h.notice > 0 && !p.Now.Add(h.notice).Before(t):
		// A victim keeps the time that it was told.
		return h.load
	}
	return nil
}

func (ld load) asFirm() load {
	firm := slices.Clone(ld)
	for i := range firm {
		firm[i].firm = firm[i].used
	}
	return firm
}

// addedAt returns what giving the waiter that load would add to the commitments at t.
func (p *pass) addedAt(w *waiter, ld load, t time.Time) load {
	h := p.asHolder(w, ld)
	if w.holder != nil && p.commitment(w.holder, t) == nil {
		// The change may be what makes all of it stay.
		h.load = slices.Clone(w.holder.load).widen(ld)
		for i, c := range h.load {
			h.load[i].used = w.holder.load.in(c.pool).used + ld.in(c.pool).used
		}
		h.load = h.load.asFirm()
	}
	return p.commitment(h, t)
}

// sheltered returns the part of a holder that is not committed at t, and that
// the booking cannot take all the same, because another tenant's guarantee covers it.
func (p *pass) sheltered(l ledger, h *holder, booking *waiter, t time.Time) (ld load) {
	if h.gone || h.Tenant == booking.Tenant || over(h.EndsAt, t) || p.commitment(h, t) != nil {
		return nil
	}
	for _, c := range h.load {
		ld = append(ld, charge{c.account, min(c.used, max(0, c.Guaranteed-l.used(c.account))), 0})
	}
	return ld
}

// atWindow returns what cannot make way for the window's booking, and what the
// load would add to it. Guarantees have room of their own, unless minRun or a
// notice keeps a borrower in it; only then does what they shelter count.
func (p *pass) atWindow(win *window, w *waiter, ld load) (committed ledger, added load) {
	b := win.booking
	committed, added = win.ledger, p.addedAt(w, ld, b.StartAt)
	if b.Reclaimable || !slices.ContainsFunc(ld, func(c charge) bool { return committed.onGuarantees(c.pool) }) {
		return committed, added
	}
	committed = committed.clone()
	for h := range p.everyHolder {
		committed.add(p.sheltered(committed, h, b, b.StartAt))
	}
	if added == nil {
		added = p.sheltered(committed, p.asHolder(w, ld), b, b.StartAt)
	}
	return committed, added
}

// windowInTheWay returns the booking that the load could make late, if any.
// Of several it returns the one that ends last.
func (p *pass) windowInTheWay(w *waiter, ld load) (found obstacle) {
	for i := range p.windows {
		win := &p.windows[i]
		b := win.booking
		committed, added := p.atWindow(win, w, ld)
		for _, c := range added {
			outranks := b.Reclaimable && b.Tenant != w.Tenant && committed.guarantees(c)
			if b.booked().in(c.pool).account == nil || outranks {
				continue
			}
			limit, size := committed.excess(c)
			if (size > 0 || limit > 0 && b.Tenant == w.Tenant) && (found.window == nil || b.EndBy.After(found.window.booking.EndBy)) {
				found = obstacle{pool: c.pool, window: win, ownLimit: limit > 0}
			}
		}
	}
	return found
}
