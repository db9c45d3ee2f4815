package broker

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/wire"
)

// waiterOf returns the request's place in the queue, if admission has anything
// to say about it. A dry run also shows what would follow its approval.
func (v *viewer) waiterOf(r *capacity.Request) (capacity.Waiter, bool) {
	w, waits := r.Waiter(v.rules.Pools)
	if v.dryRun && r.State == capacity.PendingApproval {
		w, waits = r.AsWaiter(v.rules.Pools), true
	}
	return w, waits && !w.Parked
}

func (v *viewer) waits(r *capacity.Request) bool {
	_, waits := v.waiterOf(r)
	return waits
}

func (v *viewer) showOne(ctx context.Context, from records, r *capacity.Request) (wire.Request, error) {
	shown, err := v.show(ctx, from, []*capacity.Request{r})
	if err != nil {
		return wire.Request{}, err
	}
	return shown[0], nil
}

// show shows requests, and explains all that wait from one reading of the queues.
func (v *viewer) show(ctx context.Context, from records, requests []*capacity.Request) ([]wire.Request, error) {
	waiters, waits := map[string]capacity.Waiter{}, map[string]time.Duration{}
	for _, r := range requests {
		if w, ok := v.waiterOf(r); ok && v.explains {
			waiters[r.ID], waits[r.ID] = w, v.expectedWait(r)
		}
	}
	explained, holders, err := v.explain(ctx, from, waiters, waits)
	if err != nil {
		return nil, err
	}
	shown := make([]wire.Request, len(requests))
	for i, r := range requests {
		shown[i] = v.request(r)
		e, ok := explained[r.ID]
		if ok {
			v.addExplanation(&shown[i], r, e)
		}
		if v.dryRun {
			if shown[i].DryRun, err = v.foresee(ctx, from, r, e, holders); err != nil {
				return nil, err
			}
		}
	}
	return shown, nil
}

// expectedWait is how long Google lately took over the request's first choice.
func (v *viewer) expectedWait(r *capacity.Request) time.Duration {
	candidates, _ := r.Candidates()
	if len(v.sightings) == 0 || len(candidates) == 0 || r.State.Running() {
		return 0
	}
	accelerator := spec.Accelerator(r.Kind, r.Ask.Options[candidates[0].Option].Spec)
	return v.sightings[[2]string{accelerator, candidates[0].Location}].Wait
}

func (v *viewer) addExplanation(shown *wire.Request, r *capacity.Request, e admission.Explanation) {
	paused := v.rules.Settings.Paused && e.Reason != capacity.ReasonBooked
	if paused {
		e.Reason, e.Message, e.EstimatedStart = capacity.ReasonPaused, "An admin has paused all changes at Google.", time.Time{}
	}
	shown.Queue = &wire.Queue{Pool: e.Pool, Position: e.Position, ShortBy: e.ShortBy, EstimatedStart: timeIfSet(e.EstimatedStart)}
	// What last held it up says more than that it is about to start.
	telling := r.Reason == capacity.ReasonCloudStockout || r.Reason == capacity.ReasonCloudQuota || r.Reason == capacity.ReasonReclaiming
	switch {
	case r.Pending != nil && r.State != capacity.Queued:
		shown.PendingChange.Reason, shown.PendingChange.Message = string(e.Reason), e.Message
	case r.State == capacity.Queued && (paused || !telling || !e.Admissible):
		shown.Reason, shown.Message = string(e.Reason), e.Message
	}
}

// foresee is the verdict of a dry run. It names only the tenant's own victims.
func (v *viewer) foresee(ctx context.Context, from records, r *capacity.Request, e admission.Explanation, holders []capacity.Holder) (*wire.DryRun, error) {
	dryRun := &wire.DryRun{Verdict: wire.VerdictAdmit}
	if _, waits := r.Waiter(v.rules.Pools); r.Undecided() != nil {
		dryRun.Verdict = wire.VerdictApproval
	} else if waits && (!e.Admissible || v.rules.Settings.Paused) {
		dryRun.Verdict = wire.VerdictWait
	}
	if len(e.Victims) == 0 {
		return dryRun, nil
	}
	dryRun.Reclaims = &wire.Reclaims{Requests: []string{}}
	var own []string
	for _, h := range holders {
		switch {
		case !slices.Contains(e.Victims, h.ID):
		case h.Tenant == r.Tenant:
			own = append(own, h.ID)
		default:
			dryRun.Reclaims.OtherRequests++
			dryRun.Reclaims.OtherAmount += h.Demand[e.Pool]
		}
	}
	victims, err := from.Requests(ctx, own)
	for _, victim := range victims {
		dryRun.Reclaims.Requests = append(dryRun.Reclaims.Requests, victim.Name)
	}
	return dryRun, err
}
