package billing

import (
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/capacity"
)

// longestCommitment keeps a long run from counting several months' cost against
// one month's budget.
const longestCommitment = 31 * 24 * time.Hour

// Committed is what a request will still cost, as a budget counts it: the whole
// remaining run, but at most 31 days of it. A remaining time of 0 means until
// released and counts up to the month's end; a negative one is over.
func Committed(hourly decimal.Decimal, remaining time.Duration, now time.Time) decimal.Decimal {
	if remaining == 0 {
		_, end := Month(now)
		return hourly.Mul(Hours(now, end))
	}
	// Measured from a fixed instant, the same run always costs the same.
	start := time.Unix(0, 0)
	return hourly.Mul(Hours(start, start.Add(min(max(remaining, 0), longestCommitment))))
}

// Budget is where a tenant stands in the current month.
type Budget struct {
	Tenant     string
	MonthlyUSD decimal.Decimal
	// SpentUSD has accrued since the month began.
	SpentUSD decimal.Decimal
	// CommittedUSD sums Committed over the tenant's other unfinished requests.
	CommittedUSD decimal.Decimal
}

// Check returns OVER_BUDGET unless the budget has room for what is asked. Lines
// without a price, from Book.Unpriced, never fit. Asking for nothing always
// does, even when the budget is overspent.
func (b Budget) Check(asked decimal.Decimal, unpriced capacity.Footprint) error {
	if len(unpriced) > 0 {
		names := make([]string, len(unpriced))
		for i, line := range unpriced {
			names[i] = line.Resource + " (" + string(line.Tier) + ")"
		}
		return capacity.Errorf(capacity.OverBudget,
			"tenant %q has a monthly budget of %s, and no price is known for %s; ask an admin to set one",
			b.Tenant, dollars(b.MonthlyUSD), strings.Join(names, ", "))
	}
	if !asked.IsPositive() || b.SpentUSD.Add(b.CommittedUSD).Add(asked).LessThanOrEqual(b.MonthlyUSD) {
		return nil
	}
	return capacity.Errorf(capacity.OverBudget,
		"tenant %q has a monthly budget of %s, with %s spent and %s committed, and this asks for %s; ask for less or for a shorter duration, release something, or have an admin raise the budget",
		b.Tenant, dollars(b.MonthlyUSD), dollars(b.SpentUSD), dollars(b.CommittedUSD), dollars(asked.RoundCeil(2)))
}

func dollars(usd decimal.Decimal) string { return "$" + usd.StringFixed(2) }
