package admission

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// Slot is a stretch of a pool's calendar in which nothing changes.
type Slot struct {
	From, To time.Time
	// Held is what the present holders may still hold, and Reclaimable the part
	// of it that can be taken back.
	Held, Reclaimable int64
	Booked            int64
	// Free is the capacity that is neither held nor booked. Limits and guarantees
	// may leave a given tenant less.
	Free int64
}

// Calendar returns the slots that cover the time from one instant to another,
// or nil for a pool that does not exist. It names no request or tenant.
func Calendar(s *Snapshot, pool string, from, to time.Time) []Slot {
	of := s.Pools.Get(pool)
	if of == nil || !from.Before(to) {
		return nil
	}
	changes := map[time.Time]Slot{from.UTC(): {}}
	span := func(start, end time.Time, by Slot) {
		if start = capacity.Later(start, from).UTC(); start.Before(to) && !over(end, start) {
			changes[start] = changes[start].plus(by, 1)
			if !end.IsZero() && end.Before(to) {
				changes[end.UTC()] = changes[end.UTC()].plus(by, -1)
			}
		}
	}
	p := newPass(s)
	for i := range p.holders {
		h := &p.holders[i]
		c, end := h.load.in(p.pools[pool]), h.EndsAt
		if h.Leaving {
			end = s.goneAt(h.Holder)
		}
		span(from, end, Slot{Held: c.used, Reclaimable: c.used - c.firm})
	}
	for i := range p.waiters {
		w := &p.waiters[i]
		span(w.StartAt, w.EndBy, Slot{Booked: w.booked().in(p.pools[pool]).used})
	}

	var slots []Slot
	var now Slot
	for _, t := range slices.SortedFunc(maps.Keys(changes), time.Time.Compare) {
		if len(slots) > 0 && changes[t] == (Slot{}) {
			continue
		}
		if len(slots) > 0 {
			slots[len(slots)-1].To = t
		}
		now = now.plus(changes[t], 1)
		now.From, now.To, now.Free = t, to.UTC(), max(0, s.sizeOf(of)-now.Held-now.Booked)
		slots = append(slots, now)
	}
	return slots
}

func (s Slot) plus(by Slot, sign int64) Slot {
	return Slot{Held: s.Held + sign*by.Held, Reclaimable: s.Reclaimable + sign*by.Reclaimable, Booked: s.Booked + sign*by.Booked}
}
