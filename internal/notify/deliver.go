package notify

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const (
	// retryFor outlasts a weekend.
	retryFor = 72 * time.Hour
	// lease covers one try and the queries around it.
	lease = postTimeout + 2*queryTimeout
)

// drain tries the webhook's due deliveries one at a time, until none is due.
func (n *Notifier) drain(ctx context.Context, webhookID string) {
	for ctx.Err() == nil {
		tried, err := n.tryNext(ctx, webhookID)
		if err != nil {
			n.complain(ctx, err)
			pause(ctx, store.PollInterval)
		}
		if !tried {
			return
		}
	}
}

func (n *Notifier) tryNext(ctx context.Context, webhookID string) (tried bool, err error) {
	// A stop cuts only the post short, so that no lease is left to run out.
	leased, cancel := context.WithTimeout(context.WithoutCancel(ctx), lease)
	defer cancel()
	rules, err := n.store.CurrentRules(leased)
	if err != nil {
		return false, err
	}
	d, hook, err := n.store.LeaseDelivery(leased, webhookID, lease)
	if d == nil {
		return false, err
	}
	d.LastStatus, err = post(ctx, hook, d, rules.Settings.WebhookAllowedNetworks)
	d.LastError, d.DueAt = troubleOf(d.LastStatus, err), nil
	state, now := wire.DeliveryStatePending, n.store.Now()
	switch {
	case d.LastError == "":
		state = wire.DeliveryStateDelivered
	case ctx.Err() != nil:
		d.DueAt = &now
	case now.Sub(d.CreatedAt) < retryFor:
		d.DueAt = new(now.Add(backoff(d.Attempts, n.options.RetryMax)))
	default:
		state = wire.DeliveryStateFailed
	}
	d.State = string(state)
	n.tries.WithLabelValues(d.State).Inc()
	if d.LastError != "" && (d.Attempts == 1 || state == wire.DeliveryStateFailed) {
		n.options.Log.WarnContext(ctx, "a notification was not delivered", "tenant", hook.Tenant, "webhook", hook.Name, "delivery", d.ID, "state", d.State, "why", d.LastError)
	}
	return true, n.store.FinishDelivery(leased, d)
}

// backoff doubles from a second up to longest, less a random part of up to half.
func backoff(failures int, longest time.Duration) time.Duration {
	full := min(time.Second<<min(failures-1, 20), longest)
	return full - rand.N(full/2+1)
}
