package worker

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
	"github.com/berth/berth/internal/store"
)

// passDepth is how much of each tenant's queue one pass reads.
var passDepth = store.Depth{ByRank: 16, ByAge: 8}

// revisit is the longest that a pool with waiters goes without a pass. It
// covers what wakes no pool, such as a holder's end becoming known.
const revisit = 30 * time.Second

// longestRest bounds the pause after a pass.
const longestRest = 100 * time.Millisecond

func (w *Worker) admitLoop(ctx context.Context) {
	w.loop(ctx, store.Admissions, "admit", func(round context.Context) (time.Time, error) {
		next, err := w.store.NextWakeup(round)
		if err != nil || next.IsZero() || next.After(w.store.Now()) {
			return next, err
		}
		began := time.Now()
		_, decided, err := w.admit(round)
		// A pass costs much the same whatever it decides, so a busy replica makes fewer.
		if took := time.Since(began); decided {
			time.Sleep(min(2*(took-gather), longestRest))
		} else {
			w.store.Await(ctx, store.Room, min(4*took, longestRest))
		}
		return next, err
	})
}

// Admit makes one pass over pools that are due, and reports whether any was.
func (w *Worker) Admit(ctx context.Context) (bool, error) {
	ran, _, err := w.admit(ctx)
	return ran, err
}

func (w *Worker) admit(ctx context.Context) (ran, decided bool, err error) {
	began := time.Now()
	var decisions map[string]int
	ran, err = w.store.Pass(ctx, func(tx store.PassTx) error {
		p := pass{PassTx: tx, by: tx.By(capacity.AdmissionActor), decisions: map[string]int{}}
		decisions = p.decisions
		if tx.Rules.Settings.Paused {
			return nil
		}
		return p.run(ctx)
	})
	if ran && err == nil {
		w.metrics.passes.Observe(time.Since(began).Seconds())
		for decision, count := range decisions {
			w.metrics.decisions.WithLabelValues(decision).Add(float64(count))
		}
	}
	return ran, len(decisions) > 0, err
}

type pass struct {
	store.PassTx
	by        capacity.Cause
	waiters   map[string]*capacity.Waiter
	requests  map[string]*capacity.Request
	decisions map[string]int
	// again is set when the plan could not be followed to the letter.
	again bool
}

func (p *pass) run(ctx context.Context) error {
	snapshot, pools, err := p.Snapshot(ctx, p.Rules, p.Now, p.Woken, passDepth)
	if err != nil || len(snapshot.Waiting) == 0 {
		return err
	}
	plan := admission.Decide(snapshot)
	if plan.NeedHolders {
		if err := p.AddHolders(ctx, snapshot, pools); err != nil {
			return err
		}
		plan = admission.Decide(snapshot)
	}
	p.waiters = make(map[string]*capacity.Waiter, len(snapshot.Waiting))
	for i := range snapshot.Waiting {
		p.waiters[snapshot.Waiting[i].ID] = &snapshot.Waiting[i].Waiter
	}
	if p.requests, err = p.LockRequests(ctx, concerned(&plan)); err != nil {
		return err
	}
	if err := p.follow(ctx, &plan); err != nil {
		return err
	}
	switch next := p.Now.Add(revisit); {
	case plan.Again || p.again:
		p.WakeAt(pools, p.Now)
	case !plan.WakeAt.IsZero() && plan.WakeAt.Before(next):
		p.WakeAt(pools, plan.WakeAt)
	case len(plan.Admit) < len(snapshot.Waiting):
		p.WakeAt(pools, next)
	}
	return nil
}

func concerned(plan *admission.Plan) []string {
	ids := slices.Clone(plan.Unpromise)
	for _, admitted := range plan.Admit {
		ids = append(ids, admitted.ID)
	}
	for _, reclaim := range plan.Reclaim {
		ids = append(ids, reclaim.ID)
		for _, victim := range reclaim.Victims {
			ids = append(ids, victim.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (p *pass) follow(ctx context.Context, plan *admission.Plan) error {
	for _, admitted := range plan.Admit {
		r, err := p.waiting(ctx, admitted.ID)
		if err != nil {
			return err
		}
		if r != nil {
			r.Admit(p.by, admitted.Choices)
			p.save(r, "admit")
		}
	}
	for _, reclaim := range plan.Reclaim {
		r, err := p.waiting(ctx, reclaim.ID)
		if err != nil {
			return err
		}
		if r == nil {
			continue
		}
		r.Promise(p.by, reclaim.Choices)
		p.save(r, "promise")
		for _, victim := range reclaim.Victims {
			if taken := p.requests[victim.ID]; taken != nil {
				taken.Reclaim(p.by, victim.At)
				p.save(taken, "reclaim")
			}
		}
	}
	for _, id := range plan.Unpromise {
		if r := p.current(id); r != nil {
			r.Unpromise(p.by)
			p.save(r, "unpromise")
		}
		p.again = true
	}
	return nil
}

func (p *pass) save(r *capacity.Request, decision string) {
	p.Save(r)
	p.decisions[decision]++
}

// current returns the request if it is still the waiter that the plan is about,
// and has not been dealt with in this pass.
func (p *pass) current(id string) *capacity.Request {
	waiter, r := p.waiters[id], p.requests[id]
	delete(p.waiters, id)
	if waiter == nil || !p.StillWaits(waiter) || r.State != capacity.Queued && r.Pending == nil {
		p.again = true
		return nil
	}
	return r
}

// waiting is current, for a request whose time is not up and that no policy
// has come to deny.
func (p *pass) waiting(ctx context.Context, id string) (*capacity.Request, error) {
	r := p.current(id)
	if r == nil {
		return nil, nil
	}
	if r.State == capacity.Queued && r.Overdue(p.Now) {
		r.Tick(p.by)
		r.TimeOut(p.by)
		p.save(r, "expire")
		p.again = true
		return nil, nil
	}
	denial, err := p.denial(ctx, r)
	if err != nil || denial == "" {
		return r, err
	}
	r.Deny(p.by, denial)
	p.save(r, "deny")
	p.again = true
	return nil, nil
}

// denial asks the denying policies again if the rules have changed since they
// passed the request, and returns their message if one now matches.
func (p *pass) denial(ctx context.Context, r *capacity.Request) (string, error) {
	change := r.Pending
	if r.State == capacity.Queued {
		change = &capacity.Change{Ask: r.Ask, Extension: r.Extension, Judged: r.Judged}
	}
	if change.Judged.RulesVersion == p.Rules.Version {
		return "", nil
	}
	rules := slices.DeleteFunc(slices.Clone(p.Rules.PoliciesFor(r.Tenant)), func(rule *policy.Rule) bool { return rule.Effect != capacity.Deny })
	if len(rules) == 0 {
		return "", nil
	}
	facts, err := p.Facts(ctx, rules, r, change)
	if err != nil {
		return "", err
	}
	if denied := policy.Judge(rules, facts).Err(); denied != nil {
		return denied.Error(), nil // The denial is the answer.
	}
	return "", nil
}
