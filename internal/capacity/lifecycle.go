package capacity

import (
	"fmt"
	"time"
)

const expiredMessage = "Its time is up."

// Submit starts a request whose identity, Ask, Authors, Judged, After,
// Warnings and required approvals are filled in.
func (r *Request) Submit(by Cause) {
	r.begin(by)
	r.awaitApproval(by)
	r.events = nil
	r.emit(by, EventSubmitted, r.Message)
}

func (r *Request) begin(by Cause) {
	r.CreatedBy, r.CreatedAt, r.WaitingSince, r.Revision = by.Actor, by.At, by.At, 1
}

// Import starts a request for a resource that exists, as Submit does for one
// that does not. The Ask has one option, in one place.
func (r *Request) Import(by Cause, seen Observation) {
	r.begin(by)
	r.QueuedAt = by.At
	a := r.startAttempt(by, r.Ask.Candidates()[0])
	a.Imported, a.Sent, a.AcceptedAt = true, true, by.At
	a.see(seen)
	r.enter(by, Provisioning, ReasonCreating, "Imported; Google shows it as "+seen.State+".")
	if seen.Phase == PhaseReady || seen.Phase == PhaseStopped {
		r.deliver(by, a)
	}
	r.events = nil
	r.emit(by, EventImported, "Imported "+r.Target(a, "").FullName()+".")
	r.meter(by.At)
}

// Release cancels the request or gives it back. It may be called many times.
func (r *Request) Release(by Cause) error {
	if r.Ask.Protected && !r.State.Final() {
		return Errorf(Protected, "%s is protected; PUT it with \"protected\": false or run berth unprotect, then release it.", r.Name)
	}
	r.leave(by, Exit{Released, ReasonRequested, "Released by " + by.Actor + "."})
	return nil
}

// Detachable reports whether the request has a single resource to leave at Google.
func (r *Request) Detachable() bool {
	open := r.Open()
	return len(open) == 1 && open[0].Seen()
}

// Detach ends the request and leaves its resource at Google.
func (r *Request) Detach(by Cause) error {
	if r.State == Released && r.Reason == ReasonDetached {
		return nil
	}
	if !r.Detachable() {
		return Errorf(WrongState, "%s is %s and has no single resource at Google to leave there; wait until it has one, or release it.", r.Name, r.State)
	}
	open := r.Open()
	exit := Exit{Released, ReasonDetached, "Detached by " + by.Actor + "; " + r.Target(open[0], "").FullName() + " stays at Google."}
	open[0].Outcome, open[0].Message, open[0].EndedAt = exit.Reason, exit.Message, by.At
	r.Exit = nil
	r.leave(by, exit)
	return nil
}

// Deny ends a queued request, or drops a queued change, that a policy has come
// to forbid since it was judged.
func (r *Request) Deny(by Cause, message string) {
	if r.State == Queued {
		r.leave(by, Exit{Rejected, ReasonPolicyDenied, message})
	} else {
		r.dropChange(by, message)
	}
}

// Order asks for a stop, a start or a reset, which the worker then makes.
func (r *Request) Order(by Cause, command Command) error {
	switch {
	case !r.Kind.Supports(command):
		return Errorf(WrongState, "Google cannot %s a %s.", command, r.Kind)
	case !r.State.Running():
		return Errorf(WrongState, "%s is %s; %s it once it is ACTIVE.", r.Name, r.State, command)
	}
	r.Command, r.Current().RetryAt = command, time.Time{}
	r.emit(by, EventCommand, fmt.Sprintf("%s asked to %s it.", by.Actor, command))
	return nil
}

// Retry ends every back-off of the request now.
func (r *Request) Retry(by Cause) {
	for _, a := range r.Open() {
		a.RetryAt = time.Time{}
	}
	for i := range r.Setbacks {
		r.Setbacks[i].Until = time.Time{}
	}
	r.emit(by, EventCommand, by.Actor+" asked to try again now.")
}

