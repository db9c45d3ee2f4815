package store

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// write queues the differences between the request and its stored rows, and the resulting changes to the queue, holds,
// totals, charges and events. It reports whether the request itself changed. Afterwards the record describes the rows
// as they will be after the commit.
func (tx *Tx) write(rec *record) bool {
	// Reports have shown the running spans under the stored terms, so those terms pay up to this commit.
	payer := tx.Rules.payer(rec.Tenant, cmp.Or(rec.terms, rec.Effective.Terms))
	if !payer.Equal(tx.Rules.payer(rec.Tenant, rec.Effective.Terms)) {
		rec.CutSpans(tx.Now)
	}
	events, spans := rec.Drain()
	tx.changes.events = append(tx.changes.events, events...)
	tx.addCharges(tx.Rules.PriceList.Accrue(rec.Request, payer, spans))
	tx.meterDemand(rec)

	stored := rec.version > 0
	status := encodeStatus(rec.Request)
	attempts := rec.changedAttempts()
	changed := len(attempts) > 0 || len(events) > 0 || rec.terms != rec.Effective.Terms || !bytes.Equal(status, rec.status)
	if changed {
		tx.writeStatus(rec, status)
		tx.countOwnWrite(rec)
		for _, a := range rec.Attempts {
			if row, ok := attempts[a.Number]; ok {
				tx.writeAttempt(rec, a, row)
			}
		}
	}

	waiter, holder := rec.waiter, rec.holder
	rec.derive(tx.Rules)
	if stored && waiter == nil && rec.waiter != nil {
		// The release of schema version 5 leaves the queue rows of a hedge or a commitment behind when it saves the request.
		tx.changes.dequeued = append(tx.changes.dequeued, rec.ID)
	}
	tx.writeWaiter(waiter, rec.waiter)
	tx.writeHolder(holder, rec.holder)
	return changed
}

func (tx *Tx) writeStatus(rec *record, status []byte) {
	r, c, id := rec.Request, tx.changes, rec.ID
	if rec.version == 0 {
		c.requests = append(c.requests, newRequest{
			id: id, tenant: r.Tenant, name: r.Name, kind: string(r.Kind), project: r.Project, owner: r.Effective.Owner,
			createdBy: r.CreatedBy, createdAt: r.CreatedAt, terms: encode(r.Effective.Terms), dueAt: tx.firstStepAt(r),
			state: string(r.State), approvers: encode(approversOf(r)), undecided: r.Undecided() != nil, status: status,
		})
		rec.terms = &capacity.Terms{}
	} else {
		c.statuses = append(c.statuses, statusRow{
			id, rec.version, r.State, r.StateSince, r.Undecided() != nil, encode(approversOf(r)), status,
		})
		if rec.terms != r.Effective.Terms {
			owner, terms := r.Effective.Owner, encode(r.Effective.Terms)
			c.unbatched = append(c.unbatched, func(ctx context.Context, q *db.Queries) error {
				return q.UpdateTerms(ctx, id, owner, terms)
			})
		}
	}
	if !maps.Equal(rec.terms.Labels, r.Effective.Labels) {
		if rec.version > 0 {
			c.unbatched = append(c.unbatched, func(ctx context.Context, q *db.Queries) error { return q.DeleteLabels(ctx, id) })
		}
		for key, value := range r.Effective.Labels {
			c.labels = append(c.labels, label{id, r.Tenant, key + "=" + value})
		}
	}
	rec.version, rec.terms, rec.status = rec.version+1, r.Effective.Terms, status
}

func approversOf(r *capacity.Request) []string {
	required := r.Effective.Approval.Required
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
	number := int32(a.Number) //nolint:gosec // A request makes far fewer than 2^31 attempts.
	if !exists {
		if a.Imported {
			// An imported resource must no longer be treated as the late result of an abandoned create with the same
			// name.
			adopted := db.ClearAbandonedParams{
				Project: rec.Project, Kind: string(rec.Kind), Location: a.Location, Name: rec.Name,
				Cluster: rec.Target(a, "").ClusterPath(),
			}
			tx.changes.unbatched = append(tx.changes.unbatched,
				func(ctx context.Context, q *db.Queries) error { return q.ClearAbandoned(ctx, adopted) })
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
