// Command server runs Berth's API and worker, and the tools that go with them.
package main

import (
	"context"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/server"
)

//nolint:lll // Struct tags cannot be wrapped.
type commands struct {
	Serve     serveCommand     `cmd:"" help:"Run the API and the worker."`
	Dev       devCommand       `cmd:"" help:"Run it all on an embedded PostgreSQL and a simulated Google Cloud, with demo tenants."`
	Simulator simulatorCommand `cmd:"" help:"Run the Google Cloud simulator alone."`
	Migrate   migrateCommand   `cmd:"" help:"Bring the database's schema up to date, and exit."`
	Doctor    doctorCommand    `cmd:"" help:"Check the database, the credentials and each project, and change nothing. Exits with 1 if something is broken, and 2 if the database and Google only differ."`
	Smoke     smokeCommand     `cmd:"" help:"Make and delete the cheapest resource of each kind in a project. It costs money, and asks first."`
	Version   kong.VersionFlag `help:"Print the version, and exit."`
}

// gcHeadroom is a heap ballast, which is allocated and never touched. Without it the live heap is so small that the
// garbage collector runs all the time. A higher GOGC would help too, but would also multiply a large heap.
// The server's peak memory grows by more than this amount.
const gcHeadroom = 4 << 20

func main() {
	defer runtime.KeepAlive(make([]byte, gcHeadroom))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	dropEmptyVariables()
	parser := newParser(ctx, &commands{})
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run())
}

func newParser(ctx context.Context, into *commands) *kong.Kong {
	return kong.Must(into,
		kong.Name("server"),
		kong.Description("Berth shares scarce Google Cloud capacity among teams."),
		kong.Vars{"version": server.Version(), "kinds": kindNames()},
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(readDuration)),
	)
}

// readDuration parses durations as the API does, which allows days.
func readDuration(ctx *kong.DecodeContext, into reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	duration, err := capacity.ParseDuration(text)
	into.SetInt(int64(duration))
	return err
}
