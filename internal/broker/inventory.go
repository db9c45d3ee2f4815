package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const (
	// projectsAtOnce bounds the projects that one call surveys together. Each
	// takes one turn, so a few that hang leave the others theirs.
	projectsAtOnce = 16
	lookupsAtOnce  = 8
)

// sighted is one resource that a survey found.
type sighted struct {
	target capacity.Target
	seen   capacity.Observation
	// requestID is empty unless Berth manages it.
	requestID string
}

func (s sighted) fullName() string { return s.target.FullName() }

// Inventory lists what exists at Google in the tenants' projects. What Google
// does not show in time is left out, with a warning.
func (b *Broker) Inventory(ctx context.Context, c *auth.Caller, params wire.GetInventoryParams) (list wire.Inventory, err error) {
	if err := requireAdmin(c); err != nil {
		return list, err
	}
	rules, err := b.rules(ctx, c)
	if err != nil {
		return list, err
	}
	page := Page{Size: params.PageSize, Token: params.PageToken}
	if _, _, err := page.open(); err != nil {
		return list, err
	}
	projects, kinds, err := readInventoryScope(rules, params)
	if err != nil {
		return list, err
	}
	found, warnings, err := b.survey(ctx, projects, kinds)
	if err != nil {
		return list, err
	}
	found = slices.DeleteFunc(found, func(s sighted) bool { return params.Managed != nil && *params.Managed != (s.requestID != "") })
	slices.SortFunc(found, func(a, b sighted) int { return strings.Compare(a.fullName(), b.fullName()) })
	if found, list.NextPageToken, err = pageOf(found, page, sighted.fullName); err != nil {
		return list, err
	}
	list.Items, list.Warnings = b.inventoryItems(ctx, rules, found), warnings
	return list, nil
}

// readInventoryScope returns each project once, with the identity of the first tenant that has it.
func readInventoryScope(rules *store.Rules, params wire.GetInventoryParams) (projects []capacity.Project, kinds []capacity.Kind, err error) {
	var m mistakes
	if kinds = capacity.Kinds(); params.Kind != "" {
		m.kind(wire.Kind(params.Kind))
		kinds = []capacity.Kind{capacity.Kind(params.Kind)}
	}
	listed := map[string]bool{}
	for _, tenant := range rules.TenantNames {
		for _, project := range rules.Tenants[tenant].Projects {
			if !listed[project.ID] && (params.Project == "" || params.Project == project.ID) {
				listed[project.ID], projects = true, append(projects, project)
			}
		}
	}
	if params.Project != "" && len(projects) == 0 {
		m.add("project", "%.100q is no tenant's project; add it to a tenant first", params.Project)
	}
	return projects, kinds, m.err()
}

func (b *Broker) survey(ctx context.Context, projects []capacity.Project, kinds []capacity.Kind) (found []sighted, warnings []string, err error) {
	google, cancel := context.WithTimeout(ctx, googleTimeout)
	defer cancel()
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(projectsAtOnce * len(kinds))
	warnings = []string{}
	for _, project := range projects {
		for _, kind := range kinds {
			place := capacity.Place{Kind: kind, Project: project.ID, Identity: project.Impersonate}
			group.Go(func() error {
				// An attempt that opens or closes during the survey is in one of two reads.
				before, err := b.store.OpenAttempts(ctx, place)
				if err != nil {
					return err
				}
				listed, gap := b.cloud.Survey(google, place)
				after, err := b.store.OpenAttempts(ctx, place)
				mu.Lock()
				defer mu.Unlock()
				found = append(found, matchAttempts(place, listed, slices.Concat(before, after))...)
				if gap != nil {
					warnings = append(warnings, fmt.Sprintf("Google did not list every %s of %s: %v", kind, project.ID, gap))
				}
				return err
			})
		}
	}
	err = group.Wait()
	slices.Sort(warnings)
	return found, warnings, err
}

// matchAttempts leaves out the nodes of queued resources, which stand for them.
func matchAttempts(place capacity.Place, listed []capacity.Observation, open []store.OpenAttempt) (found []sighted) {
	requests := map[[2]string]string{}
	for _, a := range open {
		requests[[2]string{a.Location, a.Name}] = a.RequestID
	}
	for _, seen := range listed {
		if place.Location = seen.Location; seen.Parent == "" {
			found = append(found, sighted{capacity.Target{Place: place, Name: seen.Name}, seen, requests[[2]string{seen.Location, seen.Name}]})
		}
	}
	return found
}

func (b *Broker) inventoryItems(ctx context.Context, rules *store.Rules, found []sighted) []wire.InventoryItem {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	items, now := each(found, func(s sighted) wire.InventoryItem { return inventoryItem(rules, s) }), b.store.Now()
	var group errgroup.Group
	group.SetLimit(lookupsAtOnce)
	for i, s := range found {
		group.Go(func() error {
			footprint, err := b.measureSighted(ctx, s)
			if err != nil {
				items[i].Warning = "Its size is not known: " + err.Error()
				return nil // It is listed all the same.
			}
			items[i].Footprint = footprintView(footprint)
			if usd, known := rules.Book.Hourly(footprint, s.target.Project, s.target.Location, now); known {
				items[i].Cost.HourlyUSD = dollarsForm(&usd)
			}
			return nil
		})
	}
	_ = group.Wait()
	return items
}

func (b *Broker) measureSighted(ctx context.Context, s sighted) (capacity.Footprint, error) {
	body, err := spec.FromResource(s.target.Kind, s.seen.Resource)
	if err != nil {
		return nil, err
	}
	return spec.Measure(s.target.Kind, body, s.target.Project, s.target.Location, func(ref capacity.Reference) (json.RawMessage, error) {
		return b.cloud.Lookup(ctx, s.target.Identity, ref)
	})
}

func inventoryItem(rules *store.Rules, s sighted) wire.InventoryItem {
	return wire.InventoryItem{
		ID: s.fullName(), Kind: wire.Kind(s.target.Kind), Project: s.target.Project, Location: s.target.Location, Name: s.target.Name,
		State: s.seen.State, Footprint: []wire.FootprintLine{}, Managed: s.requestID != "", RequestID: s.requestID, Marker: s.seen.Marker.Request,
		Tenants: slices.DeleteFunc(slices.Clone(rules.TenantNames), func(tenant string) bool {
			_, has := rules.Tenants[tenant].Project(s.target.Project)
			return !has
		}),
	}
}
