// Package dev runs Berth with nothing to set up: an embedded PostgreSQL, the
// simulator in place of Google Cloud, and demo tenants.
package dev

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/berth/berth/internal/gcp/sim"
	"github.com/berth/berth/internal/postgres"
	"github.com/berth/berth/internal/server"
)

// Config is the settings of `server dev`. It has none for a database or for
// Google, so that a shell set up for production cannot lead it there.
type Config struct {
	Listen        string        `env:"BERTH_LISTEN" default:"127.0.0.1:8080" help:"The address of the API and the portal. It must be on loopback."`
	Data          string        `env:"BERTH_DATA" default:".berth" type:"path" placeholder:"DIR" help:"Where the database and the simulated resources are kept. Delete it to start afresh."`
	MetricsListen string        `env:"BERTH_METRICS_LISTEN" placeholder:"ADDR" help:"The address of /metrics. Off by default."`
	AdminToken    string        `env:"BERTH_ADMIN_TOKEN" placeholder:"TOKEN" help:"The admin's token. By default one is made and kept with the data."`
	WatchInterval time.Duration `env:"BERTH_WATCH_INTERVAL" default:"2s" help:"The longest time before a change in the simulator is seen."`
	RetryMax      time.Duration `env:"BERTH_RETRY_MAX" default:"10s" help:"The longest back-off of any retry."`
	Settle        time.Duration `env:"BERTH_SETTLE" default:"5s" help:"How long an unanswered call may still take effect."`
	RateLimit     int           `env:"BERTH_RATE_LIMIT" default:"100" help:"Calls a second per caller; 0 is unlimited."`
	CORSOrigins   []string      `name:"cors-origins" env:"BERTH_CORS_ORIGINS" placeholder:"ORIGIN" help:"The origins of other portals."`
	LogLevel      string        `env:"BERTH_LOG_LEVEL" default:"warn" enum:"debug,info,warn,error" help:"debug, info, warn or error."`
}

// latency is slow enough to see each state, and quick enough not to bore.
var latency = sim.Latency{Queue: 500 * time.Millisecond, Create: time.Second, Update: time.Second, Delete: time.Second}

// Run serves until ctx ends. It tells its story on out and logs to logs.
func Run(ctx context.Context, c Config, out, logs io.Writer) (err error) {
	if err := checkListen(ctx, c.Listen); err != nil {
		return err
	}
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	say("Berth, for development. Google Cloud is SIMULATED: nothing here is real or costs money.")
	say("Starting PostgreSQL with its data in %s", c.Data)
	database, err := postgres.Start(ctx, postgres.Options{Dir: filepath.Join(c.Data, "postgres")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()
	cloud, stopCloud, err := simulate(ctx, filepath.Join(c.Data, "simulator.json"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopCloud()) }()

	config, err := c.replica(database.URL(), cloud, logs)
	if err != nil {
		return err
	}
	users, err := setUp(ctx, config)
	if err != nil {
		return fmt.Errorf("set up the demo: %w", err)
	}
	config.DemoUsers = users
	replica, err := server.Start(ctx, config)
	if err != nil {
		return err
	}
	d := demo{url: replica.URL(), users: users, say: say}
	say("Serving on %s\n", d.url)
	if err := d.tour(ctx); err != nil && ctx.Err() == nil {
		// The tour runs on data that its user may have changed.
		say("The example stopped: %v", err)
	}
	d.invite(cloud)
	return replica.Wait(ctx)
}

// checkListen fails before anything slow has started. Anyone who can reach the
// portal can sign in as the admin, so only this machine may.
func checkListen(ctx context.Context, address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil || host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("--listen is %q; `server dev` lets anyone sign in, so write a loopback address such as 127.0.0.1:8080", address)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; stop what uses that address, or pass another as --listen", err)
	}
	return socket.Close()
}

func simulate(ctx context.Context, stateFile string) (url string, stop func() error, err error) {
	simulator, err := sim.New(sim.Options{StateFile: stateFile, Latency: latency})
	if err != nil {
		return "", nil, err
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, errors.Join(err, simulator.Close())
	}
	// It outlives ctx, so that the worker can finish its steps.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var serving sync.WaitGroup
	var served error
	serving.Go(func() { served = simulator.Serve(ctx, socket) })
	return "http://" + socket.Addr().String(), func() error {
		cancel()
		serving.Wait()
		return errors.Join(served, simulator.Close())
	}, nil
}

func (c *Config) replica(databaseURL, cloud string, logs io.Writer) (config server.Config, err error) {
	config = server.Config{
		DatabaseURL: databaseURL, GCPEndpoint: cloud, GCPRate: new(0.0), Migrate: true, MaxCalls: 1024,
		Roles: []string{server.RoleAPI, server.RoleWorker}, Listen: c.Listen, MetricsListen: c.MetricsListen,
		AdminToken: strings.TrimSpace(c.AdminToken), WatchInterval: c.WatchInterval, RetryMax: c.RetryMax, Settle: c.Settle,
		RateLimit: c.RateLimit, CORSOrigins: c.CORSOrigins, Logging: server.Logging{LogFormat: "text"},
	}
	if err := config.LogLevel.UnmarshalText([]byte(c.LogLevel)); err != nil {
		return config, err
	}
	config.Log = config.Logger(logs)
	if config.AdminToken == "" {
		config.AdminToken, err = keptToken(filepath.Join(c.Data, "admin-token"))
	}
	return config, err
}

func keptToken(file string) (string, error) {
	kept, err := os.ReadFile(file) //nolint:gosec // The user names the directory.
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(kept)), err
	}
	token := "dev_" + strings.ToLower(rand.Text()+rand.Text())
	return token, os.WriteFile(file, []byte(token+"\n"), 0o600)
}
