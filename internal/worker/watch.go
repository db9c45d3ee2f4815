package worker

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
	"github.com/berth/berth/internal/store"
)

// watches lists each place every three quarters of the watch interval, which
// leaves a quarter for the list and the step that follows it.
func (w *Worker) watches(ctx context.Context, rules *store.Rules) (chores, error) {
	places, err := w.store.Places(ctx, rules)
	watches := chores{what: "watch", period: w.timing.Watch * 5 / 8, byName: map[string]func(context.Context) error{}}
	watched := make(map[capacity.Place]bool, len(places))
	for _, place := range places {
		watched[place] = true
		watches.byName["watch "+place.Parent()+"/"+place.Kind.Collection()] = func(ctx context.Context) error { return w.Watch(ctx, place) }
	}
	for place := range w.listings.Range {
		if !watched[place.(capacity.Place)] {
			w.listings.Delete(place)
		}
	}
	return watches, err
}

// Watch lists one place. It concludes nothing from a list: a request whose
// resource looks different or is missing is woken, and its step reads it.
func (w *Worker) Watch(ctx context.Context, place capacity.Place) error {
	remembered, _ := w.listings.Load(place)
	earlier, _ := remembered.(gcp.Listing)
	listed, listing, listErr := w.cloud.Relist(ctx, place, earlier)
	w.listings.Store(place, listing)
	w.metrics.lists.WithLabelValues(listResult(listErr)).Inc()
	if listErr == nil {
		w.unlisted.Delete(place)
	} else if !w.givesUpListing(place, listErr) {
		return listErr
	}
	attempts, err := w.store.OpenAttempts(ctx, place)
	if err != nil {
		return err
	}
	byName := make(map[string]*capacity.Observation, len(listed))
	for i := range listed {
		byName[listed[i].Name] = &listed[i]
	}
	var changed []string
	open := make(map[capacity.Marker]bool, len(attempts))
	for _, a := range attempts {
		open[capacity.Marker{Request: a.RequestID, Attempt: int(a.Number)}] = true
		switch seen := byName[a.Name]; {
		case seen == nil && a.Digest == "":
		case seen == nil || seen.Digest != a.Digest:
			changed = append(changed, a.RequestID)
		case place.Kind == capacity.DataprocCluster:
			err = errors.Join(err, w.store.RefreshResource(ctx, a, seen.Resource))
		}
	}
	err = errors.Join(listErr, err, w.store.Wake(ctx, changed))
	for _, seen := range listed {
		if m := seen.Marker; m.Request != "" && !open[capacity.Marker{Request: m.Request, Attempt: m.Attempt}] {
			err = errors.Join(err, w.sweep(ctx, capacity.Target{Place: place, Name: seen.Name}, seen))
		}
	}
	return err
}

func listResult(err error) string {
	switch failure, ok := errors.AsType[*capacity.Failure](err); {
	case err == nil:
		return "ok"
	case ok && !passing(failure):
		return "refused"
	}
	return "error"
}

// maxUnlisted is how many lists of a place may fail before its resources are read one by one.
const maxUnlisted = 3

// givesUpListing reports whether to wake every request of a place that cannot
// be listed, since each may yet be readable. Under a rate limit that would
// only make things worse.
func (w *Worker) givesUpListing(place capacity.Place, err error) bool {
	if failure, ok := errors.AsType[*capacity.Failure](err); ok && failure.Class != capacity.Unanswered {
		return !passing(failure)
	}
	counter, _ := w.unlisted.LoadOrStore(place, new(atomic.Int32))
	failures, ok := counter.(*atomic.Int32)
	return ok && failures.Add(1)%maxUnlisted == 0
}

// sweep deletes a resource that a create made after its attempt was given up
// for lost. Any other resource with a marker is left alone: it was detached, or
// belongs to another installation or to a time after this database's backup.
func (w *Worker) sweep(ctx context.Context, target capacity.Target, listed capacity.Observation) error {
	if listed.Phase == capacity.PhaseDeleting || listed.Parent != "" {
		return nil
	}
	if abandoned, err := w.store.IsAbandoned(ctx, target, listed.Marker); err != nil || !abandoned {
		return err
	}
	if rules, err := w.store.CurrentRules(ctx); err != nil || rules.Settings.Paused {
		return err
	}
	seen, err := w.cloud.Get(ctx, target)
	if err != nil || seen.Marker != listed.Marker || seen.Phase == capacity.PhaseDeleting {
		return err
	}
	if _, err := w.cloud.Delete(ctx, target, seen, uuid.NewString()); err != nil {
		return err
	}
	w.metrics.lateArrivals.Inc()
	return w.store.Do(ctx, 0, func(tx *store.Tx) error {
		r, err := tx.Request(ctx, seen.Marker.Request)
		if err == nil {
			tx.Audit(r.Event(tx.By(capacity.WatchActor), capacity.EventLateArrival,
				target.FullName()+" appeared after its attempt was given up, so Berth asked Google to delete it."))
		}
		return err
	})
}
