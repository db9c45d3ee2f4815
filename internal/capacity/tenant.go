package capacity

import "github.com/shopspring/decimal"

// Tenant is a team with its own requests, members and projects.
type Tenant struct {
	Name string `json:"name"`
	// Projects starts with the default project.
	Projects         []Project        `json:"projects"`
	MonthlyBudgetUSD *decimal.Decimal `json:"monthlyBudgetUsd,omitempty"`
}

// Project is a Google Cloud project that a tenant may use.
type Project struct {
	ID string `json:"id"`
	// Impersonate is the identity that Berth calls Google as; empty for its own.
	Impersonate string `json:"impersonate,omitempty"`
	// ServiceAccounts are those that a spec may run as; "*" is any.
	ServiceAccounts []string `json:"serviceAccounts,omitempty"`
}

// Project returns the tenant's project with that id, and whether it has one.
func (t *Tenant) Project(id string) (Project, bool) {
	for _, project := range t.Projects {
		if project.ID == id {
			return project, true
		}
	}
	return Project{}, false
}

// Role is a set of things that a subject may do.
type Role string

// The roles. Admin is platform-wide; the others are held in a tenant.
const (
	Viewer   Role = "viewer"
	Member   Role = "member"
	Approver Role = "approver"
	Owner    Role = "owner"
	Admin    Role = "admin"
)

// Effect is what a policy does to the requests that it matches.
type Effect string

// The effects.
const (
	Deny            Effect = "deny"
	RequireApproval Effect = "requireApproval"
)

// Policy is a rule over requests. Tenant is empty for the platform's own.
type Policy struct {
	Tenant    string   `json:"tenant,omitempty"`
	Name      string   `json:"name"`
	When      string   `json:"when"`
	Effect    Effect   `json:"effect"`
	Approvals int      `json:"approvals,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
	Message   string   `json:"message,omitempty"`
}

// Requirement is the approvals that one policy asks for.
type Requirement struct {
	// Policy is the policy's name, after "TENANT/" when it is a tenant's own.
	Policy    string   `json:"policy"`
	Count     int      `json:"count"`
	Approvers []string `json:"approvers"`
	Message   string   `json:"message,omitempty"`
}
