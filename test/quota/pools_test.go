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
