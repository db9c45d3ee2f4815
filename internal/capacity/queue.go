package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// MaxRace is the most locations that a request tries at once.
const MaxRace = 16

const reclaimedMessage = "Berth took it back for a request with a better claim to the pool."

// Setback remembers that a candidate failed, so that others are preferred.
type Setback struct {
	Candidate
	Count int       `json:"count"`
	At    time.Time `json:"at"`
	// Until is the end of its back-off, and zero once that has passed.
	Until time.Time `json:"until,omitzero"`
	// Errors counts the failures that were Google's own.
	Errors int `json:"errors,omitempty"`
	// Final is set when trying there again is pointless.
	Final bool `json:"final,omitempty"`
}

func (r *Request) setback(c Candidate) Setback {
	for _, s := range r.Setbacks {
		if s.Candidate == c {
			return s
		}
	}
	return Setback{Candidate: c}
}

func (r *Request) queue(by Cause) {
	switch {
	case len(r.After) > 0:
		// The request that it waits for may be another tenant's, so it is not named.
		r.enter(by, Queued, ReasonDependency, "Waiting for an earlier request of its name to end, or for its node template to be ready.")
	case r.Ask.StartAt.After(by.At):
		r.enter(by, Queued, ReasonBooked, "Berth's quota is booked from "+r.Ask.StartAt.UTC().Format(time.RFC3339)+"; Google's stock is not.")
	default:
		r.enter(by, Queued, ReasonBehindOthers, "Waiting for its turn.")
	}
}

// Unblock notes that a request that this one waited for is ready or gone.
func (r *Request) Unblock(by Cause, id string) {
	r.After = slices.DeleteFunc(r.After, func(after string) bool { return after == id })
	if r.State == Queued {
		r.queue(by)
	}
}

// Candidates lists where a queued request may start, best first: those that
// have not failed, then those that failed longest ago. When all are in
// back-off it lists those, and cooling is true.
func (r *Request) Candidates() (candidates []Candidate, cooling bool) {
	if len(r.Promised) > 0 {
		return r.Promised, false
	}
	candidates = r.Ask.Candidates()
	if len(r.Setbacks) > 0 {
		candidates = slices.DeleteFunc(candidates, func(c Candidate) bool { return r.setback(c).Final })
		slices.SortStableFunc(candidates, func(a, b Candidate) int { return r.setback(a).At.Compare(r.setback(b).At) })
		ready := slices.DeleteFunc(slices.Clone(candidates), func(c Candidate) bool { return !r.setback(c).Until.IsZero() })
		if cooling = len(ready) == 0; !cooling {
			candidates = ready
		}
	}
	if r.Ask.Strategy == Race {
		// Every attempt has the request's name, so a location takes only one.
		taken := map[string]bool{}
		candidates = slices.DeleteFunc(candidates, func(c Candidate) bool {
			repeat := taken[c.Location]
			taken[c.Location] = true
			return repeat
		})
	}
	return candidates, cooling
}

// Waiter is the request's place in the queue, or its pending change's. It is
// false when neither waits for quota.
func (r *Request) Waiter(pools Pools) (Waiter, bool) {
	switch {
	case r.State == Queued:
		return r.AsWaiter(pools), true
	case r.Pending != nil && r.Pending.State == Queued && len(r.wanted()) > 0:
		return r.ChangeAsWaiter(pools, r.Pending), true
	}
	return Waiter{}, false
}

// AsWaiter is what the request would ask of admission if it were queued.
func (r *Request) AsWaiter(pools Pools) Waiter {
	candidates, cooling := r.Candidates()
	w := Waiter{
		ID: r.ID, Tenant: r.Tenant, Priority: r.Ask.Priority, QueuedAt: cmp.Or(r.QueuedAt, r.CreatedAt),
		Choices: make([]Demand, len(candidates)), Race: r.Ask.Strategy == Race, Reclaimable: r.Ask.Reclaimable,
		StartAt: r.Ask.StartAt, Promised: len(r.Promised) > 0, Parked: cooling || len(r.After) > 0,
	}
	if !r.Ask.Protected || !w.StartAt.IsZero() {
		w.EndBy = r.ExpiresAt()
		w.Duration = r.unstarted()
	}
	for i, c := range candidates {
		if demand, unmatched := pools.Demand(r.Ask.Options[c.Option].Footprint, r.Project, c.Location); len(unmatched) == 0 {
			w.Choices[i] = demand
		}
	}
	return w
}

