package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

func TestCallersRacingForTheLastOfABudgetDoNotOverspendIt(t *testing.T) {
	servertest.NeedsOneMonth(t, 13*time.Minute)
	l := openLab(t)
	l.Admin.Put("/v1/pools/cpu",
		`{"resource": "vcpu/*", "capacity": 1000, "hourlyUsdPerUnit": 60, "shares": {"*": {"limit": 1000}}}`).Want(http.StatusOK)
	l.Admin.Put("/v1/tenants/vision", `{"projects": [{"id": "acme-capacity-lab"}], "monthlyBudgetUsd": 130}`).Want(http.StatusOK)
	var callers sync.WaitGroup
	for i := range 10 {
		callers.Go(func() {
			resp := l.ada.Post(visionRequests, machinesOf(fmt.Sprint("r", i), 1).with("duration", "10m"))
			if resp.Status != http.StatusCreated {
				resp.Refused(wire.CodeOverBudget)
			}
		})
	}
	callers.Wait()
	names := listed(l.ada.Get(visionRequests))
	expect(t, "requests of $40 that fit $130", len(names), 3)
	one := visionRequests + "/" + names[0]
	l.ada.Post(one+"/extend", `{"by": "3m"}`).Refused(wire.CodeOverBudget)
	l.ada.Post(one+"/extend", `{"by": "2m"}`).Want(http.StatusOK)
	l.ada.Put(one, `{"labels": {"costs": "nothing"}}`).Want(http.StatusOK)
	events := servertest.As[wire.EventList](l.ada.Get("/v1/tenants/vision/events")).Items
	expect(t, "warnings", len(slices.DeleteFunc(events, func(e wire.Event) bool { return e.Type != "budget.nearly_spent" })), 1)
}

func TestAPolicyOnHeldCountsConcurrentSubmissions(t *testing.T) {
	l := openLab(t)
	l.policy("cap", wire.Policy{When: "user.held.vcpus + footprint.vcpus > 8", Effect: wire.EffectDeny})
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			l.ada.Post(visionRequests, machinesOf(fmt.Sprint("r", i), 1)).Want(http.StatusCreated, http.StatusForbidden)
		})
	}
	callers.Wait()
	expect(t, "ada's requests", len(listed(l.ada.Get(visionRequests))), 2)
	l.bob.Post(visionRequests, machinesOf("bobs", 1)).Want(http.StatusCreated)
}

func TestABookingKeepsItsWindow(t *testing.T) {
	l := openLab(t)
	start := time.Now().Add(2 * time.Hour).UTC().Truncate(time.Second)
	booking := func(name string) object { return tpuOf(name, 16).with("startAt", start, "duration", "1h") }
	running := l.run(tpuOf("running", 8).with("duration", "1h"))
	l.policy("late", wire.Policy{When: `request.name == "late"`, Effect: wire.EffectRequireApproval})
	late := l.submit(booking("late"))
	expect(t, "reason", l.submit(booking("booked")).Reason, "BOOKED")

	problem := l.sam.Post(speechRequests, booking("clash")).Refused(wire.CodeBookingConflict)
	if free := start.Add(time.Hour).Format(time.RFC3339); !strings.Contains(problem.Detail, free) {
		t.Errorf("%q does not name the free window at %s", problem.Detail, free)
	}
	l.User("ann@example.com", "vision", wire.RoleApprover).Post(pathOf(late)+"/approve", nil).Refused(wire.CodeBookingConflict)
	l.ada.Post(pathOf(running)+"/extend", `{"by": "2h"}`).Refused(wire.CodeBookingConflict)
	l.ada.Put(pathOf(running), `{"duration": null}`).Refused(wire.CodeBookingConflict)
	l.ada.Put(pathOf(running), `{"protected": true}`).Refused(wire.CodeBookingConflict)
	l.ada.Post(pathOf(running)+"/extend", `{"by": "30m"}`).Want(http.StatusOK)
}
