package faults

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var removals = flag.Bool("removals", false, "run TestEachRemovalIsNoticed, which builds Berth once for each safeguard")

const (
	quickWorldsTest = "TestRandomWorldsKeepThePromises"
	liveTest        = "TestRealProcessesKeepThePromises"
	departmentTest  = "TestTenantsThatSubmitAtOnceCannotOverspendTheirDepartment"
)

// safeguards has, for each safeguard, the edit that takes it out of Berth and the test that must then see a promise broken.
var safeguards = []struct {
	name, file, code, without string
	// noticedBy is in the package at dir, or in this one.
	noticedBy, dir string
	// report matches the broken promises that the removal can cause, so that no other failure passes for one.
	report string
}{
	{
		name: "epoch", file: "internal/store/updates.go",
		code:      "epoch > 0 AND epoch = ($2::bigint[])[array_position($1, request_id)]",
		without:   "($2::bigint[])[array_position($1, request_id)] > 0",
		noticedBy: quickWorldsTest, report: "other violations: .* had lost its lease",
	},
	{
		name: "marker", file: "internal/capacity/observe.go",
		code: "ours := r.Owns(a, seen)", without: "ours := seen.Phase != PhaseAbsent",
		noticedBy: quickWorldsTest, report: "foreign resources touched: ",
	},
	{
		name: "settle time", file: "internal/capacity/step.go",
		code: "call.Add(t.Settle + t.Settle/10)", without: "call",
		noticedBy: quickWorldsTest, report: "leaked: ",
	},
	{
		name: "deny recheck", file: "internal/gate/gate.go",
		code: "policies: DenyPolicies(rules, r.Tenant), recheck: true", without: "recheck: true",
		noticedBy: quickWorldsTest, report: "unapproved: .* denies",
	},
	{
		name: "tenant lock", file: "internal/store/tx.go",
		code: "queued(tx.q.Lock(tx.ctx, lockTenant, tenant))", without: "",
		noticedBy: liveTest, report: "overspent: .* its budget|unapproved: .* cap-held denies|lost: .* POLICY_DENIED",
	},
	{
		name: "department lock", file: "internal/store/charges.go",
		code: `tx.LockTenant("department/" + department)`, without: "",
		noticedBy: departmentTest, dir: "../books", report: `got the statuses .*201.*201`,
	},
}

// TestEachRemovalIsNoticed runs a test, as `make test` does, on a build of Berth that lacks one safeguard.
func TestEachRemovalIsNoticed(t *testing.T) {
	if !*removals {
		t.Skip("pass -removals")
	}
	for _, s := range safeguards {
		t.Run(s.name, func(t *testing.T) {
			file := must(filepath.Abs(filepath.Join("..", "..", s.file)))(t)
			source := string(must(os.ReadFile(file))(t))
			if n := strings.Count(source, s.code); n != 1 {
				t.Fatalf("%s has %q %d times, want once; say here how the safeguard is removed now", s.file, s.code, n)
			}
			test := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-run", s.noticedBy, ".")
			test.Dir = s.dir
			// The overlay goes in the environment, so that it also reaches the server that the test builds.
			overlay := overlayWith(t, file, strings.Replace(source, s.code, s.without, 1))
			test.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
			output, err := test.CombinedOutput()
			found := regexp.MustCompile("(" + s.report + ").*").Find(output)
			if err == nil || found == nil {
				t.Fatalf("%s did not report %q (%v):\n%s", s.noticedBy, s.report, err, output)
			}
			t.Logf("%s", found)
		})
	}
}

// overlayWith returns a file for the go command's -overlay flag, which gives one source file other contents.
func overlayWith(t *testing.T, file, contents string) string {
	dir := t.TempDir()
	replacement, overlay := filepath.Join(dir, filepath.Base(file)), filepath.Join(dir, "overlay.json")
	noError(t, os.WriteFile(replacement, []byte(contents), 0o600))
	noError(t, os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {file: replacement}}))(t), 0o600))
	return overlay
}
