package worker

import (
	"context"
	"time"
)

// pruneBatch keeps each of retention's transactions short.
const pruneBatch = 1000

// retention deletes old records every other watch interval.
func (w *Worker) retention() chores {
	return chores{what: "delete old records", period: 2 * w.timing.Watch, byName: map[string]func(context.Context) error{"retention": w.Prune}}
}

// Prune deletes the records that have outlived their retention. It rests for as
// long as it works, and leaves the rest of a large backlog to the next round.
func (w *Worker) Prune(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < choreTimeout/2; {
		batch := time.Now()
		// An admin who has set too short a time can still stop the deleting.
		rules, err := w.store.CurrentRules(ctx)
		if err != nil {
			return err
		}
		if more, err := w.store.Prune(ctx, rules.Settings.Retention, pruneBatch); err != nil || !more {
			return err
		}
		time.Sleep(time.Since(batch))
	}
	return nil
}
