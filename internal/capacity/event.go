package capacity

import (
	"strings"
	"time"
)

// Event is one entry of the audit trail. It never holds a spec or a token.
type Event struct {
	// ID is given by the store.
	ID    int64
	Time  time.Time
	Type  EventType
	Actor string
	// Tenant is empty for a change to the platform's own settings.
	Tenant      string
	RequestID   string
	RequestName string
	State       State
	Reason      Reason
	Message     string
	// Subject names what an event is about when that is not a request.
	Subject string
}

// EventType names what happened. Entering a state is "request." and the
// state in lower case, such as request.active.
type EventType string

// The events of a request, apart from those for entering a state.
const (
	EventSubmitted     EventType = "request.submitted"
	EventImported      EventType = "request.imported"
	EventApproved      EventType = "request.approved"
	EventEdited        EventType = "request.edited"
	EventExtended      EventType = "request.extended"
	EventProgress      EventType = "request.progress"
	EventExpiring      EventType = "request.expiring"
	EventReclaimNotice EventType = "request.reclaim_notice"
	EventLost          EventType = "request.lost"
	EventDrifted       EventType = "request.drifted"
	EventCommand       EventType = "request.command"
	EventAttemptFailed EventType = "attempt.failed"
	EventLateArrival   EventType = "attempt.late_arrival"
	EventChangePending EventType = "change.pending_approval"
	EventChangeQueued  EventType = "change.queued"
	EventChangeApplied EventType = "change.applied"
	EventChangeDropped EventType = "change.dropped"
)

// EventBudgetNearlySpent is about a tenant, and names no request.
const EventBudgetNearlySpent EventType = "budget.nearly_spent"

// EventEntering is the type of the event for entering the state.
func EventEntering(s State) EventType { return EventType("request." + strings.ToLower(string(s))) }

// Event describes something that happened to the request as it now stands.
func (r *Request) Event(by Cause, what EventType, message string) Event {
	return Event{
		Time: by.At, Type: what, Actor: by.Actor, Tenant: r.Tenant, RequestID: r.ID, RequestName: r.Name,
		State: r.State, Reason: r.Reason, Message: message,
	}
}

func (r *Request) emit(by Cause, what EventType, message string) {
	r.UpdatedAt = by.At
	r.events = append(r.events, r.Event(by, what, message))
}

// enter moves to another state, or to another reason within the state.
func (r *Request) enter(by Cause, state State, reason Reason, message string) {
	moved, news := state != r.State, reason != r.Reason
	r.State, r.Reason, r.Message = state, reason, message
	switch {
	case moved:
		r.StateSince = by.At
		r.emit(by, EventEntering(state), message)
	case news:
		r.emit(by, EventProgress, message)
	}
}

// Drain hands over the events and ended spans of the transitions so far.
func (r *Request) Drain() ([]Event, []Span) {
	events, spans := r.events, r.spans
	r.events, r.spans = nil, nil
	return events, spans
}
