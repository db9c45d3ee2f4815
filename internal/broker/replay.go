package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/policy"
	"github.com/berth/berth/internal/spec"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const (
	defaultReplayDays = 30
	maxReplayDays     = 366
	maxReplayed       = 10_000
	maxReplayMatches  = 500
)

// ReplayPolicy shows what a policy, the given one or else the stored one, would
// have done to the latest requests. Each is judged as it was last written, at the
// time at which it was submitted.
func (b *Broker) ReplayPolicy(ctx context.Context, c *auth.Caller, tenant, name string, in wire.ReplayInput) (wire.Replay, error) {
	result := wire.Replay{Days: cmp.Or(in.Days, defaultReplayDays), Matches: []wire.ReplayMatch{}}
	if err := b.mayKeep(ctx, c, tenant); err != nil {
		return result, err
	}
	rules, err := b.rules(ctx, c)
	if err != nil {
		return result, err
	}
	if result.Days < 0 || result.Days > maxReplayDays {
		return result, capacity.Invalidf("days", "is %d; write a number from 1 to %d", in.Days, maxReplayDays)
	}
	written := cmp.Or(in.Policy, storedPolicy(rules, tenant, name))
	if written == nil {
		return result, object{"policy", tenant, name}.missing()
	}
	rule, err := readPolicy(tenant, name, *written)
	if err != nil {
		return result, spec.Within("policy", err)
	}
	var filter store.Filter
	if tenant != Platform {
		filter.Visible = &store.Visible{Tenants: []string{tenant}}
	}
	past, err := b.readPast(ctx, filter, b.store.Now().AddDate(0, 0, -result.Days), rule.UsesHeld())
	if err != nil {
		return result, err
	}
	result.Truncated = past.truncated
	for _, r := range past.requests {
		if err := ctx.Err(); err != nil {
			return result, capacity.Errorf(capacity.Unavailable, "The replay took too long; ask for fewer days.")
		}
		countVerdict(&result, r, policy.Judge([]*policy.Rule{rule}, past.facts(rules, r)))
	}
	return result, nil
}

func countVerdict(result *wire.Replay, r *capacity.Request, verdict policy.Verdict) {
	result.Examined++
	match := wire.ReplayMatch{
		RequestID: r.ID, Tenant: r.Tenant, Name: r.Name, Owner: r.Ask.Owner, CreatedAt: r.CreatedAt, Footprint: footprintView(r.Ask.Largest()),
	}
	switch {
	case len(verdict.Denials) > 0:
		result.Denied++
		match.Effect, match.Message = wire.EffectDeny, verdict.Denials[0].Message
	case len(verdict.Required) > 0:
		result.SentToApproval++
		match.Effect, match.Message = wire.EffectRequireApproval, verdict.Required[0].Message
	default:
		return
	}
	if len(result.Matches) == maxReplayMatches {
		result.Truncated = true
		return
	}
	result.Matches = append(result.Matches, match)
}

// past is the requests to replay, newest first, and what was held around them.
type past struct {
	requests  []*capacity.Request
	truncated bool
	// changes are newest first. Those that facts has passed are in held.
	changes []heldChange
	held    map[holderKey]capacity.Footprint
}

// holderKey is a subject in a tenant, or with no subject the whole tenant.
type holderKey struct{ tenant, subject string }

// heldChange is what a submission or an end did to what was held, going back in time.
type heldChange struct {
	at        time.Time
	holder    holderKey
	footprint capacity.Footprint
}

func (b *Broker) readPast(ctx context.Context, filter store.Filter, since time.Time, withHeld bool) (*past, error) {
	p := &past{held: map[holderKey]capacity.Footprint{}}
	var oldest *capacity.Request
	err := b.store.EachWhile(ctx, filter, func(r *capacity.Request) bool {
		if r.CreatedAt.Before(since) {
			return false
		}
		if p.truncated = len(p.requests) == maxReplayed; p.truncated {
			return false
		}
		if oldest = r; withHeld {
			p.addTenure(r)
		}
		// No policy is asked about an import.
		if !isImported(r) {
			r.Attempts = nil
			p.requests = append(p.requests, r)
		}
		return true
	})
	if err == nil && withHeld && oldest != nil {
		filter.Before, filter.UnfinishedSince = oldest.ID, oldest.CreatedAt
		err = b.store.Each(ctx, filter, p.addTenure)
	}
	slices.SortStableFunc(p.requests, func(a, b *capacity.Request) int { return b.CreatedAt.Compare(a.CreatedAt) })
	slices.SortFunc(p.changes, func(a, b heldChange) int { return b.at.Compare(a.at) })
	return p, err
}

// addTenure counts the request as held from its submission to its end.
func (p *past) addTenure(r *capacity.Request) {
	holder, footprint := holderKey{r.Tenant, r.CreatedBy}, store.CountedAsHeld(r)
	end := r.CreatedAt.Add(capacity.Forever)
	if r.State.Final() {
		end = r.StateSince
	}
	negated := each(footprint, func(line capacity.Line) capacity.Line { line.Amount = -line.Amount; return line })
	p.changes = append(p.changes, heldChange{end, holder, footprint}, heldChange{r.CreatedAt, holder, negated})
}

// facts must be asked for the requests in their order.
func (p *past) facts(rules *store.Rules, r *capacity.Request) policy.Facts {
	for ; len(p.changes) > 0 && !p.changes[0].at.Before(r.CreatedAt); p.changes = p.changes[1:] {
		change := p.changes[0]
		for _, key := range []holderKey{change.holder, {tenant: change.holder.tenant}} {
			p.held[key] = slices.DeleteFunc(p.held[key].Plus(change.footprint...), func(line capacity.Line) bool { return line.Amount == 0 })
		}
	}
	return policy.Facts{
		Tenant: r.Tenant, Name: r.Name, Project: r.Project, Kind: r.Kind, Ask: r.Ask, Extension: r.Extension,
		Subject: r.Judged.Subject, Groups: r.Judged.Groups, Now: r.CreatedAt,
		TenantHeld: p.held[holderKey{tenant: r.Tenant}], UserHeld: p.held[holderKey{r.Tenant, r.Judged.Subject}],
		HourlyUSD: each(r.Ask.Options, func(o capacity.Option) *decimal.Decimal { return rules.Book.Dearest(o, r.Project, r.CreatedAt) }),
	}
}
