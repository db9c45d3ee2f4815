package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/billing"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

// viewer shows requests to one caller at one time.
type viewer struct {
	caller *auth.Caller
	rules  *store.Rules
	now    time.Time
	// explains is set to say why waiting requests wait, which reads the queues.
	explains  bool
	sightings sightingIndex
	// played counts the waiters and holders that its explanations went through.
	played int
	dryRun bool
}

// request shows all that needs no further read.
func (v *viewer) request(r *capacity.Request) wire.Request {
	in := inputOf(r, r.Ask)
	shown := wire.Request{
		ID: r.ID, Tenant: r.Tenant, Name: r.Name, Kind: in.Kind, Project: r.Project, Spec: in.Spec, Locations: in.Locations,
		Alternatives: in.Alternatives, Strategy: in.Strategy, Duration: in.Duration, Extension: durationForm(r.Extension),
		WaitTimeout: in.WaitTimeout, EndBy: in.EndBy, StartAt: in.StartAt, Priority: r.Ask.Priority, Reclaimable: r.Ask.Reclaimable,
		OnLoss: in.OnLoss, Owner: in.Owner, Protected: r.Ask.Protected, SSHKeys: in.SSHKeys, Labels: in.Labels,
		Justification: in.Justification, Template: in.Template,

		State: wire.State(r.State), Reason: string(r.Reason), Message: r.Message, Footprint: footprintView(r.Footprint()),
		Cost: v.cost(r), Approval: approvalView(r.Approval), PendingChange: pendingView(r), Attempts: []wire.Attempt{},
		AllowedActions: allowedActions(v.caller, r, v.now),
		Warnings:       append([]string{}, r.Warnings...),

		Revision: r.Revision, CreatedBy: r.CreatedBy, CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt, StateSince: r.StateSince,
		NextRetryAt: timeIfSet(r.NextRetryAt(v.now)),
	}
	for _, a := range r.Attempts {
		shown.Attempts = append(shown.Attempts, wire.Attempt{
			Number: a.Number, Location: a.Location, Alternative: a.Option, Name: r.Target(a, "").FullName(), StartedAt: a.StartedAt,
			ReadyAt: timeIfSet(a.ReadyAt), EndedAt: timeIfSet(a.EndedAt), Outcome: string(a.Outcome), Message: cmp.Or(a.Message, a.Trouble),
		})
		shown.ReadyAt, shown.Imported = cmp.Or(shown.ReadyAt, timeIfSet(a.ReadyAt)), shown.Imported || a.Imported
	}
	if a := r.Current(); a != nil {
		shown.Cloud = cloudView(r, a)
	}
	switch {
	case r.State.Final():
		shown.EndedAt = timeIfSet(r.StateSince)
	case !r.Outgoing():
		shown.ExpiresAt = timeIfSet(r.ExpiresAt())
	}
	return shown
}

func (v *viewer) cost(r *capacity.Request) wire.Cost {
	cost := wire.Cost{AccruedUSD: dollarsForm(new(r.AccruedUSD.Add(runningCost(v.rules.Book, r, time.Time{}, v.now))))}
	option := r.Ask.Options[0]
	if a := r.Current(); a != nil && a.IsOpen() {
		option = capacity.Option{Footprint: a.Held, Places: []string{a.Location}}
	}
	hourly := v.rules.Book.Dearest(option, r.Project, v.now)
	if cost.HourlyUSD = dollarsForm(hourly); hourly != nil && r.Ask.Duration != 0 && !r.Ask.Protected {
		epoch := time.Unix(0, 0)
		cost.TotalUSD = dollarsForm(new(hourly.Mul(billing.Hours(epoch, epoch.Add(r.Ask.Duration+r.Extension)))))
	}
	return cost
}

