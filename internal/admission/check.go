package admission

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// NeverFits returns NO_QUOTA unless some choice would fit if the pools were empty.
func NeverFits(pools capacity.Pools, tenants []string, w capacity.Waiter) error {
	p := newPass(&Snapshot{Pools: pools, Tenants: tenants, Waiting: []Entry{{Waiter: w}}})
	if len(p.waiters[0].choices) > 0 {
		return nil
	}
	_, why := p.whyUnfit(&p.waiters[0])
	return capacity.Errorf(capacity.NoQuota, "%s", why)
}

// whyUnfit speaks of the first choice that names only pools that exist.
func (p *pass) whyUnfit(w *waiter) (shortfall, string) {
	for _, demand := range w.Choices {
		ld, known := p.load(w.Tenant, demand, w.Reclaimable)
		lack := p.empty.shortfall(ld)
		if !known || lack.pool == nil {
			continue
		}
		c := ld.in(lack.pool)
		needs := fmt.Sprintf("It needs %d of pool %s", c.used, lack.pool.Name)
		_, hasShare := lack.pool.ShareOf(w.Tenant)
		switch {
		case !hasShare:
			return lack, fmt.Sprintf("%s, in which tenant %s has no share; ask an admin for one.", needs, w.Tenant)
		case lack.limit:
			return lack, fmt.Sprintf("%s, where the limit of tenant %s is %d; ask for less, or ask an admin to raise the limit.", needs, w.Tenant, c.Limit)
		case p.empty.takes(charge{c.account, c.used, 0}):
			return lack, fmt.Sprintf("%s, which would take %d from other tenants' guarantees; mark it reclaimable to borrow them, or ask for less.", needs, lack.by)
		}
		return lack, fmt.Sprintf("%s, which is %d more than the pool can ever give tenant %s; ask for less, or ask an admin for more capacity.", needs, lack.by, w.Tenant)
	}
	return shortfall{}, "No pool covers all that it needs; choose another type, tier or location, or ask an admin for a pool."
}

// CheckWindow returns BOOKING_CONFLICT for a new booking that could not be
// honoured, or for an extension that would make a booking late. An extension
// has Held set, and its new end as EndBy or as the Duration left. The snapshot
// needs the holders, the bookings and the promised waiters.
func CheckWindow(s *Snapshot, w capacity.Waiter) error {
	with := *s
	with.HoldersKnown = true
	with.Waiting = append(slices.DeleteFunc(slices.Clone(s.Waiting), func(e Entry) bool {
		return e.ID == w.ID || e.StartAt.IsZero() && !e.Promised
	}), Entry{Waiter: w})
	p := newPass(&with)
	asker := &p.waiters[len(p.waiters)-1]
	switch {
	case len(asker.choices) == 0:
		_, why := p.whyUnfit(asker)
		return capacity.Errorf(capacity.NoQuota, "%s", why)
	case w.Held != nil:
		return p.checkExtension(asker)
	case asker.booking():
		return p.checkBooking(asker)
	}
	return nil
}

func (p *pass) checkExtension(w *waiter) error {
	p.openWindows()
	slices.SortFunc(p.windows, func(a, b window) int { return a.booking.StartAt.Compare(b.booking.StartAt) })
	for all := p.windows; len(all) > 0; all = all[1:] {
		p.windows = all[:1]
		p.enterPromises(all[0].ledger, all[0].booking.StartAt)
		if found := p.windowInTheWay(w, w.choices[0].load); found.pool != nil {
			return capacity.Errorf(capacity.BookingConflict, "Pool %s is booked from %s; extend the request to that time at most.",
				found.pool.Name, stamp(found.window.booking.StartAt))
		}
	}
	return nil
}

func (p *pass) enterPromises(l ledger, t time.Time) {
	for i := range p.waiters {
		if w := &p.waiters[i]; w.Promised && !w.booking() {
			l.add(p.addedAt(w, w.preferred(), t))
		}
	}
}

func (p *pass) checkBooking(w *waiter) error {
	from := capacity.Later(w.StartAt, p.Now)
	shortAt := map[time.Time]shortfall{}
	lack := p.shortDuring(w, from, w.EndBy, shortAt)
	if lack.pool == nil {
		return nil
	}
	refusal := fmt.Sprintf("Pool %s is short by %d for that window", lack.pool.Name, lack.by)
	for _, start := range p.changesAfter(from) {
		// The start is printed in whole seconds, and must work as printed.
		start = start.Add(time.Second - 1).Truncate(time.Second)
		var end time.Time
		if !w.EndBy.IsZero() {
			end = start.Add(w.EndBy.Sub(w.StartAt))
		}
		if p.shortDuring(w, start, end, shortAt).pool == nil {
			return capacity.Errorf(capacity.BookingConflict, "%s; the earliest free window of that length starts at %s.", refusal, stamp(start))
		}
	}
	return capacity.Errorf(capacity.BookingConflict,
		"%s, and open-ended requests leave no later window free; ask for less, or try again once one is released.", refusal)
}

// shortDuring returns what the booking would lack between the two times. It
// remembers what it finds in shortAt.
func (p *pass) shortDuring(w *waiter, from, to time.Time, shortAt map[time.Time]shortfall) shortfall {
	times := []time.Time{from}
	for i := range p.waiters {
		if other := &p.waiters[i]; other != w && other.StartAt.After(from) && !over(to, other.StartAt) {
			times = append(times, other.StartAt)
		}
	}
	for _, t := range times {
		lack, seen := shortAt[t]
		if !seen {
			lack = p.leftFor(w, t).shortfall(w.booked())
			shortAt[t] = lack
		}
		if lack.pool != nil {
			return lack
		}
	}
	return shortfall{}
}

// leftFor is the ledger that a new booking would meet at t.
func (p *pass) leftFor(w *waiter, t time.Time) ledger {
	l := p.committedAt(t, w)
	p.enterPromises(l, t)
	for h := range p.everyHolder {
		// A booking that is reclaimable itself has no right to older holders.
		if w.Reclaimable && !h.Leaving && !over(h.EndsAt, t) && p.commitment(h, t) == nil {
			l.add(h.load)
		} else {
			l.add(p.sheltered(l, h, w, t))
		}
	}
	return l
}

// changesAfter returns, in order, the later times at which room may come free.
func (p *pass) changesAfter(from time.Time) []time.Time {
	var times []time.Time
	for i := range p.holders {
		h := &p.holders[i]
		if times = append(times, h.EndsAt); h.Reclaimable {
			times = append(times, capacity.Later(h.protectedUntil(), p.Now.Add(time.Second)).Add(h.notice))
		}
	}
	for i := range p.waiters[:len(p.waiters)-1] {
		times = append(times, p.waiters[i].EndBy)
	}
	times = slices.DeleteFunc(times, func(t time.Time) bool { return !t.After(from) })
	slices.SortFunc(times, time.Time.Compare)
	return slices.CompactFunc(times, time.Time.Equal)
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
