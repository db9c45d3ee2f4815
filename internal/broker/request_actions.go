package broker

import (
	"context"
	"slices"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/tree"
	"github.com/berth/berth/internal/wire"
)

// ReleaseRequest cancels a request or gives it back. It may be called many times.
func (b *Broker) ReleaseRequest(ctx context.Context, c *auth.Caller, tenant, ref string) (wire.Request, error) {
	return b.act(ctx, c, tenant, ref, manner{}, func(k *requestCall, r *capacity.Request) error {
		if err := mayChange(c, r); err != nil {
			return err
		}
		if r.Kind == capacity.NodeTemplate && !r.Ask.Protected && !r.State.Final() && !r.Outgoing() {
			if err := k.checkUnused(ctx, r); err != nil {
				return err
			}
		}
		return r.Release(k.by())
	})
}

// checkUnused refuses to let a node template go from under a group.
func (k *requestCall) checkUnused(ctx context.Context, template *capacity.Request) error {
	k.tx.LockTenant(template.Tenant)
	var user string
	groups := store.Filter{Kind: capacity.NodeGroup, Project: template.Project, States: store.UnfinishedStates()}
	err := k.tx.Each(ctx, groups, func(group *capacity.Request) {
		switch {
		case !slices.ContainsFunc(group.Ask.Options, func(option capacity.Option) bool {
			return slices.ContainsFunc(option.References, func(ref capacity.Reference) bool { return templateIn(template, ref) != nil })
		}):
		case group.Tenant == template.Tenant:
			user = "the node group " + group.Name
		case user == "":
			user = "a node group"
		}
	})
	if err != nil || user == "" {
		return err
	}
	return capacity.Errorf(capacity.InUse, "%s is the template of %s; release it once that has ended.", template.Name, user)
}

// ApproveRequest approves a request, or its pending change.
func (b *Broker) ApproveRequest(ctx context.Context, c *auth.Caller, tenant, ref string, decision wire.Decision) (wire.Request, error) {
	return b.act(ctx, c, tenant, ref, manner{}, func(k *requestCall, r *capacity.Request) error {
		vote, err := readVote(c, r, true, decision)
		if err != nil {
			return err
		}
		// What waits for approval holds nothing, so its window may have been
		// booked since it was vetted.
		trial, change, pools := trialCopy(r), r.Pending, k.tx.Rules.Pools
		if err := trial.Approve(k.by(), vote); err != nil {
			return err
		}
		if change == nil {
			change = &capacity.Change{Ask: r.Ask, Extension: r.Extension}
		}
		if trial.Undecided() == nil && movesWindow(pools, r, change) {
			k.tx.LockAdmission()
			if err := k.checkWindow(ctx, waiterAfter(pools, r, change)); err != nil {
				return err
			}
		}
		return r.Approve(k.by(), vote)
	})
}

// trialCopy is a copy of the request on which a transition can be tried.
func trialCopy(r *capacity.Request) *capacity.Request {
	trial := &capacity.Request{ID: r.ID, Tenant: r.Tenant, Name: r.Name, Kind: r.Kind, Project: r.Project, Ask: r.Ask, Status: r.Status}
	trial.Approval.Given, trial.Setbacks = slices.Clone(r.Approval.Given), slices.Clone(r.Setbacks)
	if r.Pending != nil {
		trial.Pending = new(*r.Pending)
		trial.Pending.Approval.Given = slices.Clone(r.Pending.Approval.Given)
	}
	for _, a := range r.Open() {
		trial.Attempts = append(trial.Attempts, new(*a))
	}
	return trial
}

// RejectRequest rejects a request, or drops its pending change.
func (b *Broker) RejectRequest(ctx context.Context, c *auth.Caller, tenant, ref string, decision wire.Decision) (wire.Request, error) {
	return b.act(ctx, c, tenant, ref, manner{}, func(k *requestCall, r *capacity.Request) error {
		vote, err := readVote(c, r, false, decision)
		if err != nil {
			return err
		}
		return r.Reject(k.by(), vote)
	})
}

func readVote(c *auth.Caller, r *capacity.Request, approving bool, decision wire.Decision) (capacity.Vote, error) {
	vote, err := voteOf(c, r, approving, decision.Override)
	if err != nil {
		return vote, err
	}
	var m mistakes
	m.prose("comment", decision.Comment)
	if vote.Comment = decision.Comment; decision.Revision != nil {
		vote.Revision = *decision.Revision
		m.when(vote.Revision < 1, "revision", "must be 1 or more; pass the revision that you reviewed")
	}
	return vote, m.err()
}

