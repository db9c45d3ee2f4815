package store

import (
	"bytes"
	"context"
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
	tx.changes.events = append(tx.changes.events, events...)
	tx.charge(rec.Request, spans, tx.Rules.Book)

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

	waiter, holder := rec.waiter, rec.holder
	rec.derive(tx.Rules)
	tx.writeWaiter(waiter, rec.waiter)
	tx.writeHolder(holder, rec.holder)
	return changed
}

func (tx *Tx) writeStatus(rec *record, status []byte) {
	r, c, id := rec.Request, tx.changes, rec.ID
	if rec.version == 0 {
		c.requests = append(c.requests, newRequest{
			id: id, tenant: r.Tenant, name: r.Name, kind: string(r.Kind), project: r.Project, owner: r.Ask.Owner,
			createdBy: r.CreatedBy, createdAt: r.CreatedAt, ask: encode(r.Ask), dueAt: tx.firstLook(r),
			state: string(r.State), approvers: encode(approversOf(r)), undecided: r.Undecided() != nil, status: status,
		})
		rec.ask = &capacity.Ask{}
	} else {
		c.statuses = append(c.statuses, statusRow{id, rec.version, r.State, r.StateSince, r.Undecided() != nil, encode(approversOf(r)), status})
		if rec.ask != r.Ask {
			owner, ask := r.Ask.Owner, encode(r.Ask)
			c.rare = append(c.rare, func(ctx context.Context, q *db.Queries) error { return q.UpdateAsk(ctx, id, owner, ask) })
		}
	}
	if !maps.Equal(rec.ask.Labels, r.Ask.Labels) {
		if rec.version > 0 {
			c.rare = append(c.rare, func(ctx context.Context, q *db.Queries) error { return q.DeleteLabels(ctx, id) })
		}
		for key, value := range r.Ask.Labels {
			c.labels = append(c.labels, label{id, r.Tenant, key + "=" + value})
		}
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
			adopted := db.ForgetAbandonedParams{Project: rec.Project, Kind: string(rec.Kind), Location: a.Location, Name: rec.Name}
			tx.changes.rare = append(tx.changes.rare, func(ctx context.Context, q *db.Queries) error { return q.ForgetAbandoned(ctx, adopted) })
		}
		tx.changes.attempts = append(tx.changes.attempts, newAttempt{row, rec.ID, rec.Tenant, number, rec.Target(a, "")})
		return
	}
	if bytes.Equal(row.Spec, stored.Spec) {
		row.Spec = nil
	}
	if row.Digest == stored.Digest {
		row.Resource = nil
	}
	changed := changedAttempt{attemptRow: row, id: rec.ID, number: a.Number}
	if a.Abandoned() {
		changed.abandonedAt = new(a.EndedAt)
	}
	tx.changes.attemptsChanged = append(tx.changes.attemptsChanged, changed)
}

// charge prices ended spans, and adds them to the request's accrued cost.
func (tx *Tx) charge(r *capacity.Request, spans []capacity.Span, book *billing.Book) {
	for _, span := range spans {
		for _, c := range book.Charges(span.Footprint, r.Project, span.Location, span.From, span.To) {
			r.AccruedUSD = r.AccruedUSD.Add(c.USD)
			tx.changes.charges = append(tx.changes.charges, charge{
				Charge: c, id: r.ID, tenant: r.Tenant, name: r.Name, kind: string(r.Kind), owner: r.Ask.Owner,
				project: r.Project, location: span.Location, labels: encode(r.Ask.Labels),
			})
		}
	}
}
