package store

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// largestGroup bounds the locks and the memory of one run.
	largestGroup = 64
	// groupPatience is the longest that a call waits for the run before it, so
	// that one which is stuck behind a lock holds up only its own group.
	groupPatience = 50 * time.Millisecond
)

// coalescer serves the calls that arrive during one run with a single next run.
// A call that meets no other runs at once, so only a busy replica groups any.
// No call joins a run that has begun: it sees all that committed before it came.
type coalescer[In, Out any] struct {
	run func(context.Context, []In) (Out, error)

	mu      sync.Mutex
	running int
	next    *group[In, Out]
}

type group[In, Out any] struct {
	// members are the calls that still wait for it. It is cancelled when none does.
	members  []*In
	cancel   context.CancelFunc
	patience *time.Timer

	done chan struct{}
	out  Out
	err  error
}

// do returns the result of a run that had this input among its own.
func (c *coalescer[In, Out]) do(ctx context.Context, in In) (out Out, err error) {
	c.mu.Lock()
	first := c.running == 0
	if first {
		c.running++
		c.mu.Unlock()
		gatherCalls()
		c.mu.Lock()
	}
	if first && c.next == nil {
		c.mu.Unlock()
		defer c.finish()
		return c.run(ctx, []In{in})
	}
	g := c.join(&in)
	c.mu.Unlock()
	if first {
		c.finish()
	}
	select {
	case <-g.done:
		return g.out, g.err
	case <-ctx.Done():
		c.leave(g, &in)
		return out, ctx.Err()
	}
}

// gatherCalls lets calls that only wait for a processor join the next run. It
// costs an idle replica nothing, and makes the groups of a saturated one larger.
func gatherCalls() { runtime.Gosched() }

func (c *coalescer[In, Out]) join(in *In) *group[In, Out] {
	g := c.next
	if g == nil {
		g = &group[In, Out]{done: make(chan struct{})}
		c.next, g.patience = g, time.AfterFunc(groupPatience, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.next == g {
				c.start()
			}
		})
	}
	if g.members = append(g.members, in); len(g.members) == largestGroup {
		c.start()
	}
	return g
}

func (c *coalescer[In, Out]) leave(g *group[In, Out], in *In) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g.members = slices.DeleteFunc(g.members, func(member *In) bool { return member == in })
	switch {
	case len(g.members) > 0:
	case c.next == g:
		c.next = nil
	default:
		g.cancel()
	}
}

// start runs the next group. The caller holds the mutex.
func (c *coalescer[In, Out]) start() {
	g := c.next
	c.next, c.running = nil, c.running+1
	g.patience.Stop()
	inputs := fromRows(g.members, func(in *In) In { return *in })
	ctx, cancel := context.WithCancel(context.Background())
	g.cancel = cancel
	go func() {
		defer cancel()
		g.out, g.err = c.run(ctx, inputs)
		close(g.done)
		gatherCalls()
		c.finish()
	}()
}

func (c *coalescer[In, Out]) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running--; c.next != nil {
		c.start()
	}
}
