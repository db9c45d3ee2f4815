package billing

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/capacity"
)

// Dearest is what the option costs for an hour in the dearest of its places.
// It is nil when a line has no price in one of them.
func (b *Book) Dearest(option capacity.Option, project string, at time.Time) *decimal.Decimal {
	var dearest decimal.Decimal
	for _, place := range option.Places {
		hourly, known := b.Hourly(option.Footprint, project, place, at)
		if !known {
			return nil
		}
		dearest = decimal.Max(dearest, hourly)
	}
	return &dearest
}
