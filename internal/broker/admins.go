package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// Admins lists the subjects that were made admins. The bootstrap token's is not among them.
func (b *Broker) Admins(ctx context.Context, c *auth.Caller, page Page) (list wire.AdminList, err error) {
	if err := requireAdmin(c); err != nil {
		return list, err
	}
	subjects, err := b.store.Admins(ctx)
	if err != nil {
		return list, err
	}
	admins := each(subjects, func(subject string) wire.Admin { return wire.Admin{Subject: subject} })
	list.Items, list.NextPageToken, err = pageOf(admins, page, func(a wire.Admin) string { return a.Subject })
	return list, err
}

// Admin reads an admin.
func (b *Broker) Admin(ctx context.Context, c *auth.Caller, subject string) (wire.Admin, error) {
	admin := wire.Admin{Subject: spelled(subject)}
	if err := requireAdmin(c); err != nil {
		return admin, err
	}
	grants, err := b.store.Grants(ctx, []string{admin.Subject})
	if err == nil && !grants.Admin {
		err = object{"admin", Platform, admin.Subject}.missing()
	}
	return admin, err
}

// PutAdmin makes a person or a group an admin, and reports whether that is new.
func (b *Broker) PutAdmin(ctx context.Context, c *auth.Caller, subject string) (admin wire.Admin, created bool, err error) {
	if err := requireAdmin(c); err != nil {
		return admin, false, err
	}
	var m mistakes
	admin.Subject = m.subject("subject", subject)
	if auth.RobotTenant(admin.Subject) != "" {
		m.add("subject", "a robot has roles only in its own tenant; name a person or a group")
	}
	if admin.Subject == auth.BootstrapSubject {
		m.add("subject", "is the bootstrap token's, which is always an admin; name a person or a group")
	}
	if err := m.err(); err != nil {
		return admin, false, err
	}
	err = b.editAccess(ctx, c, Platform, func(a *audited) error {
		grants, err := a.tx.Grants(ctx, []string{admin.Subject})
		if created = !grants.Admin; created {
			a.tx.PutAdmin(admin.Subject)
			a.tx.AllowSignIn(admin.Subject)
			a.audit(object{"admin", Platform, admin.Subject}, "created", "Made "+admin.Subject+" an admin.")
		}
		return err
	})
	return admin, created, err
}

// DeleteAdmin takes the admin role away.
func (b *Broker) DeleteAdmin(ctx context.Context, c *auth.Caller, subject string) error {
	if err := requireAdmin(c); err != nil {
		return err
	}
	subject = spelled(subject)
	return b.editAccess(ctx, c, Platform, func(a *audited) error {
		grants, err := a.tx.Grants(ctx, []string{subject})
		if err == nil && !grants.Admin {
			return object{"admin", Platform, subject}.missing()
		}
		a.deleteAdmin(subject)
		return err
	})
}

func (a *audited) deleteAdmin(subject string) {
	a.tx.DeleteAdmin(subject)
	a.audit(object{"admin", Platform, subject}, "deleted", "Took the admin role from "+subject+".")
}

// Offboard removes a leaver's roles, revokes their tokens and those that they
// made for robots, and hands over their unfinished requests: all of it, or none.
// A person can then no longer sign in, until an admin gives them a role again.
func (b *Broker) Offboard(ctx context.Context, c *auth.Caller, subject string, in wire.Offboarding) (result wire.OffboardingResult, err error) {
	if err := requireAdmin(c); err != nil {
		return result, err
	}
	var m mistakes
	leaver, heir := m.subject("subject", subject), ""
	if leaver == auth.BootstrapSubject {
		m.add("subject", "is the bootstrap token's; unset BERTH_ADMIN_TOKEN to end that")
	}
	if in.TransferTo != "" {
		if heir = m.subject("transferTo", in.TransferTo); heir == leaver {
			m.add("transferTo", "is the leaver; name whoever takes over")
		}
	}
	if err := m.err(); err != nil {
		return result, err
	}
	// Holding the rules keeps out new requests, roles and tokens meanwhile.
	_, err = b.editRules(ctx, c, func(e *rulesEdit) (err error) {
		result = wire.OffboardingResult{Subject: leaver}
		if result.RequestsTransferred, err = e.handOver(ctx, leaver, heir); err != nil {
			return err
		}
		if result.RolesRemoved, err = e.removeRoles(ctx, leaver); err != nil {
			return err
		}
		if err := e.barSignIn(ctx, leaver); err != nil {
			return err
		}
		tokens, err := e.tx.TokensOfLeaver(ctx, leaver)
		for _, token := range tokens {
			e.revoke(token)
		}
		if result.TokensRevoked = len(tokens); e.changed || result.RequestsTransferred > 0 {
			e.audit(object{"subject", Platform, leaver}, "offboarded", fmt.Sprintf("Offboarded %s: roles removed %d, tokens revoked %d, requests handed over %d.",
				leaver, result.RolesRemoved, result.TokensRevoked, result.RequestsTransferred))
		}
		return err
	})
	return result, err
}

// barSignIn ends the roles that a person has through groups, which Berth cannot take away.
func (a *audited) barSignIn(ctx context.Context, subject string) error {
	grants, err := a.tx.Grants(ctx, []string{subject})
	if !grants.Barred && !auth.IsGroup(subject) && auth.RobotTenant(subject) == "" {
		a.tx.BarSignIn(subject)
		a.changed = true
	}
	return err
}

func (a *audited) removeRoles(ctx context.Context, subject string) (removed int, err error) {
	grants, err := a.tx.Grants(ctx, []string{subject})
	for _, tenant := range slices.Sorted(maps.Keys(grants.Roles)) {
		a.deleteMember(store.Member{Tenant: tenant, Subject: subject, Roles: grants.Roles[tenant]})
		removed += len(grants.Roles[tenant])
	}
	if grants.Admin {
		a.deleteAdmin(subject)
		removed++
	}
	return removed, err
}

func (a *audited) handOver(ctx context.Context, leaver, heir string) (int, error) {
	var ids []string
	if err := a.tx.Each(ctx, store.Filter{Owner: leaver, States: store.UnfinishedStates()}, func(r *capacity.Request) {
		ids = append(ids, r.ID)
	}); err != nil || len(ids) == 0 {
		return 0, err
	}
	if heir == "" {
		return 0, capacity.Invalidf("transferTo", "is missing, and %s owns unfinished requests (%d); name whoever takes them over", leaver, len(ids))
	}
	grants, err := a.tx.Grants(ctx, []string{heir})
	if err != nil {
		return 0, err
	}
	requests, err := a.tx.Requests(ctx, ids)
	for _, r := range requests {
		if len(grants.Roles[r.Tenant]) == 0 && !grants.Admin && heir != auth.BootstrapSubject {
			return 0, capacity.Invalidf("transferTo", "%s has no role of their own in %s, where %s has requests; make them a member first", heir, r.Tenant, leaver)
		}
		r.Assign(a.tx.By(a.actor), heir, false)
		a.tx.Save(r)
	}
	return len(requests), err
}
