package worker

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// jobTimeout limits one run of a periodic job, such as reading every page of one list.
const jobTimeout = 2 * time.Minute

// Jobs that are due together start in small batches. Starting a thousand at once would slow down API calls, and starting
// them one by one would spend more time on waking goroutines than on the work.
const (
	// jobSpacing is the average delay between the starts of two jobs. It is shortened if necessary, so that all jobs start
	// within an eighth of the watch interval. For jobs that run less often than that interval, both grow in proportion.
	jobSpacing = 5 * time.Millisecond
	// jobBatch is how many jobs start at the same moment.
	jobBatch = 8
)

// periodicJobs is a group of jobs with the same purpose and period. A job's name must be unique across all groups, because
// the store schedules jobs by name.
type periodicJobs struct {
	what   string
	period time.Duration
	byName map[string]func(context.Context) error
}

// jobLoop starts the periodic jobs that are due, four times in each watch interval. Each job has its own goroutine, so that
// a slow project does not delay the others.
func (w *Worker) jobLoop(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	w.runEvery(ctx, w.timing.Watch/4, "plan chores", func(round context.Context) error {
		rules, err := w.store.CurrentRules(round)
		if err != nil {
			return err
		}
		scopes, err := w.store.ListScopes(round, rules)
		if err != nil {
			return err
		}
		groups := []periodicJobs{w.watches(scopes), w.quotaReads(rules), w.retention(), w.history(rules), w.poolSweeps(rules)}
		for _, jobs := range slices.Concat(groups, w.unmanagedScans(rules), w.measurements(scopes)) {
			if err := w.startDueJobs(ctx, round, &running, jobs); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *Worker) startDueJobs(ctx, round context.Context, running *sync.WaitGroup, jobs periodicJobs) error {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(jobs.byName)), func(name string) bool {
		_, isRunning := w.runningJobs.Load(name)
		return isRunning
	})
	if len(names) == 0 {
		return nil
	}
	due, err := w.store.TakePeriodicJobs(round, names, jobs.period)
	for i, name := range due {
		w.runningJobs.Store(name, true)
		running.Go(func() {
			defer w.runningJobs.Delete(name)
			select {
			case <-ctx.Done():
				return
			case <-time.After(startDelay(i, len(due), jobs.period, w.timing.Watch)):
			}
			jobCtx, cancel := context.WithTimeout(ctx, jobTimeout)
			defer cancel()
			if err := jobs.byName[name](jobCtx); err != nil {
				w.reportError(ctx, jobs.what, err, slog.String("chore", name))
			}
		})
	}
	return err
}

// startDelay returns how long the job with that index waits, among so many that are due.
func startDelay(index, due int, period, watch time.Duration) time.Duration {
	period = max(period, watch)
	spacing := min(jobSpacing*(period/watch), period/8/time.Duration(due))
	return time.Duration(index-index%jobBatch) * spacing
}
