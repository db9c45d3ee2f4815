package faults

import (
	"context"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/gcp"
	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/internal/store"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var quiet = slog.New(slog.DiscardHandler)

const replicas = 3

// rig is what costs too much to make anew for each world: a database, with the
// connections of the replicas and of the API. It serves one world at a time.
type rig struct {
	db     *pgx.Conn
	stores [replicas]*store.Store
	api    *store.Store
	broker *broker.Broker
	world  *world
	worlds int
}

func newRig(t testing.TB) *rig {
	t.Helper()
	url := pgtest.URL(t)
	g := &rig{db: must(pgx.Connect(t.Context(), url))(t)}
	t.Cleanup(func() { _ = g.db.Close(context.Background()) })
	// On tables this small, planning a query costs more than any plan saves.
	must(g.db.Exec(t.Context(), "ALTER DATABASE "+g.db.Config().Database+" SET plan_cache_mode = force_generic_plan"))(t)
	open := func() *store.Store {
		s := must(store.Open(t.Context(), url, store.Options{
			Now: g.now, Log: quiet, AroundCommit: func(commit func() error) error { return g.world.commit(commit) },
		}))(t)
		t.Cleanup(s.Close)
		return s
	}
	for i := range g.stores {
		g.stores[i] = open()
	}
	g.api = open()
	cloud := g.newCloud(t, noPause)
	t.Cleanup(func() { _ = cloud.Close() })
	g.broker = broker.New(g.api, cloud, quiet)
	return g
}

func (g *rig) now() time.Time { return g.world.now() }

// noPause turns off the drivers' pause after a rate limit, whose jitter no seed repeats.
const noPause = time.Nanosecond

func (g *rig) newCloud(t testing.TB, longestPause time.Duration) *gcp.Cloud {
	t.Helper()
	return must(gcp.New(t.Context(), gcp.Options{
		Endpoint: "http://127.0.0.1:1", Transport: g, Rate: new(0.0), RetryMax: longestPause, Now: g.now,
	}))(t)
}

// RoundTrip hands a call to the current world's simulator, without a socket.
func (g *rig) RoundTrip(r *http.Request) (*http.Response, error) {
	return g.world.google.Client().Transport.RoundTrip(r)
}

// empty removes what the last world left.
func (g *rig) empty(t testing.TB) {
	t.Helper()
	const tables = "requests, statuses, steps, attempts, queue, holds, pool_totals, wakeups, sightings, events, charges"
	if g.worlds++; g.worlds == 1 {
		return
	}
	must(g.db.Exec(t.Context(), `DELETE FROM requests; DELETE FROM statuses; DELETE FROM steps; DELETE FROM attempts;
		DELETE FROM queue; DELETE FROM holds; DELETE FROM pool_totals; DELETE FROM wakeups; DELETE FROM sightings;
		DELETE FROM events; DELETE FROM charges`))(t)
	if g.worlds%4 == 0 {
		must(g.db.Exec(t.Context(), "VACUUM "+tables))(t)
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		succeed(t, err)
		return value
	}
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