// leave gives up everything at Google, and goes to the exit once that is gone.
// The first final exit stays the reason.
func (r *Request) leave(by Cause, exit Exit) {
	if r.State.Final() || r.Outgoing() {
		return
	}
	for _, a := range r.wanted() {
		a.abandon(by.At, exit.Reason, exit.Message)
	}
	if !r.ReadyAt.IsZero() {
		r.Ran += by.At.Sub(r.ReadyAt)
		r.ReadyAt, r.WaitingSince = time.Time{}, by.At
	}
	r.Exit, r.Promised, r.Command, r.ReclaimAt, r.Warned = &exit, nil, "", time.Time{}, false
	if exit.State.Final() {
		r.Pending, r.After, r.Setbacks = nil, nil, nil
	}
	if len(r.Open()) > 0 {
		r.enter(by, Releasing, exit.Reason, exit.Message)
	}
	r.finishLeaving(by)
}

func (r *Request) finishLeaving(by Cause) {
	r.meter(by.At)
	if r.Exit == nil || len(r.Open()) > 0 {
		return
	}
	exit := *r.Exit
	r.Exit = nil
	if exit.State == Queued && exit.Reason != ReasonCloudStockout && exit.Reason != ReasonCloudQuota {
		exit.Reason = ReasonBehindOthers
	}
	r.enter(by, exit.State, exit.Reason, exit.Message)
	r.advanceChange(by)
}

// lose follows a preemption, a reclaim, an outside deletion or a breakdown. A
// request whose time is up has lost nothing, even if no worker has seen to it yet.
func (r *Request) lose(by Cause, reason Reason, message string) {
	if due(r.ExpiresAt(), by.At) {
		reason, message = ReasonExpired, expiredMessage
	}
	exit := Exit{Released, reason, message}
	left, bounded := r.Remaining(by.At)
	switch {
	case reason == ReasonExpired:
	case r.Ask.OnLoss == RequeueOnLoss && (!bounded || left > 0):
		exit.State = Queued
	case reason == ReasonCloudError:
		exit.State = Failed
	}
	r.leave(by, exit)
	if reason != ReasonExpired {
		r.emit(by, EventLost, message)
	}
}

// Tick makes the transitions that the passing of time has brought, apart from
// the wait timeout.
func (r *Request) Tick(by Cause) {
	if r.State.Final() || r.Outgoing() {
		return
	}
	for i := range r.Setbacks {
		if due(r.Setbacks[i].Until, by.At) {
			r.Setbacks[i].Until = time.Time{}
		}
	}
	switch {
	case due(r.ExpiresAt(), by.At):
		r.leave(by, Exit{Released, ReasonExpired, expiredMessage})
	case due(r.ReclaimAt, by.At):
		r.lose(by, ReasonReclaimed, reclaimedMessage)
	case due(r.warnAt(), by.At):
		r.Warned = true
		r.emit(by, EventExpiring, "It expires at "+r.ExpiresAt().UTC().Format(time.RFC3339)+"; extend it to keep it.")
	}
}

// TimeOut fails a request that has waited too long. The worker calls it after
// reading Google, so that a resource that has just become ready is kept.
func (r *Request) TimeOut(by Cause) {
	if due(r.waitDeadline(), by.At) {
		r.leave(by, Exit{Failed, ReasonWaitTimeout,
			"It did not become ready within " + FormatDuration(r.Ask.WaitTimeout) + ". Last: " + r.Message})
	}
}

// Overdue reports whether its end or its wait timeout has come.
func (r *Request) Overdue(now time.Time) bool {
	return due(Earliest(r.ExpiresAt(), r.waitDeadline()), now)
}

func (r *Request) waitDeadline() time.Time {
	if r.State != PendingApproval && r.State != Queued && r.State != Provisioning {
		return time.Time{}
	}
	if a := r.Current(); a != nil && a.Imported && a.IsOpen() {
		return time.Time{}
	}
	deadline := Later(r.WaitingSince, r.Ask.StartAt).Add(r.Ask.WaitTimeout)
	for _, a := range r.wanted() {
		if !a.AcceptedAt.IsZero() && a.Misses > 0 && a.Misses <= maxMisses {
			deadline = Later(deadline, a.RetryAt)
		}
	}
	return deadline
}

// maxMisses is how many failed reads in a row put off the wait timeout of a
// resource that may well be ready.
const maxMisses = 6

// warnAt is a tenth of the run before its end, and at most an hour. A run of
// a few seconds gets no warning.
func (r *Request) warnAt() time.Time {
	end := r.ExpiresAt()
	if r.Warned || !r.State.Running() || end.IsZero() {
		return time.Time{}
	}
	lead := min(end.Sub(r.ReadyAt)/10, time.Hour)
	if lead < time.Second {
		return time.Time{}
	}
	return end.Add(-lead)
}
