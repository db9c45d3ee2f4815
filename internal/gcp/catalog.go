package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	tpu "google.golang.org/api/tpu/v2"

	"github.com/berth/berth/internal/capacity"
)

// Zone is what the TPU API offers in one zone.
type Zone struct {
	Name                              string
	AcceleratorTypes, RuntimeVersions []string
}

// Locations returns the sorted zones, or regions, in which a project can have
// the kind. It is kept for an hour, and longer while Google cannot be read.
// Where the list is not to be had, the documented locations stand in for it.
func (c *Cloud) Locations(ctx context.Context, p capacity.Place) ([]string, error) {
	if err := checkSegments(p.Project); err != nil {
		return nil, err
	}
	scope, fetch, known := "zones", c.computeZones, knownZones
	switch {
	case apiOf(p.Kind) == tpuAPI:
		scope, fetch, known = "locations", c.tpuZones, knownTPUZones
	case p.Kind.Regional():
		scope, fetch, known = "regions", c.computeRegions, knownRegions
	}
	locations, err := c.locations.get(ctx, cacheKey(scope, p.Project, p.Identity), func(ctx context.Context) ([]string, error) {
		return fetch(ctx, call{api: computeAPI, verb: verbList, project: p.Project, identity: p.Identity})
	})
	// Dataproc's regions are Compute's, where its users may have no rights.
	if classOf(err) == capacity.Missing || barred(err) && p.Kind == capacity.DataprocCluster {
		return asSet(known), nil
	}
	return slices.Clone(locations), err
}

func (c *Cloud) computeZones(ctx context.Context, k call) ([]string, error) {
	return names("zones", func(token string) (json.RawMessage, error) {
		return send(ctx, c, k.page(token), compute.NewZonesRESTClient, func(s *compute.ZonesClient) (*computepb.Zone, error) {
			return s.List(ctx, &computepb.ListZonesRequest{Project: k.project}).Next()
		})
	})
}

func (c *Cloud) computeRegions(ctx context.Context, k call) ([]string, error) {
	return names("regions", func(token string) (json.RawMessage, error) {
		return send(ctx, c, k.page(token), compute.NewRegionsRESTClient, func(s *compute.RegionsClient) (*computepb.Region, error) {
			return s.List(ctx, &computepb.ListRegionsRequest{Project: k.project}).Next()
		})
	})
}

// tpuZones falls back on REST, since some proxies do not carry gRPC.
func (c *Cloud) tpuZones(ctx context.Context, k call) ([]string, error) {
	k.api = tpuAPI
	if zones, err := c.grpcZones(ctx, k); err == nil {
		return zones, nil
	}
	return names("locations", func(token string) (json.RawMessage, error) { return c.listTPUZones(ctx, k.page(token)) })
}

func (c *Cloud) listTPUZones(ctx context.Context, k call) (json.RawMessage, error) {
	return send(ctx, c, k, tpu.NewService, func(s *tpu.Service) (*tpu.ListLocationsResponse, error) {
		return s.Projects.Locations.List("projects/" + k.project).Do()
	})
}

// TPUCatalog returns the zones that offer a project TPUs, cached like
// Locations. Callers share the result and must not change it.
func (c *Cloud) TPUCatalog(ctx context.Context, project, identity string) ([]Zone, error) {
	return c.catalogs.get(ctx, cacheKey(project, identity), func(ctx context.Context) ([]Zone, error) {
		locations, err := c.Locations(ctx, capacity.Place{Kind: capacity.TPUNode, Project: project, Identity: identity})
		if err != nil {
			return nil, err
		}
		k := call{api: tpuAPI, verb: verbList, project: project, identity: identity}
		zones, err := inEach(locations, func(zone string) (Zone, error) { return c.tpuZone(ctx, k, zone) })
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(zones, func(z Zone) bool { return len(z.AcceleratorTypes) == 0 }), nil
	})
}

func (c *Cloud) tpuZone(ctx context.Context, k call, name string) (Zone, error) {
	zone, parent := Zone{Name: name}, "projects/"+k.project+"/locations/"+name
	var err error
	if zone.AcceleratorTypes, err = c.grpcAcceleratorTypes(ctx, k, parent); err != nil {
		zone.AcceleratorTypes, err = names("acceleratorTypes", func(token string) (json.RawMessage, error) {
			return send(ctx, c, k.page(token), tpu.NewService, func(s *tpu.Service) (*tpu.ListAcceleratorTypesResponse, error) {
				return s.Projects.Locations.AcceleratorTypes.List(parent).PageSize(pageSize).Do()
			})
		})
	}
	if len(zone.AcceleratorTypes) == 0 {
		return zone, err
	}
	zone.RuntimeVersions, err = names("runtimeVersions", func(token string) (json.RawMessage, error) {
		return send(ctx, c, k.page(token), tpu.NewService, func(s *tpu.Service) (*tpu.ListRuntimeVersionsResponse, error) {
			return s.Projects.Locations.RuntimeVersions.List(parent).PageSize(pageSize).Do()
		})
	})
	return zone, err
}

// names lists a catalogue's entries by their short names, sorted.
func names(collection string, fetch func(token string) (json.RawMessage, error)) ([]string, error) {
	entries, err := listOf[struct{ Name, LocationID, Type, Version string }](collection, fetch)
	var found []string
	for _, entry := range entries {
		found = append(found, cmp.Or(entry.LocationID, entry.Type, entry.Version, shortName(entry.Name)))
	}
	return asSet(found), err
}
