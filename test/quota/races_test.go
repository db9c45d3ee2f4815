package quota

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

// count runs a SQL query that returns one number, for facts that the API does not show.
func (f *fixture) count(query string) (n int64) {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), f.Config.DatabaseURL)
	if err != nil {
		f.t.Fatal(err)
	}
	defer conn.Close(f.t.Context())
	if err := conn.QueryRow(f.t.Context(), query).Scan(&n); err != nil {
		f.t.Fatal(err)
	}
	return n
}

const wrongTotals = `
SELECT count(*) FROM pool_totals t FULL JOIN (
    SELECT pool, tenant, sum(amount) AS used, sum(amount) FILTER (WHERE NOT reclaimable) AS firm FROM holds GROUP BY pool, tenant
) h USING (pool, tenant)
WHERE (coalesce(t.used, 0), coalesce(t.firm, 0)) <> (coalesce(h.used, 0), coalesce(h.firm, 0))`

// randomWork submits and releases requests and edits pools at random. Its edits make the pool q start and stop matching
// requests that hold quota.
func randomWork(caller *servertest.Caller, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	var mine []wire.Request
	for step := range 25 {
		switch choice := random.IntN(10); {
		case choice < 5 || len(mine) == 0:
			body := requestBody(fmt.Sprintf("r%d-%d", seed, step), 1+random.IntN(4), fmt.Sprintf(
				`"priority": %d, "reclaimable": %t, "onLoss": "requeue"`, random.IntN(3), random.IntN(2) == 0))
			mine = append(mine,
				servertest.As[wire.Request](caller.Post(requestsOf([]string{"a", "b", "c"}[random.IntN(3)]), body)))
		case choice < 8:
			i := random.IntN(len(mine))
			caller.Delete(pathOf(mine[i])).Want(http.StatusAccepted)
			mine = slices.Delete(mine, i, i+1)
		case choice == 8:
			caller.Put("/v1/pools/p",
				fmt.Sprintf(`{"resource": "vcpu/n1", "capacity": %d, "shares": {"*": {"guaranteed": %d, "limit": 20}}}`,
					16+random.IntN(16), random.IntN(5))).Want(http.StatusOK)
		default:
			caller.Put("/v1/pools/q", fmt.Sprintf(`{"capacity": 24, "locations": [%q], "shares": {"*": {"limit": 24}}}`,
				[]string{"us-*", "europe-*"}[random.IntN(2)])).Want(http.StatusOK, http.StatusCreated)
		}
	}
}

func TestTotalsEqualTheHoldsAfterRandomWorkOnTwoReplicas(t *testing.T) {
	f := newFixture(t, "a", "b", "c")
	f.pool(`"capacity": 24, "shares": {"*": {"guaranteed": 4, "limit": 20}}`)
	replicas := []*servertest.Env{f.Env, f.Replica(nil)}
	var callers sync.WaitGroup
	var done atomic.Int32
	for seed := range uint64(6) {
		callers.Go(func() { defer done.Add(1); randomWork(replicas[seed%2].Admin, seed) })
	}
	defer callers.Wait()
	for last := false; !last; {
		last = done.Load() == 6
		if wrong := f.count(wrongTotals); wrong > 0 {
			t.Fatalf("%d totals differ from their holds", wrong)
		}
	}

	f.Pool("q", "vcpu/*", 24)
	servertest.Eventually(t, "both pools show what is active, and Google has just that", func() bool {
		var active, held int64
		for _, r := range f.all() {
			if r.State == wire.StateActive {
				active, held = active+1, held+r.Footprint[0].Amount
			}
		}
		return held > 0 && f.readPool("p").Used == held && f.readPool("q").Used == held && len(f.Sim.Resources()) == int(active)
	})
	for _, r := range f.all() {
		f.release(r)
	}
	servertest.Eventually(t, "nothing is held", func() bool { return f.count(`SELECT count(*) FROM holds`) == 0 })
	if left := f.count(`SELECT count(*) FROM pool_totals WHERE used <> 0 OR firm <> 0`); left > 0 {
		t.Errorf("%d totals are not zero", left)
	}
}

func TestTenRequestsRacingForTheLastOfABudgetDoNotOverspendIt(t *testing.T) {
	servertest.NeedsOneMonth(t, 1000*time.Second)
	f := newFixture(t)
	f.Admin.Put("/v1/tenants/a", `{"projects": [{"id": "acme-capacity-lab"}], "monthlyBudgetUsd": 1000}`).Want(http.StatusCreated)
	// The requests are short and dear, because the part of one that lies in the next month counts toward that month's budget.
	f.pool(`"capacity": 100, "hourlyUsdPerUnit": 360, "shares": {"a": {"limit": 100}}`)
	f.run("a", requestBody("most", 7, `"duration": "1000s"`))

	// The budget has $300 left, and each request costs $90.
	replicas := []*servertest.Env{f.Env, f.Replica(nil)}
	var racers sync.WaitGroup
	var accepted atomic.Int32
	for i := range 10 {
		racers.Go(func() {
			response := replicas[i%2].Admin.Post(requestsOf("a"), requestBody(fmt.Sprint("racer", i), 1, `"duration": "900s"`))
			if response.Status == http.StatusCreated {
				accepted.Add(1)
			} else {
				response.Refused(wire.CodeOverBudget)
			}
		})
	}
	racers.Wait()
	if stored := len(f.all()); accepted.Load() != 3 || stored != 4 {
		t.Errorf("accepted %d and stored %d, want 3 beside the first", accepted.Load(), stored)
	}
}
