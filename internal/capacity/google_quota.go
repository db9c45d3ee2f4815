package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// NoLimit is the value of a quota that Google does not limit.
const NoLimit = -1

// QuotaClass is the way of buying capacity that one of Google's quotas covers.
type QuotaClass string

const (
	// StandardQuota covers on-demand capacity. In Compute Engine it also covers reservations, and it stands in for a
	// preemptible quota that the project never asked for.
	StandardQuota QuotaClass = "standard"
	// PreemptibleQuota covers spot and flex-start capacity.
	PreemptibleQuota QuotaClass = "preemptible"
	// ReservedQuota covers the TPU API's reserved capacity.
	ReservedQuota QuotaClass = "reserved"
)

// GoogleQuota is one of Google's quotas in one project, in Berth's units: chips, and not cores.
type GoogleQuota struct {
	Metric string `json:"metric"`
	// Resources share the quota. One may be a glob.
	Resources []string   `json:"resources"`
	Class     QuotaClass `json:"class"`
	// TPUAPI is set for a quota of the TPU API. The others are Compute Engine's.
	TPUAPI bool `json:"tpuApi,omitempty"`
	// A quota may have a limit for each zone, for each region, or both. The key "" has the limit of the locations not named.
	Zones   map[string]int64 `json:"zones,omitempty"`
	Regions map[string]int64 `json:"regions,omitempty"`
}

// QuotaReading is the last successful read of one service's quotas in one project.
type QuotaReading struct {
	Project, Service string
	// Source names the API that gave the quotas.
	Source string
	// OnlyUsed is set if the source leaves out the quotas and locations that the project has not used.
	OnlyUsed bool
	ReadAt   time.Time
	// Stale is set if a later read failed.
	Stale  bool
	Quotas []GoogleQuota
}

// QuotaLine is one of Google's quotas in one project, summed over a pool's locations.
type QuotaLine struct {
	Project, Metric string
	Limit           int64
	// Counted is false for Compute Engine's quota of a TPU that the TPU API has too, unless the TPU API's quota is known. The
	// two are separate and add up, so Compute's alone would understate the limit.
	Counted bool
}

// computeOnlyTPU is the TPU that the TPU API does not offer.
const computeOnlyTPU = TPUChips + "v7x"

// PoolQuota is the most of a pool that Google's quotas allow.
type PoolQuota struct {
	// Known is false if no quota was found, or if one has no limit.
	Known bool
	Limit int64
	// Partial is set if the quota of some project is not known, so that the real limit may be higher.
	Partial, Stale bool
	// ReadAt is the time of the oldest reading.
	ReadAt time.Time
	// Lines are sorted with the largest first.
	Lines []QuotaLine
}

// Below reports whether Google is known to allow less than the amount.
func (q PoolQuota) Below(amount int64) bool { return q.Known && !q.Partial && q.Limit < amount }

// GoogleQuota sums Google's quotas over the pool's tiers and locations in the projects.
func (p *Pool) GoogleQuota(projects []string, readings []QuotaReading) (total PoolQuota) {
	namesLocations := len(p.Locations) > 0 && !slices.ContainsFunc(p.Locations, IsGlob)
	for _, project := range projects {
		var lines []QuotaLine
		knowsTPUAPI := false
		for _, reading := range readings {
			if reading.Project != project || reading.OnlyUsed && !namesLocations {
				continue
			}
			if found := p.quotaLines(reading); len(found) > 0 {
				lines, knowsTPUAPI = append(lines, found...), knowsTPUAPI || reading.Quotas[0].TPUAPI
				total.Stale, total.ReadAt = total.Stale || reading.Stale, EarliestNonZero(total.ReadAt, reading.ReadAt)
			}
		}
		for i := range lines {
			lines[i].Counted = lines[i].Counted || knowsTPUAPI
		}
		known := slices.ContainsFunc(lines, func(l QuotaLine) bool { return l.Counted })
		total.Known, total.Partial = total.Known || known, total.Partial || !known
		total.Lines = append(total.Lines, lines...)
	}
	for _, line := range total.Lines {
		if line.Counted {
			total.Limit = addLimits(total.Limit, line.Limit)
		}
	}
	total.Known = total.Known && total.Limit != NoLimit
	slices.SortStableFunc(total.Lines, func(a, b QuotaLine) int { return cmp.Compare(b.Limit, a.Limit) })
	return total
}

