package worker

import (
	"context"
	"errors"

	"github.com/google/uuid"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// watches lists each place every three quarters of the watch interval, which
// leaves a quarter for the list and the step that follows it.
func (w *Worker) watches(ctx context.Context, rules *store.Rules) (chores, error) {
	places, err := w.store.Places(ctx, rules)
	watches := chores{what: "watch", period: w.timing.Watch * 5 / 8, byName: map[string]func(context.Context) error{}}
	for _, place := range places {
		watches.byName["watch "+place.Parent()+"/"+place.Kind.Collection()] = func(ctx context.Context) error { return w.Watch(ctx, place) }
	}
	return watches, err
}

// Watch lists one place. It concludes nothing from a list: a request whose
// resource looks different or is missing is woken, and its step reads it.
func (w *Worker) Watch(ctx context.Context, place capacity.Place) error {
	listed, listErr := w.cloud.List(ctx, place)
	if failure, ok := errors.AsType[*capacity.Failure](listErr); listErr != nil && (!ok || passing(failure)) {
		w.metrics.lists.WithLabelValues("error").Inc()
		return listErr
	}
	// A list that is refused wakes every request, which may yet be readable.
	w.metrics.lists.WithLabelValues(map[bool]string{true: "ok", false: "refused"}[listErr == nil]).Inc()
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
