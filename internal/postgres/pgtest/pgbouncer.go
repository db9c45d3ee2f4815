package pgtest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Pooled puts PgBouncer, in transaction mode, in front of a database and returns
// the URL through it. It skips the test where PgBouncer is not installed.
func Pooled(tb testing.TB, direct string) string {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			tb.Skip("pgbouncer is not installed")
		}
	}
	server, err := pgx.ParseConfig(direct)
	must(err)
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	must(err)
	address := listener.Addr().(*net.TCPAddr)
	must(listener.Close())

	// As root, PgBouncer reads its settings and then becomes another user.
	dir, user := tb.TempDir(), ""
	if os.Geteuid() == 0 {
		user = "user = nobody"
	}
	settings, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users")
	must(os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User, server.Password), 0o600))
	must(os.WriteFile(settings, fmt.Appendf(nil, `[databases]
pooled = host=%s port=%d dbname=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
pool_mode = transaction
server_round_robin = 1
log_connections = 0
log_disconnections = 0
auth_type = scram-sha-256
auth_file = %s
%s
`, server.Host, server.Port, server.Database, address.Port, users, user), 0o600))
	pooler := exec.CommandContext(context.Background(), program, settings) //nolint:gosec // The installed PgBouncer.
	pooler.Stderr = tb.Output()
	must(pooler.Start())
	tb.Cleanup(func() { _, _ = pooler.Process.Kill(), pooler.Wait() })

	pooled := fmt.Sprintf("postgres://%s@%s/pooled?sslmode=disable", url.UserPassword(server.User, server.Password), address)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := pgx.Connect(tb.Context(), pooled)
		if err == nil || time.Now().After(deadline) {
			must(err)
			must(conn.Close(tb.Context()))
			return pooled
		}
	}
}
