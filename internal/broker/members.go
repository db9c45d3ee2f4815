package broker

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// Me tells callers who they are and which roles they have.
func (*Broker) Me(c *auth.Caller) wire.Me {
	me := wire.Me{Subject: c.Subject, Groups: append([]string{}, c.Groups...), Admin: c.Admin, Roles: map[string][]wire.Role{}}
	for tenant, roles := range c.Roles {
		me.Roles[tenant] = rolesForm(roles)
	}
	return me
}

// Members lists a tenant's members.
func (b *Broker) Members(ctx context.Context, c *auth.Caller, tenant string, page Page) (list wire.MemberList, err error) {
	if _, _, err := b.tenant(ctx, c, tenant); err != nil {
		return list, err
	}
	size, after, err := page.open()
	if err != nil {
		return list, err
	}
	members, err := b.store.Members(ctx, tenant, after, size+1)
	list.Items, list.NextPageToken = cutPage(each(members, memberForm), size, func(m wire.Member) string { return m.Subject })
	return list, err
}

// Member reads a subject's roles in a tenant.
func (b *Broker) Member(ctx context.Context, c *auth.Caller, tenant, subject string) (view Stored[wire.Member], err error) {
	if _, _, err := b.tenant(ctx, c, tenant); err != nil {
		return view, err
	}
	subject = spelled(subject)
	member, err := b.store.Member(ctx, tenant, subject)
	if err != nil {
		return view, err
	}
	if member == nil {
		return view, object{"member", tenant, subject}.missing()
	}
	return stored(memberForm(*member), false), nil
}

// PutMember sets a subject's roles in a tenant.
func (b *Broker) PutMember(ctx context.Context, c *auth.Caller, tenant, subject string, in wire.Member, ifMatch string) (view Stored[wire.Member], err error) {
	if _, _, err := b.tenant(ctx, c, tenant, capacity.Owner); err != nil {
		return view, err
	}
	member, err := readMember(tenant, subject, in)
	if err != nil {
		return view, err
	}
	err = b.editAccess(ctx, c, tenant, func(a *audited) error {
		before, err := a.tx.Member(ctx, tenant, member.Subject)
		if err != nil {
			return err
		}
		view = stored(memberForm(member), before == nil)
		a.putMember(before, member)
		if c.Admin {
			a.tx.AllowSignIn(member.Subject)
		}
		return checkVersion(ifMatch, formOf(before, memberForm))
	})
	return view, err
}

// DeleteMember takes all of a subject's roles in a tenant away.
func (b *Broker) DeleteMember(ctx context.Context, c *auth.Caller, tenant, subject, ifMatch string) error {
	if _, _, err := b.tenant(ctx, c, tenant, capacity.Owner); err != nil {
		return err
	}
	subject = spelled(subject)
	return b.editAccess(ctx, c, tenant, func(a *audited) error {
		member, err := a.tx.Member(ctx, tenant, subject)
		if err != nil {
			return err
		}
		if err := checkDelete(object{"member", tenant, subject}, ifMatch, formOf(member, memberForm)); err != nil {
			return err
		}
		a.deleteMember(*member)
		return nil
	})
}

func (a *audited) putMember(before *store.Member, m store.Member) {
	if differs(a, object{"member", m.Tenant, m.Subject}, formOf(before, memberForm), new(memberForm(m))) {
		a.tx.PutMember(m)
	}
}

func (a *audited) deleteMember(m store.Member) {
	differs(a, object{"member", m.Tenant, m.Subject}, new(memberForm(m)), nil)
	a.tx.DeleteMember(m.Tenant, m.Subject)
}

// spelled returns a subject to look up in its one spelling. Text that is no
// subject stays as it is, and so finds nothing.
func spelled(text string) string {
	if subject, err := auth.ParseSubject(text); err == nil {
		return subject
	}
	return text
}

func readMember(tenant, subject string, in wire.Member) (store.Member, error) {
	var m mistakes
	member := store.Member{Tenant: tenant, Subject: m.subject("subject", subject)}
	m.agree("subject", spelled(in.Subject), spelled(subject))
	if home := auth.RobotTenant(member.Subject); home != "" && home != tenant {
		m.add("subject", "a robot has roles only in its own tenant; name it robot:%s.NAME", tenant)
	}
	const choices = "viewer, member, approver or owner"
	if len(in.Roles) == 0 {
		m.add("roles", "is empty; give %s, or delete the member", choices)
	}
	for i, role := range in.Roles {
		switch {
		case capacity.Role(role) == capacity.Admin:
			m.add(tree.Index("roles", i), "admin is not held in a tenant; use PUT /v1/admins/{subject}")
		case !role.Valid():
			m.add(tree.Index("roles", i), "%.100q is not a role; write %s", role, choices)
		}
		member.Roles = append(member.Roles, capacity.Role(role))
	}
	slices.Sort(member.Roles)
	member.Roles = slices.Compact(member.Roles)
	return member, m.err()
}

func memberForm(m store.Member) wire.Member {
	return wire.Member{Subject: m.Subject, Roles: rolesForm(m.Roles)}
}

func rolesForm(roles []capacity.Role) []wire.Role {
	return each(roles, func(role capacity.Role) wire.Role { return wire.Role(role) })
}
