package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/worker"
)

const (
	vision, speech        = "vision", "speech"
	project, otherProject = "lab-one", "lab-two"
	zoneA, zoneB, zoneC   = "us-central1-a", "us-central1-b", "us-central1-c"
	region, otherRegion   = "us-central1", "us-east1"
)

var (
	dawn   = time.Date(2130, 1, 7, 0, 0, 0, 0, time.UTC)
	timing = capacity.Timing{Settle: 2 * time.Minute, RetryMax: time.Minute, Watch: 30 * time.Second}

	errDatabase = errors.New("the connection to the database broke")
)

// world is one installation of Berth, with its own Google and its own clock.
type world struct {
	*rig
	t       testing.TB
	ctx     context.Context
	elapsed atomic.Int64
	google  *sim.Simulator
	clouds  [replicas]*gcp.Cloud
	workers [replicas]*worker.Worker
	admin   *auth.Caller
	pools   capacity.Pools

	// onCall picks a fault for a call to Google, and onCommit stands around each commit.
	onCall   func(sim.Call) *sim.Fault
	onCommit func(commit func() error) error
	// stepping is the request whose step is under way. Once killed is set, that
	// replica reaches neither Google nor the database again.
	stepping *store.Lease
	killed   bool
	// stop ends the world after a broken promise.
	stop func(breach)

	witness
	watchedAt time.Time
	turn      int

	mu    sync.Mutex
	diary []string
	calls map[sim.Verb]int
}

// newWorld makes a world with a database of its own.
func newWorld(t *testing.T, options sim.Options) *world {
	t.Helper()
	t.Parallel()
	return newRig(t).newWorld(t, options, timing.RetryMax)
}

func (g *rig) newWorld(t testing.TB, options sim.Options, longestPause time.Duration) *world {
	t.Helper()
	if g.world != nil {
		g.world.close()
	} else {
		t.Cleanup(func() { g.world.close() })
	}
	g.empty(t)
	w := &world{
		rig: g, t: t, ctx: t.Context(), witness: newWitness(), watchedAt: dawn, calls: map[sim.Verb]int{},
		admin: &auth.Caller{Subject: "admin@example.com", Admin: true}, stop: func(breach) { t.FailNow() },
	}
	w.admin.Roles = map[string][]capacity.Role{vision: {capacity.Owner}, speech: {capacity.Owner}}
	g.world = w
	options.Now, options.LogSize = w.now, 1<<20
	w.google = must(sim.New(options))(t)
	w.google.SetHook(w.call)
	for i := range w.workers {
		w.clouds[i] = g.newCloud(t, longestPause)
		w.workers[i] = worker.New(g.stores[i], w.clouds[i], worker.Options{Timing: timing, Log: quiet})
	}
	for _, p := range []string{project, otherProject} {
		w.plant(sim.Key{Kind: sim.NodeTemplate, Project: p, Location: region, Name: "base"}, specOf(capacity.NodeTemplate, 1))
	}
	w.pools = capacity.Pools{newPool("cpu", capacity.VCPUs, 640), newPool("tpu", capacity.TPUChips, 32)}
	w.editRules(func(tx store.RulesTx) {
		tx.PutSettings(store.Settings{})
		for _, name := range []string{vision, speech} {
			tx.PutTenant(&capacity.Tenant{Name: name, Projects: []capacity.Project{{ID: project}, {ID: otherProject}}})
		}
	})
	return w
}

// newPool guarantees each tenant a quarter, and lets it have three.
func newPool(name, resource string, size int64) *capacity.Pool {
	share := capacity.Share{Guaranteed: size / 4, LendLimit: size / 4, Limit: size * 3 / 4, Weight: 1}
	return &capacity.Pool{
		Name: name, Resource: resource + "*", Capacity: size, MaxWait: capacity.DefaultMaxWait,
		Shares: map[string]capacity.Share{vision: share, speech: share},
	}
}

func (w *world) close() {
	for _, cloud := range w.clouds {
		_ = cloud.Close()
	}
	_ = w.google.Close()
}

// editRules stores the world's pools, with whatever else edit changes.
func (w *world) editRules(edit func(store.RulesTx)) {
	w.t.Helper()
	err := w.api.EditRules(w.ctx, func(tx store.RulesTx) error {
		for _, pool := range w.pools {
			tx.PutPool(pool)
		}
		edit(tx)
		return nil
	})
	w.tolerate(err)
	for _, s := range append(w.stores[:], w.api) {
		w.admin.RulesVersion = must(s.CurrentRules(w.ctx))(w.t).Version
	}
	w.check(byUser)
}

func (w *world) pause(paused bool) {
	w.notef("paused: %t", paused)
	w.editRules(func(tx store.RulesTx) { tx.PutSettings(store.Settings{Paused: paused}) })
}

func (w *world) pausePool(name string, paused bool) {
	w.notef("pool %s paused: %t", name, paused)
	w.pools.Get(name).Paused = paused
	w.editRules(func(store.RulesTx) {})
}

