package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
)

// compare lists how the database and Google differ in the places of one project.
func (e *examination) compare(ctx context.Context, places []capacity.Place) {
	agreed := 0
	for _, place := range places {
		n, err := e.comparePlace(ctx, place)
		if agreed += n; err != nil {
			e.found(Broken, place.Project, fmt.Sprintf("%s could not be compared in full: %v", place.Kind, err))
		}
	}
	if len(places) > 0 {
		e.found(Healthy, places[0].Project, fmt.Sprintf("Resources that Google has as the database expects: %d.", agreed))
	}
}

func (e *examination) comparePlace(ctx context.Context, place capacity.Place) (agreed int, err error) {
	// Google is read first: a worker records an attempt before it makes anything.
	listed, surveyErr := e.Cloud.Survey(ctx, place)
	open, err := e.store.OpenAttempts(ctx, place)
	if err != nil {
		return 0, err
	}
	ids := make([]string, len(open))
	for i, a := range open {
		ids[i] = a.RequestID
	}
	slices.Sort(ids)
	requests, err := e.store.Requests(ctx, slices.Compact(ids))
	if err != nil {
		return 0, err
	}
	unclaimed := make(map[capacity.Target]capacity.Observation, len(listed))
	for _, seen := range listed {
		unclaimed[targetOf(place, seen)] = seen
	}
	for _, r := range requests {
		for _, a := range r.Open() {
			target := r.Target(a, place.Identity)
			seen, found := unclaimed[target]
			if !found {
				// A list can miss what a read finds.
				if seen, err = e.Cloud.Get(ctx, target); err != nil {
					return agreed, err
				}
			}
			if !r.Owns(a, seen) {
				e.reportMissing(r, a, target)
				continue
			}
			delete(unclaimed, target)
			if !e.reportOverdue(r, a, target) {
				agreed++
			}
		}
	}
	for _, seen := range listed {
		target := targetOf(place, seen)
		if _, stray := unclaimed[target]; stray && seen.Marker.Request != "" && seen.Parent == "" && seen.Phase != capacity.PhaseDeleting {
			if err := e.reportStray(ctx, target, seen.Marker); err != nil {
				return agreed, err
			}
		}
	}
	return agreed, surveyErr
}

func targetOf(place capacity.Place, seen capacity.Observation) capacity.Target {
	place.Location = seen.Location
	return capacity.Target{Place: place, Name: seen.Name}
}

func (e *examination) reportMissing(r *capacity.Request, a *capacity.Attempt, target capacity.Target) {
	text := fmt.Sprintf("%s is %s, and Google has nothing of it. ", r.ID, r.State)
	release := command("berth", "release", r.Tenant+"/"+r.ID)
	switch {
	case !a.Wanted():
		e.found(Noted, target.FullName(), text+"A worker will close the attempt.")
	case a.Seen():
		e.found(Differs, target.FullName(), text+"A worker will take it as deleted outside, and follow its onLoss.", release)
	default:
		e.found(Differs, target.FullName(), text+"A worker may make it, unless it is released.", release)
	}
}

// reportOverdue warns of a resource that may have been extended since a backup.
func (e *examination) reportOverdue(r *capacity.Request, a *capacity.Attempt, target capacity.Target) bool {
	expiry := r.ExpiresAt()
	if !a.Wanted() || expiry.IsZero() || expiry.After(e.store.Now()) {
		return false
	}
	e.found(Differs, target.FullName(), fmt.Sprintf("%s expired at %s, and Google still has it. A worker will delete it, unless it is extended.",
		r.ID, expiry.Format(time.RFC3339)), command("berth", "extend", r.Tenant+"/"+r.ID, "--by=DURATION"))
	return true
}

// reportStray explains a resource with a marker and no open attempt.
func (e *examination) reportStray(ctx context.Context, target capacity.Target, marker capacity.Marker) error {
	requests, err := e.store.Requests(ctx, []string{marker.Request})
	if err != nil {
		return err
	}
	// It may have been released since the list was read.
	if seen, err := e.Cloud.Get(ctx, target); err != nil || seen.Marker != marker {
		return err
	}
	abandoned, err := e.store.IsAbandoned(ctx, target, marker)
	if err != nil {
		return err
	}
	name := target.FullName()
	mends := []string{
		command("berth", "import", string(target.Kind), name, "--tenant="+cmp.Or(marker.Tenant, "TENANT")) + "  # to keep it, or",
		command(gcp.DeleteCommand(target)...),
	}
	switch {
	case abandoned:
		e.found(Noted, name, fmt.Sprintf("It arrived after %s had given it up. A worker will delete it.", marker.Request))
	case len(requests) == 0:
		e.found(Differs, name, fmt.Sprintf("It was made for %s, which the database does not know: another installation's, or newer than the backup.", marker.Request), mends...)
	case requests[0].Reason == capacity.ReasonDetached:
		e.found(Noted, name, fmt.Sprintf("It was detached from %s.", marker.Request))
	case requests[0].State.Final():
		e.found(Differs, name, fmt.Sprintf("It was made for %s, which is %s.", marker.Request, requests[0].State), mends...)
	default:
		r := requests[0]
		e.found(Differs, name, fmt.Sprintf("It was made for %s, which is %s and has no such attempt open. A worker may make a second one.", r.ID, r.State),
			slices.Insert(mends, 0, command("berth", "release", r.Tenant+"/"+r.ID)+"  # first, and then")...)
	}
	return nil
}
