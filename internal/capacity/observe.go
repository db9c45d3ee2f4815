package capacity

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// errorGrace is how long a dead resource's create operation may take to say
// why it died.
const errorGrace = 10 * time.Second

// Observed records a read of the attempt's name at Google. by.At must be the
// time at which the read began: an absence counts only from then.
func (r *Request) Observed(by Cause, number int, seen Observation, t Timing) {
	a := r.Attempt(number)
	if !a.IsOpen() {
		return
	}
	was := a.Cloud.Phase
	a.Misses = 0
	ours := r.Owns(a, seen)
	if ours {
		a.see(seen)
		if a.AcceptedAt.IsZero() {
			a.AcceptedAt = by.At
			a.recover()
		}
	} else {
		a.Cloud.Phase, a.Cloud.Digest, a.Cloud.Nodes = PhaseAbsent, "", nil
	}
	if a.Cloud.Phase != was {
		a.PhaseSince = by.At
		if ours && was != PhaseAbsent && was != "" {
			// What Google refused in the old state it may take in the new.
			a.RetryAt = time.Time{}
		}
	}
	switch {
	case !a.Wanted():
	case ours:
		r.observeWanted(by, a, t)
	default:
		r.observeAbsent(by, a, seen, t)
	}
	if !a.Wanted() {
		r.observeUnwanted(by, a, t)
	}
	r.finishLeaving(by)
}

func (r *Request) observeWanted(by Cause, a *Attempt, t Timing) {
	phase, failure := a.Cloud.Phase, a.CreateFailure
	a.CreateFailure = nil
	switch {
	case phase == PhaseReady || phase == PhaseStopped:
		r.deliver(by, a)
	case !a.ReadyAt.IsZero() && phase == PhaseDeleting:
		r.vanished(by, a, t)
	case !a.ReadyAt.IsZero() && phase == PhaseDead:
		r.lose(by, a.Cloud.Loss, died(a.Cloud))
	case !a.ReadyAt.IsZero():
		r.describeRunning(by, a)
	case failure != nil && failure.Class != Exists && (a.SettlesAt.IsZero() || phase == PhaseDead || phase == PhaseDeleting):
		r.fail(by, a, failure, t)
	case (phase == PhaseDead || phase == PhaseDeleting) && a.Pending() && by.At.Before(a.PhaseSince.Add(errorGrace)):
	case phase == PhaseDeleting:
		r.vanished(by, a, t)
	case phase == PhaseDead:
		r.stillborn(by, a, t)
	case due(r.createDeadline(a), by.At):
		r.leave(by, Exit{Failed, ReasonWaitTimeout, "Google did not finish making it within the spec's timeouts.create."})
	default:
		a.recover()
		r.report(by, a, "")
	}
}

func died(seen Observation) string {
	message := map[Reason]string{
		ReasonPreempted:      "Google preempted it",
		ReasonDeletedOutside: "It was taken down outside Berth",
		ReasonExpired:        "Its own time to live is up",
		ReasonCloudError:     "It broke down at Google",
	}[seen.Loss] + " (" + seen.State + ")"
	if seen.Failure != nil {
		return message + ": " + seen.Failure.Message
	}
	return message + "."
}

// stillborn handles a resource that died before it was ever ready.
func (r *Request) stillborn(by Cause, a *Attempt, t Timing) {
	switch seen := a.Cloud; {
	case seen.Failure != nil:
		r.fail(by, a, seen.Failure, t)
	case seen.Loss == ReasonCloudError:
		r.fail(by, a, &Failure{Class: Internal, Message: died(seen)}, t)
	case seen.Loss == ReasonPreempted:
		r.fail(by, a, &Failure{Class: Stockout, Message: died(seen)}, t)
	default:
		r.loseAttempt(by, a, seen.Loss, died(seen))
	}
}

// loseAttempt loses the request, unless other attempts are still racing.
func (r *Request) loseAttempt(by Cause, a *Attempt, reason Reason, message string) {
	if len(r.wanted()) > 1 {
		a.abandon(by.At, reason, message)
		r.emit(by, EventAttemptFailed, message)
		return
	}
	r.lose(by, reason, message)
}

// vanished handles a wanted resource that is gone or going.
func (r *Request) vanished(by Cause, a *Attempt, t Timing) {
	switch {
	case due(a.Cloud.SelfDeleteAt, by.At):
		r.loseAttempt(by, a, ReasonExpired, "Its own time to live removed it.")
	case a.ReadyAt.IsZero() && (a.Call == nil || a.Call.Expired || !a.SettlesAt.IsZero()) && !a.Imported:
		// The operation that would say why Google took the resource away again
		// has expired, or is that of a create that went unanswered.
		r.fail(by, a, &Failure{Class: Internal, Message: "Google removed it before it was ready."}, t)
	default:
		r.loseAttempt(by, a, ReasonDeletedOutside, "It was deleted outside Berth.")
	}
}

