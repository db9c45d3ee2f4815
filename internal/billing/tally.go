package billing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/capacity"
)

const maxReportRows = 100_000

// Tally sums records into a report as they come, and does not keep them.
type Tally struct {
	query  Query
	groups map[string]*keyedRow
	// use has the changes in the use of each bought pool.
	use map[string][]step
}

type keyedRow struct {
	Row
	key []string
}

// NewTally starts a report. The query must have passed its Check.
func NewTally(q Query) *Tally {
	q.From, q.To = q.From.UTC(), q.To.UTC()
	t := &Tally{query: q, groups: map[string]*keyedRow{}, use: map[string][]step{}}
	for _, purchase := range q.Bought {
		t.use[purchase.Pool] = nil
	}
	return t
}

// Add counts the part of the record that falls in the period. It returns
// INVALID once the report has too many rows.
func (t *Tally) Add(record *Record) error {
	if steps, bought := t.use[record.Pool]; bought {
		t.use[record.Pool] = append(steps, step{record.From, record.Amount}, step{record.To, -record.Amount})
	}
	for from, to := range t.query.months(record.From, record.To) {
		part, _ := record.Clip(from, to)
		row, key := group(record, t.query.GroupBy)
		id := fmt.Sprintf("%d%q", from.Unix(), key)
		sum := t.groups[id]
		if sum == nil {
			if len(t.groups) == maxReportRows {
				return capacity.Invalidf("groupBy", "gives more than %d rows; group by less, or ask for a shorter period", maxReportRows)
			}
			row.From, row.To = from, to
			sum = &keyedRow{Row: row, key: key}
			t.groups[id] = sum
		}
		sum.UnitHours, sum.USD = sum.UnitHours.Add(part.UnitHours()), sum.USD.Add(part.USD)
		sum.Unpriced = sum.Unpriced || !part.Priced
	}
	return nil
}

// Report returns the sums so far.
func (t *Tally) Report() *Report {
	report := &Report{Query: t.query}
	for _, sum := range slices.SortedFunc(maps.Values(t.groups), func(a, b *keyedRow) int {
		return cmp.Or(a.From.Compare(b.From), slices.Compare(a.key, b.key))
	}) {
		report.Rows = append(report.Rows, sum.Row)
	}
	report.Rows = append(report.Rows, t.idleRows()...)
	slices.SortStableFunc(report.Rows, func(a, b Row) int { return a.From.Compare(b.From) })
	for _, row := range report.Rows {
		report.TotalUSD = report.TotalUSD.Add(row.USD)
	}
	return report
}
