package faults

import (
	"fmt"
	"testing"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/worker"
)

// errand is something that a user asks for, and the size that it leaves; 0 is nothing.
type errand struct {
	name     string
	from, to int
	do       func(*world, *request) error
}

func errandsOf(kind capacity.Kind) []errand {
	resize := func(to int) func(*world, *request) error {
		return func(w *world, r *request) error { return w.resize(r, to) }
	}
	errands := []errand{
		{"create", 0, 1, func(w *world, r *request) error {
			made, err := w.trySubmit(r.ask)
			*r = *made
			return err
		}},
		{"release", 1, 0, (*world).release},
	}
	if changeable(kind) {
		return append(errands, errand{"grow", 1, 2, resize(2)}, errand{"shrink", 2, 1, resize(1)})
	}
	// Google can change nothing in these kinds, which leaves what is Berth's own.
	return append(errands, errand{"change", 1, 1, func(w *world, r *request) error {
		r.Priority = 7
		return w.resize(r, 1)
	}})
}

// point is a call to Google, or a commit if it has no verb.
type point struct{ verb sim.Verb }

// mishap is a way for one point to fail.
type mishap struct {
	name   string
	fault  *sim.Fault
	kills  bool
	commit func(commit func() error) error
}

func (p point) mishaps() []mishap {
	if p.verb == "" {
		return []mishap{
			{name: "fails before the commit", commit: func(func() error) error { return errDatabase }},
			{name: "fails after the commit", commit: func(commit func() error) error {
				if err := commit(); err != nil {
					return err
				}
				return errDatabase
			}},
		}
	}
	mishaps := []mishap{
		{name: "fails before the call", fault: &sim.Fault{Effect: sim.Refuse}},
		{name: "loses its answer", fault: &sim.Fault{Effect: sim.LoseAnswer}},
	}
	if late := (&sim.Fault{Effect: sim.ApplyLate, Delay: timing.Settle / 2}); p.verb.Mutates() {
		mishaps = append(mishaps, mishap{name: "lands late", fault: late},
			mishap{name: "outlives its replica", kills: true}, mishap{name: "lands long after its replica died", fault: late, kills: true})
	}
	return mishaps
}

// runErrand does the errand with a mishap at one point, or at none for -1, and
// returns the points that it passed. Google forgets request ids, so that only
// Berth's own care keeps a repeat harmless.
func runErrand(t *testing.T, g *rig, kind capacity.Kind, e errand, at int, m mishap) (points []point) {
	t.Helper()
	w := g.newWorld(t, sim.Options{
		Latency: sim.Latency{Create: time.Second, Update: time.Second, Delete: time.Second}, Unverified: sim.Unverified{RequestIDsForgotten: true},
	}, noPause)
	w.notef("%s: point %d %s", e.name, at, m.name)
	r := &request{ask: ask{Kind: kind}.complete()}
	if e.from > 0 {
		r = w.running(r.sized(e.from))
		w.run(time.Second)
	}
	strikes := func(p point) bool {
		points = append(points, p)
		return len(points)-1 == at
	}
	w.onCall = func(c sim.Call) *sim.Fault {
		if !strikes(point{c.Verb}) {
			return nil
		}
		w.killed = m.kills
		return m.fault
	}
	w.onCommit = func(commit func() error) error {
		if strikes(point{}) {
			return m.commit(commit)
		}
		return commit()
	}
	if e.do(w, r) != nil {
		// A user who gets an error asks again.
		succeed(t, e.do(w, r))
	}
	w.expect(w.runUntil(10*timing.Settle, func() bool { return w.hasExactly(r, e.to) }), "it never got there\n%s", w.describe(r.Name))
	w.onCall, w.onCommit = nil, nil
	w.expect(at < len(points), "the point was never reached")
	if at >= 0 {
		w.advance(timing.Settle + worker.LeaseTerm)
		w.run(time.Second)
	}
	w.expect(w.hasExactly(r, e.to) && len(w.ended) == 1, "it did not stay there\n%s", w.describe(r.Name))
	w.wantApplied(sim.Create, 1)
	return points
}

// hasExactly reports whether the request is at rest with one resource of that
// size and the quota for it, or for 0 has ended with neither.
func (w *world) hasExactly(r *request, size int) bool {
	owned, charged := w.owned(), w.books.used("tpu")+w.books.used("cpu")
	if size == 0 {
		return w.ended[r.id] != nil && len(owned) == 0 && charged == 0
	}
	if b, _, _ := w.disagreement(); b != "" || len(owned) != 1 {
		return false
	}
	got, units := sizeOf(owned[0])
	stored := w.stored(r.id)
	return got == size && charged == units && stored.Pending == nil && !stored.Applying() && stored.Ask.Priority == r.Priority
}

func TestEveryCallAndCommitMayFail(t *testing.T) {
	t.Parallel()
	for _, kind := range capacity.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			g := newRig(t)
			for _, e := range errandsOf(kind) {
				points, runs := runErrand(t, g, kind, e, -1, mishap{}), 0
				for at, p := range points {
					for _, m := range p.mishaps() {
						m.name = fmt.Sprintf("(%s) %s", p.verb, m.name)
						runErrand(t, g, kind, e, at, m)
						runs++
					}
				}
				t.Logf("%s: %d points, %d runs", e.name, len(points), runs)
			}
		})
	}
}
