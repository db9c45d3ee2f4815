package broker

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/notify"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// maxWebhooks bounds the connections that one tenant can make a replica hold.
const maxWebhooks = 20

// Webhooks lists a tenant's webhooks, or the platform's. Only those who may
// change them may read them, since a URL can be all that it takes to post there.
func (b *Broker) Webhooks(ctx context.Context, c *auth.Caller, tenant string, page Page) (list wire.WebhookList, err error) {
	hooks, err := b.keptWebhooks(ctx, c, tenant)
	if err != nil {
		return list, err
	}
	list.Items, list.NextPageToken, err = pageOf(each(hooks, webhookForm), page, func(w wire.Webhook) string { return w.Name })
	return list, err
}

// Webhook reads a webhook, without its secret.
func (b *Broker) Webhook(ctx context.Context, c *auth.Caller, tenant, name string) (Stored[wire.Webhook], error) {
	hook, err := b.keptWebhook(ctx, c, tenant, name)
	if err != nil {
		return Stored[wire.Webhook]{}, err
	}
	return stored(webhookForm(*hook), false), nil
}

// PutWebhook creates a webhook and shows its secret this once, or changes one,
// which keeps its secret and its deliveries.
func (b *Broker) PutWebhook(ctx context.Context, c *auth.Caller, tenant, name string, in wire.WebhookInput, ifMatch string) (view Stored[wire.Webhook], err error) {
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return view, err
	}
	hook, err := readWebhook(tenant, name, in)
	if err != nil {
		return view, err
	}
	if hook.AfterEvent, err = b.store.LastEvent(ctx); err != nil {
		return view, err
	}
	err = b.editAccess(ctx, c, tenant, func(a *audited) error {
		hooks, err := a.tx.Webhooks(ctx, tenant)
		if err != nil {
			return err
		}
		before := webhookNamed(hooks, name)
		if before == nil && len(hooks) >= maxWebhooks {
			return capacity.Invalidf("name", "would be one more than the %d webhooks that may be kept; delete one first", maxWebhooks)
		}
		view = a.putWebhook(before, hook)
		return checkVersion(ifMatch, formOf(before, webhookForm))
	})
	return view, err
}

// putWebhook words its own audit events, because differs would quote the URL.
func (a *audited) putWebhook(before *store.Webhook, hook store.Webhook) Stored[wire.Webhook] {
	o := object{"webhook", hook.Tenant, hook.Name}
	settings := fmt.Sprintf("format %s; events %s", hook.Format, cmp.Or(strings.Join(hook.Events, ", "), "all"))
	if before == nil {
		hook.ID, hook.Secret, hook.CreatedAt = capacity.NewID("hook"), notify.NewSecret(), a.tx.Now
		a.tx.PutWebhook(hook)
		a.audit(o, "created", "Created webhook "+hook.Name+": "+settings+".")
		view := stored(webhookForm(hook), true)
		view.Value.Secret = hook.Secret
		return view
	}
	hook.ID, hook.CreatedAt = before.ID, before.CreatedAt
	view := stored(webhookForm(hook), false)
	if hook.URL != before.URL {
		settings = "another URL; " + settings
	}
	if view.ETag != etagOf(webhookForm(*before)) {
		a.tx.PutWebhook(hook)
		a.audit(o, "updated", "Changed webhook "+hook.Name+": "+settings+".")
	}
	return view
}

// DeleteWebhook deletes a webhook with its log and what it has yet to be sent.
func (b *Broker) DeleteWebhook(ctx context.Context, c *auth.Caller, tenant, name, ifMatch string) error {
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return err
	}
	return b.editAccess(ctx, c, tenant, func(a *audited) error {
		hooks, err := a.tx.Webhooks(ctx, tenant)
		if err != nil {
			return err
		}
		o, hook := object{"webhook", tenant, name}, webhookNamed(hooks, name)
		if err := checkDelete(o, ifMatch, formOf(hook, webhookForm)); err != nil {
			return err
		}
		a.tx.DeleteWebhook(hook.ID)
		a.audit(o, "deleted", "Deleted webhook "+name+".")
		return nil
	})
}

// Deliveries reads a webhook's log, newest first.
func (b *Broker) Deliveries(ctx context.Context, c *auth.Caller, tenant, name string, page Page) (list wire.DeliveryList, err error) {
	hook, err := b.keptWebhook(ctx, c, tenant, name)
	if err != nil {
		return list, err
	}
	size, before, err := page.openNewestFirst()
	if err != nil {
		return list, err
	}
	deliveries, err := b.store.Deliveries(ctx, hook.ID, before, size+1)
	list.Items, list.NextPageToken = cutPage(each(deliveries, deliveryForm), size, func(d wire.Delivery) string { return d.EventID })
	return list, err
}

func (b *Broker) keptWebhooks(ctx context.Context, c *auth.Caller, tenant string) ([]store.Webhook, error) {
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return nil, err
	}
	return b.store.Webhooks(ctx, tenant)
}

func (b *Broker) keptWebhook(ctx context.Context, c *auth.Caller, tenant, name string) (*store.Webhook, error) {
	hooks, err := b.keptWebhooks(ctx, c, tenant)
	hook := webhookNamed(hooks, name)
	if err == nil && hook == nil {
		err = object{"webhook", tenant, name}.missing()
	}
	return hook, err
}

func webhookNamed(hooks []store.Webhook, name string) *store.Webhook {
	if i := slices.IndexFunc(hooks, func(hook store.Webhook) bool { return hook.Name == name }); i >= 0 {
		return &hooks[i]
	}
	return nil
}

func readWebhook(tenant, name string, in wire.WebhookInput) (store.Webhook, error) {
	var m mistakes
	m.objectName(in.Name, name)
	format := cmp.Or(in.Format, wire.WebhookFormatStandard)
	if !format.Valid() {
		m.add("format", "%.100q is not a format; write standard or slack", format)
	}
	hook := store.Webhook{Tenant: tenant, Name: name, URL: strings.TrimSpace(in.URL), Format: string(format)}
	m.text("url", hook.URL)
	if u, err := url.Parse(hook.URL); err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		m.add("url", "is not a web address; write one such as https://hooks.example.com/berth")
	}
	types := each(notify.Types(), func(t capacity.EventType) string { return string(t) })
	m.list("events", in.Events, func(field, text string) {
		if !slices.Contains(types, text) {
			m.add(field, "%.100q is not a notification; choose from %s", text, strings.Join(types, ", "))
		}
	})
	hook.Events = slices.Compact(slices.Sorted(slices.Values(in.Events)))
	return hook, m.err()
}

func webhookForm(hook store.Webhook) wire.Webhook {
	return wire.Webhook{
		Name: hook.Name, Tenant: hook.Tenant, URL: hook.URL, Events: append([]string{}, hook.Events...),
		Format: wire.WebhookFormat(hook.Format), CreatedAt: hook.CreatedAt,
	}
}

func deliveryForm(d store.Delivery) wire.Delivery {
	return wire.Delivery{
		ID: d.ID, EventID: strconv.FormatInt(d.EventID, 10), Type: d.Type, State: wire.DeliveryState(d.State),
		Attempts: d.Attempts, LastStatus: d.LastStatus, LastError: d.LastError, CreatedAt: d.CreatedAt.UTC(),
		LastAttemptAt: formOf(d.LastAttemptAt, time.Time.UTC), NextAttemptAt: formOf(d.DueAt, time.Time.UTC),
	}
}
