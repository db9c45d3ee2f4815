package store

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store/db"
)

// Member is a subject's roles in one tenant.
type Member struct {
	Tenant  string          `json:"tenant"`
	Subject string          `json:"subject"`
	Roles   []capacity.Role `json:"roles"`
}

// Grants is what some subjects may do between them, as of one version of the rules.
type Grants struct {
	Admin bool
	// Barred is set when one of them may not sign in; see BarSignIn.
	Barred bool
	// Roles are by tenant, and sorted.
	Roles        map[string][]capacity.Role
	RulesVersion int64
}

// Grants reads the roles of a person and their groups in one query.
func (r reader) Grants(ctx context.Context, subjects []string) (Grants, error) {
	row, err := r.q.Grants(ctx, subjects)
	if err != nil {
		return Grants{}, err
	}
	grants, err := grantsOf(row.RulesVersion, row.Admin, row.Members)
	grants.Barred = row.Barred
	return grants, err
}

func grantsOf(rulesVersion int64, admin bool, doc []byte) (Grants, error) {
	grants := Grants{Admin: admin, Roles: map[string][]capacity.Role{}, RulesVersion: rulesVersion}
	if doc == nil {
		return grants, nil
	}
	var members []Member
	err := decode(doc, &members)
	for _, m := range members {
		roles := slices.Concat(grants.Roles[m.Tenant], m.Roles)
		slices.Sort(roles)
		grants.Roles[m.Tenant] = slices.Compact(roles)
	}
	return grants, err
}

// LockAccess lets a transaction read and then change the members, templates or
// tokens of one tenant, or with "" the platform's, without stopping admission.
// It keeps out edits of the rules, so the tenants in tx.Rules go on existing.
func (tx *Tx) LockAccess(tenant string) {
	tx.LockTenant(tenant)
	fenceRules(tx.ctx, tx.q, tx.Rules.Version)
}

// Member returns a subject's membership, or nil.
func (r reader) Member(ctx context.Context, tenant, subject string) (*Member, error) {
	row, err := r.q.Member(ctx, tenant, subject)
	return ifFound(memberOf(row), err)
}

// Members returns a page of a tenant's members, in the order of their subjects.
func (r reader) Members(ctx context.Context, tenant, after string, limit int) ([]Member, error) {
	rows, err := r.q.Members(ctx, tenant, after, int32(limit))
	return fromRows(rows, memberOf), err
}

// AllMembers returns the members of every tenant.
func (r reader) AllMembers(ctx context.Context) ([]Member, error) {
	rows, err := r.q.AllMembers(ctx)
	return fromRows(rows, memberOf), err
}

func memberOf(row db.Member) Member {
	return Member{row.Tenant, row.Subject, fromRows(row.Roles, func(role string) capacity.Role { return capacity.Role(role) })}
}

// PutMember creates or replaces a membership.
func (tx *Tx) PutMember(m Member) {
	queued(tx.q.PutMember(tx.ctx, m.Tenant, m.Subject, fromRows(m.Roles, func(role capacity.Role) string { return string(role) })))
}

// DeleteMember deletes a membership.
func (tx *Tx) DeleteMember(tenant, subject string) {
	queued(tx.q.DeleteMember(tx.ctx, tenant, subject))
}

// Admins returns the subjects that were made admins, sorted.
func (r reader) Admins(ctx context.Context) ([]string, error) { return r.q.Admins(ctx) }

// PutAdmin makes the subject an admin.
func (tx *Tx) PutAdmin(subject string) { queued(tx.q.PutAdmin(tx.ctx, subject)) }

// DeleteAdmin takes the admin role from the subject.
func (tx *Tx) DeleteAdmin(subject string) { queued(tx.q.DeleteAdmin(tx.ctx, subject)) }

// RetireHistory files the requests, events, charges and sampled use of an earlier
// tenant of this name under NAME~VERSION, which no tenant can be called. Admins
// still see them, and a new tenant of the name starts with nothing.
func (tx RulesTx) RetireHistory(tenant string) {
	queued(tx.q.RetireHistory(tx.ctx, tenant+"~"+strconv.FormatInt(tx.Rules.Version, 10), tenant))
}

// ifFound turns the absence of a row into nil.
func ifFound[T any](value T, err error) (*T, error) {
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &value, nil
}

func fromRows[Row, T any](rows []Row, of func(Row) T) []T {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = of(row)
	}
	return values
}
