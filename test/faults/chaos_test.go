package faults

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/worker"
)

// chaos plays the users, Google and the machines of one world, all from one seed.
type chaos struct {
	*world
	dice *rand.Rand
	// faultRate is the share of calls and commits that go wrong.
	faultRate float64
	// scarce is set in a world whose requests often take quota from each other.
	scarce   bool
	kinds    []capacity.Kind
	requests []*request
	// held is set while a step stands still and the world goes on around it.
	held   bool
	faults int
}

// crowd is about how many requests are unfinished at once.
const crowd = 6

func newChaos(t testing.TB, g *rig, seed uint64) *chaos {
	c := &chaos{dice: rand.New(rand.NewPCG(seed, 0)), kinds: capacity.Kinds()}
	c.faultRate = pick(c, 0.01, 0.03, 0.06, 0.15)
	options := sim.Options{PageSize: pick(c, 0, 2)}
	for _, unverified := range reflect.ValueOf(&options.Unverified).Elem().Fields() {
		unverified.SetBool(c.chance(0.5))
	}
	if c.chance(0.5) {
		options.Latency = sim.Latency{Create: c.upTo(40 * time.Second), Queue: c.upTo(20 * time.Second), Update: c.upTo(20 * time.Second), Delete: c.upTo(20 * time.Second)}
	}
	c.world = g.newWorld(t, options, noPause)
	if seed%3 == 0 {
		c.makeScarce()
	}
	return c
}

// makeScarce sends all requests to one small pool.
func (c *chaos) makeScarce() {
	c.scarce = true
	c.kinds = pick(c, []capacity.Kind{capacity.TPUQueuedResource, capacity.TPUNode}, []capacity.Kind{capacity.Reservation, capacity.NodeGroup})
	c.pools = capacity.Pools{newPool("cpu", capacity.VCPUs, 216), newPool("tpu", capacity.TPUChips, 12)}
	for _, pool := range c.pools {
		pool.Notice, pool.MinRun = pick(c, 0, 0, 10*time.Second), pick(c, 0, 0, 10*time.Second)
	}
	c.editRules(func(store.RulesTx) {})
}

// play makes moves until that many requests are stored, then mends Google and drains.
func (c *chaos) play(requests int) {
	c.onCall, c.onCommit = c.disturbCall, c.disturbCommit
	for len(c.ended) < requests {
		c.move()
	}
	c.onCall, c.onCommit = nil, nil
	c.mendGoogle()
	c.pools.Get("tpu").Paused = false
	c.pause(false)
	c.drain()
}

func pick[T any](c *chaos, options ...T) T { return options[c.dice.IntN(len(options))] }

func (c *chaos) chance(p float64) bool { return c.dice.Float64() < p }

func (c *chaos) upTo(d time.Duration) time.Duration {
	return time.Duration(1+c.dice.Int64N(d.Milliseconds())) * time.Millisecond
}

func (c *chaos) move() {
	c.advance(time.Millisecond)
	c.requests = slices.DeleteFunc(c.requests, func(r *request) bool { return c.ended[r.id] != nil && c.chance(0.3) })
	switch n := c.dice.IntN(100); {
	case n < 58 && c.dice.IntN(2*crowd) >= len(c.books.unfinished):
		c.submitSomething()
	case n < 58:
		c.releaseSomething()
	case n < 68:
		c.useSomething()
	case n < 73:
		c.meddle()
	case n < 76:
		if places := c.places(); len(places) > 0 {
			c.watch(pick(c, places...))
		}
	case n < 77:
		c.weather()
	default:
		c.advance(c.upTo(pick(c, time.Second, 15*time.Second, 15*time.Second)))
		if !c.held && c.chance(0.1) {
			c.advance(c.upTo(2 * timing.Settle))
		}
		c.admit()
		c.workUnreliably()
	}
}

