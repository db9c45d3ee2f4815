package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/inventory"
	"github.com/berth/berth/internal/store"
)

// scanPace is how often a kind is scanned in a project, in watch intervals.
type scanPace int

const (
	// paceSubtracted is for a kind that a pool with countUnmanaged can count, since admission depends on the scan.
	paceSubtracted scanPace = 1
	// paceShown is for a zonal kind that some other pool can count. A regional kind may cost a list for each region.
	paceShown scanPace = 4
	// paceAnnounced is for the remaining kinds.
	paceAnnounced scanPace = 20
)

func paceOf(pools capacity.Pools, kind capacity.Kind, project string) scanPace {
	pace := paceAnnounced
	for _, pool := range pools {
		switch {
		case !pool.MayCount(kind, project):
		case pool.CountUnmanaged:
			return paceSubtracted
		case kind.Traits().Scope == capacity.Zonal:
			pace = paceShown
		}
	}
	return pace
}

// kindsByPace groups the kinds that can hold quota by how often they are scanned in the project.
func kindsByPace(all capacity.Pools, project string) map[scanPace][]capacity.Kind {
	pools := slices.DeleteFunc(slices.Clone(all), func(p *capacity.Pool) bool { return !p.CoversProject(project) })
	kinds := map[scanPace][]capacity.Kind{}
	for _, kind := range capacity.Kinds() {
		if len(kind.Traits().Holds) > 0 {
			pace := paceOf(pools, kind, project)
			kinds[pace] = append(kinds[pace], kind)
		}
	}
	return kinds
}

// unmanagedScans returns the periodic jobs that look for resources that Berth does not manage: one for each project and pace, and
// one that counts the results again after an edit of the pools or an import.
func (w *Worker) unmanagedScans(rules *store.Rules) []periodicJobs {
	projects, period := inventory.Projects(rules), w.timing.Watch*7/8
	totals := periodicJobs{what: "survey", period: period, byName: map[string]func(context.Context) error{}}
	if len(rules.Pools) > 0 {
		totals.byName["survey"] = func(ctx context.Context) error { return inventory.UpdateTotals(ctx, w.store, rules) }
	}
	scans := map[scanPace]periodicJobs{}
	for _, pace := range []scanPace{paceSubtracted, paceShown, paceAnnounced} {
		scans[pace] = periodicJobs{
			what: "survey", period: period * time.Duration(pace), byName: map[string]func(context.Context) error{},
		}
	}
	for _, project := range projects {
		for pace, kinds := range kindsByPace(rules.Pools, project.ID) {
			// The name has the kinds, so that a new pool's kinds are scanned at once.
			scans[pace].byName[fmt.Sprint("survey/", project.ID, "/", pace, "/", kinds)] = func(ctx context.Context) error {
				scanner := inventory.Scanner{
					Store: w.store, Cloud: w.cloud, Rules: rules, ListDeadline: time.Now().Add(jobTimeout * 3 / 4),
				}
				return scanner.Record(ctx, project, kinds)
			}
		}
	}
	return []periodicJobs{totals, scans[paceSubtracted], scans[paceShown], scans[paceAnnounced]}
}
