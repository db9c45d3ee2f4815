package capacity

import (
	"fmt"
	"slices"
	"time"
)

// maxCloudErrors is how often a candidate may fail with Google's own error
// before it is given up. Some stockouts arrive as internal errors.
const maxCloudErrors = 3

// Called records the answer to a call: the operation that it began, or its failure.
func (r *Request) Called(by Cause, number int, verb Verb, op Operation, failure *Failure, t Timing) {
	a := r.Attempt(number)
	if !a.IsOpen() {
		return
	}
	if failure != nil {
		r.callFailed(by, a, verb, failure, t)
		return
	}
	if verb == Create {
		a.Sent, a.AcceptedAt = true, by.At
		a.recover()
		r.report(by, a, "")
	}
	if Verb(r.Command) == verb {
		r.Command = ""
	}
	a.Call, a.BusySince = &Call{Verb: verb}, by.At
	r.Polled(by, number, op, t)
}

// Expired records that Google no longer shows the attempt's operation. It counts
// as done, with an outcome that only the resource can tell.
func (r *Request) Expired(by Cause, number int, t Timing) {
	if a := r.Attempt(number); a.IsOpen() && a.Pending() {
		a.Call.Expired = true
		r.Polled(by, number, Operation{Name: a.Call.Name, Done: true}, t)
	}
}

// Polled records the state of the attempt's operation.
func (r *Request) Polled(by Cause, number int, op Operation, t Timing) {
	a := r.Attempt(number)
	if !a.IsOpen() || !a.Pending() {
		return
	}
	verb := a.Call.Verb
	a.Call.Operation = op
	for _, warning := range op.Warnings {
		r.warn("Google warns: " + warning)
	}
	switch {
	case !op.Done:
	case verb == Create:
		if a.Wanted() {
			a.CreateFailure = op.Failure
		}
	case op.Failure != nil:
		a.Answered++
		r.changeFailed(by, a, verb, op.Failure, t)
	default:
		a.Answered++
		// Should the resource not show the effect, the repeat is not immediate.
		a.Failures++
		if a.Failures > 1 {
			a.RetryAt = by.At.Add(t.backoff(quickestPoll, a.Failures, r.Name))
		}
	}
}

func (r *Request) callFailed(by Cause, a *Attempt, verb Verb, failure *Failure, t Timing) {
	switch {
	case failure.Class == Unanswered:
		a.Sent, a.SettlesAt = true, Later(a.SettlesAt, t.Settled(by.At))
		r.backOff(by, a, failure, t)
		if verb == Verb(Reset) {
			r.dropCommand(by, "Google did not answer; see whether it was reset before you ask again.")
		}
	case failure.Class == Throttled || verb == Create && failure.Class == NotNow:
		r.backOff(by, a, failure, t)
	case verb != Create:
		a.Answered++
		r.changeFailed(by, a, verb, failure, t)
	case !a.Wanted():
	case a.Sent || failure.Class == Exists:
		// An earlier call may have landed and be the very cause.
		a.Sent, a.CreateFailure = true, failure
	default:
		r.fail(by, a, failure, t)
	}
}

// changeFailed handles a definite failure of anything but a create.
func (r *Request) changeFailed(by Cause, a *Attempt, verb Verb, failure *Failure, t Timing) {
	switch {
	case failure.Class == Missing && verb == Delete && a.Failures == 0:
		a.Failures++
	case verb != Delete && !a.Wanted():
	case verb == Update && (failure.Class == Refused || failure.Class == Internal && a.Failures >= maxCloudErrors):
		r.revertChange(by, a, failure)
	case verb == Update || verb == Delete || failure.Class == NotNow && r.Command != "":
		r.backOff(by, a, failure, t)
	default:
		if Verb(r.Command) == verb {
			r.Command = ""
		}
		message := fmt.Sprintf("Google could not %s it: %s", verb, failure.Message)
		r.warn(message)
		r.emit(by, EventCommand, message)
	}
}

