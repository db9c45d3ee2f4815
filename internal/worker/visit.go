package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/store"
)

const (
	// callTimeout is when a call to Google counts as unanswered. The end of the
	// lease cuts it off sooner.
	callTimeout = 15 * time.Second
	// maxCalls bounds the changes made for one attempt in one step.
	maxCalls = 4
)

// visit takes one attempt as far as it goes without waiting: read, decide, call,
// and read again.
func (s *step) visit(ctx context.Context, number int) error {
	l := s.lease
	for calls := 0; !s.stopped(); calls++ {
		var seen capacity.Observation
		if l.Attempt(number).Sent {
			var ok bool
			if seen, ok = s.look(ctx, number); !ok {
				return nil
			}
		} else {
			s.apply(func(r *capacity.Request, by capacity.Cause) { r.Discard(by, number) })
		}
		verb, due := l.Next(number, s.store.Now())
		if !due || calls == maxCalls {
			return nil
		}
		// The intent is stored before the act. The commit may bring in a
		// caller's change, such as an extension, that calls the act off.
		if err := s.store.Commit(ctx, l); err != nil {
			return err
		}
		if still, due := l.Next(number, s.store.Now()); !due || still != verb {
			return nil
		}
		if l.Rules.Settings.Paused {
			s.apply(func(r *capacity.Request, by capacity.Cause) { r.HeldBack(by, number) })
			return nil
		}
		if err := s.call(ctx, number, verb, seen); err != nil {
			return err
		}
		if a := l.Attempt(number); !a.IsOpen() || !a.Sent || a.Call == nil && a.RetryAt.After(s.store.Now()) {
			return nil
		}
	}
	return nil
}

func (s *step) target(a *capacity.Attempt) capacity.Target {
	l := s.lease
	return l.Target(a, l.Rules.Identity(l.Tenant, l.Project))
}

// look reads the attempt's resource and its operation, and reports whether it could.
func (s *step) look(ctx context.Context, number int) (capacity.Observation, bool) {
	seen, ok := s.read(ctx, number)
	a := s.lease.Attempt(number)
	if !ok || !a.IsOpen() || !a.Pending() {
		return seen, ok
	}
	op, failure := bounded(ctx, func(ctx context.Context) (capacity.Operation, error) {
		return s.cloud.Poll(ctx, s.target(a), a.Call.Name)
	})
	switch {
	case failure == nil:
		s.apply(func(r *capacity.Request, by capacity.Cause) { r.Polled(by, number, op, s.timing) })
	case !passing(failure):
		s.apply(func(r *capacity.Request, by capacity.Cause) { r.Expired(by, number, s.timing) })
	case a.Call.Verb == capacity.Create && !a.ReadyAt.IsZero() && failure.Class == capacity.Unanswered:
		// The resource has shown how the create went, and must not wait on its operation.
		s.apply(func(r *capacity.Request, by capacity.Cause) { r.Expired(by, number, s.timing) })
	case a.Call.Verb != capacity.Delete && !a.Wanted() && seen.Phase != capacity.PhaseAbsent:
		// It is to be deleted, however the operation ends.
	default:
		s.unread(number, failure)
		return seen, false
	}
	if !a.Pending() && (a.Call.Verb != capacity.Create || a.ReadyAt.IsZero()) {
		return s.read(ctx, number)
	}
	return seen, true
}

func (s *step) read(ctx context.Context, number int) (capacity.Observation, bool) {
	began, a := s.by(capacity.WorkerActor), s.lease.Attempt(number)
	seen, failure := bounded(ctx, func(ctx context.Context) (capacity.Observation, error) {
		return s.cloud.GetKnown(ctx, s.target(a), a.Spec)
	})
	if failure != nil {
		s.apply(func(r *capacity.Request, by capacity.Cause) { r.Missed(by, number, failure, s.timing) })
		return seen, false
	}
	s.lease.Apply(func(r *capacity.Request) { r.Observed(began, number, seen, s.timing) })
	if a.NeedsAudit() {
		s.audit(ctx, a, seen)
	}
	return seen, true
}

func (s *step) unread(number int, failure *capacity.Failure) {
	s.apply(func(r *capacity.Request, by capacity.Cause) { r.Unread(by, number, failure, s.timing) })
}

