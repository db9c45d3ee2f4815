package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const defaultCalendarSpan = 14 * 24 * time.Hour

// PoolCalendar shows what is held and booked from now on. Its slots count every
// tenant; it names only the bookings of the caller's own.
func (b *Broker) PoolCalendar(ctx context.Context, c *auth.Caller, name string, params wire.GetPoolCalendarParams) (wire.Calendar, error) {
	rules, pool, err := b.visiblePool(ctx, c, name)
	if err != nil {
		return wire.Calendar{}, err
	}
	var m mistakes
	now := b.store.Now()
	from := capacity.Later(m.moment("from", params.From, now), now)
	to := m.moment("to", params.To, from.Add(defaultCalendarSpan))
	m.when(!to.After(from), "to", "must be in the future, and after from; the pool's history has the past")
	if err := m.err(); err != nil {
		return wire.Calendar{}, err
	}
	snapshot, pools, err := b.store.Snapshot(ctx, rules, now, []string{name}, store.Depth{ByRank: 1})
	if err != nil {
		return wire.Calendar{}, err
	}
	if err := b.store.AddHolders(ctx, snapshot, pools); err != nil {
		return wire.Calendar{}, err
	}
	calendar := wire.Calendar{Pool: name, Capacity: pool.Capacity, From: from, To: to}
	calendar.Slots = each(admission.Calendar(snapshot, name, from, to), func(s admission.Slot) wire.CalendarSlot {
		return wire.CalendarSlot{From: s.From, To: s.To, Held: s.Held, Booked: s.Booked, Free: s.Free}
	})
	calendar.Bookings, err = b.bookings(ctx, c, snapshot.Waiting, &calendar)
	return calendar, err
}

// bookings lists those that have yet to start and fall in the calendar, soonest first.
func (b *Broker) bookings(ctx context.Context, c *auth.Caller, waiting []admission.Entry, in *wire.Calendar) ([]wire.Booking, error) {
	var ids []string
	byID := map[string]wire.Booking{}
	for _, w := range waiting {
		// A booking keeps room for its first choice.
		first := slices.IndexFunc(w.Choices, func(d capacity.Demand) bool { return d != nil })
		if w.StartAt.IsZero() || w.Held != nil || first < 0 || w.Choices[first][in.Pool] == 0 {
			continue
		}
		if (c.Admin || c.In(w.Tenant)) && w.StartAt.Before(in.To) && w.EndBy.After(in.From) {
			ids = append(ids, w.ID)
			byID[w.ID] = wire.Booking{RequestID: w.ID, Tenant: w.Tenant, Amount: w.Choices[first][in.Pool], From: w.StartAt.UTC(), To: w.EndBy.UTC()}
		}
	}
	requests, err := b.store.Requests(ctx, ids)
	bookings := each(requests, func(r *capacity.Request) wire.Booking {
		booking := byID[r.ID]
		booking.Name = r.Name
		return booking
	})
	slices.SortFunc(bookings, func(a, b wire.Booking) int {
		return cmp.Or(a.From.Compare(b.From), cmp.Compare(a.RequestID, b.RequestID))
	})
	return bookings, err
}