func (c *chaos) workUnreliably() {
	if c.held || !c.chance(c.faultRate/2) {
		c.work()
		return
	}
	c.faults++
	by := c.replica()
	leases := c.claim(by)
	c.notef("a replica claims %d requests and stands still", len(leases))
	c.advance(worker.LeaseTerm + time.Second)
	c.meanwhile()
	for _, l := range leases {
		c.step(by, l)
	}
}

func (c *chaos) submitSomething() {
	a := ask{
		Tenant: pick(c, vision, speech), Name: fmt.Sprint("job-", len(c.diary)), Kind: pick(c, c.kinds...),
		Project: pick(c, project, project, project, otherProject), Priority: pick(c, 0, 0, 0, 5), Reclaimable: c.chance(0.3),
		Duration: pick(c, "", "", "", "20s", "3m"), WaitTimeout: pick(c, "", "", "", "", "45s"),
		OnLoss: pick(c, "", capacity.RequeueOnLoss), Strategy: pick(c, "", "", "", capacity.Race),
	}
	if c.scarce && c.chance(0.9) {
		// Each outranks those before it.
		a.Priority, a.Reclaimable = len(c.ended), true
	}
	if len(c.requests) > 0 && c.chance(0.2) {
		old := pick(c, c.requests...)
		a.Name, a.Kind, a.Project, a.Tenant = old.Name, old.Kind, old.Project, pick(c, old.Tenant, a.Tenant)
	}
	locations := locationsOf(a.Kind)
	a = a.sized(pick(c, 1, 1, 2))
	a.Locations = pick(c, locations[:1], locations[:1], locations[1:], locations[:2])
	if c.chance(0.1) {
		a.Alternatives = []alternative{{a.sized(pick(c, 1, 2)).Spec, locations[1:2]}}
	}
	if c.chance(0.05) {
		a.EndBy = c.now().Add(time.Second + c.upTo(3*time.Minute))
	}
	if c.chance(0.03) {
		c.plantAt(a.key())
	}
	r, err := c.trySubmit(a)
	if err == nil {
		c.requests = append(c.requests, r)
	}
}

// releaseSomething prefers what runs, so that most requests get to.
func (c *chaos) releaseSomething() {
	var candidates []*request
	anything := c.chance(0.15)
	for _, r := range c.requests {
		if e := c.books.unfinished[r.id]; e != nil && (anything || e.state.Running()) {
			candidates = append(candidates, r)
		}
	}
	if len(candidates) > 0 {
		_ = c.release(pick(c, candidates...))
	}
}

// useSomething makes a call that Berth may well refuse.
func (c *chaos) useSomething() {
	if len(c.requests) == 0 {
		return
	}
	switch r, n := pick(c, c.requests...), c.dice.IntN(10); {
	case n < 4 && changeable(r.Kind):
		_ = c.resize(r, pick(c, 1, 2, 3))
	case n < 7 && r.Kind.Supports(capacity.Stop):
		_ = c.command(r, pick(c, capacity.Stop, capacity.Stop, capacity.Start))
	case n < 7 && r.Kind.Supports(capacity.Reset):
		_ = c.command(r, capacity.Reset)
	case n < 8 && r.Duration != "":
		_ = c.extend(r, "1m")
	case n == 8:
		if next, err := c.retry(r); err == nil && next.id != r.id {
			c.requests = append(c.requests, next)
		}
	case n == 9 && !slices.ContainsFunc(locationsOf(r.Kind), func(l string) bool { return c.underWay(r.keyIn(l)) }):
		_ = c.detach(r)
	}
}

// underWay reports whether a call may be on its way to the resource. Google
// takes no precondition, so nothing can keep such a call from whatever it finds.
func (c *chaos) underWay(key sim.Key) bool {
	return c.stepping != nil && c.stepping.Name == key.Name || !c.now().After(c.inFlight[key])
}

func (c *chaos) plantAt(key sim.Key) {
	if c.underWay(key) {
		return
	}
	if c.plant(key, foreignSpec(key)) {
		c.faults++
	}
}