// audit compares the resource with its spec and measures it. One that cannot
// be measured is charged what its spec says.
func (s *step) audit(ctx context.Context, a *capacity.Attempt, seen capacity.Observation) {
	actual, err := s.measureResource(ctx, s.target(a).Place, seen)
	if failure, ok := errors.AsType[*capacity.Failure](err); ok && passing(failure) {
		s.unread(a.Number, failure)
		return
	}
	number, drift := a.Number, spec.Drift(s.lease.Kind, a.Spec, seen.Resource)
	s.apply(func(r *capacity.Request, by capacity.Cause) { r.Audited(by, number, seen.Digest, drift, actual) })
}

func passing(f *capacity.Failure) bool {
	return f.Class != capacity.Refused && f.Class != capacity.Missing
}

func (w *Worker) measureResource(ctx context.Context, place capacity.Place, seen capacity.Observation) (capacity.Footprint, error) {
	body, err := spec.FromResource(place.Kind, seen.Resource)
	if err != nil {
		return nil, err
	}
	return w.measure(ctx, place, body)
}

func (w *Worker) measure(ctx context.Context, place capacity.Place, body json.RawMessage) (capacity.Footprint, error) {
	return spec.Measure(place.Kind, body, place.Project, place.Location, func(ref capacity.Reference) (json.RawMessage, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return w.cloud.Lookup(ctx, place.Identity, ref)
	})
}

// call makes one change at Google and records the answer.
func (s *step) call(ctx context.Context, number int, verb capacity.Verb, seen capacity.Observation) error {
	l := s.lease
	a := l.Attempt(number)
	target, id, wanted := s.target(a), l.CallID(a, verb), a.Spec
	var body json.RawMessage
	if verb == capacity.Create || verb == capacity.Update {
		var err error
		if body, err = spec.Render(wanted, target, l.Marker(a)); err != nil {
			refusal := &capacity.Failure{Class: capacity.Refused, Message: err.Error()}
			s.apply(func(r *capacity.Request, by capacity.Cause) {
				r.Called(by, number, verb, capacity.Operation{}, refusal, s.timing)
			})
			return nil // It is the attempt's failure, not the step's.
		}
	}
	if verb == capacity.Create && !s.stillFits(ctx, a) {
		return nil
	}
	if !s.leases.valid(l, s.store.Now()) {
		return store.ErrLeaseLost
	}
	called := true
	op, failure := bounded(ctx, func(ctx context.Context) (op capacity.Operation, err error) {
		switch verb {
		case capacity.Create:
			return s.cloud.Create(ctx, target, body, id)
		case capacity.Delete:
			return s.cloud.Delete(ctx, target, seen, id)
		case capacity.Update:
			op, called, err = s.cloud.Update(ctx, target, seen, body, a.Changing, id)
			return op, err
		}
		return s.cloud.Command(ctx, target, seen, capacity.Command(verb), id)
	})
	if failure == nil && !called {
		s.apply(func(r *capacity.Request, by capacity.Cause) { r.Converged(by, number, wanted) })
	} else {
		s.apply(func(r *capacity.Request, by capacity.Cause) { r.Called(by, number, verb, op, failure, s.timing) })
	}
	return nil
}

// stillFits reads again any size that stands in another resource, which may
// have been replaced since the request was admitted.
func (s *step) stillFits(ctx context.Context, a *capacity.Attempt) bool {
	if len(s.lease.Ask.Options[a.Option].References) == 0 {
		return true
	}
	footprint, err := s.measure(ctx, s.target(a).Place, a.Spec)
	if failure, ok := errors.AsType[*capacity.Failure](err); ok && passing(failure) {
		s.unread(a.Number, failure)
		return false
	}
	if err == nil && !a.Held.Covers(footprint) {
		err = fmt.Errorf("what the spec refers to now makes it %s, more than the %s that was admitted; submit it again", footprint, a.Held)
	}
	if number := a.Number; err != nil {
		s.apply(func(r *capacity.Request, by capacity.Cause) { r.Unfit(by, number, err.Error(), s.timing) })
	}
	return err == nil
}

// bounded makes one call to Google. Any error that is not classed is taken for
// the worst case, an unknown outcome.
func bounded[T any](ctx context.Context, call func(context.Context) (T, error)) (T, *capacity.Failure) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	value, err := call(ctx)
	if failure, ok := errors.AsType[*capacity.Failure](err); ok || err == nil {
		return value, failure
	}
	return value, &capacity.Failure{Class: capacity.Unanswered, Message: err.Error()}
}
