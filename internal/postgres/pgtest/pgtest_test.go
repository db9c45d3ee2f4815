package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/migrations"
)

func TestMain(m *testing.M) { Main(m) }

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func TestEachDatabaseIsMigratedAndPrivate(t *testing.T) {
	for range 4 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			url := URL(t)
			if current, wanted, err := migrations.Versions(t.Context(), url); err != nil || current != wanted {
				t.Errorf("version %d, want %d: %v", current, wanted, err)
			}
			if _, err := connect(t, url).Exec(t.Context(), "CREATE TABLE mine ()"); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestSomeoneElsesServerIsLeftAsItWasFound(t *testing.T) {
	server := Server(t)
	databases := func() (count int) {
		if err := connect(t, server.URL()).QueryRow(t.Context(), "SELECT count(*) FROM pg_database").Scan(&count); err != nil {
			t.Fatal(err)
		}
		return count
	}
	before := databases()
	var c cluster
	if err := c.open(t.Context(), server.URL()); err != nil {
		t.Fatal(err)
	}
	var leftOpen *pgx.Conn
	t.Run("a test that leaves a connection open", func(t *testing.T) {
		var err error
		if leftOpen, err = pgx.Connect(t.Context(), c.clone(t, c.template)); err != nil {
			t.Fatal(err)
		}
		if during := databases(); during != before+2 {
			t.Errorf("%d databases, want a template and a clone beside the %d", during, before)
		}
	})
	_ = leftOpen.Close(t.Context())
	if err := c.close(); err != nil {
		t.Fatal(err)
	}
	if after := databases(); after != before {
		t.Errorf("%d databases are left of %d", after, before)
	}
}

func BenchmarkCloneAndDrop(b *testing.B) {
	open(b)
	for b.Loop() {
		URL(b)
	}
}
