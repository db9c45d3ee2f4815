package billing

import (
	"iter"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/capacity"
)

const maxReportYears = 10

// Record is a charge and whose it is.
type Record struct {
	RequestID   string
	RequestName string
	Tenant      string
	Owner       string
	Labels      map[string]string
	Kind        capacity.Kind
	Project     string
	Location    string
	Charge
}

// Query says what a report covers.
type Query struct {
	// From is included and To is not.
	From, To time.Time
	// GroupBy comes from ParseGroupBy. Rows are always grouped by month too.
	GroupBy []Dimension
	// Bought is the capacity whose idle part is reported. Set it only when the
	// records are those of every tenant: use that is left out would count as idle.
	Bought []Purchase
}

// Check returns INVALID for a period that is backwards or too long.
func (q Query) Check() error {
	switch {
	case q.To.Before(q.From):
		return capacity.Invalidf("to", "is before from; give a later time")
	case q.To.After(q.From.AddDate(maxReportYears, 0, 0)):
		return capacity.Invalidf("from", "is more than %d years before to; ask for a shorter period", maxReportYears)
	}
	return nil
}

// Row is one group's use in one month. Fields that the report is not grouped by
// are empty.
type Row struct {
	// From and To are the part of the month that the report covers.
	From, To time.Time
	Tenant   string
	Owner    string
	Project  string
	Labels   map[string]string
	// ByRequest fills these and Tenant, with a row for each location.
	RequestID   string
	RequestName string
	Kind        capacity.Kind
	Location    string
	// ByResource fills these. An idle row always has its pool and that pool's resource.
	Resource string
	Tier     capacity.Tier
	Pool     string

	// Idle marks bought capacity that nobody held.
	Idle bool
	// UnitHours adds up chips, GPUs and vCPUs alike unless Resource is set.
	UnitHours decimal.Decimal
	USD       decimal.Decimal
	// Unpriced is set when some of the use has no price, and so is not in USD.
	Unpriced bool
}

// Report is use and cost over a period.
type Report struct {
	Query
	// Rows are in order of month, then of their groups, with idle rows last.
	Rows []Row
	// TotalUSD is exactly the sum of the rows.
	TotalUSD decimal.Decimal
}

// months yields the query's part of each month in which it overlaps the period.
func (q Query) months(from, to time.Time) iter.Seq2[time.Time, time.Time] {
	return func(yield func(start, end time.Time) bool) {
		for at := capacity.Later(from, q.From); at.Before(capacity.Earlier(to, q.To)); {
			start, end := Month(at)
			if !yield(capacity.Later(start, q.From), capacity.Earlier(end, q.To)) {
				return
			}
			at = end
		}
	}
}
