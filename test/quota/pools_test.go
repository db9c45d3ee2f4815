package quota

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

func TestWhatExistsOutsideBerthComesOffThePoolUntilItIsGone(t *testing.T) {
	y := newYard(t, "a")
	outside := sim.Key{Kind: sim.Reservation, Project: servertest.Project, Location: zone, Name: "by-hand"}
	if _, err := y.Sim.Put(outside, json.RawMessage(machines(5))); err != nil {
		t.Fatal(err)
	}
	y.pool(`"capacity": 8, "countUnmanaged": true, "shares": {"a": {"limit": 8}}`)
	servertest.Eventually(t, "the survey finds it", func() bool { return y.readPool("p").Unmanaged == 5 })

	y.run("a", asking("fits", 2))
	tight := y.submit("a", asking("tight", 3))
	y.settle()
	if short := y.waits(tight, "POOL_FULL").Queue.ShortBy; short != 2 {
		t.Errorf("short by %d, want 2", short)
	}
	if err := y.Sim.Remove(outside); err != nil {
		t.Fatal(err)
	}
	y.await(tight, wire.StateActive)
	if pool := y.readPool("p"); pool.Unmanaged != 0 || pool.Used != 5 {
		t.Errorf("the pool has %d unmanaged and %d used, want 0 and 5", pool.Unmanaged, pool.Used)
	}
}

func fromReservation(name, reservation string) string {
	return fmt.Sprintf(`{"name": %q, "kind": "tpuQueuedResource", "locations": [%q], "spec": {"guaranteed": {"reserved": true}, "reservationName": %q,
		"tpu": {"nodeSpec": [{"node": {"acceleratorType": "v5litepod-8", "runtimeVersion": "v2-alpha-tpuv5-lite"}}]}}}`, name, zone, reservation)
}

func TestAPoolForABoughtReservationBoundsAndPricesItsUse(t *testing.T) {
	y := newYard(t, "a")
	y.Admin.Put("/v1/pools/bought", `{"resource": "tpu/v5e", "reservations": ["yearly"], "capacity": 12, "hourlyUsdPerUnit": 0.5,
		"shares": {"a": {"limit": 99}}}`).Want(http.StatusCreated)
	y.Admin.Post(requestsOf("a"), fromReservation("elsewhere", "monthly")).Refused(wire.CodeNoQuota)

	first := y.run("a", fromReservation("first", "yearly"))
	if *first.Cost.HourlyUSD != "4" {
		t.Errorf("it costs $%s an hour, want 8 chips at the contract price", *first.Cost.HourlyUSD)
	}
	second := y.submit("a", fromReservation("second", "yearly"))
	y.settle()
	y.waits(second, "POOL_FULL")
	y.release(first)
	y.await(second, wire.StateActive)

	rows := servertest.As[wire.Usage](y.Admin.Get("/v1/tenants/-/usage")).Items
	if len(rows) != 2 || rows[0].Tenant != "a" || rows[0].Pool != "bought" || rows[0].Idle || rows[1].Pool != "bought" || !rows[1].Idle {
		t.Errorf("want the tenant's use and then the idle rest, in %+v", rows)
	}
}

func TestAPageOverManyPoolsExplainsAsReadsDo(t *testing.T) {
	const pools, deep = 5, 70
	y := newYard(t)
	for i := range pools {
		name := fmt.Sprint("team-", i)
		y.Tenant(name, name+"-project")
		// The last pool is full, and the others are at their tenant's limit.
		y.Admin.Put("/v1/pools/"+name, fmt.Sprintf(`{"resource": "vcpu/n1", "projects": ["%s-project"], "capacity": %d, "shares": {"*": {"limit": 4}}}`,
			name, min(4, 7-i))).Want(http.StatusCreated)
		y.run(name, asking("holder", 3, `"duration": "1h"`))
		for place := range []int{2, 2, 2, deep, deep}[i] {
			y.submit(name, asking(fmt.Sprint("r", place+1), 2, `"duration": "1h"`))
		}
	}
	page := servertest.As[wire.RequestList](y.Admin.Get(requestsOf("-") + "?state=QUEUED&pageSize=500")).Items
	if len(page) != 6+2*deep {
		t.Fatalf("%d requests wait", len(page))
	}
	for _, listed := range page {
		place := listed.Queue.Position
		if listed.Name != fmt.Sprint("r", place) || place <= 2 && listed.Queue.EstimatedStart == nil || place == deep && listed.Queue.EstimatedStart != nil {
			t.Errorf("%s of %s is listed with %+v", listed.Name, listed.Tenant, listed.Queue)
		}
		if place > 2 && place < deep {
			continue
		}
		if read := y.read(listed); read.Message != listed.Message || read.Reason != listed.Reason || read.Queue.ShortBy != listed.Queue.ShortBy {
			t.Errorf("%s of %s is listed as %q, and read as %q", listed.Name, listed.Tenant, listed.Message, read.Message)
		}
	}
}
