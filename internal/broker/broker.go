// Package broker is what callers can do. Each exported method authorizes its
// caller, validates, decides and stores in one transaction, so the API and the
// portal repeat no rule. A refusal is a *capacity.Error; Refusal tells it from
// a fault.
package broker

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/gcp"
	"github.com/berth/berth/internal/store"
)

// AllTenants stands in a path for every tenant that the caller may see.
const AllTenants = "-"

// Broker serves callers. It reads from Google and never changes anything there.
type Broker struct {
	store *store.Store
	cloud *gcp.Cloud
	log   *slog.Logger
	// explanations rations the reading of queues for the answers to changes.
	explanations *rate.Limiter
}

// New returns a Broker.
func New(s *store.Store, cloud *gcp.Cloud, log *slog.Logger) *Broker {
	return &Broker{store: s, cloud: cloud, log: log, explanations: rate.NewLimiter(explanationsPerSecond, explanationBurst)}
}

// Ping checks that the database answers.
func (b *Broker) Ping(ctx context.Context) error { return b.store.Ping(ctx) }

// Refusal returns what the caller may be told of an error, or nil if the error
// is a fault of Berth's own.
func Refusal(err error) *capacity.Error {
	if refusal, ok := errors.AsType[*capacity.Error](err); ok {
		return refusal
	}
	if store.IsUnavailable(err) || errors.Is(err, context.DeadlineExceeded) {
		return &capacity.Error{
			Code: capacity.Unavailable, RetryAfter: time.Second,
			Detail: "Berth's database is not answering; try again. A change may have been stored all the same.",
		}
	}
	return nil
}

// rules returns rules that are at least as new as the caller's roles.
func (b *Broker) rules(ctx context.Context, c *auth.Caller) (*store.Rules, error) {
	return b.store.Rules(ctx, c.RulesVersion)
}

// tenant is authorize for a call that has no transaction.
func (b *Broker) tenant(ctx context.Context, c *auth.Caller, name string, roles ...capacity.Role) (*store.Rules, *capacity.Tenant, error) {
	rules, err := b.rules(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	tenant, err := authorize(rules, c, name, roles...)
	return rules, tenant, err
}

// authorize returns the tenant to an admin, and to a caller who has one of the
// roles in it; with none given, any role will do. To an outsider it does not exist.
func authorize(rules *store.Rules, c *auth.Caller, name string, roles ...capacity.Role) (*capacity.Tenant, error) {
	tenant := rules.Tenants[name]
	switch {
	case tenant == nil || !c.Admin && !c.In(name):
		return nil, noTenant(name)
	case c.Admin || len(roles) == 0 || c.Has(name, roles...):
		return tenant, nil
	}
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return nil, capacity.Errorf(capacity.Forbidden, "This needs the role %s in %s; ask one of its owners.", strings.Join(names, " or "), name)
}

func noTenant(name string) error {
	return capacity.Errorf(capacity.NotFound, "There is no tenant %.100q that you are a member of; GET /v1/me lists yours.", name)
}

func requireAdmin(c *auth.Caller) error {
	if !c.Admin {
		return capacity.Errorf(capacity.Forbidden, "Only a platform admin may do this; ask one.")
	}
	return nil
}
