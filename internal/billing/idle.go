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

// idleRows has one row for each pool, resource and month.
func (t *Tally) idleRows() []Row {
	for _, steps := range t.use {
		slices.SortFunc(steps, func(a, b step) int { return a.at.Compare(b.at) })
	}
	var rows []Row
	for _, purchase := range t.query.Bought {
		for from, to := range t.query.months(purchase.From, purchase.To) {
			hours := idleHours(purchase.Capacity, t.use[purchase.Pool], capacity.Later(from, purchase.From), capacity.Earlier(to, purchase.To))
			if !hours.IsPositive() {
				continue
			}
			i := slices.IndexFunc(rows, func(r Row) bool {
				return r.Pool == purchase.Pool && r.Resource == purchase.Resource && r.From.Equal(from)
			})
			if i < 0 {
				i, rows = len(rows), append(rows, Row{From: from, To: to, Resource: purchase.Resource, Pool: purchase.Pool, Idle: true})
			}
			rows[i].UnitHours, rows[i].USD = rows[i].UnitHours.Add(hours), rows[i].USD.Add(hours.Mul(purchase.UnitHourlyUSD))
		}
	}
	return rows
}

// step is a change in the units that are in use.
type step struct {
	at    time.Time
	units int64
}

// idleHours follows the use moment by moment, because an hour above the capacity
// does not make up for an idle one.
func idleHours(free int64, steps []step, from, to time.Time) decimal.Decimal {
	var hours decimal.Decimal
	advance := func(until time.Time) {
		if until = capacity.Earlier(until, to); until.After(from) {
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
