package store_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// connect opens a connection that writes behind the store's back, as another replica or release does.
func (f *fixture) connect() *pgx.Conn {
	f.t.Helper()
	conn, err := pgx.Connect(f.t.Context(), f.url)
	f.check(err)
	f.t.Cleanup(func() { _ = conn.Close(f.t.Context()) })
	return conn
}

// replica opens another store on the fixture's database.
func (f *fixture) replica(options store.Options) *fixture {
	f.t.Helper()
	s, err := store.Open(f.t.Context(), f.url, options)
	f.check(err)
	f.t.Cleanup(s.Close)
	return &fixture{t: f.t, url: f.url, Store: s}
}

func (f *fixture) exec(conn *pgx.Conn, sql string, args ...any) {
	f.t.Helper()
	_, err := conn.Exec(f.t.Context(), sql, args...)
	f.check(err)
}

func (f *fixture) withTally(query store.TallyQuery, read func(store.Tally)) {
	f.t.Helper()
	rules, err := f.Rules(f.t.Context(), 0)
	f.check(err)
	f.check(f.WithTally(f.t.Context(), rules, query, read))
}

// wantHeld checks the tally against a number of requests, each of which has 4 vCPUs.
func (f *fixture) wantHeld(when string, requests int64) {
	f.t.Helper()
	f.withTally(store.TallyQuery{Tenant: "vision"}, func(tally store.Tally) {
		if got := tally.Held(store.WholeTenant, "").Total("vcpu"); got != 4*requests {
			f.t.Errorf("%s, the tenant holds %d vCPUs, want %d", when, got, 4*requests)
		}
	})
}

const finishSQL = `UPDATE statuses SET state = 'RELEASED', version = version + 1 WHERE request_id = $1`

func TestATallyFollowsFewChangesAndMany(t *testing.T) {
	f := open(t)
	first := f.submit("first", 0)
	f.wantHeld("at first", 1)
	total, other := int64(1), f.replica(store.Options{})
	for _, more := range []int{0, 1, 32, 33} {
		for i := range more {
			f.submit(fmt.Sprintf("own-%d-%d", more, i), 0)
			other.submit(fmt.Sprintf("other-%d-%d", more, i), 0)
		}
		total += 2 * int64(more)
		f.wantHeld(fmt.Sprintf("after %d more from each of two replicas", more), total)
	}
	f.change(first, func(r *capacity.Request, by capacity.Cause) { r.Admit(by, []int{0}) })
	f.wantHeld("after an admission", total)
	f.withTally(store.TallyQuery{Tenant: "vision"}, func(tally store.Tally) {
		for subject, want := range map[string]int64{"ada": 4 * (total - 1), "grace": 0} {
			if got := tally.Held(subject, first).Total("vcpu"); got != want {
				t.Errorf("apart from one request, %s holds %d, want %d", subject, got, want)
			}
		}
	})
	f.exec(f.connect(), finishSQL, first)
	f.wantHeld("after a writer that knows of no tally has ended one", total-1)
}

func TestACursorMissesNoTransactionThatCommitsAfterALaterOne(t *testing.T) {
	for _, begunBeforeFirstRead := range []bool{true, false} {
		f := open(t)
		id, slow := f.submit("slow", 0), f.connect()
		if !begunBeforeFirstRead {
			f.wantHeld("at first", 1)
		}
		f.exec(slow, "BEGIN")
		f.exec(slow, finishSQL, id)
		for i := range int64(2) {
			f.submit(fmt.Sprint("quick-", i), 0)
			f.wantHeld("before the commit", 2+i)
		}
		tenants := []string{"vision"}
		cursor, err := f.Cursor(t.Context(), tenants)
		f.check(err)
		wantChanged := func(want bool) {
			t.Helper()
			if changed, err := f.ChangedSince(t.Context(), tenants, cursor); changed != want || err != nil {
				t.Errorf("changed is %v with error %v, want %v", changed, err, want)
			}
		}
		wantChanged(false)
		f.exec(slow, "COMMIT")
		wantChanged(true)
		f.wantHeld("after the commit", 2)
	}
}

func TestRowsRestoredFromAnotherServerHideNoChange(t *testing.T) {
	f := open(t)
	f.submit("restored", 0)
	f.exec(f.connect(), `ALTER TABLE statuses DISABLE TRIGGER set_changed_in; UPDATE statuses SET changed_in = 1e15;
		ALTER TABLE statuses ENABLE TRIGGER set_changed_in`)
	for i := range int64(3) {
		f.wantHeld("after a restore", 1+i)
		f.submit(fmt.Sprint("new-", i), 0)
	}
}

