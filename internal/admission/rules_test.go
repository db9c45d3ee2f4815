package admission_test

import (
	"slices"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/capacity"
)

// sums works out the left sides of the pool's inequalities from scratch.
func (w *world) sums(pool *capacity.Pool, usage map[string]capacity.Usage) (sums [3]int64) {
	for _, tenant := range w.tenants {
		share, _ := pool.ShareOf(tenant)
		u := usage[tenant]
		sums[0] += u.Used
		sums[1] += max(u.Used, share.Guaranteed-share.LendLimit)
		sums[2] += max(u.Firm, share.Guaranteed)
	}
	return sums
}

// allows reports whether the inequalities let r hold the demand beside the
// holders that count and, if asked, beside the other promises.
func (w *world) allows(r *request, demand capacity.Demand, counts func(*request) bool, promises bool) bool {
	for name, amount := range demand {
		pool := w.pools.Get(name)
		if pool == nil {
			return false
		}
		usage := w.usage(name, counts)
		for _, other := range w.live {
			if promises && other != r && other.promise != nil && other.StartAt.IsZero() && (other.hold == nil || staying(other)) {
				usage[other.Tenant] = plus(usage[other.Tenant], other.demand(other.promise)[name]-other.Held[name], other.Reclaimable)
			}
		}
		before, had := w.sums(pool, usage), usage[r.Tenant].Used
		usage[r.Tenant] = plus(plus(usage[r.Tenant], -r.Held[name], r.HeldReclaimable), amount, r.Reclaimable)
		share, _ := pool.ShareOf(r.Tenant)
		if used := usage[r.Tenant].Used; used > had && used > share.Limit {
			return false
		}
		size := pool.Capacity
		if pool.CountUnmanaged {
			size -= w.unmanaged[name]
		}
		for i, sum := range w.sums(pool, usage) {
			if sum > before[i] && sum > size {
				return false
			}
		}
	}
	return true
}

func staying(r *request) bool { return !r.hold.Leaving }

func (w *world) checkAdmission(r *request, demand capacity.Demand) {
	if !w.allows(r, demand, func(*request) bool { return true }, false) {
		w.t.Fatalf("%s overspends a pool or a share with %v", r.ID, demand)
	}
	if r.promise == nil && !w.allows(r, demand, staying, true) {
		w.t.Fatalf("%s takes what is promised, in\n%s", r.ID, w)
	}
	for name, amount := range demand {
		if w.pools.Get(name).Paused && amount > r.Held[name] {
			w.t.Fatalf("%s is admitted to paused pool %s", r.ID, name)
		}
	}
	if r.Parked || r.StartAt.After(w.now) {
		w.t.Fatalf("%s is admitted before its time", r.ID)
	}
}

func (w *world) checkVictims(plan admission.Plan) {
	var taken []string
	for _, reclaim := range plan.Reclaim {
		for _, victim := range reclaim.Victims {
			h := w.all[victim.ID].hold
			if !h.Reclaimable || h.Leaving || h.ID == reclaim.ID || slices.Contains(taken, h.ID) {
				w.t.Fatalf("%s may not take %+v", reclaim.ID, h)
			}
			for name := range h.Demand {
				pool := w.pools.Get(name)
				if told := victim.At.Add(-pool.Notice); told.Sub(h.AdmittedAt) < pool.MinRun || told.Sub(h.ReadyAt) < pool.MinRun || told.Before(w.now) {
					w.t.Fatalf("%s loses its minRun or its notice", h.ID)
				}
			}
			taken = append(taken, h.ID)
		}
		r := w.all[reclaim.ID]
		if r.StartAt.After(w.now) {
			continue
		}
		if !w.allows(r, r.demand(reclaim.Choices), func(o *request) bool { return staying(o) && !slices.Contains(taken, o.ID) }, false) {
			w.t.Fatalf("victims %v do not suffice for %s", taken, r.ID)
		}
	}
}
