package admission

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// Explanation says why a request waits and for how long.
type Explanation struct {
	// Admissible is set when the next pass admits it.
	Admissible bool
	// Reason and Message are empty for a parked waiter. Message names no other
	// tenant or request.
	Reason        capacity.Reason
	Message, Pool string
	// Position is its place in the pool's order, from 1.
	Position int
	ShortBy  int64
	// EstimatedStart is its admission plus its ExpectedWait; zero where there is
	// no basis.
	EstimatedStart time.Time
	// Victims is what the next pass takes back for it, of any tenant.
	Victims []string
}

// Explain returns an Explanation for each of the IDs that is in Waiting. The
// snapshot needs its holders.
func Explain(s *Snapshot, ids ...string) map[string]Explanation {
	s = s.around(ids)
	// Where a pass would stop to read on, the one after it decides the rest.
	whole := *s
	whole.Waiting = slices.Clone(s.Waiting)
	for i := range whole.Waiting {
		whole.Waiting[i].Last = false
	}
	p := newPass(&whole)
	p.run()

	found := make(map[string]Explanation, len(ids))
	for i := range p.waiters {
		w := &p.waiters[i]
		if slices.Contains(ids, w.ID) {
			found[w.ID] = p.explain(w)
		}
	}
	newPass(s).position(found)
	for id, start := range s.forecast(found) {
		e := found[id]
		e.EstimatedStart = start
		found[id] = e
	}
	return found
}

// ExplainFar is Explain for waiters that are all far down their queues. It needs
// only the pools' totals, and gives no position and no estimate.
func ExplainFar(s *Snapshot) map[string]Explanation {
	p, found := newPass(s), make(map[string]Explanation, len(s.Waiting))
	for i := range p.waiters {
		w := &p.waiters[i]
		switch ld := w.preferred(); {
		case len(w.choices) == 0:
			w.verdict = verdict{outcome: unfit}
		case ld.paused() != nil:
			w.verdict = verdict{outcome: paused}
		default:
			w.verdict = verdict{outcome: behind, load: ld, short: p.physical.shortfall(ld)}
		}
		found[w.ID] = p.explain(w)
	}
	return found
}

func (p *pass) explain(w *waiter) Explanation {
	v := w.verdict
	var e Explanation
	if v.load == nil {
		v.load = w.preferred()
	}
	pl := cmp.Or(v.short.pool, v.pool, v.load.paused())
	if pl == nil && len(v.load) > 0 {
		pl = v.load[0].pool
	}
	if pl != nil {
		e.Pool, e.ShortBy = pl.Name, v.short.by
	}
	for _, r := range p.plan.Reclaim {
		for i := 0; r.ID == w.ID && i < len(r.Victims); i++ {
			e.Victims = append(e.Victims, r.Victims[i].ID)
		}
	}
	say := func(reason capacity.Reason, format string, args ...any) Explanation {
		e.Reason, e.Message = reason, fmt.Sprintf(format, args...)
		return e
	}

	switch {
	case w.Parked:
		return e
	case v.outcome == admitted:
		e.Admissible = true
		return say(capacity.ReasonBehindOthers, "It fits and is about to start.")
	case v.outcome == unfit:
		lack, why := p.whyUnfit(w)
		if lack.pool != nil {
			e.Pool, e.ShortBy = lack.pool.Name, lack.by
		}
		if lack.limit {
			return say(capacity.ReasonTenantLimit, "%s", why)
		}
		return say(capacity.ReasonPoolFull, "%s", why)
	case p.upcoming(w):
		e.ShortBy = 0
		return say(capacity.ReasonBooked, "Its quota is booked from %s; Google's stock is not.", stamp(w.StartAt))
	case v.outcome == paused:
		return say(capacity.ReasonPaused, "Pool %s is paused, and admits nothing until an admin resumes it.", e.Pool)
	case v.outcome == reclaiming:
		return say(capacity.ReasonReclaiming, "Capacity in pool %s is being taken back for it, and it starts once that is free.", e.Pool)
	case v.short.limit:
		c := v.load.in(pl)
		return say(capacity.ReasonTenantLimit, "It needs %d of pool %s, where its tenant holds %d of a limit of %d.",
			c.used, e.Pool, p.physical.used(c.account), c.Limit)
	case v.short.pool != nil:
		return say(capacity.ReasonPoolFull, "Pool %s is short by %d for it%s.", e.Pool, e.ShortBy, p.remedy(w))
	case v.outcome == windowed:
		return say(capacity.ReasonBehindOthers, "Pool %s is booked from %s; only a request that is reclaimable, or has an endBy before then, can use that room.",
			e.Pool, stamp(v.window.booking.StartAt))
	}
	return say(capacity.ReasonBehindOthers, "The free capacity of pool %s is kept for an earlier request.", e.Pool)
}

// remedy ends the sentence about a full pool.
func (p *pass) remedy(w *waiter) string {
	c := w.verdict.load.in(w.verdict.short.pool)
	switch {
	case w.verdict.outcome == awaiting:
		return ", until requests that are being released have gone"
	case c.firm > 0 && p.physical.takes(charge{c.account, c.used, 0}):
		return "; what is idle is guaranteed to others, and only a reclaimable request may borrow it"
	}
	return ""
}

// position fills in each explained waiter's place in the order that would
// follow if everybody before it were admitted. Parked waiters count only for
// themselves, and bookings that have not begun come last.
func (p *pass) position(explained map[string]Explanation) {
	count := map[string]int{}
	number := func(w *waiter) {
		if e, asked := explained[w.ID]; asked {
			e.Position = count[e.Pool] + 1
			explained[w.ID] = e
		}
		if !w.Parked {
			p.planned.add(w.preferred())
			for _, c := range w.preferred() {
				count[c.pool.Name]++
			}
		}
	}
	first, rest := p.split()
	for _, w := range first {
		if !p.upcoming(w) {
			number(w)
		}
	}
	for w := range p.inOrder(rest, p.planned) {
		number(w)
	}
	for _, w := range first {
		if p.upcoming(w) {
			number(w)
		}
	}
}
