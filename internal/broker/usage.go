package broker

import (
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// Usage reports the use and cost of a tenant, or of all that the caller may see.
func (b *Broker) Usage(ctx context.Context, c *auth.Caller, tenant string, params wire.GetUsageParams) (wire.Usage, error) {
	report, err := b.UsageReport(ctx, c, tenant, params)
	if err != nil {
		return wire.Usage{}, err
	}
	return wire.Usage{
		From: report.From, To: report.To, TotalUSD: json.Number(report.TotalUSD.String()), Items: each(report.Rows, usageRow),
		GroupBy: each(report.GroupBy, func(d billing.Dimension) string { return string(d) }),
	}, nil
}

// UsageReport is Usage in the form that can be written as CSV. Idle capacity is
// only in an admin's report on all tenants.
func (b *Broker) UsageReport(ctx context.Context, c *auth.Caller, tenant string, params wire.GetUsageParams) (*billing.Report, error) {
	rules, err := b.rules(ctx, c)
	if err != nil {
		return nil, err
	}
	var visible *store.Visible
	switch {
	case tenant != AllTenants:
		if _, err := authorize(rules, c, tenant); err != nil {
			return nil, err
		}
		visible = &store.Visible{Tenants: []string{tenant}}
	case !c.Admin:
		visible = &store.Visible{Tenants: c.Tenants()}
	}
	now := b.store.Now()
	q, err := readUsageQuery(params, now)
	if err != nil {
		return nil, err
	}
	if visible == nil {
		if q.Bought, err = b.store.Purchases(ctx, q.From, capacity.Earlier(q.To, now)); err != nil {
			return nil, err
		}
	}
	tally := billing.NewTally(q)
	if err := b.store.EachUse(ctx, rules.Book, visible, q.From, q.To, tally.Add); err != nil {
		return nil, err
	}
	return tally.Report(), nil
}

// readUsageQuery runs to the end of this month, from the start of the month in
// which the period ends, unless it is told otherwise.
func readUsageQuery(params wire.GetUsageParams, now time.Time) (q billing.Query, err error) {
	var m mistakes
	_, monthEnd := billing.Month(now)
	q.To = m.moment("to", params.To, monthEnd)
	monthStart, _ := billing.Month(capacity.Earlier(q.To.Add(-time.Microsecond), now))
	q.From = m.moment("from", params.From, monthStart)
	if err := m.err(); err != nil {
		return q, err
	}
	if q.GroupBy, err = billing.ParseGroupBy(params.GroupBy); err != nil {
		return q, err
	}
	return q, q.Check()
}

func usageRow(r billing.Row) wire.UsageRow {
	return wire.UsageRow{
		From: r.From, To: r.To, Tenant: r.Tenant, Owner: r.Owner, Project: r.Project, Labels: r.Labels,
		RequestID: r.RequestID, RequestName: r.RequestName, Resource: r.Resource, Tier: wire.Tier(r.Tier), Pool: r.Pool,
		Idle: r.Idle, UnitHours: json.Number(r.UnitHours.String()), CostUSD: json.Number(r.USD.String()), Unpriced: r.Unpriced,
	}
}
