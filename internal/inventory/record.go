package inventory

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// maxNamed is the most resources for which one scan raises an event each. More share one event, which names this many.
const maxNamed = 10

// longLine is the number of scans waiting to be recorded at which a scan leaves the pools' totals to those behind it. The totals
// read every project's scans, so updating them each time would take quadratic time when all projects are new.
const longLine = 8

// Record scans some kinds in one project, announces the unmanaged resources that are new, and updates the pools' totals.
// ListDeadline must be set, and earlier than the deadline of ctx.
func (s Scanner) Record(ctx context.Context, project capacity.Project, kinds []capacity.Kind) error {
	before, err := s.Store.Scans(ctx, project.ID)
	if err != nil {
		return err
	}
	s.recorded = before
	rescans := make([]*rescan, len(kinds))
	var group errgroup.Group
	for i, kind := range kinds {
		group.Go(func() (err error) {
			scope := capacity.ListScope{Kind: kind, Project: project.ID, Identity: project.Impersonate}
			rescans[i], err = s.rescan(ctx, scope, scanOf(before, project.ID, kind))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var problems error
	for _, r := range rescans {
		// An admin may have withdrawn a kind that the project does not use, which must not raise an alert for ever.
		if r.next.Problem != "" && (!r.refused || len(r.next.Resources) > 0) {
			problems = errors.Join(problems, errors.New(r.next.Problem))
		}
	}
	changed := slices.DeleteFunc(rescans, func(r *rescan) bool {
		return reflect.DeepEqual(r.next, scanOf(before, project.ID, r.next.Kind))
	})
	if len(changed) == 0 {
		return problems
	}
	return errors.Join(problems, s.Store.EditScans(ctx, 0, func(tx store.ScansTx) error {
		if err := saveScans(ctx, tx.Tx, project.ID, before, changed); err != nil || tx.Waiting >= longLine {
			return err
		}
		return updateTotals(ctx, tx.Tx)
	}))
}

// scanOf returns the scan of a project and kind. It has no Kind if there is none.
func scanOf(scans []capacity.Scan, project string, kind capacity.Kind) capacity.Scan {
	if i := slices.IndexFunc(scans, func(s capacity.Scan) bool { return s.Project == project && s.Kind == kind }); i >= 0 {
		return scans[i]
	}
	return capacity.Scan{}
}

// saveScans stores the scans with their events. It drops a scan if another replica has stored one since it began.
func saveScans(ctx context.Context, tx *store.Tx, project string, before []capacity.Scan, rescans []*rescan) error {
	current, err := tx.Scans(ctx, project)
	if err != nil {
		return err
	}
	var appeared []appearance
	first := false
	for _, r := range rescans {
		last := scanOf(before, project, r.next.Kind)
		if !reflect.DeepEqual(last, scanOf(current, project, r.next.Kind)) {
			continue
		}
		if err := tx.PutScan(r.next); err != nil {
			return err
		}
		appeared, first = append(appeared, r.appeared...), first || last.Kind == "" && len(r.appeared) > 0
	}
	for _, event := range announcements(project, appeared, first) {
		tx.Audit(event)
	}
	return nil
}

// announcements returns an event for each resource, or one for all if they are many or come from a first scan. The events have
// no tenant, because only admins and auditors may read the inventory.
func announcements(project string, appeared []appearance, first bool) (events []capacity.Event) {
	event := func(subject, message string) capacity.Event {
		return capacity.Event{Type: capacity.EventUnmanaged, Actor: capacity.WatchActor, Subject: subject, Message: message}
	}
	if len(appeared) > maxNamed || first && len(appeared) > 1 {
		var names []string
		for _, a := range appeared[:min(len(appeared), maxNamed)] {
			names = append(names, a.Location+"/"+a.Name)
		}
		if more := len(appeared) - len(names); more > 0 {
			names = append(names, fmt.Sprintf("and %d more", more))
		}
		return []capacity.Event{event("project/"+project, fmt.Sprintf(
			"The project %s has %d resources that Berth does not manage and has not reported before: %s.",
			project, len(appeared), strings.Join(names, ", ")))}
	}
	for _, a := range appeared {
		events = append(events, event(a.FullName(),
			fmt.Sprintf("Berth does not manage %s. %s Import it or delete it.", a.FullName(), a.size)))
	}
	return events
}

// UpdateTotals counts the recorded scans against the pools as they are now, and forgets the projects that no tenant has.
func UpdateTotals(ctx context.Context, s *store.Store, rules *store.Rules) error {
	if err := s.ForgetOtherProjects(ctx, projectIDs(rules)); err != nil {
		return err
	}
	// Most rounds change nothing, and take no lock.
	var changed []store.UnmanagedUse
	if err := s.Do(ctx, rules.Version, func(tx *store.Tx) (err error) {
		changed, err = changedTotals(ctx, tx)
		return err
	}); err != nil || len(changed) == 0 {
		return err
	}
	return s.EditScans(ctx, rules.Version, func(tx store.ScansTx) error { return updateTotals(ctx, tx.Tx) })
}

func projectIDs(rules *store.Rules) (ids []string) {
	for _, project := range Projects(rules) {
		ids = append(ids, project.ID)
	}
	return ids
}

func updateTotals(ctx context.Context, tx *store.Tx) error {
	changed, err := changedTotals(ctx, tx)
	for _, use := range changed {
		tx.PutUnmanagedUse(use)
	}
	return err
}

// changedTotals returns the unmanaged use of the pools for which it differs from what is stored.
func changedTotals(ctx context.Context, tx *store.Tx) (changed []store.UnmanagedUse, err error) {
	projects := projectIDs(tx.Rules)
	scans, err := tx.Scans(ctx, projects...)
	if err != nil {
		return nil, err
	}
	managed, err := managedResources(ctx, tx, scans)
	if err != nil {
		return nil, err
	}
	known, err := tx.UnmanagedUse(ctx, tx.Rules.Pools)
	if err != nil {
		return nil, err
	}
	counted := capacity.WithoutDoubles(scans, managed)
	byProject := map[string][]capacity.Scan{}
	for _, scan := range scans {
		byProject[scan.Project] = append(byProject[scan.Project], scan)
	}
	for _, pool := range tx.Rules.Pools {
		use := store.UnmanagedUse{Pool: pool.Name, Amount: pool.UnmanagedUse(tx.Rules.Pools, counted, managed)}
		last := known[pool.Name]
		for _, project := range projects {
			if !pool.CoversProject(project) {
				continue
			}
			for _, kind := range capacity.Kinds() {
				if !pool.MayCount(kind, project) {
					continue
				}
				scan := scanOf(byProject[project], project, kind)
				if use.Problem == "" {
					use.Problem = scan.Problem
				}
				if scan.Kind == "" || !scan.Listed && scan.Problem != "" {
					// The stored amount may come from an earlier release, which kept no scans.
					use.Amount = max(use.Amount, last.Amount)
				}
			}
		}
		if use.Amount != last.Amount || use.Problem != last.Problem {
			changed = append(changed, use)
		}
	}
	return changed, nil
}

// managedResources returns the resources of the open attempts that can bear on the scans: those beside a scanned resource, and
// the reservations if a scanned resource names one. The reservations of a managed future reservation are among them.
func managedResources(ctx context.Context, tx *store.Tx, scans []capacity.Scan) (map[capacity.ResourceKey]bool, error) {
	consumed := slices.ContainsFunc(scans, func(scan capacity.Scan) bool {
		return slices.ContainsFunc(scan.Resources, func(r capacity.ScannedResource) bool {
			return scan.Kind.Commits() ||
				slices.ContainsFunc(r.Footprint, func(line capacity.Line) bool { return line.Reservation != "" })
		})
	})
	managed := map[capacity.ResourceKey]bool{}
	for _, scan := range scans {
		scope := capacity.ListScope{Kind: scan.Kind, Project: scan.Project}
		if consumed && scan.Kind.Commits() {
			requests, err := tx.RequestsWithOpenAttempts(ctx, scope)
			if err != nil {
				return nil, err
			}
			reservations := capacity.ListScope{Kind: scan.Kind.Traits().Spawns, Project: scan.Project}
			for _, parent := range managedParents(requests) {
				for _, child := range parent.children {
					managed[reservations.At(child.Location, "", child.Name).Key()] = true
				}
			}
		}
		if wanted := len(scan.Resources) > 0 || consumed && scan.Kind.IsReservation(); !wanted {
			continue
		}
		attempts, err := tx.OpenAttempts(ctx, scope)
		if err != nil {
			return nil, err
		}
		for _, a := range attempts {
			managed[scope.At(a.Location, a.Cluster, a.Name).Key()] = true
		}
	}
	return managed, nil
}
