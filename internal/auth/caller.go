// Package auth turns a credential into a caller: who it is and which roles it
// has. Nothing is cached, so a revocation holds on every replica at once. What
// a role may do is for package broker to say.
package auth

import (
	"maps"
	"slices"
	"time"

	"github.com/berth/berth/internal/capacity"
)

// Caller is whoever makes a call, with the roles that they had when it began.
type Caller struct {
	Subject string
	// Groups are without "group:".
	Groups []string
	// TokenID is empty unless the credential is a stored token.
	TokenID string
	// SignedIn is set when an identity provider vouches for the caller, by an ID token or a session.
	SignedIn bool
	// TokenMaker made the token, and so has seen it. It is empty without one.
	TokenMaker string
	// ExpiresAt is when the credential ends; zero for never.
	ExpiresAt time.Time
	Admin     bool
	// Roles are by tenant, and include those of the groups.
	Roles map[string][]capacity.Role
	// RulesVersion is the version of the rules that the roles were read with.
	RulesVersion int64
}

// Has reports whether the caller has any of the roles in the tenant. Being an
// admin gives none.
func (c *Caller) Has(tenant string, roles ...capacity.Role) bool {
	return slices.ContainsFunc(c.Roles[tenant], func(role capacity.Role) bool { return slices.Contains(roles, role) })
}

// In reports whether the caller has a role in the tenant.
func (c *Caller) In(tenant string) bool { return len(c.Roles[tenant]) > 0 }

// Robot reports whether the caller is a robot.
func (c *Caller) Robot() bool { return RobotTenant(c.Subject) != "" }

// Names returns the subjects that stand for the caller: its own and its groups'.
func (c *Caller) Names() []string {
	names := []string{c.Subject}
	for _, group := range c.Groups {
		names = append(names, groupPrefix+group)
	}
	return names
}

// Tenants returns, sorted, the tenants in which the caller has a role.
func (c *Caller) Tenants() []string { return slices.Sorted(maps.Keys(c.Roles)) }
