package broker

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Admission divides by a weight, so one near zero or infinity would spoil its order.
const minWeight, maxWeight = 1e-6, 1e6

func readPool(name string, in wire.PoolInput) (*capacity.Pool, error) {
	var m mistakes
	m.objectName(in.Name, name)
	pool := &capacity.Pool{
		Name: name, Resource: in.Resource, Projects: in.Projects, Locations: in.Locations, Reservations: in.Reservations,
		Shares: map[string]capacity.Share{}, CountUnmanaged: in.CountUnmanaged, Paused: in.Paused,
		HourlyUSDPerUnit: m.dollars("hourlyUsdPerUnit", in.HourlyUSDPerUnit),
		MinRun:           m.duration("minRun", in.MinRun),
		Notice:           m.duration("notice", in.Notice),
		MaxWait:          cmp.Or(m.period("maxWait", in.MaxWait), capacity.DefaultMaxWait),
	}
	if in.Capacity == nil {
		m.add("capacity", "is missing; write how many chips, GPUs or vCPUs the pool has")
	} else {
		pool.Capacity = *in.Capacity
	}
	m.units("capacity", pool.Capacity)
	m.resource(in.Resource)
	m.count("tiers", len(in.Tiers))
	for i, tier := range in.Tiers {
		if !tier.Valid() {
			m.add(tree.Index("tiers", i), "%.100q is not a tier; write onDemand, spot, reserved or flexStart", tier)
		}
		pool.Tiers = append(pool.Tiers, capacity.Tier(tier))
	}
	m.list("projects", in.Projects, m.projectID)
	m.list("locations", in.Locations, m.glob)
	m.list("reservations", in.Reservations, func(field, glob string) {
		if m.glob(field, glob); strings.Contains(glob, "/") {
			m.add(field, "%.100q is a path; write the reservation's short name", glob)
		}
	})
	for _, tenant := range slices.Sorted(maps.Keys(in.Shares)) {
		field := tree.Join("shares", tenant)
		if tenant != capacity.EveryTenant {
			m.tenantName(field, tenant)
		}
		pool.Shares[tenant] = m.share(field, in.Shares[tenant])
	}
	return pool, m.err()
}

// Google's names are in lower case, so any other glob could match nothing.
var globForm = regexp.MustCompile(`^[a-z0-9/._*?^\[\]-]{1,200}$`)

func (m *mistakes) glob(field, glob string) {
	if _, err := path.Match(glob, ""); err != nil || !globForm.MatchString(glob) {
		m.add(field, "%.100q is not a name or a glob; write one in lower case, with *, ? or a closed [a-z]", glob)
	}
}

func (m *mistakes) resource(glob string) {
	if glob == "" {
		return
	}
	m.glob("resource", glob)
	family, model, _ := strings.Cut(glob, "/")
	if !capacity.IsGlob(family) && (model == "" || !slices.Contains([]string{capacity.TPUChips, capacity.GPUs, capacity.VCPUs}, family+"/")) {
		m.add("resource", "%.100q is no resource; write one such as tpu/v5e, gpu/nvidia-l4, vcpu/n2 or gpu/*", glob)
	}
}

func (m *mistakes) share(field string, in wire.ShareInput) capacity.Share {
	share := capacity.Share{
		Guaranteed: in.Guaranteed, Limit: *cmp.Or(in.Limit, &in.Guaranteed),
		LendLimit: *cmp.Or(in.LendLimit, &in.Guaranteed), Weight: *cmp.Or(in.Weight, new(1.0)),
	}
	m.units(field+".guaranteed", share.Guaranteed)
	if in.Limit != nil && (share.Limit < share.Guaranteed || share.Limit > maxSettingUnits) {
		m.add(field+".limit", "is %d; write a number from the guarantee, %d, to %d", share.Limit, share.Guaranteed, maxSettingUnits)
	}
	if in.LendLimit != nil && (share.LendLimit < 0 || share.LendLimit > share.Guaranteed) {
		m.add(field+".lendLimit", "is %d; write a number from 0 to the guarantee, %d", share.LendLimit, share.Guaranteed)
	}
	if share.Weight < minWeight || share.Weight > maxWeight {
		m.add(field+".weight", "is %g; write a number from %f to %.0f", share.Weight, minWeight, maxWeight)
	}
	return share
}

// checkGuarantees refuses to promise more than the pool has. A share counts
// before its tenant exists, and "*" once for each tenant that has none.
func (e *rulesEdit) checkGuarantees(pool *capacity.Pool) error {
	var sum int64
	for key, share := range pool.Shares {
		if key != capacity.EveryTenant {
			sum += share.Guaranteed
		}
	}
	everyones := pool.Shares[capacity.EveryTenant].Guaranteed
	for tenant := range e.tenants {
		if _, own := pool.Shares[tenant]; !own {
			sum += everyones
		}
	}
	if sum = max(sum, everyones); sum <= pool.Capacity {
		return nil
	}
	at, staged := e.poolPaths[pool.Name]
	if !staged {
		return capacity.Invalidf("name", `with a new tenant, the share "*" makes the pool %s guarantee %d of its %d; first lower that share, raise the capacity or give the tenant a share of its own`,
			pool.Name, sum, pool.Capacity)
	}
	counting := ""
	if everyones > 0 {
		counting = `, counting "*" for each tenant that has no share`
	}
	return capacity.Invalidf(tree.Join(at, "shares"), "the guarantees add up to %d%s, and the capacity is %d; lower them or raise it", sum, counting, pool.Capacity)
}

// poolForm is the pool as it can be put again.
func poolForm(p capacity.Pool) wire.PoolInput {
	form := wire.PoolInput{
		Name: p.Name, Resource: p.Resource, Capacity: &p.Capacity, Projects: p.Projects, Locations: p.Locations,
		Reservations: p.Reservations, Tiers: each(p.Tiers, func(t capacity.Tier) wire.Tier { return wire.Tier(t) }),
		Shares: map[string]wire.ShareInput{}, HourlyUSDPerUnit: dollarsForm(p.HourlyUSDPerUnit),
		CountUnmanaged: p.CountUnmanaged, Paused: p.Paused, MinRun: durationForm(p.MinRun), Notice: durationForm(p.Notice),
	}
	if p.MaxWait != capacity.DefaultMaxWait {
		form.MaxWait = durationForm(p.MaxWait)
	}
	for tenant, s := range p.Shares {
		form.Shares[tenant] = wire.ShareInput{Guaranteed: s.Guaranteed, Limit: &s.Limit, LendLimit: &s.LendLimit, Weight: &s.Weight}
	}
	return form
}
