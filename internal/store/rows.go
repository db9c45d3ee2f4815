package store

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// The new rows of requests, and the statements that write many at once. A row
// holds no pointer to a request, which its caller may go on to change.

type keptName struct {
	name, tenant, project, kind string
	known                       []string
}

func fenceNames(ctx context.Context, q *db.Queries, rows []keptName) {
	if len(rows) == 0 {
		return
	}
	var p db.FenceNamesParams
	for _, row := range rows {
		p.Names, p.Tenants = append(p.Names, row.name), append(p.Tenants, row.tenant)
		p.Projects, p.Kinds = append(p.Projects, row.project), append(p.Kinds, row.kind)
		p.Known = append(p.Known, row.known...)
	}
	queued(q.LockEach(ctx, lockName, slices.Sorted(slices.Values(p.Names))))
	queued(q.FenceNames(ctx, p))
}

type newRequest struct {
	id, tenant, name, kind, project, owner, createdBy, state string
	createdAt, dueAt                                         time.Time
	undecided                                                bool
	ask, status, approvers                                   []byte
}

func insertRequests(ctx context.Context, q *db.Queries, rows []newRequest) {
	if len(rows) == 0 {
		return
	}
	var p db.InsertRequestsParams
	for _, row := range rows {
		p.Ids, p.Tenants, p.Names = append(p.Ids, row.id), append(p.Tenants, row.tenant), append(p.Names, row.name)
		p.Kinds, p.Projects, p.Owners = append(p.Kinds, row.kind), append(p.Projects, row.project), append(p.Owners, row.owner)
		p.CreatedBy, p.CreatedAt, p.DueAt = append(p.CreatedBy, row.createdBy), append(p.CreatedAt, row.createdAt), append(p.DueAt, row.dueAt)
		p.States, p.Undecided, p.Approvers = append(p.States, row.state), append(p.Undecided, row.undecided), append(p.Approvers, row.approvers)
		p.Asks, p.Docs = append(p.Asks, row.ask), append(p.Docs, row.status)
	}
	queued(q.InsertRequests(ctx, p))
}

type label struct{ id, tenant, pair string }

func insertLabels(ctx context.Context, q *db.Queries, rows []label) {
	if len(rows) == 0 {
		return
	}
	var ids, tenants, pairs []string
	for _, row := range rows {
		ids, tenants, pairs = append(ids, row.id), append(tenants, row.tenant), append(pairs, row.pair)
	}
	queued(q.InsertLabels(ctx, ids, tenants, pairs))
}

type newAttempt struct {
	attemptRow
	id, tenant string
	number     int32
	target     capacity.Target
}

func insertAttempts(ctx context.Context, q *db.Queries, rows []newAttempt) {
	if len(rows) == 0 {
		return
	}
	var p db.InsertAttemptsParams
	for _, row := range rows {
		t := row.target
		p.Ids, p.Numbers, p.Tenants = append(p.Ids, row.id), append(p.Numbers, row.number), append(p.Tenants, row.tenant)
		p.Kinds, p.Projects = append(p.Kinds, string(t.Kind)), append(p.Projects, t.Project)
		p.Locations, p.Names, p.Digests = append(p.Locations, t.Location), append(p.Names, t.Name), append(p.Digests, row.Digest)
		p.Docs, p.Specs, p.Resources = append(p.Docs, row.Doc), append(p.Specs, row.Spec), append(p.Resources, row.Resource)
	}
	queued(q.InsertAttempts(ctx, p))
}

type charge struct {
	billing.Charge
	id, tenant, name, kind, owner, project, location string
	labels                                           []byte
}

func insertCharges(ctx context.Context, q *db.Queries, rows []charge) {
	if len(rows) == 0 {
		return
	}
	var p db.InsertChargesParams
	for _, row := range rows {
		p.Tenants, p.Ids, p.Names = append(p.Tenants, row.tenant), append(p.Ids, row.id), append(p.Names, row.name)
		p.Kinds, p.Owners, p.Labels = append(p.Kinds, row.kind), append(p.Owners, row.owner), append(p.Labels, row.labels)
		p.Projects, p.Locations, p.Pools = append(p.Projects, row.project), append(p.Locations, row.location), append(p.Pools, row.Pool)
		p.Resources, p.Tiers = append(p.Resources, row.Resource), append(p.Tiers, string(row.Tier))
		p.Reservations, p.Amounts = append(p.Reservations, row.Reservation), append(p.Amounts, row.Amount)
		p.StartedAt, p.EndedAt, p.Priced = append(p.StartedAt, row.From), append(p.EndedAt, row.To), append(p.Priced, row.Priced)
		p.UnitUsd, p.Usd = append(p.UnitUsd, row.UnitHourlyUSD), append(p.Usd, row.USD)
	}
	queued(q.InsertCharges(ctx, p))
}
