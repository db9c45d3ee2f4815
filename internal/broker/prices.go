package broker

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Prices reads the overrides and the prices in force.
func (b *Broker) Prices(ctx context.Context, c *auth.Caller) (Stored[wire.Prices], error) {
	rules, err := b.rules(ctx, c)
	if err != nil {
		return Stored[wire.Prices]{}, err
	}
	return pricesView(rules.Prices, b.store.Now()), nil
}

// PutPrices replaces the overrides. What has accrued so far keeps its price.
func (b *Broker) PutPrices(ctx context.Context, c *auth.Caller, in wire.Prices, ifMatch string) (view Stored[wire.Prices], err error) {
	if err := requireAdmin(c); err != nil {
		return view, err
	}
	overrides, err := readPrices(in)
	if err != nil {
		return view, err
	}
	_, err = b.editRules(ctx, c, func(e *rulesEdit) error {
		view = pricesView(e.putPrices(overrides), e.tx.Now)
		return checkVersion(ifMatch, new(pricesForm(e.tx.Rules.Prices)))
	})
	return view, err
}

// putPrices returns the overrides as they are stored, each with a date.
func (e *rulesEdit) putPrices(overrides []billing.Price) []billing.Price {
	before := e.tx.Rules.Prices
	overrides = each(overrides, func(p billing.Price) billing.Price { return dated(p, before, e.tx.Now) })
	if differs(&e.audited, object{"prices", "", "overrides"}, new(pricesForm(before)), new(pricesForm(overrides))) {
		e.rules.PutPrices(overrides)
	}
	return overrides
}

// dated lets a price without a date take effect now. If it is in force already
// it keeps its date, so that repeating a PUT changes nothing.
func dated(p billing.Price, before []billing.Price, now time.Time) billing.Price {
	if !p.From.IsZero() {
		return p
	}
	var inForce billing.Price
	for _, old := range before {
		if sameSubject(old, p) && !old.From.After(now) && old.From.After(inForce.From) {
			inForce = old
		}
	}
	if p.From = now; !inForce.From.IsZero() && inForce.HourlyUSD.Equal(p.HourlyUSD) {
		p.From = inForce.From
	}
	return p
}

func sameSubject(a, b billing.Price) bool {
	return a.Resource == b.Resource && a.Tier == b.Tier && a.Region == b.Region
}

func readPrices(in wire.Prices) ([]billing.Price, error) {
	var m mistakes
	m.when(in.Overrides == nil, "overrides", "is missing; write [] to remove them all")
	m.count("overrides", len(in.Overrides))
	var overrides []billing.Price
	for i, written := range in.Overrides[:min(len(in.Overrides), maxSettingList)] {
		field := tree.Index("overrides", i)
		price := m.price(field, written)
		if j := slices.IndexFunc(overrides, func(p billing.Price) bool { return sameSubject(p, price) && p.From.Equal(price.From) }); j >= 0 {
			m.add(field, "has the resource, tier, region and date of overrides[%d]; keep one of them", j)
		}
		overrides = append(overrides, price)
	}
	return overrides, m.err()
}

func (m *mistakes) price(field string, in wire.Price) billing.Price {
	price := billing.Price{Resource: in.Resource, Tier: capacity.Tier(in.Tier), Region: in.Region}
	var asPoolFilter mistakes
	if asPoolFilter.resource(in.Resource); len(asPoolFilter) > 0 || in.Resource == "" || capacity.IsGlob(in.Resource) {
		m.add(field+".resource", "%.100q is not one resource; write one such as tpu/v5e, gpu/nvidia-l4 or vcpu/n2", in.Resource)
	}
	if !in.Tier.Valid() {
		m.add(field+".tier", "%.100q is not a tier; write onDemand, spot, reserved or flexStart", in.Tier)
	}
	if in.Region != "" {
		m.glob(field+".region", in.Region)
	}
	if in.From != nil {
		price.From = m.moment(field+".from", in.From.Format(time.RFC3339Nano), time.Time{})
	}
	if in.HourlyUSD == "" {
		m.add(field+".hourlyUsd", "is missing; write what one unit costs for an hour")
	} else if usd := m.dollars(field+".hourlyUsd", &in.HourlyUSD); usd != nil {
		price.HourlyUSD = *usd
	}
	return price
}

func pricesView(overrides []billing.Price, now time.Time) Stored[wire.Prices] {
	view := stored(pricesForm(overrides), false)
	view.Value.Effective = each(billing.NewBook(overrides, nil).Prices(now), priceForm)
	return view
}

func pricesForm(overrides []billing.Price) wire.Prices {
	return wire.Prices{Overrides: each(overrides, priceForm)}
}

func priceForm(p billing.Price) wire.Price {
	return wire.Price{Resource: p.Resource, Tier: wire.Tier(p.Tier), Region: p.Region, From: timeIfSet(p.From), HourlyUSD: json.Number(p.HourlyUSD.String())}
}
