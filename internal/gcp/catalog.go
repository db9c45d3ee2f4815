package gcp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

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

// knownRegions is surveyed when a project's regions cannot be listed, as when
// the identity has no rights in Compute Engine.
var knownRegions = strings.Fields(`
	africa-south1 asia-east1 asia-east2 asia-northeast1 asia-northeast2 asia-northeast3 asia-south1 asia-south2
	asia-southeast1 asia-southeast2 australia-southeast1 australia-southeast2 europe-central2 europe-north1
	europe-north2 europe-southwest1 europe-west1 europe-west2 europe-west3 europe-west4 europe-west6 europe-west8
	europe-west9 europe-west10 europe-west12 me-central1 me-central2 me-west1 northamerica-northeast1
	northamerica-northeast2 northamerica-south1 southamerica-east1 southamerica-west1 us-central1 us-central2
	us-east1 us-east4 us-east5 us-south1 us-west1 us-west2 us-west3 us-west4`)

// Locations returns the sorted zones, or regions, in which a project can have
// the kind. It is kept for an hour, and longer while Google cannot be read.
func (c *Cloud) Locations(ctx context.Context, p capacity.Place) ([]string, error) {
	if err := checkSegments(p.Project); err != nil {
		return nil, err
	}
	scope, fetch := "zones", c.computeZones
	switch {
	case apiOf(p.Kind) == tpuAPI:
		scope, fetch = "locations", c.tpuZones
	case p.Kind.Regional():
		scope, fetch = "regions", c.computeRegions
	}
	locations, err := c.locations.get(ctx, cacheKey(scope, p.Project, p.Identity), func(ctx context.Context) ([]string, error) {
		return fetch(ctx, call{api: computeAPI, verb: verbList, project: p.Project, identity: p.Identity})
	})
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
