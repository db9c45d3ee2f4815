package worker

import (
	"context"
	"sync"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/store"
)

// sightings gathers waits and stockouts. They only advise, so they are stored
// apart from the transitions, which would otherwise all contend for one row.
type sightings struct {
	mu     sync.Mutex
	unsent map[[2]string]store.Sighting
}

// remember notes how an attempt that was not ready before this step has fared.
func (w *Worker) remember(r *capacity.Request, a *capacity.Attempt, waitingSince time.Time) {
	if a.Imported || a.ReadyAt.IsZero() && a.Outcome != capacity.ReasonCloudStockout {
		return
	}
	key := [2]string{spec.Accelerator(r.Kind, r.Ask.Options[min(a.Option, len(r.Ask.Options)-1)].Spec), a.Location}
	w.sightings.mu.Lock()
	defer w.sightings.mu.Unlock()
	if w.sightings.unsent == nil {
		w.sightings.unsent = map[[2]string]store.Sighting{}
	}
	seen := w.sightings.unsent[key]
	seen.Accelerator, seen.Location = key[0], key[1]
	if a.ReadyAt.IsZero() {
		seen.StockoutAt, seen.Stockouts = w.store.Now(), seen.Stockouts+1
	} else {
		seen.ReadyAt, seen.Wait, seen.Stockouts = a.ReadyAt, a.ReadyAt.Sub(a.StartedAt), 0
		w.metrics.readyAfter.WithLabelValues(string(r.Kind)).Observe(a.ReadyAt.Sub(waitingSince).Seconds())
	}
	w.sightings.unsent[key] = seen
}

// FlushSightings stores the waits and stockouts seen since it was last called.
func (w *Worker) FlushSightings(ctx context.Context) error {
	w.sightings.mu.Lock()
	unsent := w.sightings.unsent
	w.sightings.unsent = nil
	w.sightings.mu.Unlock()
	for _, seen := range unsent {
		if err := w.store.PutSighting(ctx, seen); err != nil {
			return err
		}
	}
	return nil
}