// quotaLines returns the quotas of one reading that the pool draws on.
func (p *Pool) quotaLines(reading QuotaReading) []QuotaLine {
	overlaps := func(resource string) bool { return MatchGlob(p.Resource, resource) || MatchGlob(resource, p.Resource) }
	byClass, compute := map[QuotaClass][]QuotaLine{}, false
	for _, q := range reading.Quotas {
		if !slices.ContainsFunc(q.Resources, overlaps) {
			continue
		}
		if limit, found := p.limitInLocations(q); found {
			compute = !q.TPUAPI
			counted := q.TPUAPI || !strings.HasPrefix(q.Resources[0], TPUChips) || p.Resource == computeOnlyTPU
			byClass[q.Class] = append(byClass[q.Class], QuotaLine{reading.Project, q.Metric, limit, counted})
		}
	}
	covers := func(tier Tier) bool {
		return (len(p.Tiers) == 0 || slices.Contains(p.Tiers, tier)) && (len(p.Reservations) == 0 || tier == Reserved)
	}
	standard, preemptible, reserved := covers(OnDemand), covers(Spot) || covers(FlexStart), covers(Reserved)
	if compute {
		// Compute reserves TPUs only in calendar mode, which needs no quota.
		reserved = reserved && !strings.HasPrefix(p.Resource, TPUChips)
		granted := slices.ContainsFunc(byClass[PreemptibleQuota], func(l QuotaLine) bool { return l.Limit != 0 })
		if (standard || reserved) && len(byClass[StandardQuota]) == 0 {
			// Some machines have no standard quota, so the preemptible one alone says nothing about the pool.
			return nil
		}
		standard = standard || reserved || preemptible && !granted
	}
	maps.DeleteFunc(byClass, func(class QuotaClass, _ []QuotaLine) bool {
		return !map[QuotaClass]bool{StandardQuota: standard, PreemptibleQuota: preemptible, ReservedQuota: reserved}[class]
	})
	return slices.Concat(byClass[StandardQuota], byClass[PreemptibleQuota], byClass[ReservedQuota])
}

// limitInLocations sums a quota over the pool's regions. Each region allows the lower of its own limit and the sum of its zones'.
func (p *Pool) limitInLocations(q GoogleQuota) (total int64, found bool) {
	locations := slices.Concat(slices.Collect(maps.Keys(q.Zones)), slices.Collect(maps.Keys(q.Regions)), p.Locations)
	slices.Sort(locations)
	zonal, regions := map[string]int64{}, map[string]bool{}
	for _, location := range slices.Compact(locations) {
		if location == "" || IsGlob(location) || !p.coversLocation(location) {
			continue
		}
		region := RegionOf(location)
		regions[region] = true
		if limit, has := limitAt(q.Zones, location); has && location != region {
			zonal[region] = addLimits(zonal[region], limit)
		}
	}
	for region := range regions {
		ofZones, hasZonal := zonal[region]
		ofRegion, hasRegional := limitAt(q.Regions, region)
		if limit, has := q.Zones[""]; has && !hasZonal && limit == 0 {
			hasZonal = true
		}
		switch {
		case hasZonal && (!hasRegional || ofRegion == NoLimit || ofZones != NoLimit && ofZones < ofRegion):
			total, found = addLimits(total, ofZones), true
		case hasRegional && (hasZonal || ofRegion != NoLimit || len(q.Zones) == 0 || q.Zones[""] == NoLimit):
			total, found = addLimits(total, ofRegion), true
		}
	}
	return total, found
}

func limitAt(limits map[string]int64, location string) (int64, bool) {
	if limit, has := limits[location]; has {
		return limit, true
	}
	limit, has := limits[""]
	return limit, has
}

func addLimits(a, b int64) int64 {
	if a == NoLimit || b == NoLimit {
		return NoLimit
	}
	return a + b
}

