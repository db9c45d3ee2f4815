package store

import (
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
)

// TallyQuery chooses a tally. It has a Tenant or a Department.
type TallyQuery struct {
	Tenant, Department string
	// Month is the start of the month whose charges are wanted, or zero for none.
	Month time.Time
}

// Tally is the running totals of a tenant's or a department's unfinished requests, which budgets and policies read.
type Tally struct {
	// OfDepartment is set if the query names a department, or a tenant whose department has a budget.
	OfTenant, OfDepartment Spending
	tenant                 *tenantSums
}

// Spending is what counts against a budget.
type Spending struct {
	ChargedUSD decimal.Decimal
	Unfinished *billing.Exposures
}

// WholeTenant stands for everyone in a call of Held.
const WholeTenant = ""

// Held sums what the tenant's requests, except one, count as held for the subject.
func (t Tally) Held(subject, exceptID string) capacity.Footprint {
	if own, counted := t.tenant.requests[exceptID]; counted && slices.Contains(own.subjects, subject) {
		return t.tenant.held[subject].Minus(own.held...)
	}
	return t.tenant.held[subject]
}

// sums is a replica's copy of the running totals of one department, or of one tenant.
type sums struct {
	// connected is full while a caller outside a transaction has a connection, so that those who wait hold none.
	connected chan struct{}
	own       ownWrites
	// mu is held from reading the changes to the end of their use.
	mu sync.Mutex
	// rulesVersion is that of the prices and tenants that the sums were made with, and 0 if they must be made anew.
	rulesVersion int64
	cursor       Cursor
	updateBegan  time.Time
	charged      []chargeTotal
	all          *billing.Exposures
	tenants      map[string]*tenantSums
}

// chargeTotal is a row of the table charge_totals.
type chargeTotal struct {
	Tenant, Department string
	Month              time.Time
	USD                decimal.Decimal
}

func (s *sums) tally(query TallyQuery, department string) Tally {
	t := Tally{tenant: s.of(query.Tenant)}
	t.OfTenant.Unfinished, t.OfDepartment.Unfinished = t.tenant.exposures, s.all
	for _, total := range s.charged {
		if total.Month.Equal(query.Month) && total.Tenant == query.Tenant {
			t.OfTenant.ChargedUSD = t.OfTenant.ChargedUSD.Add(total.USD)
		}
		if total.Month.Equal(query.Month) && total.Department == department {
			t.OfDepartment.ChargedUSD = t.OfDepartment.ChargedUSD.Add(total.USD)
		}
	}
	return t
}

type tenantSums struct {
	requests  map[string]countedRequest
	exposures *billing.Exposures
	// held is by subject. Its footprints are replaced and never changed, so callers may keep them.
	held map[string]capacity.Footprint
}

// countedRequest is what one request has added to the sums, so that it can be taken out again.
type countedRequest struct {
	id, tenant string
	exposure   *billing.Exposure
	held       capacity.Footprint
	subjects   []string
}

func (s *sums) of(tenant string) *tenantSums {
	if s.tenants[tenant] == nil {
		s.tenants[tenant] = &tenantSums{
			requests: map[string]countedRequest{}, exposures: billing.NewExposures(), held: map[string]capacity.Footprint{},
		}
	}
	return s.tenants[tenant]
}

func count(r *capacity.Request, prices *billing.PriceList, now time.Time) countedRequest {
	counted := countedRequest{id: r.ID, tenant: r.Tenant, exposure: prices.ExposureOf(r, now)}
	counted.held, counted.subjects = r.CountsAsHeld()
	if !slices.Contains(counted.subjects, WholeTenant) {
		counted.subjects = append(counted.subjects, WholeTenant)
	}
	return counted
}

// put counts a request in place of what it counted before.
func (s *sums) put(counted countedRequest) {
	s.remove(counted.tenant, counted.id)
	t := s.of(counted.tenant)
	t.requests[counted.id] = counted
	s.all.Add(counted.exposure)
	t.exposures.Add(counted.exposure)
	for _, subject := range counted.subjects {
		t.held[subject] = t.held[subject].Plus(counted.held...)
	}
}

func (s *sums) remove(tenant, id string) {
	t := s.of(tenant)
	counted, ok := t.requests[id]
	if !ok {
		return
	}
	delete(t.requests, id)
	s.all.Remove(counted.exposure)
	t.exposures.Remove(counted.exposure)
	for _, subject := range counted.subjects {
		t.held[subject] = t.held[subject].Minus(counted.held...)
	}
}

// maxTallyAge is how long sums are kept before they are made anew. That frees the memory of idle tenants, and bounds both the
// changes that one call must catch up on and the harm of deleting a row by hand.
const maxTallyAge = 10 * time.Minute

// tallies has a replica's sums, by tenantOrDepartment.
type tallies struct{ byScope sync.Map }

type tenantOrDepartment struct{ tenant, department string }

// find returns the scope's sums, or nil if there are none.
func (t *tallies) find(scope tenantOrDepartment) *sums {
	stored, _ := t.byScope.Load(scope)
	s, _ := stored.(*sums)
	return s
}

// get returns the scope's sums, which are empty if there were none.
func (t *tallies) get(scope tenantOrDepartment) *sums {
	if s := t.find(scope); s != nil {
		return s
	}
	stored, existed := t.byScope.LoadOrStore(scope, &sums{connected: make(chan struct{}, 1)})
	if !existed {
		time.AfterFunc(maxTallyAge, func() { t.byScope.Delete(scope) })
	}
	s, _ := stored.(*sums)
	return s
}
