package broker

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// explainDepth is how much of each tenant's queue an explanation plays through.
// A page whose requests wait in many pools reads less of each.
func explainDepth(pools int) store.Depth {
	byRank := min(64, max(4, 256/pools))
	return store.Depth{ByRank: byRank, ByAge: byRank / 8}
}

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

// explain plays the waiters, as the caller read them, against the queues.
func (v *viewer) explain(ctx context.Context, from records, waiters map[string]capacity.Waiter, waits map[string]time.Duration) (map[string]admission.Explanation, []capacity.Holder, error) {
	if len(waiters) == 0 {
		return nil, nil, nil
	}
	var pools []string
	for _, w := range waiters {
		pools = append(pools, store.PoolsOf(&w)...)
	}
	slices.Sort(pools)
	pools = slices.Compact(pools)
	depth := explainDepth(len(pools))
	snapshot, pools, err := from.Snapshot(ctx, v.rules, v.now, pools, depth)
	if err != nil {
		return nil, nil, err
	}
	if err := from.AddHolders(ctx, snapshot, pools); err != nil {
		return nil, nil, err
	}
	// A request may have been admitted since it was read.
	snapshot.Holders = slices.DeleteFunc(snapshot.Holders, func(h capacity.Holder) bool {
		w, asked := waiters[h.ID]
		return asked && w.Held == nil
	})
	unread, cutShort := maps.Clone(waiters), map[string]bool{}
	for i := range snapshot.Waiting {
		entry := &snapshot.Waiting[i]
		if w, asked := waiters[entry.ID]; asked {
			entry.Waiter = w
			delete(unread, entry.ID)
		}
		cutShort[entry.Tenant] = cutShort[entry.Tenant] || entry.Last
	}
	for _, w := range unread {
		snapshot.Waiting = append(snapshot.Waiting, admission.Entry{Waiter: w})
	}
	snapshot.ExpectedWait = waits
	v.played += len(snapshot.Waiting) + len(snapshot.Holders)
	explained := admission.Explain(snapshot, slices.Collect(maps.Keys(waiters))...)

	var deep []capacity.Waiter
	for _, entry := range snapshot.Waiting {
		_, beyond := unread[entry.ID]
		if _, asked := waiters[entry.ID]; asked && cutShort[entry.Tenant] && (beyond || entry.AfterGap) && entry.StartAt.IsZero() {
			deep = append(deep, entry.Waiter)
		}
	}
	return explained, snapshot.Holders, placeDeep(ctx, from, depth, deep, explained)
}

// placeDeep counts the positions of waiters that lie beyond the heads of their
// queues. What stands unread before them leaves no basis for an estimate.
func placeDeep(ctx context.Context, from records, depth store.Depth, deep []capacity.Waiter, explained map[string]admission.Explanation) error {
	place := func(id string, position int64) {
		if e := explained[id]; position > int64(depth.ByRank)+1 {
			e.Position, e.EstimatedStart = max(e.Position, int(position)), time.Time{}
			explained[id] = e
		}
	}
	if len(deep) == 1 {
		ahead, err := from.CountAhead(ctx, explained[deep[0].ID].Pool, &deep[0])
		place(deep[0].ID, ahead+1)
		return err
	}
	type lane struct{ pool, tenant string }
	lanes := map[lane][]string{}
	for _, w := range deep {
		key := lane{explained[w.ID].Pool, w.Tenant}
		lanes[key] = append(lanes[key], w.ID)
	}
	for key, ids := range lanes {
		positions, err := from.Positions(ctx, key.pool, key.tenant, ids)
		if err != nil {
			return err
		}
		for id, position := range positions {
			place(id, position)
		}
	}
	return nil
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
