package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// nearlySpent is the part of a budget past which its tenant is told.
var nearlySpent = decimal.New(8, -1)

// budget is where the tenant stands this month. MonthlyUSD is zero when it has
// no budget. from is the store, or a transaction that holds the tenant's lock.
func (b *Broker) budget(ctx context.Context, from records, rules *store.Rules, tenant string, now time.Time) (billing.Budget, error) {
	standing := billing.Budget{Tenant: tenant}
	if t := rules.Tenants[tenant]; t != nil && t.MonthlyBudgetUSD != nil {
		standing.MonthlyUSD = *t.MonthlyBudgetUSD
	}
	month, _ := billing.Month(now)
	err := from.Each(ctx, store.Unfinished(tenant), func(r *capacity.Request) {
		standing.SpentUSD = standing.SpentUSD.Add(runningCost(rules.Book, r, month, now))
		standing.CommittedUSD = standing.CommittedUSD.Add(commitment(rules.Book, r, r.Pending, now))
	})
	if err != nil {
		return standing, err
	}
	// In this order, a span that ends between the two reads is counted twice
	// rather than missed.
	charged, err := from.Charged(ctx, tenant, month)
	standing.SpentUSD = standing.SpentUSD.Add(charged)
	return standing, err
}

// runningCost prices the spans that have not ended, from that time on.
func runningCost(book *billing.Book, r *capacity.Request, since, now time.Time) decimal.Decimal {
	var usd decimal.Decimal
	for _, span := range r.RunningSpans(now) {
		if span.From.Before(since) {
			span.From = since
		}
		usd = usd.Add(billing.Total(book.Charges(span.Footprint, r.Project, span.Location, span.From, span.To)))
	}
	return usd
}

// commitment is the most that the request may still cost, whether or not the
// change, which may be nil, goes through.
func commitment(book *billing.Book, r *capacity.Request, change *capacity.Change, now time.Time) decimal.Decimal {
	var hourly decimal.Decimal
	if r.Outgoing() && !r.Ask.Protected {
		return hourly
	}
	for _, option := range r.Ask.Options {
		// A line that has lost its price does not hide the others'.
		for _, place := range option.Places {
			usd, _ := book.Hourly(option.Footprint, r.Project, place, now)
			hourly = decimal.Max(hourly, usd)
		}
	}
	for _, a := range r.Open() {
		usd, _ := book.Hourly(a.Held, r.Project, a.Location, now)
		hourly = decimal.Max(hourly, usd)
	}
	usd := billing.Committed(hourly, runLeft(r, now), now)
	if change != nil {
		usd = decimal.Max(usd, commitment(book, withChange(r, change), nil, now))
	}
	return usd
}

// runLeft is how long the request may still run, as billing.Committed takes
// it: 0 is until released, and less is over.
func runLeft(r *capacity.Request, now time.Time) time.Duration {
	left, bounded := r.Remaining(now)
	if end := r.Ask.EndBy; !end.IsZero() && (!bounded || end.Sub(now) < left) {
		left, bounded = end.Sub(now), true
	}
	switch {
	case !bounded || r.Ask.Protected:
		return 0
	case left <= 0:
		return -1
	}
	return left
}

// checkBudget refuses what the tenant cannot afford. It returns the event to
// record if the change goes through and leaves the budget nearly spent.
func (k *requestCall) checkBudget(ctx context.Context, r *capacity.Request, change *capacity.Change) (*capacity.Event, error) {
	book, now := k.tx.Rules.Book, k.tx.Now
	standing, err := k.budget(ctx, k.tx, k.tx.Rules, r.Tenant, now)
	if err != nil {
		return nil, err
	}
	after := withChange(r, change)
	asked, more := commitment(book, after, nil, now), true
	if r.Revision > 0 {
		asked = asked.Sub(commitment(book, r, r.Pending, now))
		was, will := runLeft(r, now), runLeft(after, now)
		more = !r.Ask.Largest().Covers(change.Ask.Largest()) || was != 0 && (will == 0 || will > was)
	}
	var unpriced capacity.Footprint
	for _, c := range change.Ask.Candidates() {
		if more {
			unpriced = unpriced.Max(book.Unpriced(change.Ask.Options[c.Option].Footprint, r.Project, c.Location, now))
		}
	}
	if err := standing.Check(asked, unpriced); err != nil {
		return nil, err
	}
	used, threshold := standing.SpentUSD.Add(standing.CommittedUSD), standing.MonthlyUSD.Mul(nearlySpent)
	if used.GreaterThan(threshold) || used.Add(asked).LessThanOrEqual(threshold) {
		return nil, nil
	}
	return &capacity.Event{
		Type: capacity.EventBudgetNearlySpent, Actor: k.caller.Subject, Tenant: r.Tenant, Subject: r.Tenant,
		Message: fmt.Sprintf("With %s, $%s of the monthly budget of $%s is spent or committed.",
			r.Name, used.Add(asked).StringFixed(2), standing.MonthlyUSD.StringFixed(2)),
	}, nil
}
