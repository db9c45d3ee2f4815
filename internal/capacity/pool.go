package capacity

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
)

// EveryTenant is the key of the share that applies to tenants without their own.
const EveryTenant = "*"

// DefaultMaxWait is how long a request waits before age outranks priority.
const DefaultMaxWait = 24 * time.Hour

// Share is a tenant's part of a pool, with its defaults filled in.
type Share struct {
	Guaranteed int64   `json:"guaranteed"`
	Limit      int64   `json:"limit"`
	LendLimit  int64   `json:"lendLimit"`
	Weight     float64 `json:"weight"`
}

// Pool is a quota over the footprint lines that match its filters. An empty
// filter matches everything.
type Pool struct {
	Name         string           `json:"name"`
	Resource     string           `json:"resource"`
	Tiers        []Tier           `json:"tiers,omitempty"`
	Projects     []string         `json:"projects,omitempty"`
	Locations    []string         `json:"locations,omitempty"`
	Reservations []string         `json:"reservations,omitempty"`
	Capacity     int64            `json:"capacity"`
	Shares       map[string]Share `json:"shares"`
	// HourlyUSDPerUnit is a contract price, which replaces the list price.
	HourlyUSDPerUnit *decimal.Decimal `json:"hourlyUsdPerUnit,omitempty"`
	CountUnmanaged   bool             `json:"countUnmanaged,omitempty"`
	Paused           bool             `json:"paused,omitempty"`
	MinRun           time.Duration    `json:"minRun,omitempty"`
	Notice           time.Duration    `json:"notice,omitempty"`
	MaxWait          time.Duration    `json:"maxWait"`
}

// ShareOf returns the tenant's share, and whether it has one.
func (p *Pool) ShareOf(tenant string) (Share, bool) {
	if share, ok := p.Shares[tenant]; ok {
		return share, true
	}
	share, ok := p.Shares[EveryTenant]
	return share, ok
}

// Matches reports whether the line, placed there, counts against the pool.
func (p *Pool) Matches(line Line, project, location string) bool {
	return (len(p.Projects) == 0 || slices.Contains(p.Projects, project)) &&
		(len(p.Tiers) == 0 || slices.Contains(p.Tiers, line.Tier)) &&
		MatchGlob(p.Resource, line.Resource) &&
		(len(p.Reservations) == 0 || line.Reservation != "" && matchAny(p.Reservations, line.Reservation)) &&
		p.coversLocation(location)
}

// coversLocation lets a region stand for its zones. A regional resource may
// land in any zone of its region, so it counts against the pools of each.
func (p *Pool) coversLocation(location string) bool {
	region := RegionOf(location)
	return len(p.Locations) == 0 || slices.ContainsFunc(p.Locations, func(glob string) bool {
		return MatchGlob(glob, location) || MatchGlob(glob, region) ||
			location == region && MatchGlob(RegionOf(glob), region)
	})
}

// SameFilters reports whether both pools match the same lines.
func (p *Pool) SameFilters(other *Pool) bool {
	return p.Resource == other.Resource && slices.Equal(p.Tiers, other.Tiers) &&
		slices.Equal(p.Projects, other.Projects) && slices.Equal(p.Locations, other.Locations) &&
		slices.Equal(p.Reservations, other.Reservations)
}

// Demand is a number of units in each of some pools, by pool name.
type Demand map[string]int64

// Pools is every pool, in name order.
type Pools []*Pool

// Get returns the pool with that name, or nil.
func (ps Pools) Get(name string) *Pool {
	i, found := slices.BinarySearchFunc(ps, name, func(p *Pool, name string) int { return strings.Compare(p.Name, name) })
	if !found {
		return nil
	}
	return ps[i]
}

// Demand returns what the footprint, placed there, takes from each pool, and
// the lines that no pool matches.
func (ps Pools) Demand(footprint Footprint, project, location string) (demand Demand, unmatched Footprint) {
	demand = Demand{}
	for _, line := range footprint {
		matched := false
		for _, pool := range ps {
			if pool.Matches(line, project, location) {
				demand[pool.Name] += line.Amount
				matched = true
			}
		}
		if !matched {
			unmatched = append(unmatched, line)
		}
	}
	return demand, unmatched
}

// IsGlob reports whether the text has a wildcard.
func IsGlob(text string) bool { return strings.ContainsAny(text, "*?[") }

// MatchGlob matches as path.Match does, except that a star also crosses the
// slash of a resource such as tpu/v5e, and an empty glob matches everything.
func MatchGlob(glob, text string) bool {
	if !IsGlob(glob) {
		return glob == "" || glob == text
	}
	ok, _ := path.Match(strings.ReplaceAll(glob, "/", ":"), strings.ReplaceAll(text, "/", ":"))
	return ok
}

func matchAny(globs []string, text string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return MatchGlob(glob, text) })
}
