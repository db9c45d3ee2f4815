package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth/berth/client"
)

type whoamiCommand struct{}

func (*whoamiCommand) Run(ctx context.Context, a *app) error {
	me, err := client.Read[client.Me](a.api.GetMe(ctx))
	if err != nil {
		return err
	}
	return a.print(me, func(t *table) {
		t.field("Subject", me.Subject)
		t.field("Groups", commas(me.Groups))
		roles := each(slices.Sorted(maps.Keys(me.Roles)), func(tenant string) string {
			return tenant + ": " + commas(me.Roles[tenant])
		})
		if me.Admin {
			roles = append(roles, "platform admin")
		}
		t.field("Roles", roles...)
	})
}

type quotaCommand struct{}

func (*quotaCommand) Run(ctx context.Context, a *app) error {
	pools, err := gather(0, func(size *int, token *string) (list[client.Pool], error) {
		return client.Read[list[client.Pool]](a.api.ListPools(ctx, &client.ListPoolsParams{PageSize: size, PageToken: token}))
	})
	if err != nil {
		return err
	}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	return a.print(pools, func(t *table) {
		t.row("POOL", "RESOURCE", "IN USE", "WAITING", "TENANT", "USED", "GUARANTEED", "LIMIT")
		for _, pool := range pools.Items {
			if pool.Paused {
				pool.Name += " (paused)"
			}
			cells := []string{pool.Name, pool.Resource, fmt.Sprintf("%d/%d", pool.Used, pool.Capacity), strconv.Itoa(pool.Waiting)}
			tenants := a.sharesToShow(pool)
			if len(tenants) == 0 {
				t.row(append(cells, "", "", "", "")...)
			}
			for _, tenant := range tenants {
				share := pool.Shares[tenant]
				t.row(append(cells, tenant, count(share.Used), count(share.Guaranteed), count(share.Limit))...)
			}
		}
	})
}

// sharesToShow returns the keys of every share, or of the named tenant's.
func (a *app) sharesToShow(pool client.Pool) []string {
	if a.tenant == "" || a.tenant == everyTenant {
		return slices.Sorted(maps.Keys(pool.Shares))
	}
	for _, key := range []string{a.tenant, "*"} {
		if _, ok := pool.Shares[key]; ok {
			return []string{key}
		}
	}
	return nil
}

type usageCommand struct {
	From string   `placeholder:"DATE" help:"A date or an RFC 3339 time. The start of this month by default."`
	To   string   `placeholder:"DATE" help:"The end, which is left out."`
	By   []string `default:"tenant,resource" help:"Group by tenant, owner, request, project, resource or label:KEY."`
	CSV  bool     `help:"Print CSV with FOCUS column names."`
}

func (c *usageCommand) Run(ctx context.Context, a *app) error {
	tenant := cmp.Or(a.tenant, everyTenant)
	params := &client.GetUsageParams{From: optional(c.From), To: optional(c.To), GroupBy: optionalList(c.By)}
	if c.CSV {
		params.Format = new("csv")
		report, err := client.Body(a.api.GetUsage(ctx, tenant, params))
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(report)) {
			if _, err := fmt.Fprintln(a.stdout, plain(strings.TrimSuffix(line, "\n"))); err != nil {
				return err
			}
		}
		return nil
	}
	usage, err := client.Read[client.Usage](a.api.GetUsage(ctx, tenant, params))
	if err != nil {
		return err
	}
	return a.print(usage, func(t *table) {
		t.row(slices.Concat([]string{"MONTH"}, each(c.By, strings.ToUpper), []string{"UNIT HOURS", "COST"})...)
		for _, row := range usage.Items {
			cost := dollars(row.CostUSD)
			if row.Idle {
				cost += " (idle)"
			}
			if row.Unpriced {
				cost += " (not all priced)"
			}
			groups := each(c.By, func(group string) string { return groupValue(row, group) })
			t.row(slices.Concat([]string{row.From.UTC().Format("2006-01")}, groups, []string{rounded(row.UnitHours), cost})...)
		}
		t.row(slices.Concat([]string{"Total"}, make([]string, len(c.By)+1), []string{dollars(usage.TotalUSD)})...)
	})
}

func groupValue(row client.UsageRow, group string) string {
	if key, ok := strings.CutPrefix(group, "label:"); ok {
		return row.Labels[key]
	}
	if row.Tier != "" && row.Tier != client.TierOnDemand {
		row.Resource += " (" + string(row.Tier) + ")"
	}
	return map[string]string{
		"tenant": row.Tenant, "owner": row.Owner, "request": row.RequestName, "project": row.Project, "resource": row.Resource,
	}[group]
}