// foreignSpec is a spec as Google takes it without Berth.
func foreignSpec(key sim.Key) string {
	return strings.Replace(specOf(capacity.Kind(key.Kind), 1), `"nodeId":""`,
		fmt.Sprintf(`"parent":"projects/%s/locations/%s","nodeId":%q`, key.Project, key.Location, key.Name), 1)
}

// meddle does something to one of Berth's resources behind its back.
func (c *chaos) meddle() {
	owned := c.owned()
	if len(owned) == 0 {
		return
	}
	c.faults++
	r := pick(c, owned...)
	switch n := c.dice.IntN(6); {
	case n < 2 && r.Kind.API() == sim.TPU:
		_ = c.preempt(r.Key)
	case n < 3 && r.Kind != sim.TPUQueuedResource && r.Kind != sim.NodeTemplate:
		c.grow(r.Key, 3)
	case n == 3:
		c.notef("Google breaks %s in %s", r.Name, r.Location)
		c.excuse(r.Name, capacity.ReasonCloudError, capacity.ReasonPreempted, capacity.ReasonDeletedOutside)
		succeed(c.t, c.google.Fail(r.Key, pick(c, nil, &sim.Error{Status: 500, Message: "An internal error has occurred."})))
	default:
		if c.removeOutside(r.Key); c.chance(0.5) {
			c.plantAt(r.Key)
		}
	}
	if c.check(byUser); c.chance(0.7) {
		c.watch(capacity.Place{Kind: capacity.Kind(r.Kind), Project: r.Project, Location: r.Location})
		c.work()
	}
}

func (w *world) preempt(key sim.Key) error {
	w.notef("Google preempts %s in %s", key.Name, key.Location)
	// A node that vanishes cannot be told from one that was deleted.
	w.excuse(key.Name, capacity.ReasonPreempted, capacity.ReasonDeletedOutside, capacity.ReasonCloudError)
	return w.google.Preempt(key)
}

func (w *world) removeOutside(key sim.Key) {
	w.notef("somebody deletes %s in %s", key.Name, key.Location)
	w.excuse(key.Name, capacity.ReasonDeletedOutside, capacity.ReasonCloudError)
	succeed(w.t, w.google.Remove(key))
}

func (w *world) grow(key sim.Key, size int) {
	w.notef("somebody resizes %s to %d", key.Name, size)
	w.resized[key] = true
	patch := strings.Replace(specOf(capacity.Kind(key.Kind), size), `,"nodeTemplate":"base"`, "", 1)
	succeed(w.t, w.google.Edit(key, json.RawMessage(patch)))
}

// weather changes what lasts for a while: stock, Google's quota and pauses.
func (c *chaos) weather() {
	c.faults++
	n := c.dice.IntN(12)
	c.notef("weather %d", n)
	switch n {
	case 0, 1:
		c.google.SetStock(pick(c, zoneA, zoneB, region), "", 0)
	case 2:
		c.google.SetQuota(project, zoneA, sim.TPUCores, 4)
		c.google.SetQuota(project, region, sim.CPUs, 100)
	case 3:
		c.google.SetProject(project, sim.Project{WritesPerMinute: 2, ReadsPerMinute: 20})
	case 4:
		c.google.ExpireOperations()
	case 5:
		c.pause(true)
		c.meanwhile()
		c.pause(false)
	case 6:
		c.pausePool("tpu", true)
		c.meanwhile()
		c.pausePool("tpu", false)
	default:
		c.mendGoogle()
	}
}

func (c *chaos) mendGoogle() {
	for _, location := range []string{zoneA, zoneB, region} {
		c.google.SetStock(location, "", sim.Unlimited)
	}
	c.google.SetQuota(project, zoneA, sim.TPUCores, sim.Unlimited)
	c.google.SetQuota(project, region, sim.CPUs, sim.Unlimited)
	c.google.SetProject(project, sim.Project{})
}
