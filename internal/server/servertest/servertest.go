// Package servertest starts the whole of Berth for a test: PostgreSQL, the simulator and a replica, on loopback and
// with short timings. Every response that its callers get is validated against openapi.yaml.
//
// A package that uses it needs: func TestMain(m *testing.M) { pgtest.Main(m) }
package servertest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/gcp/sim/simtest"
	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/wire"
)

const (
	// AdminToken is the bootstrap token of every test server.
	AdminToken = "the-bootstrap-token-of-a-test-server" //nolint:gosec // Made up.
	// Project is the project that Tenant gives a tenant by default.
	Project = "acme-capacity-lab"
	// Patience is how long a test waits for what should come soon, on a loaded machine.
	Patience = 60 * time.Second
)

// Options configure the test environment. The zero value is ready for use.
type Options struct {
	Sim sim.Options
	// DatabaseURL is a migrated database to use in place of a new one.
	DatabaseURL string
	// Configure changes the replica's settings before it starts.
	Configure func(*server.Config)
}

// Env is one replica, with the database and the simulator behind it.
type Env struct {
	Sim    *sim.Simulator
	Server *server.Server
	// Config is what the replica was started with.
	Config server.Config
	URL    string
	// Admin calls with the bootstrap token.
	Admin *Caller
	// HTTP validates each response against openapi.yaml.
	HTTP *http.Client

	tb  testing.TB
	log *logBuffer
}

// Start starts everything, and stops it when the test ends.
func Start(tb testing.TB, options Options) *Env {
	tb.Helper()
	simulator, endpoint := simtest.Start(tb, options.Sim)
	if options.DatabaseURL == "" {
		options.DatabaseURL = pgtest.URL(tb)
	}
	first := &Env{Sim: simulator, tb: tb, Config: server.Config{
		DatabaseURL: options.DatabaseURL, Listen: "127.0.0.1:0", MetricsListen: "127.0.0.1:0",
		Roles: []string{server.RoleAPI, server.RoleWorker}, AdminToken: AdminToken, GCPEndpoint: endpoint, GCPRate: new(0.0),
		WatchInterval: 200 * time.Millisecond, RetryMax: 200 * time.Millisecond, Settle: 500 * time.Millisecond,
		MaxCalls: 1024, DatabaseTimeout: Patience, Logging: server.Logging{LogLevel: slog.LevelInfo, LogFormat: "text"},
	}}
	return first.Replica(options.Configure)
}

// Replica starts another replica on the same database and simulator. It has e's settings, changed by configure unless
// that is nil.
func (e *Env) Replica(configure func(*server.Config)) *Env {
	tb := e.tb
	tb.Helper()
	replica := &Env{Sim: e.Sim, Config: e.Config, tb: tb, log: &logBuffer{}}
	if configure != nil {
		configure(&replica.Config)
	}
	config := replica.Config
	if config.Log == nil {
		config.Log = config.Logger(replica.log)
	}
	var err error
	replica.Server, err = server.Start(tb.Context(), config)
	if err != nil {
		tb.Fatalf("start the server: %v", err)
	}
	replica.URL = replica.Server.URL()
	replica.HTTP = conformingClient(tb)
	replica.Admin = replica.As(config.AdminToken)
	tb.Cleanup(func() {
		replica.Stop()
		if log := replica.Log(); tb.Failed() {
			tb.Logf("the end of the log of %s:\n%s", replica.URL, log[max(0, len(log)-6000):])
		}
	})
	return replica
}

// Stop stops this replica cleanly.
func (e *Env) Stop() {
	e.tb.Helper()
	// Idle connections are closed first, because Shutdown waits for one that was opened and never used.
	e.HTTP.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if err := e.Server.Stop(ctx); err != nil {
		e.tb.Errorf("stop the server: %v", err)
	}
}

// Tenant creates a tenant that may run specs as any service account in the
// projects, or in Project.
func (e *Env) Tenant(name string, projects ...string) {
	e.tb.Helper()
	if len(projects) == 0 {
		projects = []string{Project}
	}
	var in wire.TenantInput
	for _, id := range projects {
		in.Projects = append(in.Projects, wire.Project{ID: id, ServiceAccounts: []string{"*"}})
	}
	e.Admin.Put("/v1/tenants/"+name, in).Want(http.StatusCreated)
}

// Pool creates or replaces a pool with no guarantees, all of which any tenant may use.
func (e *Env) Pool(name, resource string, capacity int64) {
	e.tb.Helper()
	e.Admin.Put("/v1/pools/"+name,
		fmt.Sprintf(`{"resource": %q, "capacity": %d, "shares": {"*": {"limit": %[2]d}}}`, resource, capacity)).
		Want(http.StatusCreated, http.StatusOK)
}

// User gives the subject the roles in the tenant, if there are any, and returns
// a caller with a new token of theirs, which the admin made.
func (e *Env) User(subject, tenant string, roles ...wire.Role) *Caller {
	e.tb.Helper()
	if len(roles) > 0 {
		e.Admin.Put("/v1/tenants/"+tenant+"/members/"+url.PathEscape(subject), wire.Member{Roles: roles}).
			Want(http.StatusCreated, http.StatusOK)
	}
	token := As[wire.Token](e.Admin.Post("/v1/tokens", wire.TokenInput{Subject: subject}).Want(http.StatusCreated))
	caller := e.As(token.Token)
	caller.TokenID = token.ID
	return caller
}

// Log returns what this replica has logged.
func (e *Env) Log() string {
	e.log.mu.Lock()
	defer e.log.mu.Unlock()
	return e.log.text.String()
}

// Metrics returns this replica's /metrics.
func (e *Env) Metrics() string {
	e.tb.Helper()
	request, _ := http.NewRequestWithContext(e.tb.Context(), http.MethodGet, e.Server.MetricsURL(), nil)
	response, err := e.HTTP.Do(request)
	if err != nil {
		e.tb.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		e.tb.Fatal(err)
	}
	return string(text)
}

// Eventually polls until the condition holds, and fails the test after Patience.
func Eventually(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited %s in vain until %s", Patience, what)
		}
	}
}

// NeedsOneMonth skips a test on the real clock whose requests, of up to that length, would reach into the next month. Two
// months' budgets would then share their cost. The tests in test/books cover that, on a clock of their own.
func NeedsOneMonth(tb testing.TB, longest time.Duration) {
	tb.Helper()
	const runTime = 5 * time.Minute
	if now := time.Now().UTC(); now.Month() != now.Add(longest+runTime).Month() {
		tb.Skipf("skipped: less than %s of the month is left", longest+runTime)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// Attach returns an Env for a replica that runs elsewhere, such as in a process
// of its own, with AdminToken. Only its callers and set-up methods may be used.
func Attach(tb testing.TB, url string, simulator *sim.Simulator) *Env {
	e := &Env{Sim: simulator, URL: url, tb: tb}
	e.HTTP = conformingClient(tb)
	e.Admin = e.As(AdminToken)
	tb.Cleanup(e.HTTP.CloseIdleConnections)
	return e
}

func conformingClient(tb testing.TB) *http.Client {
	// Without the timeout, a body is sent at once even after Expect: 100-continue.
	return &http.Client{
		Transport: &Conforming{TB: tb, Next: &http.Transport{MaxIdleConnsPerHost: 256, ExpectContinueTimeout: Patience}},
	}
}
