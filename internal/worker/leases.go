package worker

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/berth/berth/internal/store"
)

const (
	// LeaseTerm is how long a killed replica's work stands still.
	LeaseTerm  = 10 * time.Second
	renewEvery = 2 * time.Second

	claimBatch = 32
	maxSteps   = 1024
	// projectSteps is the number of steps under way at which a project gets no
	// more, so that one that hangs leaves room for the others.
	projectSteps = 32
)

// leases keeps track of the steps under way.
type leases struct {
	mu   sync.Mutex
	held map[*store.Lease]*tenure
	// crowded is set when a claim left work behind for want of room.
	crowded bool
}

type tenure struct {
	project string
	until   time.Time
	// expiry cuts off the step's calls when the lease runs out.
	expiry *time.Timer
}

func (ls *leases) add(l *store.Lease, left time.Duration, cancel func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.held == nil {
		ls.held = map[*store.Lease]*tenure{}
	}
	ls.held[l] = &tenure{project: l.Project, until: l.Until, expiry: time.AfterFunc(left, cancel)}
}

// remove reports whether a claim may now find work that it had no room for.
func (ls *leases) remove(l *store.Lease) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.held[l].expiry.Stop()
	delete(ls.held, l)
	return ls.crowded
}

func (ls *leases) valid(l *store.Lease, now time.Time) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return now.Before(ls.held[l].until)
}

// room returns whether there is room for a claim, and the projects that have none.
func (ls *leases) room() (bool, []string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var busy []string
	counts := map[string]int{}
	for _, t := range ls.held {
		if counts[t.project]++; counts[t.project] == projectSteps {
			busy = append(busy, t.project)
		}
	}
	full := len(ls.held)+claimBatch > maxSteps
	ls.crowded = full || len(busy) > 0
	return !full, busy
}

func (w *Worker) renew(ctx context.Context) error {
	w.leases.mu.Lock()
	held := slices.Collect(maps.Keys(w.leases.held))
	w.leases.mu.Unlock()
	w.metrics.leases.Set(float64(len(held)))
	if len(held) == 0 {
		return nil
	}
	until := w.store.Now().Add(LeaseTerm)
	renewed, err := w.store.Renew(ctx, held, until)
	w.leases.mu.Lock()
	defer w.leases.mu.Unlock()
	for _, l := range renewed {
		if t := w.leases.held[l]; t != nil {
			t.until = until
			t.expiry.Reset(until.Sub(w.store.Now()))
		}
	}
	return err
}

// Claim leases a batch of the requests that are due. Each must then be given to Step.
func (w *Worker) Claim(ctx context.Context) ([]*store.Lease, error) {
	ok, busy := w.leases.room()
	if !ok {
		return nil, nil
	}
	return w.store.Claim(ctx, claimBatch, busy, LeaseTerm)
}

func (w *Worker) stepLoop(ctx context.Context) {
	var steps, renewing sync.WaitGroup
	// Leases are renewed until the last step has ended.
	renewals, stopRenewals := context.WithCancel(context.WithoutCancel(ctx))
	renewing.Go(func() { w.every(renewals, renewEvery, "renew leases", w.renew) })
	idle := make(chan *store.Lease)
	w.loop(ctx, store.Steps, "claim", func(round context.Context) (time.Time, error) {
		now := w.store.Now()
		claimed, err := w.Claim(round)
		for _, l := range claimed {
			select {
			case idle <- l:
			default:
				steps.Go(func() { w.takeSteps(ctx, l, idle) })
			}
		}
		if err != nil || len(claimed) == claimBatch {
			return now, err
		}
		return w.store.NextStep(round, now)
	})
	close(idle)
	steps.Wait()
	stopRenewals()
	renewing.Wait()
}

// takeSteps stays for more after its first, since a new goroutine spends much of
// a step on growing its stack.
func (w *Worker) takeSteps(ctx context.Context, l *store.Lease, more <-chan *store.Lease) {
	for ; l != nil; l = <-more {
		if err := w.Step(ctx, l); err != nil && !errors.Is(err, store.ErrLeaseLost) {
			w.failed(ctx, "take a step", err, slog.String("request", l.ID))
		}
	}
}
