package capacity

import (
	"encoding/base32"
	"encoding/binary"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/shopspring/decimal"
)

// Request is one ask for capacity, from submission until nothing is left of it.
type Request struct {
	ID        string
	Tenant    string
	Name      string
	Kind      Kind
	Project   string
	CreatedBy string
	CreatedAt time.Time
	// Ask is replaced, never changed in place.
	Ask *Ask
	Status
	// Attempts are the latest ones, oldest first. Every open one is among them.
	Attempts []*Attempt

	events []Event
	spans  []Span
}

// Status is the part of a request that its transitions change.
type Status struct {
	State      State     `json:"state"`
	Reason     Reason    `json:"reason,omitempty"`
	Message    string    `json:"message,omitempty"`
	StateSince time.Time `json:"stateSince"`
	UpdatedAt  time.Time `json:"updatedAt"`
	Warnings   []string  `json:"warnings,omitempty"`

	Revision int      `json:"revision"`
	Approval Approval `json:"approval,omitzero"`
	// Authors wrote or edited it, or made a token that did.
	Authors []string `json:"authors"`
	// Judged is what policy last saw, so that admission can ask it again.
	Judged  Judged  `json:"judged"`
	Pending *Change `json:"pending,omitempty"`

	// QueuedAt is its age in the queue; WaitingSince starts its wait timeout.
	QueuedAt     time.Time `json:"queuedAt,omitzero"`
	WaitingSince time.Time `json:"waitingSince"`
	// After lists the requests that must be ready or gone before it may start.
	After []string `json:"after,omitempty"`
	// Promised is where victims have been taken for it.
	Promised []Candidate `json:"promised,omitempty"`
	Setbacks []Setback   `json:"setbacks,omitempty"`

	AttemptCount int           `json:"attemptCount,omitempty"`
	Extension    time.Duration `json:"extension,omitempty"`
	// Ran is how long earlier attempts were ready; ReadyAt is the current one's start.
	Ran     time.Duration `json:"ran,omitempty"`
	ReadyAt time.Time     `json:"readyAt,omitzero"`
	// Warned is set once the coming expiry has been announced.
	Warned    bool      `json:"warned,omitempty"`
	ReclaimAt time.Time `json:"reclaimAt,omitzero"`
	Command   Command   `json:"command,omitempty"`
	// Exit is where a RELEASING request goes once Google has nothing left.
	Exit *Exit `json:"exit,omitempty"`
	// AccruedUSD is the cost of the spans that have ended.
	AccruedUSD decimal.Decimal `json:"accruedUsd,omitzero"`
	// Trace is the traceparent of the call that submitted it; empty while tracing is off.
	Trace string `json:"trace,omitempty"`
}

// Judged records for whom, and under which rules, policy passed a revision.
type Judged struct {
	Subject      string   `json:"subject"`
	Groups       []string `json:"groups,omitempty"`
	RulesVersion int64    `json:"rulesVersion"`
}

// Exit is a state to go to, and why.
type Exit struct {
	State   State  `json:"state"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Cause says who makes a transition, and when.
type Cause struct {
	Actor string
	At    time.Time
}

// The names of Berth's own loops in the audit trail.
const (
	AdmissionActor = "berth:admission"
	WorkerActor    = "berth:worker"
	WatchActor     = "berth:watch"
)

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// NewID returns an id after the prefix. Later ids sort after earlier ones.
func NewID(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + "_" + idEncoding.EncodeToString(id[:])
}

// IDAt sorts after every id with the prefix that was made before that time.
func IDAt(prefix string, t time.Time) string {
	// A version 7 UUID begins with 48 bits of milliseconds.
	millis := uint64(max(0, t.UnixMilli()+1))
	return prefix + "_" + idEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, millis<<16))
}

// Attempt returns the attempt with that number, or nil.
func (r *Request) Attempt(number int) *Attempt {
	i := slices.IndexFunc(r.Attempts, func(a *Attempt) bool { return a.Number == number })
	if i < 0 {
		return nil
	}
	return r.Attempts[i]
}

// Open returns the attempts that may have something at Google.
func (r *Request) Open() []*Attempt { return r.attemptsWhere((*Attempt).IsOpen) }

func (r *Request) wanted() []*Attempt { return r.attemptsWhere((*Attempt).Wanted) }

func (r *Request) attemptsWhere(keep func(*Attempt) bool) []*Attempt {
	var kept []*Attempt
	for _, a := range r.Attempts {
		if keep(a) {
			kept = append(kept, a)
		}
	}
	return kept
}

// Current returns the attempt that stands for the request: the one that is
// wanted, else the one that ran, else the latest. It is nil before the first.
func (r *Request) Current() *Attempt {
	if wanted := r.wanted(); len(wanted) > 0 {
		return wanted[0]
	}
	for _, a := range slices.Backward(r.Attempts) {
		if a.Outcome != ReasonLostRace {
			return a
		}
	}
	return nil
}

// Footprint is what the request holds, or else what its first option needs.
func (r *Request) Footprint() Footprint {
	if a := r.Current(); a != nil && a.IsOpen() {
		return a.Held
	}
	return r.Ask.Options[0].Footprint
}

// Target is the attempt's resource at Google.
func (r *Request) Target(a *Attempt, identity string) Target {
	return Target{Place: Place{Kind: r.Kind, Project: r.Project, Location: a.Location, Identity: identity}, Name: r.Name}
}

// Marker is what the attempt writes on its resource. An import has none.
func (r *Request) Marker(a *Attempt) Marker {
	if a.Imported {
		return Marker{}
	}
	return Marker{Request: r.ID, Tenant: r.Tenant, Attempt: a.Number}
}

// Outgoing reports whether the request is being given back for good, so that
// a new one of its name may queue behind it.
func (r *Request) Outgoing() bool { return r.Exit != nil && r.Exit.State.Final() }

// Remaining is how long it will still run once ready, or from now if it is
// ready. It is false when the request has no duration.
func (r *Request) Remaining(now time.Time) (time.Duration, bool) {
	left := r.Ask.Duration + r.Extension - r.Ran
	if !r.ReadyAt.IsZero() {
		left -= now.Sub(r.ReadyAt)
	}
	return max(left, 0), r.Ask.Duration != 0
}

// ExpiresAt is the latest time at which it starts to be given back. It is zero
// when nothing bounds it yet.
func (r *Request) ExpiresAt() time.Time { return r.expiresAt(r.Ask, r.Extension) }

func (r *Request) expiresAt(ask *Ask, extension time.Duration) time.Time {
	if ask.Protected && !r.ReadyAt.IsZero() {
		return time.Time{}
	}
	end := ask.EndBy
	if ask.Duration != 0 && !ask.StartAt.IsZero() {
		end = Earliest(end, ask.StartAt.Add(ask.Duration+extension))
	}
	if ask.Duration != 0 && !r.ReadyAt.IsZero() {
		end = Earliest(end, r.ReadyAt.Add(ask.Duration+extension-r.Ran))
	}
	return end
}

func union(list []string, more ...string) []string {
	all := slices.Concat(list, more)
	slices.Sort(all)
	return slices.Compact(all)
}
