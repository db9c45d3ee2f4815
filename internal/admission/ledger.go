package admission

import (
	"math"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// pool is a pool during one pass.
type pool struct {
	*capacity.Pool
	index int
	// size is the capacity that is Berth's to give.
	size int64
	// idle is its totals when nothing is held.
	idle     totals
	accounts map[string]*account
	// holders has those that are not leaving, and the waiters given room in this pass.
	holders []*holder
	sorted  bool
	// longestNotice is the longest that any of its holders has, or a new one would.
	longestNotice time.Duration
	// youngestLeaving is the latest admission among the leaving holders.
	youngestLeaving time.Time
	// clearAt is when the last of their notices runs out.
	clearAt time.Time
	// awaitedBy is the oldest waiter that needs only the leaving to go.
	awaitedBy *waiter
	// blocked is the waiter for which capacity is kept.
	blocked *waiter
	// closed is set when the next in its order may not have been read.
	closed bool
}

func (pl *pool) noteLeaving(h *holder, at time.Time) {
	pl.youngestLeaving, pl.clearAt = capacity.Later(pl.youngestLeaving, h.AdmittedAt), capacity.Later(pl.clearAt, at)
}

// account is one tenant in one pool.
type account struct {
	capacity.Share
	pool  *pool
	index int
	// blocked is the tenant's first waiter here that has to wait.
	blocked *waiter
	// topPriority is the highest among the tenant's waiters in the order.
	topPriority int
	// lastClaim is its latest search for victims.
	lastClaim claim
	// tail is the last waiter so far while the tenant's order is built.
	tail *waiter
}

// share is how far that much use is beyond the guarantee, for the tenant's weight.
func (a *account) share(used int64) float64 {
	if a.Weight <= 0 && used > a.Guaranteed {
		return math.Inf(1)
	}
	return float64(used-a.Guaranteed) / max(a.Weight, 1e-9)
}

// totals is the three sums over a pool's tenants that its size bounds.
type totals struct {
	used int64
	// unlent is the sum of max(used, guaranteed - lendLimit).
	unlent int64
	// firm is the sum of max(firm, guaranteed).
	firm int64
}

func idleTotals(p *capacity.Pool, tenants []string) (t totals) {
	for tenant, share := range p.Shares {
		count := int64(1)
		if tenant == capacity.EveryTenant {
			count = 0
			for i := 0; share.Guaranteed > 0 && i < len(tenants); i++ {
				if _, own := p.Shares[tenants[i]]; !own {
					count++
				}
			}
		}
		t.unlent += count * unlendable(share)
		t.firm += count * share.Guaranteed
	}
	return t
}

func unlendable(s capacity.Share) int64 { return max(0, s.Guaranteed-s.LendLimit) }

// charge is an addition to one account.
type charge struct {
	*account
	used, firm int64
}

// rise is what the charge adds to its pool's totals when the account stands at u.
func (c charge) rise(u capacity.Usage) totals {
	floor := unlendable(c.Share)
	return totals{
		used:   c.used,
		unlent: max(u.Used+c.used, floor) - max(u.Used, floor),
		firm:   max(u.Firm+c.firm, c.Guaranteed) - max(u.Firm, c.Guaranteed),
	}
}

// load is the charges of one request, in pool name order.
type load []charge

// in returns the charge to that pool, which has no account if there is none.
func (ld load) in(p *pool) charge {
	for _, c := range ld {
		if c.pool == p {
			return c
		}
	}
	return charge{}
}

// shortfall is why a load does not fit. Its zero value means that it does.
type shortfall struct {
	pool *pool
	by   int64
	// limit is set when it is the tenant's limit that is too low.
	limit bool
}

// ledger is what every account holds, by account and pool index.
type ledger struct {
	usage  []capacity.Usage
	totals []totals
}

func (l ledger) clone() ledger { return ledger{slices.Clone(l.usage), slices.Clone(l.totals)} }

func (l ledger) used(a *account) int64 { return l.usage[a.index].Used }

func (l ledger) post(c charge) {
	u, t := &l.usage[c.index], &l.totals[c.pool.index]
	rise := c.rise(*u)
	u.Used, u.Firm = u.Used+c.used, u.Firm+c.firm
	t.used, t.unlent, t.firm = t.used+rise.used, t.unlent+rise.unlent, t.firm+rise.firm
}

func (l ledger) add(ld load) {
	for _, c := range ld {
		l.post(c)
	}
}

func (l ledger) remove(ld load) {
	for _, c := range ld {
		l.post(charge{c.account, -c.used, -c.firm})
	}
}

// excess returns by how much the charge would overrun the tenant's limit and
// the pool. A sum that is already too high counts only if the charge raises it.
func (l ledger) excess(c charge) (limit, size int64) {
	overrun := func(sum, rise, bound int64) int64 {
		if rise <= 0 {
			return 0
		}
		return max(0, sum+rise-bound)
	}
	u, t := l.usage[c.index], l.totals[c.pool.index]
	rise := c.rise(u)
	return overrun(u.Used, c.used, c.Limit), max(
		overrun(t.used, rise.used, c.pool.size),
		overrun(t.unlent, rise.unlent, c.pool.size),
		overrun(t.firm, rise.firm, c.pool.size))
}

func (l ledger) takes(c charge) bool {
	limit, size := l.excess(c)
	return limit == 0 && size == 0
}

func (l ledger) fits(ld load) bool { return l.shortfall(ld).pool == nil }

// shortfall names a limit before a full pool, since a limit holds up fewer.
func (l ledger) shortfall(ld load) (short shortfall) {
	for _, c := range ld {
		limit, size := l.excess(c)
		if limit > 0 {
			return shortfall{pool: c.pool, by: max(limit, size), limit: true}
		}
		if size > short.by {
			short = shortfall{pool: c.pool, by: size}
		}
	}
	return short
}

// guarantees reports whether the tenant stays within its guarantee with the charge.
func (l ledger) guarantees(c charge) bool { return l.used(c.account)+c.used <= c.Guaranteed }

// onGuarantees reports whether some of what is used stands in room that idle guarantees need.
func (l ledger) onGuarantees(p *pool) bool {
	needed := l.totals[p.index].firm
	for _, a := range p.accounts {
		u := l.usage[a.index]
		needed += max(u.Used, a.Guaranteed) - max(u.Firm, a.Guaranteed)
	}
	return needed > p.size
}
