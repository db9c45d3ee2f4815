package admission

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// reclaim promises the waiter its first choice for which victims suffice.
func (p *pass) reclaim(w *waiter, open []choice) bool {
	for _, ch := range open {
		if p.repeatsFailure(w, ch.load) {
			continue
		}
		if s := p.newSearch(w, ch.load); s.find() {
			p.promise(w, ch, s.taken)
			p.setAside(w, ch.load, true)
			return true
		}
	}
	return false
}

// claim is what decides a search for victims in one account.
type claim struct {
	used, firm int64
	priority   int
	overdue    bool
	// allotted changes whenever the planned ledger does.
	allotted int
}

// repeatsFailure reports whether the tenant's previous waiter searched in vain
// for the same. A long queue is mostly such repeats.
func (p *pass) repeatsFailure(w *waiter, ld load) bool {
	if len(ld) != 1 || w.Held != nil || w.Promised || w.booking() {
		return false
	}
	c := ld[0]
	previous := c.lastClaim
	c.lastClaim = claim{c.used, c.firm, w.Priority, w.overdue, len(p.allotted)}
	return c.lastClaim == previous
}

func (p *pass) promise(w *waiter, ch choice, taken []*holder) {
	victims := make([]Victim, len(taken))
	for i, h := range taken {
		h.takenAt = capacity.Later(capacity.Later(p.Now, h.protectedUntil()).Add(h.notice), p.neededAt(w))
		victims[i] = Victim{h.ID, h.takenAt}
		for _, c := range h.load {
			c.pool.noteLeaving(h, h.takenAt)
		}
	}
	p.plan.Reclaim = append(p.plan.Reclaim, Reclaim{w.ID, w.coveredBy(ch), victims})
}

// coveredBy returns the index of the choice and, in a race, those of the
// others that need no more of any pool.
func (w *waiter) coveredBy(ch choice) (indexes []int) {
	for _, other := range w.choices {
		if other.index == ch.index || w.Race && ch.load.covers(other.load) {
			indexes = append(indexes, other.index)
		}
	}
	return indexes
}

func (ld load) covers(other load) bool {
	return !slices.ContainsFunc(other, func(c charge) bool { return c.used > ld.in(c.pool).used })
}

// search looks for one waiter's victims. What it has taken is out of the
// planned ledger until it is put back.
type search struct {
	*pass
	asker *waiter
	load  load
	// contested is the part of the load by which the asker's standing is judged.
	contested load
	standing  standing
	taken     []*holder
	// foresee also takes those that can be victims only later.
	foresee bool
	// goneBy is when a coming booking's victims must have had their notice.
	goneBy time.Time
}

// ground says whether a holder may be taken. mine is the asker's charge and
// theirs the holder's, in one pool.
type ground func(h *holder, mine, theirs charge) bool

func (p *pass) newSearch(w *waiter, ld load) search {
	s := search{pass: p, asker: w, load: ld, contested: ld}
	if len(ld) > 1 && !w.Reclaimable {
		// A pool with room is no objection, unless the asker could be taken back
		// in turn: requests guaranteed in different pools would go round for ever.
		s.contested = slices.DeleteFunc(slices.Clone(ld), p.planned.takes)
	}
	s.standing = p.planned.standing(s.contested)
	return s
}

// find takes a set of victims that suffices and has no spare member, or nothing.
func (s *search) find() bool {
	s.gather(s.borrowed, s.outranked, s.passed)
	if s.planned.fits(s.load) {
		if s.spare(); !s.rebounds() {
			return true
		}
		s.undo()
		return false
	}
	// Without its own victims the asker stands lower, and may reach further.
	before := s.standing
	if s.standing = s.planned.standing(s.contested); s.standing != before {
		if s.gather(s.borrowed); s.planned.fits(s.load) {
			if s.spare(); s.justified() {
				return true
			}
		}
	}
	s.undo()
	return false
}

// gather takes holders on each ground in turn, until the load fits.
func (s *search) gather(grounds ...ground) {
	for _, allows := range grounds {
		for _, mine := range s.load {
			if s.planned.takes(mine) {
				continue
			}
			for _, h := range mine.pool.victimsFirst() {
				if h.gone || !h.Reclaimable || h == s.asker.holder || !allows(h, mine, h.load.in(mine.pool)) || s.protected(h) {
					continue
				}
				if s.take(h); s.planned.takes(mine) {
					break
				}
			}
		}
	}
}

// borrowed allows taking from another tenant that is over its guarantee. The
// share compared is theirs after the loss, so that they cannot take it back.
func (s *search) borrowed(h *holder, mine, theirs charge) bool {
	used := s.planned.used(theirs.account)
	switch {
	case theirs.account == mine.account || used <= theirs.Guaranteed:
		return false
	case s.standing.within:
		// Where another waiter of its tenant could take it next, a circle could start.
		return mine.blocked == nil && mine.topPriority <= s.asker.Priority || s.oneWay(h)
	}
	return s.standing.share <= theirs.share(used-theirs.used) && s.oneWay(h)
}

