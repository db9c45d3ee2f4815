package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/berth/berth/internal/store/db"
)

// Webhook is a receiver of notifications. Its URL is as secret as its Secret.
type Webhook struct {
	ID string
	// Tenant is empty for the platform's own, which hear of every tenant.
	Tenant, Name string
	URL          string
	// Events are the types that it takes; all when empty.
	Events         []string
	Format, Secret string
	// AfterEvent is the last event before it was made.
	AfterEvent int64
	CreatedAt  time.Time
}

func webhookOf(row db.Webhook) Webhook {
	return Webhook{
		ID: row.ID, Tenant: row.Tenant.String, Name: row.Name, URL: row.Url, Events: row.Events,
		Format: row.Format, Secret: row.Secret, AfterEvent: row.AfterEvent, CreatedAt: row.CreatedAt.UTC(),
	}
}

// Webhooks returns a tenant's webhooks, or with "" the platform's, by name.
func (r reader) Webhooks(ctx context.Context, tenant string) ([]Webhook, error) {
	rows, err := r.q.Webhooks(ctx, tenant)
	return fromRows(rows, webhookOf), err
}

// PutWebhook creates a webhook, or changes the URL, events and format of the one with its id.
func (tx *Tx) PutWebhook(w Webhook) {
	queued(tx.q.PutWebhook(tx.ctx, db.PutWebhookParams{
		ID: w.ID, Tenant: w.Tenant, Name: w.Name, Url: w.URL, Events: append([]string{}, w.Events...),
		Format: w.Format, Secret: w.Secret, AfterEvent: w.AfterEvent, CreatedAt: w.CreatedAt,
	}))
	tx.hints |= Webhooks
}

// DeleteWebhook deletes a webhook and its deliveries.
func (tx *Tx) DeleteWebhook(id string) { queued(tx.q.DeleteWebhook(tx.ctx, id)) }

// WebhookCursor returns the event after which some webhook may lack a delivery.
func (r reader) WebhookCursor(ctx context.Context) (int64, error) { return r.q.WebhookCursor(ctx) }

// AdvanceWebhookCursor notes that every event up to this one has its deliveries.
func (tx *Tx) AdvanceWebhookCursor(event int64) { queued(tx.q.AdvanceWebhookCursor(tx.ctx, event)) }

// InsertDeliveries gives each webhook that takes the notification one delivery
// of it, however often and on however many replicas it is called.
func (tx *Tx) InsertDeliveries(event int64, tenant, kind string, payload json.RawMessage) {
	queued(tx.q.InsertDeliveries(tx.ctx, db.InsertDeliveriesParams{EventID: event, Tenant: tenant, Type: kind, Payload: payload, Now: tx.Now}))
}

// WebhooksDue returns for every webhook, by id, when it next has a delivery to
// try. That is far off when it has none.
func (r reader) WebhooksDue(ctx context.Context) (map[string]time.Time, error) {
	rows, err := r.q.WebhooksDue(ctx, never)
	due := make(map[string]time.Time, len(rows))
	for _, row := range rows {
		due[row.ID] = row.DueAt
	}
	return due, err
}

// Delivery is one notification to one webhook.
type Delivery struct {
	ID, WebhookID string
	EventID       int64
	Type, State   string
	Payload       json.RawMessage
	// Attempts counts the tries that were begun.
	Attempts, LastStatus int
	LastError            string
	CreatedAt            time.Time
	// DueAt is the next try, or the end of the lease. It is nil once no try is left.
	LastAttemptAt, DueAt *time.Time
}

func deliveryOf(row db.Delivery) Delivery {
	return Delivery{
		ID: row.ID, WebhookID: row.WebhookID, EventID: row.EventID, Type: row.Type, State: row.State, Payload: row.Payload,
		Attempts: int(row.Attempts), LastStatus: int(row.LastStatus), LastError: row.LastError,
		CreatedAt: row.CreatedAt, LastAttemptAt: row.LastAttemptAt, DueAt: row.DueAt,
	}
}

// LeaseDelivery takes the webhook's delivery that has been due longest, or nil.
// Unless it is finished within the lease, it falls due again.
func (s *Store) LeaseDelivery(ctx context.Context, webhookID string, lease time.Duration) (*Delivery, Webhook, error) {
	now := s.Now()
	row, err := s.q.LeaseDelivery(ctx, now.Add(lease), now, webhookID)
	delivery, err := ifFound(deliveryOf(row.Delivery), err)
	return delivery, webhookOf(row.Webhook), err
}

// FinishDelivery stores the outcome of a try, unless another has been leased since.
func (s *Store) FinishDelivery(ctx context.Context, d *Delivery) error {
	return s.q.FinishDelivery(ctx, db.FinishDeliveryParams{
		WebhookID: d.WebhookID, EventID: d.EventID, Attempts: int32(d.Attempts),
		State: d.State, LastStatus: int32(d.LastStatus), LastError: d.LastError, DueAt: d.DueAt,
	})
}

// Deliveries returns a page of a webhook's deliveries of the events before one, newest first.
func (r reader) Deliveries(ctx context.Context, webhookID string, before int64, limit int) ([]Delivery, error) {
	rows, err := r.q.Deliveries(ctx, webhookID, before, int32(limit))
	return fromRows(rows, deliveryOf), err
}

// ForgetDeliveries deletes the deliveries that ended before that time.
func (s *Store) ForgetDeliveries(ctx context.Context, before time.Time) error {
	const batch = 1000
	for {
		if deleted, err := s.q.ForgetDeliveries(ctx, before, batch); err != nil || deleted < batch {
			return err
		}
	}
}
