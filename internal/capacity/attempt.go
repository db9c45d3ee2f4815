package capacity

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// Verb is a kind of call that changes something at Google.
type Verb string

// The verbs, beside the commands.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Shape is a spec with its footprint.
type Shape struct {
	Spec      json.RawMessage `json:"spec"`
	Footprint Footprint       `json:"footprint"`
}

// Call is the latest change that Google accepted for an attempt.
type Call struct {
	Operation
	Verb Verb `json:"verb"`
	// Expired is set when Google forgot the operation before Berth read its outcome.
	Expired bool `json:"expired,omitempty"`
}

// Attempt is one try at having the resource, in one location. It is recorded
// before the first call to Google and stays open, holding its quota and its
// name, until Google has confirmed that nothing is there.
type Attempt struct {
	Number int `json:"number"`
	Candidate
	// Spec and Footprint are what is wanted. Held is what is charged, which is
	// more while a shrink is unconfirmed or after growth made outside.
	Spec      json.RawMessage `json:"-"`
	Footprint Footprint       `json:"footprint,omitempty"`
	Held      Footprint       `json:"held,omitempty"`
	Imported  bool            `json:"imported,omitempty"`

	StartedAt time.Time `json:"startedAt"`
	// AcceptedAt is when Google was first known to have the create.
	AcceptedAt time.Time `json:"acceptedAt,omitzero"`
	ReadyAt    time.Time `json:"readyAt,omitzero"`
	EndedAt    time.Time `json:"endedAt,omitzero"`
	// Outcome is set, once, when the attempt is given up; Message says why.
	Outcome Reason `json:"outcome,omitempty"`
	Message string `json:"message,omitempty"`

	// Sent is set once a create may have reached Google.
	Sent bool `json:"sent,omitempty"`
	// SettlesAt is when every call that went unanswered has landed and shows, or never will.
	SettlesAt time.Time `json:"settlesAt,omitzero"`
	// Answered counts the calls after the create whose outcome is known. Each
	// gives the next one a new requestId.
	Answered int   `json:"answered,omitempty"`
	Call     *Call `json:"call,omitempty"`
	// CreateFailure waits for a read, which has the last word.
	CreateFailure *Failure `json:"createFailure,omitempty"`

	// Cloud is what the latest read showed of this attempt's own resource.
	Cloud       Observation `json:"cloud,omitzero"`
	Incarnation string      `json:"incarnation,omitempty"`
	// PhaseSince is when Cloud.Phase last changed.
	PhaseSince time.Time `json:"phaseSince,omitzero"`
	// Audited is the digest of the answer that Drift and Held were checked against.
	Audited string  `json:"audited,omitempty"`
	Drift   []Drift `json:"drift,omitempty"`

	// Changing lists the fields that are being brought to Spec, and Confirmed
	// is what Google had before.
	Changing  []string `json:"changing,omitempty"`
	Confirmed *Shape   `json:"confirmed,omitempty"`

	// BusySince starts the polling, which slows down as it lasts.
	BusySince time.Time `json:"busySince,omitzero"`
	// Failures counts the calls that failed in a row; RetryAt ends their back-off.
	Failures int       `json:"failures,omitempty"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	// Misses counts the reads of the resource that failed in a row.
	Misses int `json:"misses,omitempty"`
	// Trouble is what holds the attempt up, for people.
	Trouble string `json:"trouble,omitempty"`

	Meter *Span `json:"meter,omitempty"`
}

func (r *Request) startAttempt(by Cause, c Candidate) *Attempt {
	r.AttemptCount++
	option := r.Ask.Options[c.Option]
	a := &Attempt{
		Number: r.AttemptCount, Candidate: c, Spec: option.Spec, Footprint: option.Footprint, Held: option.Footprint,
		StartedAt: by.At, BusySince: by.At,
	}
	r.Attempts = append(r.Attempts, a)
	return a
}

// IsOpen reports whether the attempt may have something at Google.
func (a *Attempt) IsOpen() bool { return a.EndedAt.IsZero() }

// Wanted reports whether the attempt has not been given up.
func (a *Attempt) Wanted() bool { return a.Outcome == "" }

// Seen reports whether a read has ever shown the attempt's resource.
func (a *Attempt) Seen() bool { return a.Cloud.State != "" || a.Incarnation != "" }

// Pending reports whether Google is still working on the latest call.
func (a *Attempt) Pending() bool { return a.Call != nil && !a.Call.Done }

// Abandoned reports whether the attempt was closed with a create that may yet
// arrive. Only such an attempt's resource is deleted when it turns up later.
func (a *Attempt) Abandoned() bool {
	return !a.IsOpen() && a.Sent && !a.Imported && a.Outcome != ReasonDetached && (!a.SettlesAt.IsZero() || !a.Seen())
}

// CallID is the requestId of the attempt's next call with that verb. It follows
// from what is stored, so a repeat after a crash or a lost answer has the same one.
func (r *Request) CallID(a *Attempt, verb Verb) string {
	answered := a.Answered
	if verb == Create {
		answered = 0
	}
	return uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "berth:%s/%d/%s/%d", r.ID, a.Number, verb, answered)).String()
}

func (a *Attempt) abandon(now time.Time, outcome Reason, message string) {
	a.Outcome, a.Message, a.BusySince = outcome, message, now
	a.Changing, a.CreateFailure = nil, nil
	a.recover()
}

func (a *Attempt) recover() { a.Failures, a.RetryAt, a.Trouble = 0, time.Time{}, "" }

func (a *Attempt) see(seen Observation) {
	a.Cloud, a.Incarnation = seen, seen.Incarnation
}

// Owns reports whether the resource is the one that the attempt made or imported.
func (r *Request) Owns(a *Attempt, seen Observation) bool {
	same := a.Incarnation != "" && seen.Incarnation == a.Incarnation
	switch {
	case seen.Phase == PhaseAbsent:
		return false
	case a.Imported:
		// Where Google shows neither id nor creation time, the name must do.
		return seen.Incarnation == a.Incarnation
	case seen.Marker == Marker{}:
		// Someone has cleared the labels. Google's id still proves it ours; a
		// queued resource has no id, and its labels cannot be changed.
		return same && r.Kind != TPUQueuedResource
	}
	return seen.Marker.Request == r.ID && (seen.Marker.Attempt == a.Number || seen.Marker.Attempt == 0)
}
