package faults

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/worker"
)

func TestTheMarkerIsCheckedAgainBeforeADelete(t *testing.T) {
	forEachKind(t, sim.Options{}, func(w *world, a ask) {
		r := w.running(a)
		w.advance(time.Second)
		w.removeOutside(r.key())
		w.plant(r.key(), foreignSpec(r.key()))
		succeed(w.t, w.release(r))
		w.await(r, capacity.Released, capacity.ReasonRequested)
		w.find(r.key())
	})
}

func TestAnUnknownMarkerIsLeftAlone(t *testing.T) {
	w := newWorld(t, sim.Options{})
	r := w.running(node)
	for name, request := range map[string]string{"other-installation": "req_unknown", "copied-labels": r.id} {
		labels := `"berth-request":"` + request + `","berth-tenant":"vision","berth-attempt":"1","size"`
		w.plant(ask{Kind: capacity.TPUNode, Name: name}.key(), strings.Replace(specOf(capacity.TPUNode, 1), `"size"`, labels, 1))
	}
	w.run(3 * timing.Watch)
	w.expect(w.callCount(sim.List) >= 2 && len(w.foreign) == 4, "the zone was never watched with them in it")
	w.wantApplied(sim.Delete, 0)
}

// delayCreates leaves each create unanswered, to land after the delay. Its replica may die in the call.
func (w *world) delayCreates(delay time.Duration, dies bool) {
	w.onCall = func(c sim.Call) *sim.Fault {
		if c.Verb != sim.Create {
			return nil
		}
		w.killed = dies
		return &sim.Fault{Effect: sim.ApplyLate, Delay: delay}
	}
}

func TestAnUnansweredCreateKeepsItsRequestOpenUntilItSettles(t *testing.T) {
	for name, dies := range map[string]bool{"the answer is lost": false, "the replica dies": true} {
		t.Run(name, func(t *testing.T) {
			forEachKind(t, sim.Options{}, func(w *world, a ask) {
				r := w.submit(a)
				w.delayCreates(timing.Settle-time.Second, dies)
				w.round()
				succeed(w.t, w.release(r))
				w.run(timing.Settle - 2*time.Second)
				w.want(r, capacity.Releasing, capacity.ReasonRequested)
				w.await(r, capacity.Released, capacity.ReasonRequested)
				w.wantApplied(sim.Delete, 1)
			})
		})
	}
}

func TestACreateThatLandsAtTheLastMomentIsFoundThoughItAnswers404AtFirst(t *testing.T) {
	for name, dies := range map[string]bool{"the answer is lost": false, "the replica dies": true} {
		t.Run(name, func(t *testing.T) {
			forEachKind(t, sim.Options{Unverified: sim.Unverified{NotFoundAfterCreate: true}}, func(w *world, a ask) {
				r, delay := w.submit(a), timing.Settle-time.Second
				if dies {
					// The call may have been sent at the very end of the lease.
					delay += worker.LeaseTerm
				}
				w.delayCreates(delay, dies)
				w.round()
				succeed(w.t, w.release(r))
				w.await(r, capacity.Released, capacity.ReasonRequested)
				w.wantApplied(sim.Delete, 1)
			})
		})
	}
}

func TestAnUnansweredDeleteNeverHitsTheSuccessor(t *testing.T) {
	forEachKind(t, sim.Options{Unverified: sim.Unverified{RequestIDsForgotten: true}}, func(w *world, a ask) {
		old := w.running(a)
		w.strike(sim.Fault{Verb: sim.Delete, Effect: sim.ApplyLate, Delay: timing.Settle - time.Second})
		succeed(w.t, w.release(old))
		successor := w.running(a)
		w.run(timing.Settle + timing.Watch)
		w.want(successor, capacity.Active, "")
	})
}

func TestAnArrivalAfterTheSettlingIsDeletedByTheWatch(t *testing.T) {
	forEachKind(t, sim.Options{}, func(w *world, a ask) {
		w.strike(sim.Fault{Verb: sim.Create, Effect: sim.ApplyLate})
		r := w.submit(a)
		w.round()
		succeed(w.t, w.release(r))
		w.await(r, capacity.Released, capacity.ReasonRequested)
		w.advance(24 * time.Hour)
		w.google.Release()
		w.wantOnly(r.key())
		w.run(timing.Watch)
		w.expect(len(w.owned()) == 0, "the late arrival is still there")
	})
}