// CoversProject reports whether the pool's filter of projects lets the project through.
func (p *Pool) CoversProject(project string) bool {
	return len(p.Projects) == 0 || slices.Contains(p.Projects, project)
}

// QuotaCheck compares what a pool promises with Google's quota. Nothing is ever refused because of it.
type QuotaCheck struct {
	PoolQuota
	// Capacity is the warning that the pool's capacity is above the quota, or "".
	Capacity string
	// Guarantees has, by tenant, the warning that a guarantee is above the quota of that tenant's own projects.
	Guarantees map[string]string
}

// AllWarnings lists all of the check's warnings.
func (c QuotaCheck) AllWarnings() []string { return c.Warnings(func(string) bool { return true }) }

// Warnings lists the warning about the capacity, and those about the guarantees of the tenants that the caller sees.
func (c QuotaCheck) Warnings(sees func(tenant string) bool) (warnings []string) {
	if c.Capacity != "" {
		warnings = append(warnings, c.Capacity)
	}
	for _, tenant := range slices.Sorted(maps.Keys(c.Guarantees)) {
		if sees(tenant) {
			warnings = append(warnings, c.Guarantees[tenant])
		}
	}
	return warnings
}

// UsableProjects returns the projects in which the tenants can use the pool: by tenant, and all of them in order.
func (p *Pool) UsableProjects(tenants map[string]*Tenant) (own map[string][]string, all []string) {
	own = map[string][]string{}
	for name, tenant := range tenants {
		if len(p.Shares) > 0 && !p.EverHasShare(name) {
			continue
		}
		for _, project := range tenant.Projects {
			if p.CoversProject(project.ID) {
				own[name], all = append(own[name], project.ID), append(all, project.ID)
			}
		}
	}
	slices.Sort(all)
	return own, slices.Compact(all)
}

// CheckGoogleQuota compares the pool, from now to the end of its schedule, with the quota of the projects that can use it.
func (p *Pool) CheckGoogleQuota(tenants map[string]*Tenant, readings []QuotaReading, now time.Time) QuotaCheck {
	own, all := p.UsableProjects(tenants)
	check := QuotaCheck{PoolQuota: p.GoogleQuota(all, readings), Guarantees: map[string]string{}}
	if len(check.Lines) == 0 {
		return check
	}
	const remedy = "Requests beyond that will fail or wait at Google; ask Google for more quota, or lower the"
	timeline := p.timeline(now)
	if most, when := peak(timeline, func(at *Pool) int64 { return at.Capacity }); check.Below(most) {
		check.Capacity = fmt.Sprintf("The pool %s promises %d %s%s, but Google's quota for it is %d. %s capacity.",
			p.Name, most, p.Resource, when, check.Limit, remedy)
	}
	for tenant, projects := range own {
		most, when := peak(timeline, func(at *Pool) int64 { share, _ := at.ShareOf(tenant); return share.Guaranteed })
		if most == 0 || len(projects) == len(all) {
			continue // With all of the projects, the check of the capacity covers the guarantee.
		}
		if quota := p.GoogleQuota(projects, readings); quota.Below(most) {
			check.Guarantees[tenant] = fmt.Sprintf(
				"The pool %s guarantees %s %d %s%s, but Google's quota in that tenant's projects is %d. %s guarantee.",
				p.Name, tenant, most, p.Resource, when, quota.Limit, remedy)
		}
	}
	return check
}

// poolFrom is a pool as it is from some time on. The text is "" for now, and otherwise names the time.
type poolFrom struct {
	pool *Pool
	text string
}

func (p *Pool) timeline(now time.Time) []poolFrom {
	timeline := []poolFrom{{pool: p.At(now)}}
	for _, t := range p.ScheduleChanges() {
		if t.After(now) {
			timeline = append(timeline, poolFrom{p.At(t), " from " + t.UTC().Format(time.RFC3339)})
		}
	}
	return timeline
}

// peak returns the largest amount in the timeline, and when it is first reached.
func peak(timeline []poolFrom, amount func(*Pool) int64) (most int64, when string) {
	top := slices.MaxFunc(timeline, func(a, b poolFrom) int { return cmp.Compare(amount(a.pool), amount(b.pool)) })
	return amount(top.pool), top.text
}
