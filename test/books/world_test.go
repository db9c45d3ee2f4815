package books

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/api"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/edge"
	"github.com/berth/berth/internal/gcp"
	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
	"github.com/berth/berth/internal/worker"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const zone = "us-west4-a"

// hour counts the hours since January 1, 2130.
type hour int

// jan returns the start of a day of January. Day 0 is December 31, and day 32 is February 1.
func jan(day int) hour { return hour(day-1) * 24 }

func (h hour) time() time.Time { return time.Date(2130, 1, 1, int(h), 0, 0, 0, time.UTC) }
func (h hour) String() string  { return h.time().Format(time.RFC3339) }

// world is one installation of Berth. Its worker and its clock move only in runUntil.
type world struct {
	*servertest.Env
	t      *testing.T
	clock  atomic.Int64
	db     *pgx.Conn
	worker *worker.Worker
}

func newWorld(t *testing.T, start hour) *world {
	t.Helper()
	t.Parallel()
	w, url := &world{t: t}, pgtest.URL(t)
	w.clock.Store(start.time().UnixMicro())
	w.db = must(pgx.Connect(t.Context(), url))(t)
	google := must(sim.New(sim.Options{Now: w.now, LogSize: 1000}))(t)
	t.Cleanup(func() { _, _ = google.Close(), w.db.Close(context.Background()) })
	w.Env, w.worker = w.startReplica(google)
	return w
}

// startReplica serves the API on the world's database and clock. The worker does nothing until it is called.
func (w *world) startReplica(google *sim.Simulator) (*servertest.Env, *worker.Worker) {
	t, quiet := w.t, slog.New(slog.DiscardHandler)
	s := must(store.Open(t.Context(), w.db.Config().ConnString(), store.Options{Now: w.now, Log: quiet}))(t)
	cloud := must(gcp.New(t.Context(), gcp.Options{
		Endpoint: "http://127.0.0.1:1", Transport: google.Client().Transport, Rate: new(0.0), Now: w.now,
	}))(t)
	front := edge.New(auth.New(s, auth.Options{AdminToken: servertest.AdminToken}),
		edge.Options{DatabaseTimeout: servertest.Patience})
	server := httptest.NewServer(api.New(broker.New(s, cloud, quiet), front, api.Options{Log: quiet}))
	t.Cleanup(func() {
		server.Close()
		_ = cloud.Close()
		s.Close()
	})
	timing := capacity.Timing{Settle: 2 * time.Minute, RetryMax: time.Minute, Watch: 24 * time.Hour}
	return servertest.Attach(t, server.URL, google), worker.New(s, cloud, worker.Options{Timing: timing, Log: quiet})
}

func (w *world) now() time.Time { return time.UnixMicro(w.clock.Load()).UTC() }

// runUntil does all that is due up to and at that hour. Admission asks to run twice a minute while anything waits. Since the
// tests change things only on the hour, a cycle that is not due at once is put off to the next one.
func (w *world) runUntil(h hour) {
	w.t.Helper()
	const nextDue = `SELECT least((SELECT min(due_at) FROM steps), '9000-01-01',
		(SELECT date_trunc('hour', min(due_at) + interval '59:59.999999', 'UTC') FROM wakeups))`
	for ctx := w.t.Context(); ; {
		var due time.Time
		noError(w.t, w.db.QueryRow(ctx, nextDue).Scan(&due))
		if due.Nanosecond() != 0 {
			// PostgreSQL has dropped the nanoseconds of a backoff's end.
			due = due.Add(time.Microsecond)
		}
		w.clock.Store(capacity.Later(w.now(), capacity.Earlier(due, h.time())).UnixMicro())
		if due.After(h.time()) {
			return
		}
		must(w.worker.Admit(ctx))(w.t)
		for _, lease := range must(w.worker.Claim(ctx))(w.t) {
			noError(w.t, w.worker.Step(ctx, lease))
		}
	}
}

// put writes an object as the admin. The body is a format for fmt.Sprintf.
func (w *world) put(path, body string, args ...any) {
	w.t.Helper()
	w.Admin.Put("/v1/"+path, fmt.Sprintf(body, args...)).Want(http.StatusOK, http.StatusCreated)
}

// putTenant writes a tenant with further fields, which are JSON members.
func (w *world) putTenant(name, fields string) {
	w.t.Helper()
	w.put("tenants/"+name, `{"projects": [{"id": %q, "serviceAccounts": ["*"]}], %s}`, servertest.Project, fields)
}

// slice returns a body that asks for v5e chips, with further fields, which are JSON members.
func slice(chips int, reserved bool, fields string) string {
	return fmt.Sprintf(`{"kind": "tpuNode", "locations": [%q], "spec": %s, %s}`, zone, nodeSpec(chips, reserved, "{}"), fields)
}

func nodeSpec(chips int, reserved bool, labels string) string {
	return fmt.Sprintf(`{"acceleratorType": "v5litepod-%d", "runtimeVersion": "v2-alpha-tpuv5-lite",
		"schedulingConfig": {"reserved": %t}, "labels": %s}`, chips, reserved, labels)
}

func requestPath(tenant, name string) string { return "/v1/tenants/" + tenant + "/requests/" + name }

func (w *world) request(tenant, name string) wire.Request {
	w.t.Helper()
	return servertest.As[wire.Request](w.Admin.Get(requestPath(tenant, name)))
}

func usagePath(tenant string, from, to hour, query string) string {
	return fmt.Sprintf("/v1/tenants/%s/usage?from=%s&to=%s&%s", tenant, from, to, query)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		noError(t, err)
		return value
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
