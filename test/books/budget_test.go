package books

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

// budgetWorld starts on December 30. Four chips cost $10 an hour.
func budgetWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, jan(-1))
	w.Pool("all", "tpu/v5e", 512)
	w.put("prices", `{"overrides": [{"resource": "tpu/v5e", "tier": "onDemand", "hourlyUsd": 2.5}]}`)
	return w
}

func (w *world) ask(tenant, name string, hours int, startAt hour) *servertest.Response {
	w.t.Helper()
	fields := fmt.Sprintf(`"duration": "%dh"`, hours)
	if startAt.time().After(w.now()) {
		fields += fmt.Sprintf(`, "startAt": "%s"`, startAt)
	}
	return w.Admin.Put(requestPath(tenant, name), slice(4, false, fields))
}

// atOnce is a start that lies before any world's.
const atOnce hour = -9999

func wantOverBudget(t *testing.T, response *servertest.Response, phrases ...string) {
	t.Helper()
	detail := response.Refused(wire.CodeOverBudget).Detail
	for _, phrase := range phrases {
		if !strings.Contains(detail, phrase) {
			t.Errorf("%q lacks %q", detail, phrase)
		}
	}
}

func (w *world) budgetWarnings(tenant string) []string {
	w.t.Helper()
	var messages []string
	for _, event := range servertest.As[wire.EventList](w.Admin.Get("/v1/tenants/" + tenant + "/events")).Items {
		if event.Type == "budget.nearly_spent" {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func TestEachMonthsPartOfARequestCountsInThatMonth(t *testing.T) {
	w := budgetWorld(t)
	w.putTenant("vision", `"monthlyBudgetUsd": 1000`)
	w.ask("vision", "january", 90, jan(10)).Want(http.StatusCreated)
	// December has 48 hours left, and January has room for 10 more.
	wantOverBudget(t, w.ask("vision", "across", 59, atOnce), "$900.00 committed", "asks for $110.00 in January 2130")
	w.ask("vision", "across", 58, atOnce).Want(http.StatusCreated)
	w.ask("vision", "december", 48, atOnce).Want(http.StatusCreated)
	wantOverBudget(t, w.ask("vision", "more", 5, atOnce), "in December 2129")
	wantOverBudget(t, w.ask("vision", "more", 1, jan(20)), "in January 2130")
	wantOverBudget(t, w.ask("vision", "more", 101, jan(40)), "in February 2130")
	wantOverBudget(t, w.Admin.Post(requestPath("vision", "december")+"/extend", `{"by": "1h"}`), "in January 2130")
	wantStatus := func(want string) {
		t.Helper()
		b := servertest.As[wire.Tenant](w.Admin.Get("/v1/tenants/vision")).Budget
		if got := fmt.Sprint(b.Month, " ", b.SpentUSD, " ", b.CommittedUSD); got != want {
			t.Errorf("the month, spent and committed are %s, want %s", got, want)
		}
	}
	wantStatus("2129-12 0 960")
	w.runUntil(jan(1) + 4)
	wantStatus("2130-01 40 960")

	w.ask("vision", "january", 90, jan(40)).Want(http.StatusOK)
	wantStatus("2130-01 40 60")
	if warnings := w.budgetWarnings("vision"); len(warnings) != 3 {
		t.Errorf("want a warning for each of three months, got %q", warnings)
	}
}

func TestADepartmentsBudgetKeepsWhatATenantSpentInIt(t *testing.T) {
	w := budgetWorld(t)
	w.put("departments/research", `{"monthlyBudgetUsd": 300}`)
	w.put("departments/product", `{"monthlyBudgetUsd": 300}`)
	w.putTenant("vision", `"department": "research"`)
	w.putTenant("speech", `"department": "research", "monthlyBudgetUsd": 150`)
	w.ask("vision", "a", 20, atOnce).Want(http.StatusCreated)
	wantOverBudget(t, w.ask("speech", "b", 16, atOnce), `tenant "speech"`)
	wantOverBudget(t, w.ask("speech", "b", 11, atOnce), `department "research"`, "$200.00 committed")
	w.ask("speech", "b", 5, atOnce).Want(http.StatusCreated)
	if warnings := w.budgetWarnings("speech"); len(warnings) != 1 || !strings.Contains(warnings[0], `department "research"`) {
		t.Errorf("the warnings are %q", warnings)
	}

	w.runUntil(jan(-1) + 12)
	w.putTenant("vision", `"department": "product"`)
	w.putTenant("speech", `"department": "research"`)
	wantOverBudget(t, w.ask("speech", "c", 14, atOnce), "$170.00 spent and $0.00 committed")
	wantOverBudget(t, w.ask("vision", "c", 23, atOnce), `department "product"`, "$0.00 spent and $80.00 committed")
}

func TestOnlyThoseWhoSeeADepartmentLearnTheFiguresOfItsBudget(t *testing.T) {
	w := budgetWorld(t)
	w.put("departments/research", `{"monthlyBudgetUsd": 300, "owners": ["lead@example.com"]}`)
	w.putTenant("vision", `"department": "research"`)
	w.putTenant("speech", `"department": "research"`)
	w.ask("vision", "a", 20, atOnce).Want(http.StatusCreated)
	path, tooLong := requestPath("speech", "b"), slice(4, false, `"duration": "11h"`)
	wantOverBudget(t, w.User("lead@example.com", "").Put(path, tooLong), "$300.00", "$200.00 committed")
	wantOverBudget(t, w.User("member@example.com", "speech", wire.RoleMember).Put(path, tooLong),
		`department "research" has a monthly budget, with too little left, and this asks for $110.00 in December 2129`)

	w.ask("speech", "b", 5, atOnce).Want(http.StatusCreated)
	if warnings := w.budgetWarnings("speech"); len(warnings) != 1 || strings.Contains(warnings[0], "$") {
		t.Errorf("want one warning without amounts, got %q", warnings)
	}
}

func TestTenantsThatSubmitAtOnceCannotOverspendTheirDepartment(t *testing.T) {
	w := budgetWorld(t)
	for _, tenant := range tenants {
		w.put("departments/research", `{"monthlyBudgetUsd": 0}`)
		w.putTenant(tenant, `"department": "research"`)
	}
	// One replica would make the submissions take turns by itself, so in even rounds each tenant has its own.
	apart := make([]*servertest.Env, len(tenants))
	for i := range apart {
		apart[i], _ = w.startReplica(w.Sim)
	}
	// Each round raises the budget by the cost of one request.
	for round := 1; round <= 12; round++ {
		w.put("departments/research", `{"monthlyBudgetUsd": %d}`, round*100)
		statuses := make([]int, len(tenants))
		var calls sync.WaitGroup
		for i, tenant := range tenants {
			replica, body := w.Env, slice(4, false, `"duration": "10h"`)
			if round%2 == 0 {
				replica = apart[i]
			}
			calls.Go(func() { statuses[i] = replica.Admin.Put(requestPath(tenant, fmt.Sprint(tenant, round)), body).Status })
		}
		calls.Wait()
		if got := fmt.Sprint(statuses); strings.Count(got, "201") != 1 || strings.Count(got, "403") != len(tenants)-1 {
			t.Fatalf("round %d got the statuses %s, want one accepted and the others refused", round, got)
		}
	}
}
