// Command berth is the command-line client of a Berth server.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"github.com/berth/berth/client"
)

type commandLine struct {
	URL     string           `env:"BERTH_URL" default:"http://127.0.0.1:8080" help:"The server's address."`
	Token   string           `env:"BERTH_TOKEN" help:"A Berth token or an OIDC identity token."`
	Tenant  string           `env:"BERTH_TENANT" short:"t" help:"The tenant. Not needed if you have only one."`
	Output  string           `short:"o" enum:"table,json,yaml" default:"table" help:"Print a table, json or yaml."`
	Version kong.VersionFlag `help:"Print the version."`

	TPU     tpuCommand     `cmd:"" group:"Ask" name:"tpu" help:"Ask for a TPU slice."`
	Submit  submitCommand  `cmd:"" group:"Ask" help:"Submit a request from a file or a template."`
	Extend  extendCommand  `cmd:"" group:"Ask" help:"Keep a request for longer."`
	Release releaseCommand `cmd:"" group:"Ask" help:"Cancel a request, or give its capacity back."`
	Retry   retryCommand   `cmd:"" group:"Ask" help:"Skip a back-off, or submit a finished request anew."`
	Stop    stopCommand    `cmd:"" group:"Ask" help:"Stop a TPU node or a cluster. Its quota stays held."`
	Start   startCommand   `cmd:"" group:"Ask" help:"Start a stopped TPU node or cluster."`
	Reset   resetCommand   `cmd:"" group:"Ask" help:"Reset the VMs of a queued resource."`

	Protect   protectCommand   `cmd:"" group:"Ask" help:"Keep Berth from deleting a request's resource, even when its time is up."`
	Unprotect unprotectCommand `cmd:"" group:"Ask" help:"Lift a request's protection. One whose time is up is then deleted."`

	List   listCommand   `cmd:"" group:"Look" help:"List unfinished requests, newest first."`
	Get    getCommand    `cmd:"" group:"Look" help:"Show a request."`
	Why    whyCommand    `cmd:"" group:"Look" help:"Say why a request waits, or why it ended."`
	Events eventsCommand `cmd:"" group:"Look" help:"Show a request's history, or the audit trail."`
	Quota  quotaCommand  `cmd:"" group:"Look" help:"Show the pools and your shares of them."`
	Usage  usageCommand  `cmd:"" group:"Look" help:"Report use and estimated cost."`
	Whoami whoamiCommand `cmd:"" group:"Look" help:"Show your subject and roles."`

	Approve approveCommand `cmd:"" group:"Decide" help:"Approve a request or its pending change."`
	Reject  rejectCommand  `cmd:"" group:"Decide" help:"Reject a request or its pending change."`

	Import     importCommand     `cmd:"" group:"Set up" help:"Adopt a resource that exists at Google."`
	Apply      applyCommand      `cmd:"" group:"Set up" help:"Set tenants, members, pools, policies and templates from a file."`
	Export     exportCommand     `cmd:"" group:"Set up" help:"Print the configuration as a file for apply."`
	Completion completionCommand `cmd:"" group:"Set up" help:"Print a completion script for bash, zsh or fish."`

	Complete completeCommand `cmd:"" hidden:"" name:"__complete" passthrough:""`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	code := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// run is the whole program. It returns the exit code.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	var line commandLine
	answered := false // by --help or --version
	parser := newParser(&line, kong.Writers(stdout, stderr), kong.Exit(func(int) { answered = true }))
	command, err := parser.Parse(args)
	if answered {
		return exitOK
	}
	if err != nil {
		return report(stderr, usageErrorf("%w; see berth --help", err))
	}
	api, err := client.New(line.URL, line.Token)
	if err != nil {
		return report(stderr, usageErrorf("BERTH_URL: %w", err))
	}
	command.BindTo(ctx, (*context.Context)(nil))
	return report(stderr, command.Run(&app{
		api: api, tenant: line.Tenant, format: line.Output, stdin: stdin, stdout: stdout, stderr: stderr,
	}))
}

func newParser(line *commandLine, options ...kong.Option) *kong.Kong {
	return kong.Must(line, append(options,
		kong.Name("berth"),
		kong.Description("Ask for TPUs, reservations, sole-tenant nodes and clusters, and give them back."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.WithHyphenPrefixedParameters(true),
		kong.Vars{"version": version()},
	)...)
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return fmt.Sprintf("berth %s (%s)", build.Main.Version, build.GoVersion)
	}
	return "berth"
}
