package quota

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

// count reads what the API does not show.
func (y *yard) count(query string) (n int64) {
	y.t.Helper()
	conn, err := pgx.Connect(y.t.Context(), y.Config.DatabaseURL)
	if err != nil {
		y.t.Fatal(err)
	}
	defer conn.Close(y.t.Context())
	if err := conn.QueryRow(y.t.Context(), query).Scan(&n); err != nil {
		y.t.Fatal(err)
	}
	return n
}

const wrongTotals = `
SELECT count(*) FROM pool_totals t FULL JOIN (
    SELECT pool, tenant, sum(amount) AS used, sum(amount) FILTER (WHERE NOT reclaimable) AS firm FROM holds GROUP BY pool, tenant
) h USING (pool, tenant)
WHERE (coalesce(t.used, 0), coalesce(t.firm, 0)) <> (coalesce(h.used, 0), coalesce(h.firm, 0))`

// meddle submits, releases and edits pools at random. The pool q comes to match
// what is held, and ceases to.
func meddle(caller *servertest.Caller, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	var mine []wire.Request
	for step := range 25 {
		switch choice := random.IntN(10); {
		case choice < 5 || len(mine) == 0:
			body := asking(fmt.Sprintf("r%d-%d", seed, step), 1+random.IntN(4), fmt.Sprintf(
				`"priority": %d, "reclaimable": %t, "onLoss": "requeue"`, random.IntN(3), random.IntN(2) == 0))
			mine = append(mine, servertest.As[wire.Request](caller.Post(requestsOf([]string{"a", "b", "c"}[random.IntN(3)]), body)))
		case choice < 8:
			i := random.IntN(len(mine))
			caller.Delete(pathOf(mine[i])).Want(http.StatusAccepted)
			mine = slices.Delete(mine, i, i+1)
		case choice == 8:
			caller.Put("/v1/pools/p", fmt.Sprintf(`{"resource": "vcpu/n1", "capacity": %d, "shares": {"*": {"guaranteed": %d, "limit": 20}}}`,
				16+random.IntN(16), random.IntN(5))).Want(http.StatusOK)
		default:
			caller.Put("/v1/pools/q", fmt.Sprintf(`{"capacity": 24, "locations": [%q], "shares": {"*": {"limit": 24}}}`,
				[]string{"us-*", "europe-*"}[random.IntN(2)])).Want(http.StatusOK, http.StatusCreated)
		}
	}
}

func TestTotalsEqualTheHoldsAfterRandomWorkOnTwoReplicas(t *testing.T) {
	y := newYard(t, "a", "b", "c")
	y.pool(`"capacity": 24, "shares": {"*": {"guaranteed": 4, "limit": 20}}`)
	replicas := []*servertest.Env{y.Env, y.Replica(nil)}
	var callers sync.WaitGroup
	var done atomic.Int32
	for seed := range uint64(6) {
		callers.Go(func() { defer done.Add(1); meddle(replicas[seed%2].Admin, seed) })
	}
	defer callers.Wait()
	for last := false; !last; {
		last = done.Load() == 6
		if wrong := y.count(wrongTotals); wrong > 0 {
			t.Fatalf("%d totals differ from their holds", wrong)
		}
	}

	y.Pool("q", "vcpu/*", 24)
	servertest.Eventually(t, "both pools show what is active, and Google has just that", func() bool {
		var active, held int64
		for _, r := range y.all() {
			if r.State == wire.StateActive {
				active, held = active+1, held+r.Footprint[0].Amount
			}
		}
		return held > 0 && y.readPool("p").Used == held && y.readPool("q").Used == held && len(y.Sim.Resources()) == int(active)
	})
	for _, r := range y.all() {
		y.release(r)
	}
	servertest.Eventually(t, "nothing is held", func() bool { return y.count(`SELECT count(*) FROM holds`) == 0 })
	if left := y.count(`SELECT count(*) FROM pool_totals WHERE used <> 0 OR firm <> 0`); left > 0 {
		t.Errorf("%d totals are not zero", left)
	}
}

func TestTenRequestsRacingForTheLastOfABudgetDoNotOverspendIt(t *testing.T) {
	y := newYard(t)
	y.Admin.Put("/v1/tenants/a", `{"projects": [{"id": "acme-capacity-lab"}], "monthlyBudgetUsd": 1000}`).Want(http.StatusCreated)
	y.pool(`"capacity": 100, "hourlyUsdPerUnit": 1, "shares": {"a": {"limit": 100}}`)
	y.run("a", asking("most", 7, `"duration": "100h"`))

	// $300 is left, and each asks for $90.
	replicas := []*servertest.Env{y.Env, y.Replica(nil)}
	var racers sync.WaitGroup
	var accepted atomic.Int32
	for i := range 10 {
		racers.Go(func() {
			answer := replicas[i%2].Admin.Post(requestsOf("a"), asking(fmt.Sprint("racer", i), 1, `"duration": "90h"`))
			if answer.Status == http.StatusCreated {
				accepted.Add(1)
			} else {
				answer.Refused(wire.CodeOverBudget)
			}
		})
	}
	racers.Wait()
	if stored := len(y.all()); accepted.Load() != 3 || stored != 4 {
		t.Errorf("accepted %d and stored %d, want 3 beside the first", accepted.Load(), stored)
	}
}
