package portal

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

const (
	monthLayout   = "2006-01"
	monthsOffered = 13
	maxSpendRows  = 200
)

type spendPage struct {
	Budgets []budgetCard
	Filters []choice
	Rows    []spendRow
	// Hidden counts the cheapest rows, which are only in the total and the CSV.
	Hidden int
	Total  json.Number
	CSV    string
}

type budgetCard struct {
	wire.Tenant
	Meter meter
}

type spendRow struct {
	wire.UsageRow
	Meter meter
}

// magnitude is for drawing. Sums are the broker's, and exact.
func magnitude(amount json.Number) float64 {
	n, _ := amount.Float64()
	return n
}

func (v *visit) usageParams() (wire.GetUsageParams, error) {
	params := wire.GetUsageParams{GroupBy: []string{"tenant", cmp.Or(v.text("by"), "request"), "resource"}}
	if v.checked("month") {
		month, err := time.Parse(monthLayout, v.text("month"))
		if err != nil {
			return params, capacity.Invalidf("month", "must be a year and a month, such as 2030-01")
		}
		params.From, params.To = month.Format(time.DateOnly), month.AddDate(0, 1, 0).Format(time.DateOnly)
	}
	return params, nil
}

func (v *visit) spend() error {
	params, err := v.usageParams()
	if err != nil {
		return err
	}
	usage, err := v.broker.Usage(v.ctx, v.caller, v.chosenTenant(), params)
	if err != nil {
		return err
	}
	tenants, err := v.allTenants()
	if err != nil {
		return err
	}
	page := spendPage{Total: usage.TotalUSD, CSV: home + "spend.csv?" + v.r.URL.Query().Encode(), Filters: []choice{
		v.choiceOf(tenants), v.choice("month", "Month", months(time.Now())...),
		v.choice("by", "By", option{"", "Request"}, option{"owner", "Owner"}, option{"project", "Project"}, option{"resource", "Resource"}),
	}}
	for _, tenant := range tenants {
		if tenant.Budget != nil && cmp.Or(v.text("tenant"), tenant.Name) == tenant.Name {
			spent, budget := magnitude(tenant.Budget.SpentUSD), magnitude(orZero(tenant.MonthlyBudgetUSD))
			page.Budgets = append(page.Budgets, budgetCard{tenant, meter{Part: percent(spent, budget), Whole: percent(spent+magnitude(tenant.Budget.CommittedUSD), budget)}})
		}
	}
	rows := usage.Items
	slices.SortStableFunc(rows, func(a, b wire.UsageRow) int { return cmp.Compare(magnitude(b.CostUSD), magnitude(a.CostUSD)) })
	for _, row := range rows[:min(len(rows), maxSpendRows)] {
		page.Rows = append(page.Rows, spendRow{row, meter{Part: percent(magnitude(row.CostUSD), magnitude(usage.TotalUSD))}})
	}
	page.Hidden = len(rows) - len(page.Rows)
	return v.show("spend", "Spend", page)
}

func months(now time.Time) []option {
	first, _ := billing.Month(now)
	options := []option{{"", "This month"}}
	for back := 1; back < monthsOffered; back++ {
		month := first.AddDate(0, -back, 0)
		options = append(options, option{month.Format(monthLayout), month.Format("January 2006")})
	}
	return options
}

func (v *visit) spendAsCSV() error {
	params, err := v.usageParams()
	if err != nil {
		return err
	}
	report, err := v.broker.UsageReport(v.ctx, v.caller, v.chosenTenant(), params)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	v.w.Header().Set("Content-Disposition", `attachment; filename="berth-usage-`+report.From.Format(monthLayout)+`.csv"`)
	_ = report.WriteCSV(v.w) // It fails only when the browser has left.
	return nil
}
