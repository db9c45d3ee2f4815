package billing

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/capacity"
)

// Purchase is a pool's capacity, paid for at a contract price from one time to
// another, whether it was used or not. One pool's purchases must not overlap.
type Purchase struct {
	Pool          string
	Resource      string
	Capacity      int64
	UnitHourlyUSD decimal.Decimal
	From, To      time.Time
}

// Purchases treats each pool that has a contract price as bought, as it is now,
// for the whole period. End the period no later than the present.
func Purchases(pools capacity.Pools, from, to time.Time) []Purchase {
	var bought []Purchase
	for _, pool := range pools {
		if pool.HourlyUSDPerUnit != nil {
			bought = append(bought, Purchase{
				Pool: pool.Name, Resource: pool.Resource, Capacity: pool.Capacity,
				UnitHourlyUSD: *pool.HourlyUSDPerUnit, From: from, To: to,
			})
		}
	}
	return bought
}

func idleRows(records []Record, q Query) []Row {
	var rows []Row
	for _, purchase := range q.Bought {
		steps := useOf(purchase.Pool, records)
		for from, to := range q.months(purchase.From, purchase.To) {
			hours := idleHours(purchase.Capacity, steps, later(from, purchase.From), earlier(to, purchase.To))
			if hours.IsPositive() {
				rows = append(rows, Row{
					From: from, To: to, Resource: purchase.Resource, Pool: purchase.Pool,
					Idle: true, UnitHours: hours, USD: hours.Mul(purchase.UnitHourlyUSD),
				})
			}
		}
	}
	return rows
}

// step is a change in the units that are in use.
type step struct {
	at    time.Time
	units int64
}

func useOf(pool string, records []Record) []step {
	var steps []step
	for i := range records {
		if r := &records[i]; r.Pool == pool {
			steps = append(steps, step{r.From, r.Amount}, step{r.To, -r.Amount})
		}
	}
	slices.SortFunc(steps, func(a, b step) int { return a.at.Compare(b.at) })
	return steps
}

// idleHours follows the use moment by moment, because an hour above the capacity
// does not make up for an idle one.
func idleHours(free int64, steps []step, from, to time.Time) decimal.Decimal {
	var hours decimal.Decimal
	advance := func(until time.Time) {
		if until = earlier(until, to); until.After(from) {
			hours, from = hours.Add(Hours(from, until).Mul(decimal.NewFromInt(max(free, 0)))), until
		}
	}
	for _, s := range steps {
		advance(s.at)
		free -= s.units
	}
	advance(to)
	return hours
}
