package capacity

import (
	"fmt"
	"hash/fnv"
	"time"
)

// Timing is the operator's settings that the steps depend on.
type Timing struct {
	// Settle is how long a call that Google never answered may still land.
	Settle time.Duration
	// RetryMax is the longest back-off.
	RetryMax time.Duration
	// Watch is the longest time before a change at Google is seen.
	Watch time.Duration
}

const (
	firstCallBackoff    = 500 * time.Millisecond
	firstSetbackBackoff = 5 * time.Second
	quickestPoll        = 25 * time.Millisecond
	// lookSpan is how long a resource that is not ready, with no operation
	// running, is polled before it is left to the watch.
	lookSpan = 2 * time.Minute
)

// backoff doubles with each failure. Its jitter comes from the key, so that a
// transition gives the same result when it is replayed.
func (t Timing) backoff(first time.Duration, failures int, key string) time.Duration {
	full := min(first<<min(max(failures-1, 0), 20), t.RetryMax)
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, failures, key)
	return full/2 + full/2*time.Duration(hash.Sum32()%1024)/1024
}

// Settled is when a read shows all that a call of that time can do. What lands at
// the last moment can still answer 404 for a while, hence the tenth more.
func (t Timing) Settled(call time.Time) time.Time { return call.Add(t.Settle + t.Settle/10) }

// poll is the pause before looking again at work that began at that time.
func (t Timing) poll(since, now time.Time) time.Duration {
	return min(max(now.Sub(since)/2, quickestPoll), t.Watch, 15*time.Second)
}

// Next decides which call to make for the attempt, if any. Unless the attempt
// was never sent, its resource must just have been read.
func (r *Request) Next(number int, now time.Time) (Verb, bool) {
	a := r.Attempt(number)
	phase := a.Cloud.Phase
	switch {
	case !a.IsOpen() || now.Before(a.RetryAt):
		return "", false
	case !a.Wanted():
		there := a.Seen() && phase != PhaseAbsent && phase != PhaseDeleting
		return Delete, there && !r.shields(a) && (!a.Pending() || a.Call.Verb != Delete)
	case a.AcceptedAt.IsZero():
		return Create, !due(r.waitDeadline(), now)
	case a.Pending() || a.ReadyAt.IsZero() || phase != PhaseReady && phase != PhaseStopped:
		return "", false
	case r.Command != "":
		return Verb(r.Command), true
	case r.Kind == NodeGroup && now.Before(a.SettlesAt):
		// Adding nodes is relative, so nothing may overtake an unanswered call.
		return "", false
	}
	return Update, len(a.Changing) > 0
}

// shields reports whether protection forbids deleting the attempt's resource.
// It covers what was delivered or imported, not the remains of a failed create.
func (r *Request) shields(a *Attempt) bool {
	return r.Ask.Protected && (a.Imported || !a.ReadyAt.IsZero())
}

// NextStepAt is when the worker should next look at the request, unless
// something wakes it first. It is zero when only a wake-up can matter.
func (r *Request) NextStepAt(now time.Time, t Timing) time.Time {
	next := r.NextTimer()
	if len(r.After) > 0 {
		next = Earliest(next, now.Add(min(t.poll(r.StateSince, now), 2*time.Second)))
	}
	for _, a := range r.Open() {
		next = Earliest(next, r.nextLook(a, now, t))
	}
	return next
}

// NextTimer is when Tick or TimeOut next has something to do; zero for never.
func (r *Request) NextTimer() time.Time {
	if r.State.Final() || r.Outgoing() {
		return time.Time{}
	}
	next := Earliest(r.ExpiresAt(), r.ReclaimAt, r.warnAt(), r.waitDeadline())
	for _, s := range r.Setbacks {
		next = Earliest(next, s.Until)
	}
	return next
}

func (r *Request) nextLook(a *Attempt, now time.Time, t Timing) time.Time {
	soon := now.Add(t.poll(a.BusySince, now))
	switch {
	case a.RetryAt.After(now):
		return a.RetryAt
	case a.Pending():
		return soon
	case !a.Wanted() && a.Cloud.Phase == PhaseAbsent && a.SettlesAt.After(now):
		return Earliest(a.SettlesAt, now.Add(t.Watch))
	case !a.Wanted() && r.shields(a) && a.Cloud.Phase != PhaseAbsent:
		return time.Time{}
	case !a.Wanted() || !a.Seen() || len(a.Changing) > 0 || r.Command != "":
		return soon
	case a.Cloud.Phase != PhaseReady && a.Cloud.Phase != PhaseStopped && now.Sub(a.BusySince) < lookSpan:
		return soon
	}
	return r.createDeadline(a)
}

func (r *Request) createDeadline(a *Attempt) time.Time {
	timeout := r.Ask.Options[a.Option].CreateTimeout
	if timeout == 0 || a.Imported || !a.ReadyAt.IsZero() || a.Cloud.Phase != PhaseCreating {
		return time.Time{}
	}
	return a.PhaseSince.Add(timeout)
}

// NextRetryAt is the end of the back-off that the request is in, if it is in one.
func (r *Request) NextRetryAt(now time.Time) time.Time {
	var next time.Time
	if _, cooling := r.Candidates(); cooling && r.State == Queued {
		for _, s := range r.Setbacks {
			next = Earliest(next, s.Until)
		}
	}
	for _, a := range r.Open() {
		if a.RetryAt.After(now) {
			next = Earliest(next, a.RetryAt)
		}
	}
	return next
}

// Lapsed notes that a worker lost its lease, which ran until then. It may have
// had any call under way, so each is taken as unanswered.
func (r *Request) Lapsed(by Cause, until time.Time, t Timing) {
	for _, a := range r.Open() {
		a.Sent, a.SettlesAt = true, Later(a.SettlesAt, t.Settled(until))
	}
	if r.Command == Reset {
		r.dropCommand(by, "a worker was lost; see whether it was reset before you ask again.")
	}
}

// HeldBack notes that a call is due and that the operator has stopped all
// changes at Google.
func (r *Request) HeldBack(by Cause, number int) {
	r.report(by, r.Attempt(number), "An admin has paused all changes at Google.")
}
