package worker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// surveys counts what Berth does not manage, for the pools that subtract it.
func (w *Worker) surveys(rules *store.Rules) chores {
	surveys := chores{what: "survey", period: w.timing.Watch * 7 / 8}
	pools := slices.DeleteFunc(slices.Clone(rules.Pools), func(p *capacity.Pool) bool { return !p.CountUnmanaged })
	if len(pools) > 0 {
		surveys.byName = map[string]func(context.Context) error{
			"survey": func(ctx context.Context) error { return w.survey(ctx, rules, pools) },
		}
	}
	return surveys
}

func (w *Worker) survey(ctx context.Context, rules *store.Rules, pools capacity.Pools) error {
	found, doubtful := capacity.Demand{}, map[string]bool{}
	var errs error
	for _, place := range surveyPlaces(rules, pools) {
		if err := w.surveyPlace(ctx, place, pools, found); err != nil {
			errs = errors.Join(errs, err)
			for _, pool := range pools {
				doubtful[pool.Name] = doubtful[pool.Name] || concerns(pool, place)
			}
		}
	}
	names := make([]string, len(pools))
	for i, pool := range pools {
		names[i] = pool.Name
	}
	known, err := w.store.Unmanaged(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range names {
		// A survey with gaps can show that there is more, but not that there is less.
		if found[name] > known[name] || found[name] < known[name] && !doubtful[name] {
			errs = errors.Join(errs, w.store.PutUnmanaged(ctx, name, found[name]))
		}
	}
	return errs
}

// surveyPlaces lists each project and kind that could hold any of the pools' resources.
func surveyPlaces(rules *store.Rules, pools capacity.Pools) []capacity.Place {
	var places []capacity.Place
	seen := map[string]bool{}
	for _, tenant := range rules.TenantNames {
		for _, project := range rules.Tenants[tenant].Projects {
			for _, kind := range capacity.Kinds() {
				place := capacity.Place{Kind: kind, Project: project.ID, Identity: project.Impersonate}
				if !seen[project.ID] && slices.ContainsFunc(pools, func(p *capacity.Pool) bool { return concerns(p, place) }) {
					places = append(places, place)
				}
			}
			seen[project.ID] = true
		}
	}
	return places
}

func concerns(pool *capacity.Pool, place capacity.Place) bool {
	if len(pool.Projects) > 0 && !slices.Contains(pool.Projects, place.Project) {
		return false
	}
	switch place.Kind {
	case capacity.NodeTemplate:
		return false
	case capacity.TPUNode, capacity.TPUQueuedResource:
		return !strings.HasPrefix(pool.Resource, capacity.GPUs) && !strings.HasPrefix(pool.Resource, capacity.VCPUs)
	case capacity.Reservation:
		return true
	}
	return !strings.HasPrefix(pool.Resource, capacity.TPUChips)
}

// surveyPlace adds to found what the project has of one kind outside Berth.
func (w *Worker) surveyPlace(ctx context.Context, place capacity.Place, pools capacity.Pools, found capacity.Demand) error {
	// An attempt that opens or closes during the survey is in one of two reads.
	before, err := w.store.OpenAttempts(ctx, place)
	if err != nil {
		return err
	}
	listed, surveyErr := w.cloud.Survey(ctx, place)
	if failure, ok := errors.AsType[*capacity.Failure](surveyErr); ok && !passing(failure) {
		// The project does not use that API, or does not let Berth see it.
		surveyErr = nil
	}
	after, err := w.store.OpenAttempts(ctx, place)
	if err != nil {
		return err
	}
	managed := map[[2]string]bool{}
	for _, a := range slices.Concat(before, after) {
		managed[[2]string{a.Location, a.Name}] = true
	}
	for _, seen := range listed {
		if managed[[2]string{seen.Location, seen.Name}] || seen.Parent != "" {
			continue
		}
		place.Location = seen.Location
		footprint, err := w.measureResource(ctx, place, seen)
		if failure, ok := errors.AsType[*capacity.Failure](err); ok && passing(failure) {
			surveyErr = err
		}
		demand, _ := pools.Demand(footprint, place.Project, seen.Location)
		for pool, amount := range demand {
			found[pool] += amount
		}
	}
	return surveyErr
}
