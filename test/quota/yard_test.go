package quota

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const zone = "us-central1-a"

// slack is how late something may be on a loaded machine. It is less than the
// time after which a pool is looked at anyway, so a missing wake-up shows.
const slack = 20 * time.Second

// yard is a server with some tenants, whose pool p is of vCPUs.
type yard struct {
	*servertest.Env
	t *testing.T
}

func newYard(t *testing.T, tenants ...string) *yard {
	t.Helper()
	t.Parallel()
	y := &yard{servertest.Start(t, servertest.Options{}), t}
	for _, tenant := range tenants {
		y.Tenant(tenant)
	}
	return y
}

// pool sets p's other fields, given as JSON members.
func (y *yard) pool(members string) {
	y.t.Helper()
	y.Admin.Put("/v1/pools/p", `{"resource": "vcpu/n1", `+members+`}`).Want(http.StatusOK, http.StatusCreated)
}

func (y *yard) readPool(name string) wire.Pool {
	y.t.Helper()
	return servertest.As[wire.Pool](y.Admin.Get("/v1/pools/" + name))
}

func machines(vcpus int) string {
	return fmt.Sprintf(`{"specificReservation": {"count": %d, "instanceProperties": {"machineType": "n1-standard-1"}}}`, vcpus)
}

// asking is a request for a reservation of that many vCPUs, with more JSON members.
func asking(name string, vcpus int, members ...string) string {
	body := fmt.Sprintf(`{"name": %q, "kind": "reservation", "locations": [%q], "spec": %s`, name, zone, machines(vcpus))
	for _, member := range members {
		body += ", " + member
	}
	return body + "}"
}

const reclaimable = `"reclaimable": true`

func requestsOf(tenant string) string { return "/v1/tenants/" + tenant + "/requests" }

func pathOf(r wire.Request) string { return requestsOf(r.Tenant) + "/" + r.ID }

func (y *yard) submit(tenant, body string) wire.Request {
	y.t.Helper()
	return servertest.As[wire.Request](y.Admin.Post(requestsOf(tenant), body).Want(http.StatusCreated))
}

func (y *yard) run(tenant, body string) wire.Request {
	y.t.Helper()
	return y.await(y.submit(tenant, body), wire.StateActive)
}

func (y *yard) read(r wire.Request) wire.Request {
	y.t.Helper()
	return servertest.As[wire.Request](y.Admin.Get(pathOf(r)))
}

func (y *yard) await(r wire.Request, state wire.State) wire.Request {
	y.t.Helper()
	if r = servertest.As[wire.Request](y.Admin.Get(pathOf(r) + "?wait=60s&until=" + string(state))); r.State != state {
		y.t.Fatalf("%s is %s (%s: %s), want %s", r.Name, r.State, r.Reason, r.Message, state)
	}
	return r
}

func (y *yard) release(r wire.Request) {
	y.t.Helper()
	y.Admin.Delete(pathOf(r)).Want(http.StatusAccepted)
}

// waits returns the request, which must be queued for that reason.
func (y *yard) waits(r wire.Request, reason string) wire.Request {
	y.t.Helper()
	if r = y.read(r); r.State != wire.StateQueued || r.Reason != reason || r.Queue == nil {
		y.t.Fatalf("%s is %s (%s: %s), want it queued with %s", r.Name, r.State, r.Reason, r.Message, reason)
	}
	return r
}

func (y *yard) all() []wire.Request {
	y.t.Helper()
	return servertest.As[wire.RequestList](y.Admin.Get(requestsOf("-") + "?pageSize=500")).Items
}

// onTime fails the test unless something happened when it was due, or soon after.
func (y *yard) onTime(what string, happened, due time.Time) {
	y.t.Helper()
	if late := happened.Sub(due); late < 0 || late > slack {
		y.t.Errorf("%s came %s after it was due", what, late)
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
