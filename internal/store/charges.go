package store

import (
	"context"
	"time"

	"github.com/shopspring/decimal"
)

// Charged sums the tenant's charges since the start of a month. No charge
// crosses one.
func (r reader) Charged(ctx context.Context, tenant string, month time.Time) (decimal.Decimal, error) {
	return r.q.Charged(ctx, tenant, month)
}
