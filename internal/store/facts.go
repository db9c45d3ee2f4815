package store

import (
	"context"
	"slices"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
)

// Facts is what those policies see of the request with the change, on behalf of
// the subject in change.Judged. It reads what is held only if one of them asks.
func (tx *Tx) Facts(ctx context.Context, policies []*policy.Rule, r *capacity.Request, change *capacity.Change) (facts policy.Facts, err error) {
	facts = policy.Facts{
		Tenant: r.Tenant, Name: r.Name, Project: r.Project, Kind: r.Kind, Ask: change.Ask, Extension: change.Extension,
		Subject: change.Judged.Subject, Groups: change.Judged.Groups, Now: tx.Now,
	}
	for _, option := range change.Ask.Options {
		facts.HourlyUSD = append(facts.HourlyUSD, tx.Rules.Book.Dearest(option, r.Project, tx.Now))
	}
	if slices.ContainsFunc(policies, (*policy.Rule).UsesHeld) {
		facts.TenantHeld, facts.UserHeld, err = tx.held(ctx, r.Tenant, facts.Subject, r.ID)
	}
	return facts, err
}

// held sums the footprints of the tenant's unfinished requests other than one,
// and of those among them that the subject made, as policies see them.
func (r reader) held(ctx context.Context, tenant, subject, except string) (byTenant, bySubject capacity.Footprint, err error) {
	err = r.Each(ctx, Unfinished(tenant), func(other *capacity.Request) {
		if other.ID == except {
			return
		}
		footprint := CountedAsHeld(other)
		byTenant = byTenant.Plus(footprint...)
		if other.CreatedBy == subject {
			bySubject = bySubject.Plus(footprint...)
		}
	})
	return byTenant, bySubject, err
}

// CountedAsHeld is what an unfinished request adds to the held of policies: the
// most that it has or asks for.
func CountedAsHeld(r *capacity.Request) capacity.Footprint {
	footprint := r.Ask.Largest().Max(r.Footprint())
	if r.Pending != nil {
		footprint = footprint.Max(r.Pending.Ask.Largest())
	}
	return footprint
}
