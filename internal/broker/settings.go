package broker

import (
	"context"
	"net/netip"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// Settings reads the platform's switches.
func (b *Broker) Settings(ctx context.Context, c *auth.Caller) (view Stored[wire.Settings], err error) {
	if err := requireAdmin(c); err != nil {
		return view, err
	}
	rules, err := b.rules(ctx, c)
	if err != nil {
		return view, err
	}
	return stored(settingsForm(rules.Settings), false), nil
}

// PutSettings replaces the platform's switches.
func (b *Broker) PutSettings(ctx context.Context, c *auth.Caller, in wire.Settings, ifMatch string) (view Stored[wire.Settings], err error) {
	if err := requireAdmin(c); err != nil {
		return view, err
	}
	settings, err := readSettings(in)
	if err != nil {
		return view, err
	}
	view = stored(settingsForm(settings), false)
	_, err = b.editRules(ctx, c, func(e *rulesEdit) error {
		before := settingsForm(e.tx.Rules.Settings)
		if differs(&e.audited, object{"settings", Platform, "platform"}, &before, &view.Value) {
			e.rules.PutSettings(settings)
		}
		return checkVersion(ifMatch, &before)
	})
	return view, err
}

func readSettings(in wire.Settings) (store.Settings, error) {
	var m mistakes
	settings := store.Settings{Paused: in.Paused, Retention: store.Retention{
		FinishedRequests: m.period("retention.finishedRequests", in.Retention.FinishedRequests),
		Events:           m.period("retention.events", in.Retention.Events),
		Usage:            m.period("retention.usage", in.Retention.Usage),
		Deliveries:       m.period("retention.deliveries", in.Retention.Deliveries),
	}}
	m.list("webhookAllowedNetworks", in.WebhookAllowedNetworks, func(field, text string) {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			m.add(field, "%.100q is not a network; write one such as 10.20.0.0/16, with /32 for one address", text)
		}
		settings.WebhookAllowedNetworks = append(settings.WebhookAllowedNetworks, network.Masked().String())
	})
	return settings, m.err()
}

func settingsForm(s store.Settings) wire.Settings {
	return wire.Settings{
		Paused: s.Paused, WebhookAllowedNetworks: append([]string{}, s.WebhookAllowedNetworks...),
		Retention: wire.Retention{
			FinishedRequests: durationForm(s.Retention.FinishedRequests), Events: durationForm(s.Retention.Events),
			Usage: durationForm(s.Retention.Usage), Deliveries: durationForm(s.Retention.Deliveries),
		},
	}
}
