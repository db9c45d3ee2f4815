package store

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// CheckGoogleQuota compares each pool with Google's quota as it was last read, and returns the checks by pool name. The pools and
// tenants need not be saved yet.
func (r reader) CheckGoogleQuota(
	ctx context.Context, pools capacity.Pools, tenants map[string]*capacity.Tenant, now time.Time,
) (map[string]capacity.QuotaCheck, error) {
	if len(pools) == 0 {
		return nil, nil
	}
	readings, err := r.quotaReadings(ctx, pools, tenants)
	checks := map[string]capacity.QuotaCheck{}
	for _, pool := range pools {
		checks[pool.Name] = pool.CheckGoogleQuota(tenants, readings, now)
	}
	return checks, err
}

// quotaReadings leaves out the projects that cannot use the pools, and the quotas that none of the pools can match, because a
// project has hundreds.
func (r reader) quotaReadings(
	ctx context.Context, pools capacity.Pools, tenants map[string]*capacity.Tenant,
) ([]capacity.QuotaReading, error) {
	var projects []string
	for _, pool := range pools {
		_, usable := pool.UsableProjects(tenants)
		projects = append(projects, usable...)
	}
	slices.Sort(projects)
	resources := []string{capacity.VCPUs + "*"}
	for _, pool := range pools {
		if pool.Resource == "" || capacity.IsGlob(pool.Resource) {
			resources = []string{}
			break
		}
		resources = append(resources, pool.Resource)
	}
	rows, err := r.q.GoogleQuotas(ctx, resources, slices.Compact(projects))
	readings := make([]capacity.QuotaReading, len(rows))
	for i, row := range rows {
		readings[i] = capacity.QuotaReading{
			Project: row.Project, Service: row.Service, Source: row.Source, OnlyUsed: row.OnlyUsed, ReadAt: row.ReadAt.UTC(),
			Stale: row.Stale,
		}
		if err := json.Unmarshal(row.Quotas, &readings[i].Quotas); err != nil {
			return nil, err
		}
	}
	return readings, err
}

// QuotaSource returns the source of the last reading of a service's quotas in a project, or "" if there is none.
func (s *Store) QuotaSource(ctx context.Context, project, service string) (string, error) {
	sources, err := s.q.GoogleQuotaSources(ctx, project, service)
	if len(sources) == 0 {
		return "", err
	}
	return sources[0], nil
}

// PutQuotaReading replaces the reading of a service's quotas in a project.
func (s *Store) PutQuotaReading(ctx context.Context, reading capacity.QuotaReading) error {
	quotas, err := json.Marshal(append([]capacity.GoogleQuota{}, reading.Quotas...))
	if err != nil {
		return err
	}
	return s.q.PutGoogleQuotas(ctx, db.PutGoogleQuotasParams{
		Project: reading.Project, Service: reading.Service, Source: reading.Source, OnlyUsed: reading.OnlyUsed,
		ReadAt: reading.ReadAt, Quotas: quotas,
	})
}

// MarkQuotaReadingStale records that a read has failed. The last reading stays.
func (s *Store) MarkQuotaReadingStale(ctx context.Context, project, service string) error {
	return s.q.MarkGoogleQuotasStale(ctx, project, service)
}
