// Package notify tells webhooks of the events that people must act on.
//
// It follows the event feed from a stored cursor, and commits each event's
// deliveries together with the cursor, so a request's own transaction pays
// nothing for webhooks. A delivery is a leased row that any replica may send,
// at least once. Each webhook has a sender of its own, so none waits for another.
package notify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

const (
	queryTimeout = 10 * time.Second
	// idlePoll finds the first webhook when the hint about it was lost.
	idlePoll = 10 * time.Second
	// roundGap lets one round serve the events of many commits.
	roundGap         = 50 * time.Millisecond
	eventPage        = 500
	defaultRetention = 30 * 24 * time.Hour
)

// Options are a Notifier's settings.
type Options struct {
	// PublicURL is where people reach the portal. Without it, notifications have no link.
	PublicURL string
	// RetryMax is the longest pause between two tries, and between two prunings of the log; 5m by default.
	RetryMax time.Duration
	Log      *slog.Logger
	// Registerer receives berth_webhook_tries_total, unless it is nil.
	Registerer prometheus.Registerer
}

// Notifier is one replica's part in sending notifications.
type Notifier struct {
	store   *store.Store
	options Options
	tries   *prometheus.CounterVec
	senders sync.WaitGroup
	// sending holds the ids of the webhooks that have a sender; ended fires when one loses it.
	sending sync.Map
	ended   chan struct{}
	// fannedOut is how far the feed had come when its events last all had deliveries.
	fannedOut int64
	prunedAt  time.Time
}

// New returns a Notifier.
func New(s *store.Store, options Options) *Notifier {
	options.RetryMax, options.Log = cmp.Or(options.RetryMax, 5*time.Minute), cmp.Or(options.Log, slog.Default())
	return &Notifier{store: s, options: options, ended: make(chan struct{}, 1), tries: promauto.With(options.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_webhook_tries_total", Help: "Tries to deliver a notification, by the state that they left it in.",
	}, []string{"state"})}
}

// Run sends notifications until ctx ends. It needs the store's Run. While there
// is no webhook it does not follow the feed, which would make writers wait.
func (n *Notifier) Run(ctx context.Context) {
	defer n.senders.Wait()
	for {
		due, err := n.store.WebhooksDue(ctx)
		if n.complain(ctx, err); len(due) > 0 {
			n.serve(ctx)
		}
		if !n.store.Await(ctx, store.Webhooks, idlePoll) {
			return
		}
	}
}

// serve returns when ctx ends or the last webhook is gone.
func (n *Notifier) serve(ctx context.Context) {
	fired, stop := n.store.Watch(store.AnyEvent)
	defer stop()
	for ctx.Err() == nil {
		wait, wanted, err := n.round(ctx)
		if n.complain(ctx, err); !wanted {
			return
		}
		pause(ctx, roundGap)
		select {
		case <-ctx.Done():
		case <-fired:
		case <-n.ended:
		case <-time.After(wait - roundGap):
		}
	}
}

// round makes new deliveries and starts the senders that have work. It returns
// how long the next round can wait, and whether there is still a webhook.
func (n *Notifier) round(ctx context.Context) (wait time.Duration, wanted bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	more, fanErr := n.fanOut(bounded)
	due, err := n.store.WebhooksDue(bounded)
	if !more {
		wait = store.PollInterval
	}
	now := n.store.Now()
	for id, at := range due {
		if at.After(now) {
			wait = min(wait, at.Sub(now))
		} else {
			n.startSender(ctx, id)
		}
	}
	return wait, len(due) > 0 || err != nil, errors.Join(fanErr, err, n.prune(bounded, now))
}

func (n *Notifier) startSender(ctx context.Context, webhookID string) {
	if _, started := n.sending.LoadOrStore(webhookID, true); started {
		return
	}
	n.senders.Go(func() {
		n.drain(ctx, webhookID)
		n.sending.Delete(webhookID)
		select {
		case n.ended <- struct{}{}:
		default:
		}
	})
}

// fanOut gives one page of events their deliveries, and reports whether more are waiting.
func (n *Notifier) fanOut(ctx context.Context) (more bool, err error) {
	through := n.store.FollowedEvent()
	if through == n.fannedOut {
		return false, nil
	}
	after, err := n.store.WebhookCursor(ctx)
	if err != nil {
		return false, err
	}
	events, err := n.store.Events(ctx, store.EventFilter{All: true, After: after, Through: through, Limit: eventPage})
	if err == nil && len(events) > 0 {
		err = n.store.Do(ctx, 0, func(tx *store.Tx) error { return n.insertDeliveries(ctx, tx, events) })
	}
	if err != nil {
		return false, err
	}
	if more = len(events) == eventPage; !more {
		n.fannedOut = through
	}
	return more, nil
}

func (n *Notifier) insertDeliveries(ctx context.Context, tx *store.Tx, events []capacity.Event) error {
	var notable []capacity.Event
	var ids []string
	for _, e := range events {
		if _, ok := typeOf(e); ok {
			notable, ids = append(notable, e), append(ids, e.RequestID)
		}
	}
	slices.Sort(ids)
	requests, err := n.store.Requests(ctx, slices.Compact(ids))
	if err != nil {
		return err
	}
	byID := map[string]*capacity.Request{}
	for _, r := range requests {
		byID[r.ID] = r
	}
	for _, e := range notable {
		notification := notificationOf(e, byID[e.RequestID], n.options.PublicURL)
		payload, err := json.Marshal(notification)
		if err != nil {
			return err
		}
		tx.InsertDeliveries(e.ID, e.Tenant, string(notification.Type), payload)
	}
	tx.AdvanceWebhookCursor(events[len(events)-1].ID)
	return nil
}

func (n *Notifier) prune(ctx context.Context, now time.Time) error {
	if now.Sub(n.prunedAt) < n.options.RetryMax {
		return nil
	}
	n.prunedAt = now
	rules, err := n.store.CurrentRules(ctx)
	if err != nil {
		return err
	}
	return n.store.ForgetDeliveries(ctx, now.Add(-cmp.Or(rules.Settings.Retention.Deliveries, defaultRetention)))
}

func (n *Notifier) complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		n.options.Log.WarnContext(ctx, "notifications are held up", "error", err)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
