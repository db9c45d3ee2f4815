package admission

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// forecastBudget bounds an estimate's work, in waiters and holders visited.
// passCost is what a pass costs in those units before it visits any.
const (
	forecastBudget = 6_000
	passCost       = 8
)

// forecast plays passes forward, with every lease running its length and
// nothing new arriving, and returns the starts that it reaches. Victims are
// taken not to come back.
func (s *Snapshot) forecast(wanted map[string]Explanation) map[string]time.Time {
	starts := map[string]time.Time{}
	hopeful := s.hopeful(wanted)
	pending := func(e Entry) bool { return hopeful[e.ID] }
	future := *s
	future.Holders, future.Waiting = slices.Clone(s.Holders), slices.Clone(s.Waiting)
	// unread has the pools in which requests that were not read would be next.
	unread := map[string]bool{}
	for budget := forecastBudget; budget > 0 && slices.ContainsFunc(future.Waiting, pending); {
		budget -= passCost + len(future.Waiting) + len(future.Holders)
		p := newPass(&future)
		p.run()
		for i := range p.waiters {
			w := &p.waiters[i]
			if w.verdict.outcome == admitted && pending(*w.Entry) && !w.touches(func(a *account) bool { return unread[a.pool.Name] }) {
				starts[w.ID] = future.Now.Add(s.ExpectedWait[w.ID])
			}
		}
		for name, pl := range p.pools {
			unread[name] = unread[name] || pl.closed
		}
		if !p.plan.empty() {
			future = *future.after(p.plan)
		} else if !future.advance(s.Now, p.plan.WakeAt) {
			break
		}
	}
	return starts
}

// hopeful marks those of the wanted that fit beside the holders which never go
// or change. Playing passes for another would only use up the budget.
func (s *Snapshot) hopeful(wanted map[string]Explanation) map[string]bool {
	forGood := *s
	forGood.Waiting = slices.DeleteFunc(slices.Clone(s.Waiting), func(e Entry) bool {
		_, asked := wanted[e.ID]
		return !asked || e.Parked || e.Far
	})
	changing := slices.ContainsFunc(s.Waiting, func(e Entry) bool { return e.Held != nil })
	forGood.Holders = slices.DeleteFunc(slices.Clone(s.Holders), func(h capacity.Holder) bool {
		return changing || h.Reclaimable || h.Leaving || h.Duration > 0 || !h.EndsAt.IsZero()
	})
	p, hopeful := newPass(&forGood), map[string]bool{}
	for _, w := range p.waiters {
		hopeful[w.ID] = slices.ContainsFunc(w.choices, func(ch choice) bool { return p.physical.fits(ch.load) })
	}
	return hopeful
}

// advance moves on to the next time at which anything happens, if there is one.
// Expected waits were measured at origin.
func (s *Snapshot) advance(origin, next time.Time) bool {
	readyAt := func(h *capacity.Holder) time.Time {
		if h.Leaving || !h.ReadyAt.IsZero() {
			return time.Time{}
		}
		return capacity.Later(origin, h.AdmittedAt).Add(s.ExpectedWait[h.ID])
	}
	for i := range s.Holders {
		next = capacity.Earliest(next, readyAt(&s.Holders[i]), s.goneAt(&s.Holders[i]))
	}
	for i := range s.Waiting {
		if end := s.Waiting[i].EndBy; end.After(s.Now) {
			next = capacity.Earliest(next, end)
		}
	}
	if next.IsZero() {
		return false
	}
	for i := range s.Holders {
		if h := &s.Holders[i]; over(readyAt(h), next) {
			if h.ReadyAt = next; h.Duration > 0 {
				h.EndsAt = capacity.Earliest(h.EndsAt, next.Add(h.Duration))
			}
		}
	}
	s.Holders = slices.DeleteFunc(s.Holders, func(h capacity.Holder) bool { return over(s.goneAt(&h), next) })
	s.Waiting = slices.DeleteFunc(s.Waiting, func(e Entry) bool {
		return over(e.EndBy, next) || e.Held != nil && !slices.ContainsFunc(s.Holders, func(h capacity.Holder) bool { return h.ID == e.ID })
	})
	s.Now = next
	return true
}

