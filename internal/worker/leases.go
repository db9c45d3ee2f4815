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
	// LeaseTerm is how long a lease lasts unless it is renewed, and so the longest that a crashed replica delays a request.
	LeaseTerm = 10 * time.Second
	// renewEvery is the interval at which a replica renews its leases.
	renewEvery = 2 * time.Second

	// claimBatch is the most requests that one claim leases.
	claimBatch = 32
	// maxSteps is the most steps that a replica runs at once.
	maxSteps = 1024
	// maxProjectSteps is the number of running steps at which claims skip a project, so that a project whose calls hang
	// cannot use up maxSteps. The last claim can exceed it by up to one batch.
	maxProjectSteps = 32
)

// leases tracks the leases of the steps that this replica is running.
type leases struct {
	mu   sync.Mutex
	held map[*store.Lease]*heldLease
	// saturated is set when the last claim was limited by maxSteps or maxProjectSteps.
	saturated bool
}

type heldLease struct {
	project string
	until   time.Time
	// expiry cancels the step's context when the lease expires.
	expiry *time.Timer
}

func (ls *leases) add(l *store.Lease, left time.Duration, cancel func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.held == nil {
		ls.held = map[*store.Lease]*heldLease{}
	}
	ls.held[l] = &heldLease{project: l.Project, until: l.Until, expiry: time.AfterFunc(left, cancel)}
}

// remove forgets the lease. It reports whether the last claim was limited, in which case another claim may now find work.
func (ls *leases) remove(l *store.Lease) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.held[l].expiry.Stop()
	delete(ls.held, l)
	return ls.saturated
}

func (ls *leases) valid(l *store.Lease, now time.Time) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return now.Before(ls.held[l].until)
}

// canClaim reports whether the replica can run another batch of steps, and lists the projects that are at their limit.
func (ls *leases) canClaim() (bool, []string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var fullProjects []string
	counts := map[string]int{}
	for _, lease := range ls.held {
		counts[lease.project]++
		if counts[lease.project] == maxProjectSteps {
			fullProjects = append(fullProjects, lease.project)
		}
	}
	full := len(ls.held)+claimBatch > maxSteps
	ls.saturated = full || len(fullProjects) > 0
	return !full, fullProjects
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
		if lease := w.leases.held[l]; lease != nil {
			lease.until = until
			lease.expiry.Reset(until.Sub(w.store.Now()))
		}
	}
	return err
}

// Claim leases a batch of the requests that are due. Each must then be given to Step.
func (w *Worker) Claim(ctx context.Context) ([]*store.Lease, error) {
	ok, fullProjects := w.leases.canClaim()
	if !ok {
		return nil, nil
	}
	return w.store.Claim(ctx, claimBatch, fullProjects, LeaseTerm)
}

func (w *Worker) stepLoop(ctx context.Context) {
	var steps, renewing sync.WaitGroup
	// Leases are renewed until the last step has ended.
	renewals, stopRenewals := context.WithCancel(context.WithoutCancel(ctx))
	renewing.Go(func() { w.runEvery(renewals, renewEvery, "renew leases", w.renew) })
	w.loop(ctx, store.Steps, "claim", func(round context.Context) (time.Time, error) {
		now := w.store.Now()
		claimed, err := w.Claim(round)
		for _, l := range claimed {
			steps.Go(func() {
				if err := w.Step(ctx, l); err != nil && !errors.Is(err, store.ErrLeaseLost) {
					w.reportError(ctx, "take a step", err, slog.String("request", l.ID))
				}
			})
		}
		if err != nil || len(claimed) == claimBatch {
			return now, err
		}
		return w.store.NextStep(round, now)
	})
	steps.Wait()
	stopRenewals()
	renewing.Wait()
}
