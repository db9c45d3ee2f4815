package capacity

import "time"

// Waiter is a request, or a change to a running one, as admission sees it
// while it waits.
type Waiter struct {
	ID       string
	Tenant   string
	Priority int `json:",omitzero"`
	// QueuedAt is its age, which it keeps when it queues again.
	QueuedAt time.Time
	// Choices has the demand of each candidate, best first. A nil demand is a
	// candidate with a line that no pool matches; an empty one needs no quota.
	Choices []Demand
	// Race asks for every choice that fits. A pool is then held once, at the
	// largest amount among them.
	Race        bool `json:",omitzero"`
	Reclaimable bool `json:",omitzero"`
	// Duration is how long it will still run once ready; 0 is until released.
	Duration time.Duration `json:",omitzero"`
	// EndBy is when it ends whatever its state; zero is never.
	EndBy time.Time `json:",omitzero"`
	// StartAt makes it a booking of the window from StartAt to EndBy.
	StartAt time.Time `json:",omitzero"`
	// Promised is set once victims have been taken for it. Choices then holds
	// only what was promised.
	Promised bool `json:",omitzero"`
	// Parked is set during a back-off or a wait for another request. It then
	// holds up nobody.
	Parked bool `json:",omitzero"`
	// Held is set for a change: what the request holds now. Its one choice is
	// all that it will hold afterwards.
	Held            Demand `json:",omitzero"`
	HeldReclaimable bool   `json:",omitzero"`
}

// Holder is a request that holds quota, as admission sees it.
type Holder struct {
	ID          string
	Tenant      string
	Priority    int `json:",omitzero"`
	Demand      Demand
	Reclaimable bool `json:",omitzero"`
	// Leaving is set once it is being given back or has notice of a reclaim.
	Leaving    bool `json:",omitzero"`
	AdmittedAt time.Time
	// QueuedAt is the age that it had as a Waiter. It shows whom it passed, so
	// without it a blocked request can take nothing back.
	QueuedAt time.Time
	// ReadyAt is zero until Google has delivered.
	ReadyAt time.Time `json:",omitzero"`
	// EndsAt is the latest time at which it starts to be given back; zero when
	// nothing bounds it.
	EndsAt time.Time `json:",omitzero"`
	// Duration is how long it will run once ready, while it is not ready yet.
	// It serves estimates, and bounds nothing.
	Duration time.Duration `json:",omitzero"`
}

// Usage is a tenant's total in one pool. Firm is the part that is not reclaimable.
type Usage struct {
	Used int64
	Firm int64
}
