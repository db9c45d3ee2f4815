package quota

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/berth/berth/internal/server"
	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

// Submissions that arrive together share a transaction. Each limit here has room for exactly 20 of the 48, and every one of
// them is sent twice at once, to two replicas or to the same.
func TestABurstOfSubmissionsFillsALimitExactly(t *testing.T) {
	servertest.NeedsOneMonth(t, 4*time.Second)
	const room, burst = 20, 48
	type put struct{ path, body string }
	inResearch := func(tenant string) put {
		return put{"/v1/tenants/" + tenant, `{"department": "research", "projects": [{"id": "` + tenant + `"}]}`}
	}
	for name, c := range map[string]struct {
		setUp   []put
		tenants []string
		refusal wire.Code
	}{
		"a tenant's budget": {
			[]put{{"/v1/tenants/vision", `{"monthlyBudgetUsd": 20, "projects": [{"id": "vision"}]}`}},
			[]string{"vision"}, wire.CodeOverBudget,
		},
		"a department's budget": {
			[]put{{"/v1/departments/research", `{"monthlyBudgetUsd": 20}`}, inResearch("vision"), inResearch("speech")},
			[]string{"vision", "speech"}, wire.CodeOverBudget,
		},
		"a policy on held": {
			[]put{{"/v1/policies/cap", `{"when": "user.held.vcpus >= 20", "effect": "deny"}`}},
			[]string{"vision"}, wire.CodePolicyDenied,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "vision", "speech")
			// Each request costs $1, in 3.6 seconds so that it lies in one month.
			f.pool(`"capacity": 100, "paused": true, "hourlyUsdPerUnit": 1000, "shares": {"*": {"limit": 100}}`)
			for _, p := range c.setUp {
				f.Admin.Put(p.path, p.body).Want(http.StatusOK, http.StatusCreated)
			}
			replicas := []*servertest.Caller{f.Admin, f.Admin, f.Replica(func(*server.Config) {}).Admin}
			var calls sync.WaitGroup
			statuses := make([][2]int, burst)
			for i := range 2 * burst {
				calls.Go(func() {
					n := i / 2
					body := requestBody(fmt.Sprint("job-", n), 1, `"duration": "3600ms"`)
					response := replicas[i%len(replicas)].Post(requestsOf(c.tenants[n%len(c.tenants)]), body)
					if statuses[n][i%2] = response.Status; response.Status >= http.StatusBadRequest {
						response.Refused(c.refusal)
					}
				})
			}
			calls.Wait()
			accepted := 0
			for n, pair := range statuses {
				switch {
				case min(pair[0], pair[1]) == http.StatusOK && max(pair[0], pair[1]) == http.StatusCreated:
					accepted++
				case min(pair[0], pair[1]) < http.StatusBadRequest:
					t.Errorf("job-%d and its repeat got %v", n, pair)
				}
			}
			if stored := len(f.all()); accepted != room || stored != room {
				t.Errorf("%d were accepted and %d are stored, want %d", accepted, stored, room)
			}
		})
	}
}

// Without repeats or refusals nothing in a group conflicts, so only the counting of those before it stops the 21st.
func TestSubmissionsInOneTransactionCountEachOther(t *testing.T) {
	f := newFixture(t, "vision")
	f.pool(`"capacity": 100, "paused": true, "shares": {"*": {"limit": 100}}`)
	f.Admin.Put("/v1/policies/cap", `{"when": "tenant.held.vcpus >= 20", "effect": "deny"}`).Want(http.StatusCreated)
	var calls sync.WaitGroup
	for i := range 64 {
		calls.Go(func() {
			body := requestBody(fmt.Sprint("job-", i), 1)
			f.Admin.Post(requestsOf("vision"), body).Want(http.StatusCreated, http.StatusForbidden)
		})
	}
	calls.Wait()
	if stored := len(f.all()); stored != 20 {
		t.Errorf("%d requests are stored, want 20", stored)
	}
}
