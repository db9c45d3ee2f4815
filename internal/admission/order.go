package admission

import (
	"cmp"
	"container/heap"
	"iter"
	"math"
	"slices"
	"strings"
)

// standing is where a tenant would stand with a load.
type standing struct {
	within bool // its guarantee
	share  float64
}

// standing is the worst among the load's pools.
func (l ledger) standing(ld load) standing {
	s := standing{within: true, share: math.Inf(-1)}
	for _, c := range ld {
		s.within = s.within && l.guarantees(c)
		s.share = max(s.share, c.share(l.used(c.account)+c.used))
	}
	return s
}

// place is a waiter's part in the order. It is a head once all the waiters of
// its tenant that go before it in any of its pools have been visited.
type place struct {
	standing  standing
	ahead     int
	followers []*waiter
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func byAge(a, b *waiter) int {
	if order := a.QueuedAt.Compare(b.QueuedAt); order != 0 {
		return order
	}
	return strings.Compare(a.ID, b.ID)
}

func inTenant(a, b *waiter) int {
	switch {
	case a.overdue != b.overdue:
		return trueFirst(a.overdue, b.overdue)
	case !a.overdue && a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	}
	return byAge(a, b)
}

func betweenTenants(a, b *waiter) int {
	switch {
	case a.standing.within != b.standing.within:
		return trueFirst(a.standing.within, b.standing.within)
	case !a.overdue && !b.overdue && a.standing.share != b.standing.share:
		return cmp.Compare(a.standing.share, b.standing.share)
	}
	return inTenant(a, b)
}

// split returns the waiters that go before the order, promises and then
// bookings by their start, and those that are in it.
func (p *pass) split() (first, rest []*waiter) {
	rest = make([]*waiter, 0, len(p.waiters))
	for i := range p.waiters {
		if w := &p.waiters[i]; w.Promised || w.booking() {
			first = append(first, w)
		} else {
			rest = append(rest, w)
		}
	}
	slices.SortFunc(first, func(a, b *waiter) int {
		return cmp.Or(trueFirst(p.upcoming(b), p.upcoming(a)), trueFirst(a.Promised && !p.upcoming(a), b.Promised && !p.upcoming(b)),
			a.StartAt.Compare(b.StartAt), byAge(a, b))
	})
	return first, rest
}

// inOrder yields the waiters in admission order. Shares are read from the
// ledger as it goes, so what the caller posts there decides who is next.
func (p *pass) inOrder(waiters []*waiter, l ledger) iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		rank := func(w *waiter) { w.standing = l.standing(w.preferred()) }
		next := heads(link(waiters))
		for reclaims := -1; len(next) > 0; {
			// Only a reclaim moves the share of a tenant that is not being visited.
			if reclaims != len(p.plan.Reclaim) {
				reclaims = len(p.plan.Reclaim)
				for _, w := range next {
					rank(w)
				}
				heap.Init(&next)
			}
			w := next[0]
			heap.Pop(&next)
			if !yield(w) {
				return
			}
			for _, f := range w.followers {
				if f.ahead--; f.ahead == 0 {
					rank(f)
					heap.Push(&next, f)
				}
			}
		}
	}
}

// link chains each tenant's waiters pool by pool, and returns the heads.
func link(waiters []*waiter) (first []*waiter) {
	slices.SortFunc(waiters, inTenant)
	for _, w := range waiters {
		for _, ch := range w.choices {
			for _, c := range ch.load {
				if c.tail != nil && c.tail != w {
					c.tail.followers = append(c.tail.followers, w)
					w.ahead++
				}
				c.tail, c.topPriority = w, max(c.topPriority, w.Priority)
			}
		}
		if w.ahead == 0 {
			first = append(first, w)
		}
	}
	return first
}

// preferred is the load by which the waiter is ranked.
func (w *waiter) preferred() load {
	for _, ch := range w.choices {
		if ch.load.paused() == nil {
			return ch.load
		}
	}
	if len(w.choices) > 0 {
		return w.choices[0].load
	}
	return nil
}

// paused returns a paused pool of the load, or nil.
func (ld load) paused() *pool {
	for _, c := range ld {
		if c.pool.Paused {
			return c.pool
		}
	}
	return nil
}

// heads is a heap.Interface.
type heads []*waiter

func (h *heads) Len() int           { return len(*h) }
func (h *heads) Less(i, j int) bool { return betweenTenants((*h)[i], (*h)[j]) < 0 }
func (h *heads) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *heads) Push(w any)         { *h = append(*h, w.(*waiter)) }
func (h *heads) Pop() any           { *h = (*h)[:len(*h)-1]; return nil }
