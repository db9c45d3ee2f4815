package gcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	fastjson "github.com/segmentio/encoding/json"
	"golang.org/x/sync/errgroup"

	"github.com/berth/berth/internal/capacity"
)

const (
	// everywhere is the location that stands for all of a project's.
	everywhere = "-"
	// pageSize is the most that Dataproc gives. The TPU API states no limit, and
	// Compute gives its most by default.
	pageSize = 1000
	// parallelCalls bounds the calls that one survey or catalogue has in flight.
	parallelCalls = 8
)

// List returns every resource in one place, or an error: never a part of them,
// since the caller takes absence from the list as a sign of deletion.
func (c *Cloud) List(ctx context.Context, p capacity.Place) ([]capacity.Observation, error) {
	found, _, err := c.Relist(ctx, p, nil)
	return found, err
}

// Listing is what a list showed, by the hash of each resource's text.
type Listing map[[sha256.Size]byte]*capacity.Observation

// Relist is List for a place that is listed again and again. Reading a resource
// costs more than fetching it, so one whose text is in the earlier listing is
// returned as it was read then.
func (c *Cloud) Relist(ctx context.Context, p capacity.Place, earlier Listing) ([]capacity.Observation, Listing, error) {
	found, listing, err := c.observeAll(ctx, p, earlier)
	if err != nil {
		return nil, earlier, err
	}
	if p.Kind == capacity.TPUQueuedResource {
		queuedResources{c}.findPreempted(ctx, p, found)
	}
	return found, listing, nil
}

// Survey returns the resources of one kind in every location of a project.
// When some locations cannot be read it returns the rest, and an error.
func (c *Cloud) Survey(ctx context.Context, p capacity.Place) ([]capacity.Observation, error) {
	if p.Kind != capacity.DataprocCluster {
		p.Location = everywhere
		found, _, err := c.observeAll(ctx, p, nil)
		return found, err
	}
	// Dataproc has no list across regions.
	regions, _ := c.Locations(ctx, p)
	if len(regions) == 0 {
		regions = knownRegions
	}
	found, err := inEach(regions, func(region string) ([]capacity.Observation, error) {
		found, _, err := c.observeAll(ctx, capacity.Place{Kind: p.Kind, Project: p.Project, Location: region, Identity: p.Identity}, nil)
		return found, err
	})
	return slices.Concat(found...), err
}

// inEach reads locations side by side. It skips those that the project may not
// use, and returns one of the errors of the others.
func inEach[T any](locations []string, read func(location string) (T, error)) ([]T, error) {
	results := make([]T, len(locations))
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, location := range locations {
		group.Go(func() (err error) {
			if results[i], err = read(location); barred(err) {
				return nil
			}
			return err
		})
	}
	return results, group.Wait()
}

func (c *Cloud) observeAll(ctx context.Context, p capacity.Place, earlier Listing) ([]capacity.Observation, Listing, error) {
	d, err := c.driver(p)
	if err != nil {
		return nil, nil, err
	}
	resources, err := allPages(p.Kind.Collection(), func(token string) (json.RawMessage, error) { return d.list(ctx, p, token) })
	found, listing := make([]capacity.Observation, 0, len(resources)), make(Listing, len(resources))
	for _, resource := range resources {
		key := sha256.Sum256(resource)
		known := earlier[key]
		if known == nil {
			o, unread := d.observe(resource)
			if unread != nil {
				err = cmp.Or(err, unread)
				continue
			}
			o.Location, known = cmp.Or(o.Location, p.Location), &o
		}
		found, listing[key] = append(found, *known), known
	}
	return found, listing, err
}

// allPages gathers a collection. With an error it returns what it has.
func allPages(collection string, fetch func(token string) (json.RawMessage, error)) ([]json.RawMessage, error) {
	var all page
	for token, used := "", map[string]bool{}; ; token = all.next {
		answer, err := fetch(token)
		if err == nil {
			err = all.add(answer, collection)
		}
		used[token] = true
		switch {
		case err != nil:
			return all.items, err
		case all.next == "" && len(all.unreachable) > 0:
			return all.items, failuref(capacity.Unanswered, "Google could not reach %s to list its %s", strings.Join(all.unreachable, ", "), collection)
		case all.next == "":
			return all.items, nil
		case used[all.next]:
			return all.items, unreadable("its pages go round in a circle")
		}
	}
}

// listOf reads a whole collection, or none of it.
func listOf[T any](collection string, fetch func(token string) (json.RawMessage, error)) ([]T, error) {
	resources, err := allPages(collection, fetch)
	if err != nil {
		return nil, err
	}
	items := make([]T, len(resources))
	for i, resource := range resources {
		if items[i], err = decode[T](resource); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// page accumulates the pages of any of the APIs' lists.
type page struct {
	items       []json.RawMessage
	unreachable []string
	next        string
}

func (p *page) add(answer json.RawMessage, collection string) error {
	members, err := decode[object](answer)
	if err != nil {
		return err
	}
	// Compute calls every collection "items", and an aggregated list has there
	// a small page for each zone or region.
	if items := members["items"]; len(items) > 0 && items[0] == '{' {
		scopes, err := decode[object](items)
		if err != nil {
			return err
		}
		for _, scope := range slices.Sorted(maps.Keys(scopes)) {
			if err := p.add(scopes[scope], collection); err != nil {
				return err
			}
		}
		delete(members, "items")
	}
	var warning struct{ Code, Message string }
	var items []json.RawMessage
	var unreachable []string
	p.next = ""
	for name, value := range members {
		switch name {
		case collection, "items":
			err = cmp.Or(err, fastjson.Unmarshal(value, &items))
		case "unreachable", "unreachables":
			err = cmp.Or(err, json.Unmarshal(value, &unreachable))
		case "warning":
			err = cmp.Or(err, json.Unmarshal(value, &warning))
		case "nextPageToken":
			err = cmp.Or(err, json.Unmarshal(value, &p.next))
		}
	}
	if err != nil {
		return misshapen()
	}
	if warning.Code == "UNREACHABLE" || warning.Code == "PARTIAL_SUCCESS" {
		unreachable = append(unreachable, "a location ("+warning.Message+")")
	}
	p.items, p.unreachable = append(p.items, items...), append(p.unreachable, unreachable...)
	return nil
}
