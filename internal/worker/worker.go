// Package worker runs the loops that act on requests: admission, the steps
// that get a resource from Google and give it back, and the watch.
//
// Replicas are alike and keep nothing that matters in memory. PostgreSQL
// decides who works on what; package capacity decides what follows from each
// answer; this package only carries answers from one to the other.
//
// Run drives the loops. Admit, Claim, Step and Watch each do one round, so that
// a test can interleave them as it likes.
package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
	"github.com/berth/berth/internal/store"
)

// Options are a worker's settings.
type Options struct {
	Timing capacity.Timing
	Log    *slog.Logger
	// Registerer takes the worker's metrics; nil keeps them unregistered.
	Registerer prometheus.Registerer
}

// Worker is one replica's loops.
type Worker struct {
	store     *store.Store
	cloud     *gcp.Cloud
	timing    capacity.Timing
	log       *slog.Logger
	metrics   *metrics
	leases    leases
	sightings sightings
	// busy has the names of the chores that this replica is doing.
	busy sync.Map
	// listings has the last gcp.Listing of each place that is watched.
	listings sync.Map
	// unlisted counts, by place, the lists that have failed in a row.
	unlisted sync.Map
}

// New returns a worker that does nothing until it is run.
func New(s *store.Store, cloud *gcp.Cloud, options Options) *Worker {
	if options.Log == nil {
		options.Log = slog.Default()
	}
	return &Worker{store: s, cloud: cloud, timing: options.Timing, log: options.Log, metrics: newMetrics(options.Registerer)}
}

// Run works until ctx ends, and returns once the steps under way have committed.
func (w *Worker) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { w.admitLoop(ctx) })
	loops.Go(func() { w.stepLoop(ctx) })
	loops.Go(func() { w.choreLoop(ctx) })
	loops.Go(func() { w.every(ctx, 250*time.Millisecond, "remember waits", w.FlushSightings) })
	loops.Go(func() { w.every(ctx, heartbeatEvery, "count replicas", w.heartbeat) })
	loops.Wait()
}

const heartbeatEvery = 5 * time.Second

func (w *Worker) heartbeat(ctx context.Context) error {
	replicas, err := w.store.Heartbeat(ctx, 3*heartbeatEvery)
	if err == nil {
		w.cloud.SetReplicas(replicas)
	}
	return err
}

// databaseTimeout bounds one round of database work, so that a connection that
// hangs does not stop a loop for good.
const databaseTimeout = 10 * time.Second

func (w *Worker) every(ctx context.Context, period time.Duration, what string, do func(context.Context) error) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		w.try(ctx, what, do)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// try does one round of a loop, and reports whether it succeeded. The round is
// not cut short by a stop, which could leave a claim that nobody knows of.
func (w *Worker) try(ctx context.Context, what string, do func(context.Context) error) bool {
	round, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
	defer cancel()
	err := do(round)
	if err != nil {
		w.failed(ctx, what, err)
	}
	return err == nil
}

func (w *Worker) failed(ctx context.Context, what string, err error, attrs ...slog.Attr) {
	if ctx.Err() == nil {
		w.metrics.errors.WithLabelValues(what).Inc()
		w.log.LogAttrs(ctx, slog.LevelWarn, "the worker could not "+what, append(attrs, slog.String("error", err.Error()))...)
	}
}

// gather is the least time between two rounds of admitting or claiming, in
// which the work of many commits gathers into one.
const gather = 10 * time.Millisecond

// loop does rounds until ctx ends. A round says when the next is due; a hint on
// the topic brings it forward.
func (w *Worker) loop(ctx context.Context, topic store.Topic, what string, round func(context.Context) (time.Time, error)) {
	for wait := time.Duration(0); w.store.Await(ctx, topic, wait); {
		began := time.Now()
		var next time.Time
		if !w.try(ctx, what, func(ctx context.Context) (err error) { next, err = round(ctx); return err }) {
			// Hints must not turn an outage into a busy loop.
			time.Sleep(store.PollInterval / 4)
			next = time.Time{}
		}
		time.Sleep(gather - time.Since(began))
		if wait = store.PollInterval; !next.IsZero() {
			wait = min(wait, next.Sub(w.store.Now()))
		}
	}
}

func (w *Worker) by(actor string) capacity.Cause {
	return capacity.Cause{Actor: actor, At: w.store.Now()}
}