// oneWay keeps reclaiming from going round in circles. Shares move with every
// reclaim, so alone they can lead back to where they began. In such a circle
// every asker is reclaimable and every victim was admitted while it waited, so
// between those two a fixed order must agree: priority, then size. Equals only
// trade places, which brings shares closer each time.
func (s *search) oneWay(h *holder) bool {
	w := s.asker
	return !w.Reclaimable || !h.AdmittedAt.After(w.QueuedAt) ||
		h.Priority < w.Priority || h.Priority == w.Priority && h.load.size() <= s.load.size()
}

func (ld load) size() (units int64) {
	for _, c := range ld {
		units += c.used
	}
	return units
}

// outranked allows taking the asker's own of lower priority.
func (s *search) outranked(h *holder, mine, theirs charge) bool {
	return theirs.account == mine.account && h.Priority < s.asker.Priority
}

// passed allows taking back what was let by only because it is reclaimable.
// No record is kept of that: it is a younger request that the order puts
// behind the asker.
func (s *search) passed(h *holder, mine, theirs charge) bool {
	w, own := s.asker, theirs.account == mine.account
	used := s.planned.used(theirs.account)
	switch {
	case !own && used <= theirs.Guaranteed:
		return false
	case w.booking() && !w.Reclaimable:
		return true
	case !h.QueuedAt.After(w.QueuedAt) || !s.oneWay(h):
		return false
	}
	share := theirs.share(used)
	if w.Reclaimable {
		// It cannot have passed unless it fitted where the asker did not. And
		// there is no use in taking what could take the asker in turn.
		couldAnswer := !own && share <= mine.share(s.planned.used(mine.account))
		if couldAnswer || theirs.used >= mine.used && !w.booking() {
			return false
		}
	}
	switch {
	case w.booking() || over(w.overdueAt, h.AdmittedAt):
		return true
	case own || share == s.standing.share:
		return h.Priority <= w.Priority
	}
	return share > s.standing.share
}

// protected reports whether the holder cannot be a victim yet.
func (s *search) protected(h *holder) bool {
	switch {
	case s.foresee:
		return false
	case h.fresh:
		return true
	case s.upcoming(s.asker):
		// One that ends before the booking has been counted out already.
		return over(h.EndsAt, s.asker.StartAt) || capacity.Later(h.protectedUntil(), s.Now).Add(h.notice).After(s.goneBy) ||
			h.protectedUntil().After(capacity.Later(s.Now, s.asker.StartAt.Add(-h.notice)))
	}
	s.wake(h.protectedUntil())
	return h.protectedUntil().After(s.Now)
}

// protectedUntil is the end of the holder's minRun.
func (h *holder) protectedUntil() time.Time {
	if h.minRun == 0 {
		return h.AdmittedAt
	}
	return capacity.Later(h.AdmittedAt, h.ReadyAt).Add(h.minRun)
}

// spare puts back every victim that is not needed, the last taken first.
func (s *search) spare() {
	for i, h := range slices.Backward(s.taken) {
		s.planned.add(h.load)
		if s.planned.fits(s.load) {
			h.gone = false
			s.taken = slices.Delete(s.taken, i, i+1)
		} else {
			s.planned.remove(h.load)
		}
	}
}

// rebounds reports whether a victim could take the asker back at once. Each was
// over its tenant's guarantee when it was picked, and may be within it now that
// others have been picked too.
func (s *search) rebounds() bool {
	if !s.asker.Reclaimable || s.planned.standing(s.contested).within {
		return false
	}
	return slices.ContainsFunc(s.taken, func(h *holder) bool {
		return h.Tenant != s.asker.Tenant && s.planned.standing(h.load).within
	})
}

// justified reports whether the other tenants' victims may still be taken
// now that some of the asker's own may have been spared.
func (s *search) justified() bool {
	s.standing = s.planned.standing(s.contested)
	return !slices.ContainsFunc(s.taken, func(h *holder) bool {
		if h.Tenant == s.asker.Tenant {
			return false
		}
		s.planned.add(h.load)
		defer s.planned.remove(h.load)
		return !slices.ContainsFunc(s.load, func(mine charge) bool {
			theirs := h.load.in(mine.pool)
			return theirs.account != nil && (s.borrowed(h, mine, theirs) || s.passed(h, mine, theirs))
		})
	})
}

func (s *search) take(h *holder) {
	h.gone = true
	s.planned.remove(h.load)
	s.taken = append(s.taken, h)
}

func (s *search) undo() {
	for _, h := range s.taken {
		h.gone = false
		s.planned.add(h.load)
	}
	s.taken = nil
}

// victimsFirst returns the holders by lowest priority, then youngest.
func (pl *pool) victimsFirst() []*holder {
	if !pl.sorted {
		pl.sorted = true
		slices.SortFunc(pl.holders, func(a, b *holder) int {
			if a.Priority != b.Priority {
				return cmp.Compare(a.Priority, b.Priority)
			}
			return cmp.Or(b.AdmittedAt.Compare(a.AdmittedAt), b.QueuedAt.Compare(a.QueuedAt), strings.Compare(b.ID, a.ID))
		})
	}
	return pl.holders
}
