package portal

import (
	"maps"
	"slices"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

func (v *visit) allPools() ([]wire.Pool, error) {
	return everyPage(func(page broker.Page) ([]wire.Pool, string, error) {
		list, err := v.broker.Pools(v.ctx, v.caller, page)
		return list.Items, list.NextPageToken, err
	})
}

type poolsPage struct {
	Pools []wire.Pool
	Admin bool
}

func (v *visit) pools() error {
	pools, err := v.allPools()
	if err != nil {
		return err
	}
	return v.show("pools", "Pools", poolsPage{Pools: pools, Admin: v.caller.Admin})
}

type poolForm struct {
	Pool  wire.Pool
	ETag  string
	Tiers []wire.Tier
	// Shares end with empty rows, for adding some.
	Shares []shareRow
}

type shareRow struct {
	Tenant string
	wire.Share
}

func (v *visit) editPool() error {
	page := poolForm{Tiers: []wire.Tier{wire.TierOnDemand, wire.TierSpot, wire.TierReserved, wire.TierFlexStart}}
	if name := v.text("name"); name != "" {
		pool, err := v.broker.Pool(v.ctx, v.caller, name)
		if err != nil {
			return err
		}
		page.Pool, page.ETag = pool.Value, pool.ETag
	}
	for _, tenant := range slices.Sorted(maps.Keys(page.Pool.Shares)) {
		page.Shares = append(page.Shares, shareRow{tenant, page.Pool.Shares[tenant]})
	}
	page.Shares = append(page.Shares, shareRow{}, shareRow{})
	return v.show("pool", "Edit a pool", page)
}

func (v *visit) savePool() error {
	name, etag := v.text("name"), v.text("etag")
	if v.checked("delete") {
		return v.done(v.broker.DeletePool(v.ctx, v.caller, name, etag), home+"pools", "Deleted the pool "+name+".")
	}
	in := wire.PoolInput{
		Resource: v.text("resource"), Capacity: v.whole("capacity"), Tiers: converted[wire.Tier](v.values["tiers"]),
		Projects: v.words("projects"), Locations: v.words("locations"), Reservations: v.words("reservations"),
		HourlyUSDPerUnit: v.dollars("hourlyUsdPerUnit"), CountUnmanaged: v.checked("countUnmanaged"), Paused: v.checked("paused"),
		MinRun: v.text("minRun"), Notice: v.text("notice"), MaxWait: v.text("maxWait"), Shares: map[string]wire.ShareInput{},
	}
	for _, row := range v.rows("shares", "tenant") {
		tenant := v.text(row + "tenant")
		if _, twice := in.Shares[tenant]; twice {
			return capacity.Invalidf(row+"tenant", "has a share already; keep one row for each tenant")
		}
		in.Shares[tenant] = wire.ShareInput{
			Guaranteed: orZero(v.whole(row + "guaranteed")), Limit: v.whole(row + "limit"), LendLimit: v.whole(row + "lendLimit"), Weight: v.real(row + "weight"),
		}
	}
	_, err := v.broker.Pool(v.ctx, v.caller, name)
	if err = v.taken(err); err == nil {
		_, err = v.broker.PutPool(v.ctx, v.caller, name, in, etag)
	}
	return v.done(err, home+"pools", "Saved the pool "+name+".")
}