// ExtendRequest asks for more time, on top of any change that is pending.
func (b *Broker) ExtendRequest(ctx context.Context, c *auth.Caller, tenant, ref string, in wire.Extension, params wire.ExtendRequestParams) (wire.Request, error) {
	how, err := keyed(params.IdempotencyKey, "extend "+ref, &tree.Node{Kind: tree.String, Text: in.By})
	if err != nil {
		return wire.Request{}, err
	}
	return b.act(ctx, c, tenant, ref, how, func(k *requestCall, r *capacity.Request) error {
		if err := mayChange(c, r); err != nil {
			return err
		}
		var m mistakes
		change := &capacity.Change{Ask: latestAsk(r), Extension: latestExtension(r) + m.period("by", in.By)}
		m.when(in.By == "", "by", "is required; say how much longer, such as 4h")
		m.when(change.Extension > capacity.Forever-change.Ask.Duration, "by", "makes it last more than 100 years; ask for less")
		if err := m.err(); err != nil {
			return err
		}
		if err := mayExtend(r, change.Ask); err != nil {
			return err
		}
		if r.Pending != nil {
			change.Fields = r.Pending.Fields
		}
		if err := k.vet(ctx, r, change, nil); err != nil {
			return err
		}
		return k.revise(r, change)
	})
}

func mayExtend(r *capacity.Request, ask *capacity.Ask) error {
	switch err := r.Editable(); {
	case err != nil:
		return err
	case ask.Duration == 0:
		return capacity.Errorf(capacity.WrongState, "%s has no duration to extend; to move its end, PUT it with a duration or an endBy.", r.Name)
	case r.State.Running() && !ask.EndBy.IsZero() && ask.EndBy.Equal(r.ExpiresAt()):
		return capacity.Errorf(capacity.WrongState, "%s ends at its endBy, which an extension does not move; PUT it with a later one.", r.Name)
	}
	return nil
}

// RetryRequest ends a request's back-off. A finished one is submitted anew.
func (b *Broker) RetryRequest(ctx context.Context, c *auth.Caller, tenant, ref string) (Outcome, error) {
	return b.transact(ctx, c, tenant, manner{}, func(k *requestCall) (*capacity.Request, error) {
		r, err := visibleRequest(ctx, k.tx, c, tenant, ref)
		if err != nil {
			return nil, err
		}
		if err := mayChange(c, r); err != nil {
			return nil, err
		}
		if !r.State.Final() {
			r.Retry(k.by())
			k.tx.Save(r)
			return r, nil
		}
		home, err := tenantToSubmitIn(c, k.tx.Rules, tenant)
		if err != nil {
			return nil, err
		}
		d, err := readDraft(inputOf(r, r.Ask), home, r.Ask.Owner, nil)
		if err != nil {
			return nil, err
		}
		return k.submit(ctx, d)
	})
}

// CommandRequest has the worker stop, start or reset a request's resource.
func (b *Broker) CommandRequest(ctx context.Context, c *auth.Caller, tenant, ref string, command capacity.Command) (wire.Request, error) {
	return b.act(ctx, c, tenant, ref, manner{}, func(k *requestCall, r *capacity.Request) error {
		if err := mayChange(c, r); err != nil {
			return err
		}
		return r.Order(k.by(), command)
	})
}

// DetachRequest ends a request and leaves its resource at Google.
func (b *Broker) DetachRequest(ctx context.Context, c *auth.Caller, tenant, ref string) (wire.Request, error) {
	return b.act(ctx, c, tenant, ref, manner{}, func(k *requestCall, r *capacity.Request) error {
		if err := requireAdmin(c); err != nil {
			return err
		}
		return r.Detach(k.by())
	})
}

// allowedActions leaves out what would change nothing or needs an admin's override.
func allowedActions(c *auth.Caller, r *capacity.Request, now time.Time) []wire.Action {
	actions := []wire.Action{}
	offer := func(action wire.Action, allowed bool) {
		if allowed {
			actions = append(actions, action)
		}
	}
	if approval := r.Undecided(); approval != nil {
		_, approving := voteOf(c, r, true, false)
		_, rejecting := voteOf(c, r, false, false)
		offer(wire.ActionApprove, approving == nil && !approval.HasVoted(c.Subject))
		offer(wire.ActionReject, rejecting == nil)
	}
	finished := r.State.Final()
	if mayChange(c, r) == nil {
		offer(wire.ActionEdit, !finished && (r.Ask.Protected || r.Editable() == nil))
		offer(wire.ActionExtend, !finished && mayExtend(r, latestAsk(r)) == nil)
		offer(wire.ActionRelease, !finished && !r.Outgoing() && !r.Ask.Protected)
		offer(wire.ActionRetry, finished || !r.NextRetryAt(now).IsZero())
		offer(wire.ActionStop, r.State == capacity.Active && r.Kind.Supports(capacity.Stop))
		offer(wire.ActionStart, r.State == capacity.Stopped && r.Kind.Supports(capacity.Start))
		offer(wire.ActionReset, r.State == capacity.Active && r.Kind.Supports(capacity.Reset))
	}
	offer(wire.ActionDetach, c.Admin && r.Detachable())
	return actions
}
