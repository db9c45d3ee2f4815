package admission

import (
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// obstacle is an earlier waiter or a booking that a choice may not pass. Its
// zero value is none.
type obstacle struct {
	pool *pool
	// One of blocked and window is set.
	blocked *waiter
	window  *window
	// ownLimit is set when the cause is the tenant's own limit.
	ownLimit bool
}

func (p *pass) obstacle(w *waiter, ch choice) obstacle {
	if w.Promised || w.booking() {
		return obstacle{}
	}
	for _, c := range ch.load {
		for _, b := range [...]*waiter{c.blocked, c.pool.blocked} {
			if b != nil && !p.passes(w, c, b) {
				return obstacle{pool: c.pool, blocked: b, ownLimit: b.verdict.ownLimit}
			}
		}
	}
	return p.windowInTheWay(w, ch.load)
}

// passes reports whether w cannot delay the blocked waiter by taking the charge.
func (p *pass) passes(w *waiter, c charge, blocked *waiter) bool {
	if w.Tenant != blocked.Tenant && p.planned.guarantees(c) {
		return true
	}
	// Once overdue, it is not passed by what oneWay would stop it from taking back.
	starves := blocked.overdue && blocked.Reclaimable && w.Priority > blocked.Priority && w.Tenant != blocked.Tenant
	if w.Reclaimable && !starves {
		// Under minRun, a stream of these would never all be free to take at once.
		if c.pool.MinRun == 0 || !over(p.start(blocked), p.Now.Add(c.pool.MinRun-1)) {
			return true
		}
	}
	end := p.sureEnd(w)
	return !end.IsZero() && over(end, p.start(blocked))
}

// crowdsOut reports whether the load must leave free room alone, although the
// planned ledger has space for it. Where newer holders come and go all the
// time something is always leaving, and an earlier waiter that needs all of it
// gone would wait for ever.
func (p *pass) crowdsOut(w *waiter, ld load) bool {
	return slices.ContainsFunc(ld, func(c charge) bool {
		earlier := c.pool.awaitedBy
		return earlier != nil && c.pool.youngestLeaving.After(earlier.QueuedAt) && !w.booking() &&
			(w.Tenant == earlier.Tenant || !p.physical.guarantees(c))
	})
}

// block records why the waiter waits, and keeps capacity for it where it is
// the first to do so. Of several choices it waits for the first that is not
// held up by its tenant's limit.
func (p *pass) block(w *waiter, choices []choice) {
	for _, ch := range choices {
		if ch.load.paused() != nil {
			continue
		}
		v := verdict{outcome: short, load: ch.load, short: p.physical.shortfall(ch.load), obstacle: p.obstacle(w, ch)}
		switch {
		case v.short.pool != nil:
		case v.window != nil:
			v.outcome = windowed
		default:
			v.outcome = behind
		}
		v.ownLimit = v.ownLimit || p.atLimit(w, ch.load)
		if w.verdict.outcome == skipped || !v.ownLimit {
			w.verdict = v
		}
		if !v.ownLimit {
			break
		}
	}
	for _, c := range w.verdict.load {
		if c.blocked == nil {
			c.blocked = w
		}
		if c.pool.blocked == nil && !w.verdict.ownLimit {
			c.pool.blocked = w
		}
	}
}

// atLimit reports whether the tenant's limit blocks the load even without the
// tenant's own requests that the waiter may take.
func (p *pass) atLimit(w *waiter, ld load) bool {
	if !p.planned.shortfall(ld).limit {
		return false
	}
	s := p.newSearch(w, ld)
	defer s.undo()
	s.foresee = true
	s.gather(s.outranked, s.passed)
	return p.planned.shortfall(ld).limit
}

// start returns when the blocked waiter can start if every lease runs its
// length and it takes the victims that it may. Zero is not known.
func (p *pass) start(w *waiter) time.Time {
	v := &w.verdict
	if v.startKnown {
		return v.start
	}
	v.start, v.startKnown = p.roomAt(w, v.load), true
	switch {
	case v.start.IsZero():
	case v.window != nil:
		v.start = capacity.Later(v.start, v.window.booking.EndBy)
	case v.blocked != nil:
		v.start = capacity.Later(v.start, p.start(v.blocked))
	}
	return v.start
}

func (p *pass) roomAt(w *waiter, ld load) time.Time {
	s := p.newSearch(w, ld)
	defer s.undo()
	s.foresee = true
	s.gather(s.borrowed, s.outranked, s.passed)

	var ending []*holder
	for _, c := range ld {
		for _, h := range c.pool.holders {
			if !p.fullTerm(h).IsZero() {
				ending = append(ending, h)
			}
		}
	}
	slices.SortFunc(ending, func(a, b *holder) int { return p.fullTerm(a).Compare(p.fullTerm(b)) })
	at := p.Now
	for _, h := range ending {
		if !h.gone && !p.planned.fits(ld) {
			s.take(h)
			at = capacity.Later(at, p.fullTerm(h))
		}
	}
	if !p.planned.fits(ld) {
		return time.Time{}
	}
	return at
}

// fullTerm is the soonest that the holder ends if it runs its length; zero is never.
func (p *pass) fullTerm(h *holder) time.Time {
	if h.ReadyAt.IsZero() && h.Duration > 0 {
		return capacity.Earliest(h.EndsAt, p.Now.Add(h.Duration))
	}
	return h.EndsAt
}
