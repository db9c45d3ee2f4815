package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// chargesQuery is not sqlc's, which would read all rows before it gave one.
const chargesQuery = `
SELECT tenant, request_id, request_name, kind, owner, labels, project, location, resource, tier, amount, pool,
    started_at, ended_at, priced, unit_usd
FROM charges WHERE ($1 OR tenant = ANY($2::text[])) AND ended_at > $3 AND started_at < $4`

// EachUse calls visit for the charges that overlap a period, and then for what
// unfinished requests have run up since their last charge. Visible is nil for
// all tenants. Both are read as of one moment, so a span that ends meanwhile is
// counted once. The record is valid only during the call.
func (s *Store) EachUse(ctx context.Context, book *billing.Book, visible *Visible, from, to time.Time, visit func(*billing.Record) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		moment, now := reader{conn: tx, q: db.New(tx), shared: s.shared}, s.Now()
		if err := moment.eachCharge(ctx, visible, from, to, visit); err != nil {
			return err
		}
		var refusal error
		err := moment.EachWhile(ctx, Filter{Visible: visible, States: meteredStates}, func(r *capacity.Request) bool {
			refusal = eachRunningCharge(book, r, now, visit)
			return refusal == nil
		})
		if err != nil {
			return err
		}
		return refusal
	})
}

// meteredStates are those in which a request may have an open attempt.
var meteredStates = []capacity.State{capacity.Provisioning, capacity.Active, capacity.Stopped, capacity.Releasing}

func (r reader) eachCharge(ctx context.Context, visible *Visible, from, to time.Time, visit func(*billing.Record) error) error {
	var tenants []string
	if visible != nil {
		tenants = visible.Tenants
	}
	// The best plan depends on the values, so none is cached.
	rows, err := r.conn.Query(ctx, chargesQuery, pgx.QueryExecModeCacheDescribe, visible == nil, tenants, from, to)
	if err != nil {
		return err
	}
	var c billing.Record
	var labels []byte
	_, err = pgx.ForEachRow(rows, []any{
		&c.Tenant, &c.RequestID, &c.RequestName, &c.Kind, &c.Owner, &labels, &c.Project, &c.Location, &c.Resource, &c.Tier,
		&c.Amount, &c.Pool, &c.From, &c.To, &c.Priced, &c.UnitHourlyUSD,
	}, func() error {
		clear(c.Labels)
		if err := json.Unmarshal(labels, &c.Labels); err != nil {
			return err
		}
		return visit(&c)
	})
	return err
}

func eachRunningCharge(book *billing.Book, r *capacity.Request, now time.Time, visit func(*billing.Record) error) error {
	for _, span := range r.RunningSpans(now) {
		for _, charge := range book.Charges(span.Footprint, r.Project, span.Location, span.From, span.To) {
			if err := visit(&billing.Record{
				RequestID: r.ID, RequestName: r.Name, Tenant: r.Tenant, Owner: r.Ask.Owner, Labels: r.Ask.Labels,
				Kind: r.Kind, Project: r.Project, Location: span.Location, Charge: charge,
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Purchases returns what the pools with a contract price stood for in a period,
// which should end no later than now.
func (r reader) Purchases(ctx context.Context, from, to time.Time) ([]billing.Purchase, error) {
	rows, err := r.q.Purchases(ctx, to, from)
	bought := make([]billing.Purchase, len(rows))
	for i, row := range rows {
		bought[i] = billing.Purchase{
			Pool: row.Pool, Resource: row.Resource, Capacity: row.Capacity, UnitHourlyUSD: row.UnitUsd, From: row.StartedAt, To: row.EndedAt,
		}
	}
	return bought, err
}

func (tx RulesTx) recordPurchase(p *capacity.Pool) {
	queued(tx.q.EndPurchase(tx.ctx, tx.Now, p.Name))
	if p.HourlyUSDPerUnit != nil {
		queued(tx.q.BeginPurchase(tx.ctx, db.BeginPurchaseParams{
			Pool: p.Name, Resource: p.Resource, Capacity: p.Capacity, UnitUsd: *p.HourlyUSDPerUnit, StartedAt: tx.Now,
		}))
	}
}