func TestATransactionThatHasWrittenCannotLeaveItsRowsInATally(t *testing.T) {
	f := open(t)
	f.wantHeld("at first", 0)
	err := f.EditRules(t.Context(), func(tx store.RulesTx) error {
		rules := tx.Rules
		insert(tx.Tx, capacity.NewID("req"), "rolled-back", 0)
		f.check(tx.Apply(t.Context()))
		return tx.WithTally(t.Context(), rules, store.TallyQuery{Tenant: "vision"}, func(store.Tally) {})
	})
	if err == nil {
		t.Error("the tally was read")
	}
	f.wantHeld("after the rollback", 0)
}

func TestChargeTotalsEqualTheChargesAfterEveryKindOfWrite(t *testing.T) {
	f := open(t)
	conn := f.connect()
	month, _ := billing.Month(time.Now())
	for _, sql := range []string{
		`INSERT INTO charges (tenant, request_id, request_name, kind, owner, labels, project, location, resource, tier,
			reservation, amount, pool, started_at, ended_at, priced, unit_usd, usd, department)
		SELECT (ARRAY['vision', 'speech'])[1 + n % 2], '', '', '', '', '{}', '', '', '', '', '', 1, '', at, at + '1h', true, 1,
			n * 1.01, (ARRAY['research', '', 'product'])[1 + n % 3]
		FROM generate_series(1, 24) n, LATERAL (SELECT date_trunc('month', now(), 'UTC') + (n - 9) * interval '1h' AS at) start`,
		`DELETE FROM charges WHERE usd < 13`,
		`UPDATE charges SET tenant = 'retired' WHERE tenant = 'vision' AND usd < 20`,
	} {
		f.exec(conn, sql)
		var tenant, department decimal.Decimal
		f.check(conn.QueryRow(t.Context(), `SELECT sum(usd) FILTER (WHERE tenant = 'vision'),
			sum(usd) FILTER (WHERE department = 'research') FROM charges WHERE ended_at > $1`, month).Scan(&tenant, &department))
		f.withTally(store.TallyQuery{Tenant: "vision", Month: month}, func(tally store.Tally) {
			if got := tally.OfTenant.ChargedUSD; !got.Equal(tenant) {
				t.Errorf("after %.6s, the tenant's total is %v, want %v", sql, got, tenant)
			}
		})
		f.withTally(store.TallyQuery{Department: "research", Month: month}, func(tally store.Tally) {
			if got := tally.OfDepartment.ChargedUSD; !got.Equal(department) {
				t.Errorf("after %.6s, the department's total is %v, want %v", sql, got, department)
			}
		})
	}
}

// The stored terms are damaged behind the store's back, so only a tally that does not read them can count the request.
func TestATallyDoesNotReadBackItsOwnReplicasWrites(t *testing.T) {
	f := open(t)
	f.submit("first", 0)
	f.wantHeld("at first", 1)
	f.exec(f.connect(), `UPDATE requests SET ask = '{}' WHERE id = $1`, f.submit("second", 0))
	f.wantHeld("after a submission", 2)
}

func TestAnOwnWriteCountsOnlyIfItIsTheStoredVersion(t *testing.T) {
	double := func(r *capacity.Request, _ capacity.Cause) {
		terms := *r.Effective.Terms
		terms.Options = slices.Clone(terms.Options)
		terms.Options[0].Footprint = terms.Options[0].Footprint.Plus(terms.Options[0].Footprint...)
		r.Effective.Terms = &terms
	}
	other, broken := open(t), false
	f := other.replica(store.Options{AroundCommit: func(commit func() error) error {
		if broken {
			return errors.New("the connection broke")
		}
		return commit()
	}})
	id := f.submit("shared", 0)
	f.wantHeld("at first", 1)
	f.change(id, double)
	other.change(id, double)
	f.wantHeld("after another replica has overwritten it", 4)

	broken = true
	if f.Do(t.Context(), 0, func(tx *store.Tx) error {
		r, err := tx.Request(t.Context(), id)
		f.check(err)
		double(r, tx.By("ada"))
		tx.Save(r)
		return nil
	}) == nil {
		t.Fatal("the commit did not fail")
	}
	other.change(id, func(r *capacity.Request, by capacity.Cause) { r.Admit(by, []int{0}) })
	f.wantHeld("after another replica has written the version of a failed commit", 4)
}
