package gate

import (
	"net/http"
	"testing"
	"time"

	"github.com/berth/berth/internal/server/servertest"
	"github.com/berth/berth/internal/wire"
)

const (
	day         = 24 * time.Hour
	overOneWeek = `request.duration > duration("7d")`
)

// runInFullPool runs the request, which has four machines, beside a blocker that takes the pool's last unit.
func (m *team) runInFullPool(body object, poolFields ...any) (r, blocker wire.Request) {
	m.t.Helper()
	m.setPool(append(poolFields, "capacity", 5)...)
	return m.run(body), m.run(machines("blocker", 1).with("duration", "1h"))
}

func TestAnExtensionOfAShorterPendingEditDoesNotLengthenTheRunningTerms(t *testing.T) {
	env := start(t)
	original := machines("block", 4).with("duration", "1680s")
	// At $360 an hour each, every limit allows four machines for 1,680 s ($672) and five for 1,210 s ($605), but not four for
	// 2,880 s. The budget also covers the blocker. The times are short so that they lie within one month's budget.
	const tooLong = `footprint.vcpus > 1 && request.duration > duration("1680s")`
	for name, limit := range map[string]func(*team){
		"deny policy":     func(m *team) { m.deny(tooLong) },
		"approval policy": func(m *team) { m.requireApproval(tooLong) },
		"cost policy":     func(m *team) { m.deny("cost.totalUsd > 700") },
		"budget":          func(m *team) { m.setTenant("monthlyBudgetUsd", 700+360) },
	} {
		extendPendingEdit := func(m *team) (r, blocker wire.Request) {
			if name == "budget" {
				servertest.NeedsOneMonth(m.t, time.Hour)
			}
			limit(m)
			r, blocker = m.runInFullPool(original, "hourlyUsdPerUnit", 360)
			m.wantPending(m.put(r, machines("block", 5).with("duration", "10s")), wire.ChangeStateQueued)
			m.expect("terms while the edit waits", terms(m.extend(r, "1200s")), terms(r))
			return r, blocker
		}
		subtest(t, env, name+"/the edit is withdrawn", func(m *team) {
			r, _ := extendPendingEdit(m)
			after := m.put(r, original)
			m.expect("terms", terms(after), terms(r))
			if name != "approval policy" {
				m.expect("pending change", after.PendingChange, nil)
				return
			}
			m.wantPending(after, wire.ChangeStatePendingApproval)
			m.expect("end once approved", m.approve(r).ExpiresAt, r.ExpiresAt.Add(1200*time.Second))
		})
		subtest(t, env, name+"/the edit gets its quota", func(m *team) {
			r, blocker := extendPendingEdit(m)
			m.release(blocker)
			m.expect("end", m.settled(r).ExpiresAt, r.ReadyAt.Add(1210*time.Second))
			m.expect("machines", m.atGoogle(r).Count, 5)
		})
	}
}

func TestAnExtensionWhileAGrowthWaitsForQuota(t *testing.T) {
	env := start(t)
	const largeAndLong = `footprint.vcpus > 4 && request.duration > duration("1d")`
	original, grown := machines("block", 4).with("duration", "1h"), machines("block", 5).with("duration", "1h")

	subtest(t, env, "takes effect at once if policy allows it", func(m *team) {
		r, blocker := m.runInFullPool(original)
		pending := m.put(r, grown)
		extended := m.extend(r, "2d")
		m.wantPending(extended, wire.ChangeStateQueued)
		m.expect("end", extended.ExpiresAt, r.ExpiresAt.Add(2*day))
		m.expect("revision", extended.Revision, pending.Revision+2)
		m.release(blocker)
		m.expect("end and machines", []any{m.settled(r).ExpiresAt, m.atGoogle(r).Count}, []any{extended.ExpiresAt, 5})
	})
	subtest(t, env, "sends the growth to approval if the two together need it", func(m *team) {
		m.requireApproval(largeAndLong)
		r, _ := m.runInFullPool(original)
		m.put(r, grown)
		extended := m.extend(r, "2d")
		m.wantPending(extended, wire.ChangeStatePendingApproval)
		m.expect("end", extended.ExpiresAt, r.ExpiresAt.Add(2*day))
	})
	subtest(t, env, "never runs together with a growth that policy then denies", func(m *team) {
		m.deny(largeAndLong)
		r, blocker := m.runInFullPool(original)
		m.put(r, grown)
		m.ada.Post(pathOf(r)+"/extend", wire.Extension{By: "2d"}).Want(http.StatusOK, http.StatusForbidden)
		m.release(blocker)
		if r = m.settled(r); r.Extension != "" && m.atGoogle(r).Count != "4" {
			m.t.Errorf("%s machines run with an extension of %s", m.atGoogle(r).Count, r.Extension)
		}
	})
	subtest(t, env, "waits with the growth that it was approved with", func(m *team) {
		m.requireApproval(overOneWeek)
		r, blocker := m.runInFullPool(original)
		m.put(r, grown)
		m.extend(r, "8d")
		approved := m.approve(r)
		m.wantPending(approved, wire.ChangeStateQueued)
		m.expect("terms while it waits", terms(approved), terms(r))
		m.release(blocker)
		m.expect("end and machines", []any{m.settled(r).ExpiresAt, m.atGoogle(r).Count}, []any{r.ExpiresAt.Add(8 * day), 5})
	})
}

func TestARejectionLeavesTheRunningTermsWhole(t *testing.T) {
	m := newTeam(t, start(t))
	r := m.run(machines("block", 4).with("duration", "1h"))
	m.requireApproval("footprint.vcpus > 4")
	m.put(r, machines("block", 5).with("duration", "2h", "priority", 9))
	m.extend(r, "3d")
	pending := m.put(r, object{"owner": bob})
	rejected := requestIn(m.ann.Post(pathOf(r)+"/reject", wire.Decision{Revision: &pending.Revision}))
	m.expect("terms", terms(rejected), terms(r))
	m.expect("revision and pending change", []any{rejected.Revision, rejected.PendingChange}, []any{pending.Revision, nil})
}

func TestProtectionCanBeLifted(t *testing.T) {
	env := start(t)
	protected := machines("kept", 1).with("protected", true, "duration", "1h")
	subtest(t, env, "under a policy that denies everything", func(m *team) {
		r := m.run(protected)
		m.deny("true")
		m.ada.Put(pathOf(r), object{"protected": false, "duration": "30d"}).Refused(wire.CodePolicyDenied)
		m.expect("protected", m.put(r, object{"protected": false}).Protected, false)
		m.release(r)
	})
	subtest(t, env, "while an edit waits, which does not bring it back", func(m *team) {
		r := m.run(protected)
		m.requireApproval("request.priority > 0")
		m.put(r, object{"priority": 1})
		lifted := m.put(r, object{"protected": false})
		m.expect("protection and priority", []any{lifted.Protected, lifted.Priority}, []any{false, 0})
		approved := m.approve(r)
		m.expect("once approved", []any{approved.Protected, approved.Priority}, []any{false, 1})
	})
	subtest(t, env, "unless a policy forbids just that", func(m *team) {
		m.deny("!request.protected")
		m.ada.Put(pathOf(m.run(protected)), object{"protected": false}).Refused(wire.CodePolicyDenied)
	})
}
