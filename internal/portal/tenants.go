package portal

import (
	"net/url"

	"github.com/berth/berth/internal/broker"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/wire"
)

func (v *visit) allTenants() ([]wire.Tenant, error) {
	return everyPage(func(page broker.Page) ([]wire.Tenant, string, error) {
		list, err := v.broker.Tenants(v.ctx, v.caller, page)
		return list.Items, list.NextPageToken, err
	})
}

// tenantsWhere names the tenants in which the caller has one of the roles, and for an admin all.
func (v *visit) tenantsWhere(roles ...capacity.Role) (names []string, err error) {
	tenants, err := v.allTenants()
	for _, tenant := range tenants {
		if v.caller.Admin || v.caller.Has(tenant.Name, roles...) {
			names = append(names, tenant.Name)
		}
	}
	return names, err
}

func tenantPath(name string) string { return home + "tenants/" + url.PathEscape(name) }

// tenantForm has an empty project at the end, for adding one.
type tenantForm struct {
	wire.Tenant
	ETag string
}

func tenantFormOf(tenant wire.Tenant, etag string) tenantForm {
	tenant.Projects = append(tenant.Projects, wire.Project{})
	return tenantForm{tenant, etag}
}

type tenantsPage struct {
	Tenants []wire.Tenant
	Roles   map[string][]capacity.Role
	Admin   bool
	Form    tenantForm
}

func (v *visit) tenants() error {
	tenants, err := v.allTenants()
	if err != nil {
		return err
	}
	return v.show("tenants", "Tenants", tenantsPage{Tenants: tenants, Roles: v.caller.Roles, Admin: v.caller.Admin, Form: tenantFormOf(wire.Tenant{}, "")})
}

type tenantPage struct {
	Tenant       wire.Tenant
	Form         tenantForm
	Members      []wire.Member
	Templates    []wire.Template
	Roles        []wire.Role
	Next         string
	Admin, Owner bool
}

func (v *visit) tenant() error {
	name := v.r.PathValue("tenant")
	tenant, err := v.broker.Tenant(v.ctx, v.caller, name)
	if err != nil {
		return err
	}
	members, err := v.broker.Members(v.ctx, v.caller, name, v.page())
	if err != nil {
		return err
	}
	templates, err := v.templatesFor(name)
	if err != nil {
		return err
	}
	return v.show("tenant", name, tenantPage{
		Tenant: tenant.Value, Form: tenantFormOf(tenant.Value, tenant.ETag), Members: members.Items, Templates: templates,
		Roles: []wire.Role{wire.RoleViewer, wire.RoleMember, wire.RoleApprover, wire.RoleOwner}, Next: v.with("page", members.NextPageToken),
		Admin: v.caller.Admin, Owner: v.caller.Admin || v.caller.Has(name, capacity.Owner),
	})
}

func (v *visit) saveTenant() error {
	name, etag := v.text("name"), v.text("etag")
	if v.checked("delete") {
		return v.done(v.broker.DeleteTenant(v.ctx, v.caller, name, etag), home+"tenants", "Deleted the tenant "+name+".")
	}
	in := wire.TenantInput{MonthlyBudgetUSD: v.dollars("monthlyBudgetUsd")}
	for _, row := range v.rows("projects", "id") {
		in.Projects = append(in.Projects, wire.Project{ID: v.text(row + "id"), Impersonate: v.text(row + "impersonate"), ServiceAccounts: v.words(row + "serviceAccounts")})
	}
	_, err := v.broker.Tenant(v.ctx, v.caller, name)
	if err = v.taken(err); err == nil {
		_, err = v.broker.PutTenant(v.ctx, v.caller, name, in, etag)
	}
	return v.done(err, tenantPath(name), "Saved the tenant "+name+".")
}

func (v *visit) saveMember() error {
	tenant, subject := v.r.PathValue("tenant"), v.text("subject")
	if v.checked("delete") {
		return v.done(v.broker.DeleteMember(v.ctx, v.caller, tenant, subject, ""), tenantPath(tenant), "Removed "+subject+".")
	}
	_, err := v.broker.PutMember(v.ctx, v.caller, tenant, subject, wire.Member{Roles: converted[wire.Role](v.values["roles"])}, "")
	return v.done(err, tenantPath(tenant), "Saved the roles of "+subject+".")
}
