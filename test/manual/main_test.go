// Package manual_test runs what the docs and examples tell people to run, against a whole server.
package manual_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/internal/server/servertest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// run runs a program in the directory, which is also first on its PATH, and
// returns what it printed. It gets no proxy or credential of the tester's.
func run(t *testing.T, env *servertest.Env, token, dir, program string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*servertest.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...) //nolint:gosec // The project's own examples.
	command.Dir, command.WaitDelay = dir, time.Second
	command.Env = []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir, "BERTH_URL=" + env.URL, "BERTH_TOKEN=" + token}
	output, err := command.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	return string(output)
}

func wantText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q", what, part)
		}
	}
}
