package worker

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// choreTimeout bounds one chore, such as listing every page of one place.
const choreTimeout = 2 * time.Minute

// Chores that are due together start choreClump at a time, spaced by choreGap for
// each and within an eighth of the watch interval. A thousand at once would crowd
// out callers, and one at a time spends more on waking up than on working.
const (
	choreGap   = 5 * time.Millisecond
	choreClump = 8
)

// chores is periodic work of one sort, by names that are unique across sorts.
type chores struct {
	what   string
	period time.Duration
	byName map[string]func(context.Context) error
}

// choreLoop looks for due chores four times in a watch interval. Each runs on
// its own, so that a slow project holds up no other.
func (w *Worker) choreLoop(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	w.every(ctx, w.timing.Watch/4, "plan chores", func(round context.Context) error {
		rules, err := w.store.CurrentRules(round)
		if err != nil {
			return err
		}
		watches, err := w.watches(round, rules)
		if err != nil {
			return err
		}
		for _, sort := range []chores{watches, w.surveys(rules), w.retention(), w.history(rules)} {
			if err := w.start(ctx, round, &running, sort); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *Worker) start(ctx, round context.Context, running *sync.WaitGroup, sort chores) error {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(sort.byName)), func(name string) bool {
		_, busy := w.busy.Load(name)
		return busy
	})
	if len(names) == 0 {
		return nil
	}
	due, err := w.store.TakeChores(round, names, sort.period)
	for i, name := range due {
		w.busy.Store(name, true)
		running.Go(func() {
			defer w.busy.Delete(name)
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Duration(i-i%choreClump) * min(choreGap, w.timing.Watch/8/time.Duration(len(due)))):
			}
			chore, cancel := context.WithTimeout(ctx, choreTimeout)
			defer cancel()
			if err := sort.byName[name](chore); err != nil {
				w.failed(ctx, sort.what, err, slog.String("chore", name))
			}
		})
	}
	return err
}