func timeIfSet(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

func footprintView(footprint capacity.Footprint) []wire.FootprintLine {
	lines := make([]wire.FootprintLine, len(footprint))
	for i, line := range footprint {
		lines[i] = wire.FootprintLine{Resource: line.Resource, Tier: wire.Tier(line.Tier), Amount: line.Amount, Reservation: line.Reservation}
	}
	return lines
}

func approvalView(approval capacity.Approval) wire.Approval {
	shown := wire.Approval{Required: []wire.ApprovalRequirement{}, Given: []wire.GivenApproval{}, Changes: []wire.FieldChange{}}
	for _, r := range approval.Required {
		shown.Required = append(shown.Required, wire.ApprovalRequirement{Policy: r.Policy, Count: r.Count, Approvers: r.Approvers, Message: r.Message})
	}
	for _, vote := range approval.Given {
		shown.Given = append(shown.Given, wire.GivenApproval{
			Subject: vote.Subject, Time: vote.At, Comment: vote.Comment, Revision: vote.Revision, Override: vote.Override,
		})
	}
	for _, d := range approval.Changes {
		shown.Changes = append(shown.Changes, wire.FieldChange{Field: d.Field, From: d.From, To: d.To})
	}
	return shown
}

func pendingView(r *capacity.Request) *wire.PendingChange {
	change, shown := r.Pending, &wire.PendingChange{Revision: r.Revision}
	switch {
	case change == nil && !r.Applying():
		return nil
	case change == nil:
		change = &capacity.Change{Ask: r.Ask, Extension: r.Extension, Approval: r.Approval, Judged: r.Judged}
		shown.State, shown.Message = wire.ChangeStateApplying, cmp.Or(r.Current().Trouble, "Google is making the change.")
	case change.State == capacity.PendingApproval:
		shown.State, shown.Reason, shown.Message = wire.ChangeStatePendingApproval, string(capacity.ReasonApprovalRequired), change.Approval.Summary()
	default:
		shown.State, shown.Reason, shown.Message = wire.ChangeStateQueued, string(capacity.ReasonBehindOthers), "The change waits for quota."
	}
	option := change.Ask.Options[0]
	if a := r.Current(); a != nil && a.IsOpen() {
		option = change.Ask.Options[a.Option]
	}
	shown.Spec, shown.Footprint, shown.Extension = option.Spec, footprintView(option.Footprint), durationForm(change.Extension)
	shown.Approval, shown.RequestedBy = approvalView(change.Approval), change.Judged.Subject
	shown.Changes = shown.Approval.Changes
	return shown
}

func cloudView(r *capacity.Request, a *capacity.Attempt) *wire.Cloud {
	shown := &wire.Cloud{
		Name: r.Target(a, "").FullName(), Location: a.Location, State: a.Cloud.State, Health: a.Cloud.Health,
		Resource: a.Cloud.Resource, Endpoints: a.Cloud.Endpoints, Nodes: []wire.CloudNode{}, Drift: []wire.Drift{},
	}
	if a.Cloud.Phase == capacity.PhaseAbsent {
		shown.State, shown.Health, shown.Resource, shown.Endpoints = "", "", nil, nil
	}
	if call := a.Call; call != nil {
		shown.Operation = &wire.CloudOperation{Name: call.Name, Verb: string(call.Verb), Done: call.Done, Warnings: call.Warnings}
		if call.Failure != nil {
			shown.Operation.Error = call.Failure.Message
		}
	}
	for _, node := range a.Cloud.Nodes {
		shown.Nodes = append(shown.Nodes, wire.CloudNode{
			Name: node.Name, State: node.State, Health: node.Health, SSH: node.SSH, InternalIPs: node.InternalIPs, ExternalIPs: node.ExternalIPs,
			Addresses: append([]string{}, slices.Concat(node.InternalIPs, node.ExternalIPs)...),
		})
	}
	for _, d := range a.Drift {
		shown.Drift = append(shown.Drift, wire.Drift{Field: d.Field, Wanted: d.Wanted, Actual: d.Actual})
	}
	return shown
}
