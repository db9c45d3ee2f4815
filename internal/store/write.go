package store

import (
	"bytes"
	"maps"
	"slices"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// write queues all that differs between the request and its rows, and all that
// follows from the difference. It reports whether the request itself changed.
// The record then stands for the rows as they will be after the commit.
func (tx *Tx) write(rec *record) bool {
	events, spans := rec.Drain()
	tx.events = append(tx.events, events...)
	charges := tx.price(rec.Request, spans, tx.Rules.Book)

	status := encode(&rec.Status)
	attempts := rec.changedAttempts()
	changed := len(attempts) > 0 || len(events) > 0 || rec.ask != rec.Ask || !bytes.Equal(status, rec.status)
	if changed {
		tx.writeStatus(rec, status)
		for _, a := range rec.Attempts {
			if row, ok := attempts[a.Number]; ok {
				tx.writeAttempt(rec, a, row)
			}
		}
	}
	tx.writeCharges(charges)

	waiter, holder := rec.waiter, rec.holder
	rec.derive(tx.Rules)
	tx.writeWaiter(waiter, rec.waiter)
	tx.writeHolder(holder, rec.holder)
	return changed
}

func (tx *Tx) writeStatus(rec *record, status []byte) {
	r := rec.Request
	if rec.version == 0 {
		queued(tx.q.InsertRequest(tx.ctx, db.InsertRequestParams{
			ID: r.ID, Tenant: r.Tenant, Name: r.Name, Kind: string(r.Kind), Project: r.Project, Owner: r.Ask.Owner,
			CreatedBy: r.CreatedBy, CreatedAt: r.CreatedAt, Ask: encode(r.Ask), DueAt: tx.firstLook(r),
			State: string(r.State), Approvers: approversOf(r), Undecided: r.Undecided() != nil, Doc: status,
		}))
		rec.ask = &capacity.Ask{}
	} else {
		queued(tx.q.UpdateStatus(tx.ctx, db.UpdateStatusParams{
			ID: r.ID, Version: rec.version, State: string(r.State), StateSince: r.StateSince,
			Approvers: approversOf(r), Undecided: r.Undecided() != nil, Doc: status,
		}))
		if rec.ask != r.Ask {
			queued(tx.q.UpdateAsk(tx.ctx, r.ID, r.Ask.Owner, encode(r.Ask)))
		}
	}
	if !maps.Equal(rec.ask.Labels, r.Ask.Labels) {
		if rec.version > 0 {
			queued(tx.q.DeleteLabels(tx.ctx, r.ID))
		}
		labels := make([]string, 0, len(r.Ask.Labels))
		for key, value := range r.Ask.Labels {
			labels = append(labels, key+"="+value)
		}
		queued(tx.q.InsertLabels(tx.ctx, r.ID, r.Tenant, labels))
	}
	rec.version, rec.ask, rec.status = rec.version+1, r.Ask, status
}

func approversOf(r *capacity.Request) []string {
	required := r.Approval.Required
	if r.Pending != nil {
		required = slices.Concat(required, r.Pending.Approval.Required)
	}
	approvers := []string{}
	for _, requirement := range required {
		approvers = append(approvers, requirement.Approvers...)
	}
	return approvers
}

func (rec *record) changedAttempts() map[int]attemptRow {
	changed := map[int]attemptRow{}
	for _, a := range rec.Attempts {
		stored := rec.attempts[a.Number]
		if stored.closed {
			continue
		}
		row := attemptRow{Doc: encode(a), Digest: a.Cloud.Digest, Spec: a.Spec, Resource: a.Cloud.Resource, closed: !a.IsOpen()}
		if row.Digest != stored.Digest || !bytes.Equal(row.Doc, stored.Doc) || !bytes.Equal(row.Spec, stored.Spec) {
			changed[a.Number] = row
		}
	}
	return changed
}

func (tx *Tx) writeAttempt(rec *record, a *capacity.Attempt, row attemptRow) {
	stored, exists := rec.attempts[a.Number]
	if rec.attempts == nil {
		rec.attempts = map[int]attemptRow{}
	}
	rec.attempts[a.Number] = row
	number := int32(a.Number) //nolint:gosec // Attempts are seconds apart.
	if !exists {
		if a.Imported {
			// What an admin has adopted is no longer anyone's late arrival.
			queued(tx.q.ForgetAbandoned(tx.ctx, db.ForgetAbandonedParams{
				Project: rec.Project, Kind: string(rec.Kind), Location: a.Location, Name: rec.Name,
			}))
		}
		queued(tx.q.InsertAttempt(tx.ctx, db.InsertAttemptParams{
			RequestID: rec.ID, Number: number, Tenant: rec.Tenant, Kind: string(rec.Kind), Project: rec.Project,
			Location: a.Location, Name: rec.Name, Digest: row.Digest, Doc: row.Doc, Spec: row.Spec, Resource: row.Resource,
		}))
		return
	}
	update := db.UpdateAttemptParams{RequestID: rec.ID, Number: number, Open: a.IsOpen(), Digest: row.Digest, Doc: row.Doc}
	if a.Abandoned() {
		update.AbandonedAt = &a.EndedAt
	}
	if !bytes.Equal(row.Spec, stored.Spec) {
		update.Spec = row.Spec
	}
	if row.Digest != stored.Digest {
		update.Resource = row.Resource
	}
	queued(tx.q.UpdateAttempt(tx.ctx, update))
}

// price turns ended spans into charges, and adds them to the request's accrued cost.
func (tx *Tx) price(r *capacity.Request, spans []capacity.Span, book *billing.Book) []db.InsertChargeParams {
	var rows []db.InsertChargeParams
	for _, span := range spans {
		for _, c := range book.Charges(span.Footprint, r.Project, span.Location, span.From, span.To) {
			r.AccruedUSD = r.AccruedUSD.Add(c.USD)
			rows = append(rows, db.InsertChargeParams{
				Tenant: r.Tenant, RequestID: r.ID, RequestName: r.Name, Kind: string(r.Kind), Owner: r.Ask.Owner,
				Labels: encode(r.Ask.Labels), Project: r.Project, Location: span.Location, Resource: c.Resource,
				Tier: string(c.Tier), Reservation: c.Reservation, Amount: c.Amount, Pool: c.Pool,
				StartedAt: c.From, EndedAt: c.To, Priced: c.Priced, UnitUsd: c.UnitHourlyUSD, Usd: c.USD,
			})
		}
	}
	return rows
}

func (tx *Tx) writeCharges(rows []db.InsertChargeParams) {
	for _, row := range rows {
		queued(tx.q.InsertCharge(tx.ctx, row))
	}
}