func (w *world) now() time.Time          { return dawn.Add(time.Duration(w.elapsed.Load())) }
func (w *world) advance(d time.Duration) { w.elapsed.Add(int64(d)) }

func (w *world) notef(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.diary = append(w.diary, w.now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (w *world) call(c sim.Call) (fault *sim.Fault) {
	if w.killed {
		return &sim.Fault{Effect: sim.Refuse}
	}
	w.mu.Lock()
	w.calls[c.Verb]++
	w.mu.Unlock()
	if w.onCall != nil {
		fault = w.onCall(c)
	}
	switch {
	case fault != nil:
		w.notef("  %s %s in %s: %s %v delay=%s leave=%t", c.Verb, c.Name, c.Location, fault.Effect, fault.Error, fault.Delay, fault.Leave)
		w.witnessFault(c, fault)
	case c.Verb.Mutates():
		w.notef("  %s %s in %s", c.Verb, c.Name, c.Location)
	}
	return fault
}

func (w *world) commit(commit func() error) error {
	defer w.stale.Store(true)
	switch {
	case w.killed:
		return errDatabase
	case w.onCommit != nil:
		return w.onCommit(commit)
	}
	return commit()
}

// tolerate fails the test on an error that no fault of the world explains.
func (w *world) tolerate(err error) {
	w.t.Helper()
	_, fromGoogle := errors.AsType[*capacity.Failure](err)
	// A lease also runs out by the real clock, on a machine that is busy enough.
	leaseLost := errors.Is(err, store.ErrLeaseLost) || errors.Is(err, context.Canceled)
	if err != nil && !fromGoogle && !leaseLost && !errors.Is(err, errDatabase) {
		w.breakf(otherwise, "", "unexpected error: %v", err)
	}
}

// replica returns each in turn, so that none can lean on what it remembers.
func (w *world) replica() *worker.Worker {
	w.turn++
	return w.workers[w.turn%replicas]
}

// admit makes a pass if one is due.
func (w *world) admit() {
	if w.books.nextPass.After(w.now()) {
		return
	}
	_, err := w.replica().Admit(w.ctx)
	w.tolerate(err)
	w.check(byAdmission)
}

func (w *world) claim(by *worker.Worker) []*store.Lease {
	w.stale.Store(true)
	return must(by.Claim(w.ctx))(w.t)
}

func (w *world) step(by *worker.Worker, l *store.Lease) {
	outer, outerKilled := w.stepping, w.killed
	w.stepping, w.killed = l, false
	err := by.Step(w.ctx, l)
	w.stepping, w.killed = outer, outerKilled
	w.notef("step %s: %s %s (%v)", l.Name, l.State, l.Reason, err)
	w.tolerate(err)
	w.check(byWorker)
}

// work takes one step for each request that is due.
func (w *world) work() {
	if w.books.nextStep.After(w.now()) {
		return
	}
	by := w.replica()
	for _, l := range w.claim(by) {
		w.step(by, l)
	}
}

func (w *world) places() []capacity.Place {
	rules := must(w.api.Rules(w.ctx, 0))(w.t)
	return slices.SortedFunc(slices.Values(must(w.api.Places(w.ctx, rules))(w.t)), func(a, b capacity.Place) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Location, b.Location))
	})
}

func (w *world) watch(places ...capacity.Place) {
	for _, place := range places {
		w.tolerate(w.replica().Watch(w.ctx, place))
		w.check(byWorker)
	}
}

// round does what the loops would do at this moment.
func (w *world) round() {
	if w.now().Sub(w.watchedAt) >= timing.Watch {
		w.watchedAt = w.now()
		w.watch(w.places()...)
	}
	w.admit()
	w.work()
}

// runUntil lets time pass, in leaps to whatever is due next, until done or for
// at most that long. It reports whether done came true.
func (w *world) runUntil(atMost time.Duration, done func() bool) bool {
	const shortestLeap = time.Second
	for end := w.now().Add(atMost); !done(); {
		if !w.now().Before(end) {
			return false
		}
		if w.round(); done() {
			break
		}
		next := slices.MinFunc([]time.Time{w.books.nextPass, w.books.nextStep, w.watchedAt.Add(timing.Watch), end}, time.Time.Compare)
		w.advance(max(next.Sub(w.now()), shortestLeap))
	}
	return true
}

func (w *world) run(d time.Duration) { w.runUntil(d, func() bool { return false }) }

// plant makes somebody else's resource, and reports whether the name was free.
func (w *world) plant(key sim.Key, body string) bool {
	made, err := w.google.Put(key, json.RawMessage(body))
	if err == nil {
		w.notef("somebody else makes %s in %s", key.Name, key.Location)
		w.foreign[key] = made.Incarnation
		w.excuse(key.Name, capacity.ReasonNameTaken)
	}
	return err == nil
}

var requestID = regexp.MustCompile(`req_\w+`)

// story is the diary without the ids, which no seed repeats.
func (w *world) story() []string {
	return strings.Split(requestID.ReplaceAllString(strings.Join(w.diary, "\n"), "req"), "\n")
}