// goneAt is when the holder's room is expected to be free; zero is never. One
// that is leaving goes at once unless its notice, which ends at EndsAt, is running.
func (s *Snapshot) goneAt(h *capacity.Holder) time.Time {
	if !h.Leaving && h.EndsAt.IsZero() {
		return time.Time{}
	}
	return capacity.Later(h.EndsAt, s.Now)
}

// after returns the snapshot as it is once the plan has been stored.
func (s *Snapshot) after(plan Plan) *Snapshot {
	admit, promise, taken := map[string][]int{}, map[string][]int{}, map[string]time.Time{}
	for _, a := range plan.Admit {
		admit[a.ID] = a.Choices
	}
	for _, r := range plan.Reclaim {
		promise[r.ID] = r.Choices
		for _, v := range r.Victims {
			taken[v.ID] = v.At
		}
	}
	next := *s
	next.Holders = append(make([]capacity.Holder, 0, len(s.Holders)+len(admit)), s.Holders...)
	for i := range next.Holders {
		if at, ok := taken[next.Holders[i].ID]; ok {
			next.Holders[i].Leaving, next.Holders[i].EndsAt = true, capacity.Earliest(next.Holders[i].EndsAt, at)
		}
	}
	next.Waiting = make([]Entry, 0, len(s.Waiting))
	for _, e := range s.Waiting {
		if indexes, ok := admit[e.ID]; ok {
			next.hold(e.Waiter, indexes)
			continue
		}
		if indexes, ok := promise[e.ID]; ok {
			only := make([]capacity.Demand, len(e.Choices))
			for _, i := range indexes {
				only[i] = e.Choices[i]
			}
			e.Promised, e.Choices = true, only
		}
		e.Promised = e.Promised && !slices.Contains(plan.Unpromise, e.ID)
		next.Waiting = append(next.Waiting, e)
	}
	return &next
}

func (s *Snapshot) hold(w capacity.Waiter, indexes []int) {
	demand := capacity.Demand{}
	maps.Copy(demand, w.Held)
	for _, i := range indexes {
		for name, amount := range w.Choices[i] {
			demand[name] = max(demand[name], amount)
		}
	}
	for i := 0; w.Held != nil && i < len(s.Holders); i++ {
		if h := &s.Holders[i]; h.ID == w.ID {
			h.Demand, h.Reclaimable = demand, w.Reclaimable
			return
		}
	}
	s.Holders = append(s.Holders, capacity.Holder{
		ID: w.ID, Tenant: w.Tenant, Priority: w.Priority, Demand: demand, Reclaimable: w.Reclaimable,
		QueuedAt: w.QueuedAt, AdmittedAt: s.Now, EndsAt: w.EndBy, Duration: w.Duration,
	})
}

// around returns the part of the snapshot that can bear on those waiters: their
// pools, and the pools that other requests tie to them.
func (s *Snapshot) around(ids []string) *Snapshot {
	asked, near := map[string]bool{}, map[string]bool{}
	for _, id := range ids {
		asked[id] = true
	}
	tie := func(always bool, demands ...capacity.Demand) bool {
		tied := always
		for _, demand := range demands {
			for name := range demand {
				tied = tied || near[name]
			}
		}
		for i := 0; tied && i < len(demands); i++ {
			for name := range demands[i] {
				near[name] = true
			}
		}
		return tied
	}
	part := *s
	part.HoldersKnown = true
	for known := -1; known != len(near); {
		known = len(near)
		part.Waiting, part.Holders = nil, nil
		for _, e := range s.Waiting {
			if tie(asked[e.ID], e.Choices...) {
				part.Waiting = append(part.Waiting, e)
			}
		}
		for _, h := range s.Holders {
			if tie(false, h.Demand) {
				part.Holders = append(part.Holders, h)
			}
		}
	}
	return &part
}