func TestNodesAreNotAddedTwiceWhileAnAdditionMayLand(t *testing.T) {
	for name, hurry := range map[string]func(*world, *request) int{
		"retry":          func(w *world, r *request) int { must(w.retry(r))(w.t); return 2 },
		"another change": func(w *world, r *request) int { succeed(w.t, w.resize(r, 3)); return 3 },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sim.Options{Unverified: sim.Unverified{RequestIDsForgotten: true}})
			r := w.running(ask{Kind: capacity.NodeGroup})
			w.strike(sim.Fault{Verb: sim.Update, Effect: sim.ApplyLate, Delay: timing.Settle / 2})
			succeed(t, w.resize(r, 2))
			w.round()
			size := hurry(w, r)
			w.run(2 * timing.Settle)
			w.expect(w.hasExactly(r, size), "the group is not of size %d: %s", size, w.find(r.key()).JSON)
		})
	}
}

func TestAChangeThatLandsLateDoesNotUndoANewerOne(t *testing.T) {
	forEachKind(t, sim.Options{Unverified: sim.Unverified{RequestIDsForgotten: true}}, func(w *world, a ask) {
		if !changeable(a.Kind) {
			return
		}
		r := w.running(a)
		w.strike(sim.Fault{Verb: sim.Update, Effect: sim.ApplyLate, Delay: timing.Settle / 2})
		succeed(w.t, w.resize(r, 3))
		w.round()
		succeed(w.t, w.resize(r, 2))
		w.run(2 * timing.Settle)
		w.expect(w.hasExactly(r, 2), "it is not of size 2: %s", w.find(r.key()).JSON)
	})
}

// A queued resource can answer 404 just after its create. A replica that wakes
// with that answer in hand must not conclude that a running TPU was deleted.
func TestAStalledReplicasOldReadIsNotBelieved(t *testing.T) {
	w := newWorld(t, sim.Options{Unverified: sim.Unverified{NotFoundAfterCreate: true}})
	r := w.submit(queued)
	w.onCall = func(c sim.Call) *sim.Fault {
		if c.Verb == sim.Poll {
			w.onCall = nil
			w.advance(worker.LeaseTerm + time.Second)
			w.work()
			w.want(r, capacity.Active, "")
		}
		return nil
	}
	w.run(timing.Watch)
	w.expect(w.onCall == nil, "the replica never stalled")
	w.want(r, capacity.Active, "")
}

func TestAReplicaThatLostItsLeaseStoresNothing(t *testing.T) {
	t.Parallel()
	g := newRig(t)
	for stallAt, stalled := 0, true; stalled; stallAt++ {
		w, calls := g.newWorld(t, sim.Options{}, noPause), 0
		r := w.submit(ask{Kind: capacity.TPUNode, Duration: "1s"})
		version := func() (version int) {
			succeed(t, w.db.QueryRow(w.ctx, "SELECT version FROM statuses").Scan(&version))
			return version
		}
		var takenAt int
		w.onCall = func(sim.Call) *sim.Fault {
			if calls++; calls-1 == stallAt {
				w.advance(worker.LeaseTerm + time.Second)
				w.expect(len(w.claim(w.workers[1])) == 1, "nobody could take over")
				takenAt = version()
			}
			return nil
		}
		w.admit()
		for stalled = false; !stalled && !w.stored(r.id).State.Final(); w.advance(time.Second) {
			for _, l := range w.claim(w.workers[0]) {
				err := w.workers[0].Step(w.ctx, l)
				if stalled = takenAt > 0; stalled {
					w.expect(errors.Is(err, store.ErrLeaseLost) && version() == takenAt, "stalled in call %d, its step ended with %v", stallAt, err)
				}
			}
		}
		w.expect(stalled || stallAt >= 4, "a lifecycle had only %d calls", stallAt)
	}
}
