package faults

import (
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/worker"
)

// meanwhile lets the world go on for less than the settling time.
func (c *chaos) meanwhile() {
	if c.held {
		return
	}
	c.held = true
	c.check(byWorker)
	c.work()
	for range c.dice.IntN(4) {
		c.move()
	}
	c.held = false
}

// interfere has a user or an outsider get in between two actions of a step.
func (c *chaos) interfere() {
	c.held = true
	c.check(byWorker)
	for _, r := range c.requests {
		switch {
		case r.id != c.stepping.ID:
		case changeable(r.Kind) && c.chance(0.5):
			_ = c.resize(r, pick(c, 1, 2, 3))
			c.admit()
		case r.Duration != "" && c.chance(0.5):
			_ = c.extend(r, "1m")
		default:
			_ = c.release(r)
		}
	}
	c.held = false
}

// stall holds the step past its lease, while other replicas take over.
func (c *chaos) stall() {
	c.notef("the replica with %s stands still", c.stepping.Name)
	c.advance(worker.LeaseTerm + time.Second)
	c.meanwhile()
	c.notef("the replica with %s goes on", c.stepping.Name)
}

func (c *chaos) kill() {
	c.notef("the replica with %s dies", c.stepping.Name)
	c.killed = true
}

func (c *chaos) disturbCommit(commit func() error) error {
	if !c.chance(c.faultRate) {
		return commit()
	}
	c.faults++
	switch n := c.dice.IntN(4); {
	case n == 0:
		return errDatabase
	case n == 1:
		if err := commit(); err != nil {
			return err
		}
		return errDatabase
	case c.stepping == nil || c.held:
		// Any other commit may hold a lock, on which the world would wait for ever.
	case n == 2:
		c.stall()
	default:
		c.interfere()
	}
	return commit()
}

func (c *chaos) disturbCall(call sim.Call) *sim.Fault {
	rate := c.faultRate
	if call.Verb.Mutates() {
		rate *= 2
	}
	if call.Verb == sim.Catalog || !c.chance(rate) {
		return nil
	}
	c.faults++
	if c.stepping != nil && !c.held && c.chance(0.3) {
		return c.disturbReplica(call)
	}
	unavailable := pick(c, nil, &sim.Error{Status: 503}, &sim.Error{Status: 500}, &sim.Error{Status: 504})
	switch n := c.dice.IntN(10); {
	case n < 2:
		return &sim.Fault{Effect: sim.Refuse, Error: pick(c, unavailable, sim.RateLimited(call.API), denied)}
	case n == 2 && !c.held:
		// Breaking off the hang at once stands for the call's deadline.
		c.advance(5 * time.Second)
		c.google.ClearFaults()
		return &sim.Fault{Effect: sim.Hang}
	case call.Verb == sim.List && call.Method != "listNodes":
		return &sim.Fault{Effect: sim.OmitFromList}
	case n < 5 || !call.Verb.Mutates():
		return &sim.Fault{Effect: sim.LoseAnswer, Error: unavailable}
	case n == 5 && call.Verb == sim.Create:
		return &sim.Fault{Effect: sim.ApplyLate, Delay: timing.Settle + c.upTo(2*timing.Settle)}
	case n < 8:
		return &sim.Fault{Effect: sim.ApplyLate, Error: unavailable, Delay: c.upTo(timing.Settle - time.Second)}
	}
	leave := c.chance(0.3)
	if leave {
		c.excuse(call.Name, capacity.ReasonPreempted, capacity.ReasonDeletedOutside)
	}
	return &sim.Fault{Effect: sim.FailOperation, Error: pick(c, nil, nil, internal), Leave: leave}
}

var (
	denied   = &sim.Error{Status: 403, Message: "The caller does not have permission."}
	internal = &sim.Error{Status: 500, Message: "An internal error has occurred."}
)

// disturbReplica strikes the replica just as its call leaves.
func (c *chaos) disturbReplica(call sim.Call) *sim.Fault {
	// A replica that loses an operation's name cannot learn why it failed.
	c.excuse(call.Name, capacity.ReasonCloudError)
	switch c.dice.IntN(4) {
	case 0:
		c.kill()
	case 1:
		if c.kill(); call.Verb.Mutates() {
			return &sim.Fault{Effect: sim.ApplyLate, Delay: c.upTo(timing.Settle - time.Second)}
		}
	case 2:
		c.stall()
	default:
		c.interfere()
	}
	return nil
}
