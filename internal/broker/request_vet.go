package broker

import (
	"context"
	"reflect"
	"slices"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
	"github.com/berth/berth/internal/store"
)

// vet puts a new request, or a change to one, before policy, quota, budget and
// bookings, in that order. It fills in the approvals that the change needs.
// templates are the nodeTemplate requests that it was sized from.
func (k *requestCall) vet(ctx context.Context, r *capacity.Request, change *capacity.Change, templates []*capacity.Request) error {
	rules := k.tx.Rules
	policies, tenant := rules.PoliciesFor(r.Tenant), rules.Tenants[r.Tenant]
	if tenant == nil {
		return noTenant(r.Tenant)
	}
	w := waiterAfter(rules.Pools, r, change)
	windowed, usesHeld := movesWindow(rules.Pools, r, change), slices.ContainsFunc(policies, (*policy.Rule).UsesHeld)
	if windowed {
		k.tx.LockAdmission()
	}
	if usesHeld || tenant.MonthlyBudgetUSD != nil || len(templates) > 0 {
		k.tx.LockTenant(r.Tenant)
	}
	if err := k.checkTemplatesStay(ctx, templates); err != nil {
		return err
	}
	if err := k.judge(ctx, policies, r, change); err != nil {
		return err
	}
	if w.Held == nil || growsHold(r, change) {
		if err := admission.NeverFits(rules.Pools, rules.TenantNames, w); err != nil {
			return err
		}
	}
	var warning *capacity.Event
	if tenant.MonthlyBudgetUSD != nil {
		var err error
		if warning, err = k.checkBudget(ctx, r, change); err != nil {
			return err
		}
	}
	if windowed {
		if err := k.checkWindow(ctx, w); err != nil {
			return err
		}
	}
	k.budgetWarning = warning
	return nil
}

// judge asks policy in the caller's name, unless the change comes in another's.
func (k *requestCall) judge(ctx context.Context, policies []*policy.Rule, r *capacity.Request, change *capacity.Change) error {
	if change.Judged.Subject == "" {
		change.Judged = capacity.Judged{Subject: k.caller.Subject, Groups: k.caller.Groups}
	}
	change.Judged.RulesVersion = k.tx.Rules.Version
	if len(policies) == 0 {
		return nil
	}
	facts, err := k.tx.Facts(ctx, policies, r, change)
	if err != nil {
		return err
	}
	verdict := policy.Judge(policies, facts)
	change.Approval.Required = verdict.Required
	return verdict.Err()
}

// checkTemplatesStay reads the templates again under the tenant's lock, which
// their release takes too.
func (k *requestCall) checkTemplatesStay(ctx context.Context, templates []*capacity.Request) error {
	ids := make([]string, len(templates))
	for i, template := range templates {
		ids[i] = template.ID
	}
	current, err := k.tx.Requests(ctx, ids)
	for _, template := range current {
		if template.Outgoing() || template.State.Final() {
			return capacity.Invalidf("spec.nodeTemplate", "%s is being released; submit it again first, or name another", template.Name)
		}
	}
	return err
}

// withChange is a copy of the request as it would be with the change. It
// shares the attempts, so it is only to be read.
func withChange(r *capacity.Request, change *capacity.Change) *capacity.Request {
	after := *r
	after.Ask, after.Extension, after.Pending = change.Ask, change.Extension, nil
	after.Promised, after.Setbacks, after.After = nil, nil, nil
	return &after
}

// waiterAfter is what the request would ask of admission with the change.
func waiterAfter(pools capacity.Pools, r *capacity.Request, change *capacity.Change) capacity.Waiter {
	if len(r.Open()) > 0 {
		return r.ChangeAsWaiter(pools, change)
	}
	return withChange(r, change).AsWaiter(pools)
}

// growsHold reports whether the change asks for more than the request holds.
// One that does not is never refused for quota, even if it holds too much.
func growsHold(r *capacity.Request, change *capacity.Change) bool {
	return r.Ask.Reclaimable && !change.Ask.Reclaimable || slices.ContainsFunc(r.Open(), func(a *capacity.Attempt) bool {
		return a.Wanted() && !a.Held.Covers(change.Ask.Options[a.Option].Footprint)
	})
}

// movesWindow reports whether the change makes or alters a booking, or keeps
// what the request holds for longer.
func movesWindow(pools capacity.Pools, r *capacity.Request, change *capacity.Change) bool {
	if before, holds := r.Holder(pools); holds {
		after, _ := withChange(r, change).Holder(pools)
		return !before.EndsAt.IsZero() && (after.EndsAt.IsZero() || after.EndsAt.After(before.EndsAt))
	}
	return !change.Ask.StartAt.IsZero() &&
		(r.State != capacity.Queued || !reflect.DeepEqual(r.AsWaiter(pools), waiterAfter(pools, r, change)))
}

// checkWindow needs the admission lock.
func (k *requestCall) checkWindow(ctx context.Context, w capacity.Waiter) error {
	snapshot, pools, err := k.tx.Snapshot(ctx, k.tx.Rules, k.tx.Now, store.PoolsOf(&w), store.Depth{ByRank: 1})
	if err != nil {
		return err
	}
	if err := k.tx.AddHolders(ctx, snapshot, pools); err != nil {
		return err
	}
	if err = admission.CheckWindow(snapshot, w); w.Held != nil && capacity.CodeOf(err) == capacity.NoQuota {
		// It holds more than it could be given now, and lowering a quota evicts nobody.
		return nil
	}
	return err
}
