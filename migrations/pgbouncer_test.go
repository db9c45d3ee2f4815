package migrations_test

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/migrations"
)

func TestReplicasMigrateThroughPgBouncerInTransactionMode(t *testing.T) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			t.Skip("pgbouncer is not installed")
		}
	}
	direct := pgtest.EmptyURL(t)
	server, err := pgx.ParseConfig(direct)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := listener.Addr().(*net.TCPAddr)
	must(t, listener.Close())

	// As root, PgBouncer reads its settings and then becomes another user.
	dir, user := t.TempDir(), ""
	if os.Geteuid() == 0 {
		user = "user = nobody"
	}
	settings, users := filepath.Join(dir, "pgbouncer.ini"), filepath.Join(dir, "users")
	must(t, os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", server.User, server.Password), 0o600))
	must(t, os.WriteFile(settings, fmt.Appendf(nil, `[databases]
pooled = host=%s port=%d dbname=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
pool_mode = transaction
server_round_robin = 1
auth_type = scram-sha-256
auth_file = %s
%s
`, server.Host, server.Port, server.Database, address.Port, users, user), 0o600))
	pooler := exec.Command(program, settings)
	pooler.Stderr = t.Output()
	must(t, pooler.Start())
	t.Cleanup(func() { _, _ = pooler.Process.Kill(), pooler.Wait() })

	pooled := fmt.Sprintf("postgres://%s@%s/pooled?sslmode=disable", url.UserPassword(server.User, server.Password), address)
	eventually(t, "PgBouncer answers", func() bool {
		_, _, err := migrations.Versions(t.Context(), pooled)
		return err == nil
	})
	race(t, direct, pooled)
}