// unstarted is the length of a run that has yet to begin; 0 when it is unbounded.
func (r *Request) unstarted() time.Duration {
	if r.Ask.Duration == 0 || !r.ReadyAt.IsZero() {
		return 0
	}
	return max(r.Ask.Duration+r.Extension-r.Ran, time.Millisecond)
}

// Holder is what the request holds. It is false when it holds nothing.
//
// The hold follows from the open attempts, so it begins in the transaction
// that records an attempt and ends in the one that closes the last.
func (r *Request) Holder(pools Pools) (Holder, bool) {
	open := r.Open()
	if len(open) == 0 {
		return Holder{}, false
	}
	h := Holder{
		ID: r.ID, Tenant: r.Tenant, Priority: r.Ask.Priority, Demand: Demand{}, Reclaimable: r.Ask.Reclaimable,
		Leaving: r.State == Releasing || !r.ReclaimAt.IsZero(), AdmittedAt: open[0].StartedAt, ReadyAt: r.ReadyAt,
		QueuedAt: cmp.Or(r.QueuedAt, r.CreatedAt),
	}
	switch {
	case r.State == Releasing && r.Ask.Protected && !r.Current().ReadyAt.IsZero():
		h.Leaving = false
	case r.State == Releasing:
		h.EndsAt = r.StateSince
	case !r.Ask.Protected:
		h.EndsAt, h.Duration = Earliest(r.ExpiresAt(), r.ReclaimAt), r.unstarted()
	}
	for _, a := range open {
		demand, _ := pools.Demand(a.Held, r.Project, a.Location)
		h.Demand.cover(demand)
	}
	return h, true
}

func (d Demand) cover(other Demand) {
	for pool, amount := range other {
		d[pool] = max(d[pool], amount)
	}
}

// Admit starts attempts at the chosen ones of Candidates, or lets a queued
// change go ahead.
func (r *Request) Admit(by Cause, choices []int) {
	if r.State != Queued {
		r.applyChange(by)
		return
	}
	var locations []string
	for _, c := range r.chosen(choices) {
		locations = append(locations, r.startAttempt(by, c).Location)
	}
	r.Promised = nil
	r.enter(by, Provisioning, ReasonCreating, "Asking Google for it in "+strings.Join(locations, ", ")+".")
}

func (r *Request) chosen(choices []int) []Candidate {
	candidates, _ := r.Candidates()
	var chosen []Candidate
	for _, i := range choices[:min(len(choices), MaxRace)] {
		chosen = append(chosen, candidates[i])
	}
	return chosen
}

// Promise notes that capacity is being freed for the chosen candidates.
func (r *Request) Promise(by Cause, choices []int) {
	if r.State != Queued {
		r.Pending.Promised = true
		return
	}
	r.Promised = r.chosen(choices)
	r.enter(by, Queued, ReasonReclaiming, "Capacity is being taken back for it; it starts once that is gone.")
}

// Unpromise withdraws a promise that can no longer be kept.
func (r *Request) Unpromise(by Cause) {
	if r.State != Queued {
		r.Pending.Promised = false
		return
	}
	r.Promised = nil
	r.queue(by)
}

// Reclaim takes the request back at that time, if it may be taken.
func (r *Request) Reclaim(by Cause, at time.Time) {
	switch {
	case !r.Ask.Reclaimable || r.Ask.Protected || len(r.wanted()) == 0 || !r.ReclaimAt.IsZero():
	case at.After(by.At) && r.State.Running():
		r.ReclaimAt = at
		r.Message = fmt.Sprintf("Berth takes it back at %s; save your work.", at.UTC().Format(time.RFC3339))
		r.emit(by, EventReclaimNotice, r.Message)
	default:
		r.lose(by, ReasonReclaimed, reclaimedMessage)
	}
}
