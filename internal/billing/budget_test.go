package billing

import (
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/capacity"
)

func TestARequestCommitsItsRemainingRunUpToAMonth(t *testing.T) {
	for remaining, want := range map[time.Duration]string{
		90 * time.Minute: "15",
		72 * time.Hour:   "720",
		capacity.Forever: "7440",
		0:                "480",
		-time.Hour:       "0",
	} {
		if got := Committed(usd("10"), remaining, day(30)); !got.Equal(usd(want)) {
			t.Errorf("%s left: %s, want %s", remaining, got, want)
		}
	}
}

func TestABudgetTakesItsLastCentAndNoMore(t *testing.T) {
	budget := Budget{Tenant: "vision", MonthlyUSD: usd("0.3"), SpentUSD: usd("0.1"), CommittedUSD: usd("0.1")}
	if err := budget.Check(usd("0.1"), nil); err != nil {
		t.Error(err)
	}
	if err := budget.Check(usd("0.100000001"), nil); capacity.CodeOf(err) != capacity.OverBudget {
		t.Errorf("got %v", err)
	}
	budget.SpentUSD = usd("5")
	if err := budget.Check(usd("0"), nil); err != nil {
		t.Errorf("something free was refused: %v", err)
	}
}

func TestARefusalNamesTheFiguresOrTheMissingPrice(t *testing.T) {
	budget := Budget{Tenant: "vision", MonthlyUSD: usd("20000"), SpentUSD: usd("12000"), CommittedUSD: usd("6000")}
	if err := budget.Check(Committed(usd("19.2"), 4*24*time.Hour, day(1)), nil); err != nil {
		t.Error(err)
	}
	for want, err := range map[string]error{
		"budget of $20000.00, with $12000.00 spent and $6000.00 committed, and this asks for $2304.00": budget.Check(Committed(usd("19.2"), 5*24*time.Hour, day(1)), nil),
		"no price is known for gpu/novel (spot)":                                                       budget.Check(usd("0"), capacity.Footprint{line("gpu/novel", capacity.Spot, 1)}),
	} {
		if capacity.CodeOf(err) != capacity.OverBudget || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