// observeAbsent handles a wanted attempt whose name holds nothing, or holds
// someone else's resource.
func (r *Request) observeAbsent(by Cause, a *Attempt, other Observation, t Timing) {
	failure, taken := a.CreateFailure, other.Phase != PhaseAbsent
	a.CreateFailure = nil
	switch {
	case !a.ReadyAt.IsZero():
		r.vanished(by, a, t)
	case failure != nil && failure.Class != Exists:
		r.fail(by, a, failure, t)
	case a.Pending():
	case a.Seen():
		r.vanished(by, a, t)
	case taken && other.Marker.Request != r.ID && (other.Phase != PhaseDeleting || other.Marker.Request == ""):
		r.fail(by, a, &Failure{Class: Exists, Message: fmt.Sprintf(
			"%s exists and is not this request's; choose another name, or have an admin import it.", r.Target(a, "").FullName())}, t)
	case failure != nil && !a.AcceptedAt.IsZero():
		// The operation found the name in use. Google would replay that
		// answer to this requestId, so the next try is a new attempt.
		r.fail(by, a, &Failure{Class: Internal, Message: failure.Message}, t)
	case taken:
		r.backOff(by, a, &Failure{Message: "an earlier resource of this name is still being removed."}, t)
	case failure != nil:
		r.backOff(by, a, failure, t)
	case !a.AcceptedAt.IsZero() && due(a.AcceptedAt.Add(t.Settle), by.At):
		r.vanished(by, a, t)
	}
}

// observeUnwanted closes the attempt once nothing is there and nothing can
// still arrive.
func (r *Request) observeUnwanted(by Cause, a *Attempt, t Timing) {
	// A resource can answer 404 for a moment just after its create.
	unseen := !a.Seen() && a.Call != nil && a.Call.Failure == nil
	switch {
	case !a.IsOpen():
	case a.Cloud.Phase != PhaseAbsent && r.shields(a):
		r.report(by, a, "It is protected, so it stays at Google until protection is lifted.")
	case a.Cloud.Phase != PhaseAbsent:
	case a.Pending() && a.Call.Verb == Create && !a.Seen():
		r.report(by, a, "Google is still working on the create, which must end before it can be undone.")
	case by.At.Before(a.SettlesAt) || unseen && by.At.Before(a.AcceptedAt.Add(t.Settle)):
		r.report(by, a, "Nothing is at Google now, but a call may still take effect; Berth waits for it to settle.")
	default:
		a.EndedAt, a.Drift, a.Cloud.Resource = by.At, nil, nil
		a.recover()
		if a.Call != nil {
			a.Call.Done = true
		}
	}
}

// deliver handles a wanted resource that Google shows ready or stopped.
func (r *Request) deliver(by Cause, a *Attempt) {
	if a.ReadyAt.IsZero() {
		a.ReadyAt, r.ReadyAt, r.Setbacks = by.At, by.At, nil
		for _, loser := range r.wanted() {
			if loser != a {
				loser.abandon(by.At, ReasonLostRace, "It was ready in "+a.Location+" first.")
			}
		}
	}
	reached := map[Command]Phase{Stop: PhaseStopped, Start: PhaseReady}[r.Command] == a.Cloud.Phase
	if reached && !a.Pending() {
		r.Command = ""
	}
	if r.Command == "" && len(a.Changing) == 0 {
		a.recover()
	}
	r.describeRunning(by, a)
}

func (r *Request) describeRunning(by Cause, a *Attempt) {
	state, message := r.State, "Google shows it as "+a.Cloud.State+"."
	switch a.Cloud.Phase {
	case PhaseReady:
		state, message = Active, "Ready in "+a.Location+"."
	case PhaseStopped:
		state, message = Stopped, "Stopped; its quota stays held."
	}
	switch {
	case !r.ReclaimAt.IsZero():
		message = r.Message
	case a.Trouble != "":
		message += " " + a.Trouble
	}
	r.enter(by, state, "", message)
}

// NeedsAudit reports whether the attempt's resource has changed since it was
// last compared with its spec.
func (a *Attempt) NeedsAudit() bool {
	steady := a.Cloud.Phase == PhaseReady || a.Cloud.Phase == PhaseStopped
	return a.Wanted() && steady && len(a.Changing) == 0 && a.Audited != a.Cloud.Digest
}

// Audited records how the resource with that digest differs from its spec.
// Growth made outside is charged, and a confirmed shrink frees its quota.
func (r *Request) Audited(by Cause, number int, digest string, drift []Drift, actual Footprint) {
	a := r.Attempt(number)
	if !a.NeedsAudit() || a.Cloud.Digest != digest {
		return
	}
	held := a.Footprint
	for _, prefix := range []string{TPUChips, GPUs, VCPUs} {
		// Google may pick another machine family than was charged, which is no growth.
		if actual.Total(prefix) > a.Footprint.Total(prefix) {
			held = held.Max(slices.DeleteFunc(slices.Clone(actual), func(l Line) bool { return !strings.HasPrefix(l.Resource, prefix) }))
		}
	}
	if !a.Held.Covers(held) {
		r.emit(by, EventDrifted, "It was grown outside Berth and is now charged "+held.String()+".")
	} else if len(drift) > 0 && !slices.Equal(drift, a.Drift) {
		r.emit(by, EventDrifted, "Google shows another "+drift[0].Field+" than was asked for.")
	}
	a.Audited, a.Drift, a.Held = digest, drift, held
	r.meter(by.At)
}