func (r *Request) dropCommand(by Cause, why string) {
	r.emit(by, EventCommand, fmt.Sprintf("The %s was not repeated: %s", r.Command, why))
	r.Command = ""
}

// Missed records that the attempt's resource could not be read.
func (r *Request) Missed(by Cause, number int, failure *Failure, t Timing) {
	if a := r.Attempt(number); a.IsOpen() {
		a.Misses++
		r.backOff(by, a, failure, t)
	}
}

// Unread records that the attempt's operation, or what its spec refers to, could not be read.
func (r *Request) Unread(by Cause, number int, failure *Failure, t Timing) {
	if a := r.Attempt(number); a.IsOpen() {
		r.backOff(by, a, failure, t)
	}
}

func (r *Request) backOff(by Cause, a *Attempt, failure *Failure, t Timing) {
	a.Failures++
	wait := max(t.backoff(firstCallBackoff, a.Failures, r.Name), min(failure.RetryAfter, t.RetryMax))
	a.RetryAt = Later(a.RetryAt, by.At.Add(wait))
	r.report(by, a, "Berth will try again: "+failure.Message)
}

// report shows what holds the attempt up, or that nothing does.
func (r *Request) report(by Cause, a *Attempt, trouble string) {
	a.Trouble = trouble
	switch {
	case r.State == Releasing && trouble == "":
		r.Message = r.Exit.Message
	case r.State == Releasing:
		r.Message = r.Exit.Message + " " + trouble
	case a != r.Current():
	case r.State.Running():
		r.describeRunning(by, a)
	case trouble != "":
		r.enter(by, Provisioning, ReasonRetrying, trouble)
	case a.Cloud.Phase == PhaseWaiting:
		r.enter(by, Provisioning, ReasonWaitingAtGoogle, "Google has queued it in "+a.Location+" and has no capacity for it yet.")
	default:
		r.enter(by, Provisioning, ReasonCreating, "Google is making it in "+a.Location+".")
	}
}

// fail gives up an attempt that never became ready, and decides whether the
// request tries again, tries elsewhere or ends.
func (r *Request) fail(by Cause, a *Attempt, failure *Failure, t Timing) {
	setback := r.setback(a.Candidate)
	setback.Count++
	setback.At, setback.Until = by.At, by.At.Add(t.backoff(firstSetbackBackoff, setback.Count, r.Name))
	reason := ReasonCloudError
	switch failure.Class {
	case Stockout:
		reason = ReasonCloudStockout
	case CloudQuota:
		reason = ReasonCloudQuota
	case Throttled:
	case Exists:
		reason, setback.Final = ReasonNameTaken, true
	case Refused, Missing:
		reason, setback.Final = ReasonCloudRefused, true
	default:
		setback.Errors++
		setback.Final = setback.Errors >= maxCloudErrors
	}
	if setback.Final {
		setback.Until = time.Time{}
	}
	r.Setbacks = append(slices.DeleteFunc(r.Setbacks, func(s Setback) bool { return s.Candidate == a.Candidate }), setback)

	message := "In " + a.Location + ": " + failure.Message
	a.abandon(by.At, reason, message)
	r.emit(by, EventAttemptFailed, message)
	if !a.Sent {
		a.EndedAt = by.At
	}
	if len(r.wanted()) > 0 {
		return
	}
	exit := Exit{Queued, reason, message}
	if left, _ := r.Candidates(); len(left) == 0 || reason == ReasonNameTaken || a.Imported {
		exit.State = Failed
	}
	r.leave(by, exit)
}

// Unfit gives up an attempt whose spec can no longer be sent as it was admitted.
func (r *Request) Unfit(by Cause, number int, why string, t Timing) {
	if a := r.Attempt(number); a.Wanted() {
		r.fail(by, a, &Failure{Class: Refused, Message: why}, t)
	}
}

// Discard closes an attempt that was given up before anything was sent.
func (r *Request) Discard(by Cause, number int) {
	if a := r.Attempt(number); a.IsOpen() && !a.Wanted() && !a.Sent {
		a.EndedAt = by.At
		r.finishLeaving(by)
	}
}
