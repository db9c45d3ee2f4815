package broker

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/admission"
	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
)

// records is what the store can read both inside and outside a transaction.
type records interface {
	Request(ctx context.Context, id string) (*capacity.Request, error)
	Requests(ctx context.Context, ids []string) ([]*capacity.Request, error)
	NewestByName(ctx context.Context, tenant, name string) (string, error)
	Each(ctx context.Context, f store.Filter, visit func(*capacity.Request)) error
	Snapshot(ctx context.Context, rules *store.Rules, now time.Time, pools []string, depth store.Depth) (*admission.Snapshot, []string, error)
	AddHolders(ctx context.Context, snapshot *admission.Snapshot, pools []string) error
	AddTotals(ctx context.Context, snapshot *admission.Snapshot, pools []string) error
	Positions(ctx context.Context, waiters []capacity.Waiter) (map[store.Spot]int, error)
	Charged(ctx context.Context, tenant string, since time.Time) (decimal.Decimal, error)
}

const requestIDPrefix = "req"

// refPattern is wider than the rule for new names, since an import keeps
// whatever name Google once took.
var refPattern = regexp.MustCompile(`^[A-Za-z0-9][-\w.]{0,127}$`)

func isRequestID(ref string) bool { return strings.HasPrefix(ref, requestIDPrefix+"_") }

// visibleRequest reads the request that an id or a name stands for. One that
// the caller may not see is as absent as one that does not exist.
func visibleRequest(ctx context.Context, from records, c *auth.Caller, tenant, ref string) (*capacity.Request, error) {
	id, err := idOf(ctx, from, tenant, ref)
	if err != nil {
		return nil, err
	}
	r, err := from.Request(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.Tenant != tenant || !mayRead(c, r) {
		return nil, store.ErrNoRequest
	}
	return r, nil
}

// idOf resolves a name, whoever may see its request.
func idOf(ctx context.Context, from records, tenant, ref string) (string, error) {
	switch {
	case !refPattern.MatchString(ref) || !refPattern.MatchString(tenant):
		return "", store.ErrNoRequest
	case isRequestID(ref):
		return ref, nil
	}
	return from.NewestByName(ctx, tenant, ref)
}

func mayRead(c *auth.Caller, r *capacity.Request) bool {
	return c.Admin || c.In(r.Tenant) || len(satisfiedBy(c, r.Tenant, r.Approval.Required)) > 0 ||
		r.Pending != nil && len(satisfiedBy(c, r.Tenant, r.Pending.Approval.Required)) > 0
}

// satisfiedBy names the policies among whose approvers the caller is.
func satisfiedBy(c *auth.Caller, tenant string, required []capacity.Requirement) []string {
	var policies []string
	for _, requirement := range required {
		if slices.ContainsFunc(requirement.Approvers, func(approver string) bool {
			if role, isRole := strings.CutPrefix(approver, "role:"); isRole {
				return c.Admin && capacity.Role(role) == capacity.Admin || c.Has(tenant, capacity.Role(role))
			}
			return slices.Contains(c.Names(), approver)
		}) {
			policies = append(policies, requirement.Policy)
		}
	}
	return policies
}

// tenantToSubmitIn returns the tenant, if the caller may submit requests there.
func tenantToSubmitIn(c *auth.Caller, rules *store.Rules, name string) (*capacity.Tenant, error) {
	return authorize(rules, c, name, capacity.Member, capacity.Owner)
}

func mayChange(c *auth.Caller, r *capacity.Request) error {
	own := r.CreatedBy == c.Subject || slices.Contains(c.Names(), r.Ask.Owner)
	if c.Admin || c.Has(r.Tenant, capacity.Owner) || own && c.Has(r.Tenant, capacity.Member) {
		return nil
	}
	return capacity.Errorf(capacity.Forbidden,
		"%s may be changed by a member who owns or made it, and by the tenant's owners; ask %s.", r.Name, r.Ask.Owner)
}

// voteOf returns what the caller's decision on the request counts toward.
func voteOf(c *auth.Caller, r *capacity.Request, approving, override bool) (capacity.Vote, error) {
	vote, approval := capacity.Vote{Subject: c.Subject}, r.Undecided()
	if c.Robot() {
		return vote, capacity.Errorf(capacity.Forbidden, "Robots never approve or reject; ask a person who is an approver.")
	}
	if approval == nil {
		// The transition refuses an approver, and says what state it is in.
		if c.Admin || c.Has(r.Tenant, capacity.Approver) || len(satisfiedBy(c, r.Tenant, r.Approval.Required)) > 0 {
			return vote, nil
		}
		return vote, capacity.Errorf(capacity.Forbidden, "You are no approver of %s, and it waits for no approval.", r.Name)
	}
	if approving && slices.Contains(r.Authors, c.Subject) {
		return vote, capacity.Errorf(capacity.SelfApproval, "You wrote or edited %s, or made the token that did; ask another approver.", r.Name)
	}
	vote.Policies = satisfiedBy(c, r.Tenant, approval.Required)
	switch {
	case c.Admin && override && len(vote.Policies) < len(approval.Required):
		vote.Override, vote.Policies = true, nil
		for _, requirement := range approval.Required {
			vote.Policies = append(vote.Policies, requirement.Policy)
		}
	case len(vote.Policies) > 0:
	case c.Admin:
		return vote, capacity.Errorf(capacity.Forbidden,
			`No policy names you as an approver of %s; pass "override": true to decide as an admin, which the audit trail shows.`, r.Name)
	default:
		return vote, capacity.Errorf(capacity.Forbidden, "You are no approver of %s. %s", r.Name, approval.Summary())
	}
	return vote, nil
}

// awaits reports whether the request still lacks an approval that the caller can give.
func awaits(c *auth.Caller, r *capacity.Request) bool {
	approval := r.Undecided()
	if approval == nil || approval.HasVoted(c.Subject) {
		return false
	}
	_, err := voteOf(c, r, true, false)
	return err == nil && len(satisfiedBy(c, r.Tenant, approval.Missing())) > 0
}

// authorsOf lists who may not approve what the caller writes.
func authorsOf(c *auth.Caller) []string {
	return slices.Compact([]string{c.Subject, cmp.Or(c.TokenMaker, c.Subject)})
}
