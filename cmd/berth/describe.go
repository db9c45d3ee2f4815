package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/berth/berth/client"
)

type getCommand struct {
	target
	waiting
}

func (c *getCommand) Run(ctx context.Context, a *app) error {
	request, err := c.read(ctx, a)
	if err != nil {
		return err
	}
	return c.finish(ctx, a, request, client.StateActive, describe)
}

type whyCommand struct{ target }

func (c *whyCommand) Run(ctx context.Context, a *app) error {
	request, err := c.read(ctx, a)
	if err != nil {
		return err
	}
	return a.print(request, func(t *table) {
		t.row(status(request))
		t.field("Since", moment(&request.StateSince))
		explain(t, request)
	})
}

func fullName(r client.Request) string { return r.Tenant + "/" + r.Name }

func status(r client.Request) string {
	return sentence(fullName(r)+" is "+stateText(r.State, r.Reason), r.Message)
}

// summarize says where a request stands after a command.
func summarize(t *table, r client.Request) {
	t.row(status(r))
	describeChange(t, r.PendingChange)
	t.field("Expires", moment(r.ExpiresAt))
}

func describe(t *table, r client.Request) {
	t.field("Request", fullName(r))
	t.field("State", stateText(r.State, r.Reason), r.Message)
	t.field("Since", moment(&r.StateSince))
	t.field("ID", fmt.Sprintf("%s, revision %d", r.ID, r.Revision))
	t.field("Owner", r.Owner)
	describeAsk(t, r)
	t.field("Expires", moment(r.ExpiresAt))
	explain(t, r)
	if cloud := r.Cloud; cloud != nil {
		t.field("At Google", sentence(cloud.Name, cloud.State, cloud.Health))
		for _, node := range cloud.Nodes {
			t.field("Node", sentence(node.Name, node.State, commas(node.Addresses)), node.SSH)
		}
		t.field("Endpoints", pairs(cloud.Endpoints, ": ")...)
		t.field("Drift", each(cloud.Drift, func(drift client.Drift) string {
			return fmt.Sprintf("%s is %s, not %s", drift.Field, drift.Actual, drift.Wanted)
		})...)
	}
	t.field("Warnings", r.Warnings...)
	t.field("You may", commas(r.AllowedActions))
}

func describeAsk(t *table, r client.Request) {
	t.field("Kind", string(r.Kind))
	t.field("Where", sentence(r.Project, commas(r.Locations)))
	t.field("Footprint", footprintText(r.Footprint))
	duration := cmp.Or(r.Duration, "until released")
	if r.Extension != "" {
		duration += ", extended by " + r.Extension
	}
	t.field("Duration", duration)
	t.field("Booked from", moment(r.StartAt))
	t.field("Ends by", moment(r.EndBy))
	t.field("Cost", costText(r.Cost))
	var traits []string
	if r.Priority != 0 {
		traits = append(traits, "priority "+strconv.Itoa(r.Priority))
	}
	if r.Reclaimable {
		traits = append(traits, "reclaimable")
	}
	if r.Protected {
		traits = append(traits, "protected")
	}
	t.field("Marked", commas(traits))
	t.field("Labels", commas(pairs(r.Labels, "=")))
	t.field("Justification", r.Justification)
}

// explain adds all that holds a request up, or that went wrong on its way.
func explain(t *table, r client.Request) {
	describeApproval(t, r.Approval)
	if queue := r.Queue; queue != nil {
		t.field("Queue", queueText(queue))
		t.field("Estimated start", moment(queue.EstimatedStart))
	}
	t.field("Next try", moment(r.NextRetryAt))
	describeChange(t, r.PendingChange)
	t.field("Attempts", each(r.Attempts, func(attempt client.Attempt) string {
		return sentence(fmt.Sprintf("%d in %s", attempt.Number, attempt.Location), attempt.Outcome, attempt.Message)
	})...)
	if r.Cloud != nil && r.Cloud.Operation != nil {
		if operation := r.Cloud.Operation; !operation.Done || operation.Error != "" {
			t.field("Operation", sentence(operation.Verb, operation.Name, operation.Error))
		}
	}
}

func queueText(queue *client.Queue) string {
	if queue.Pool == "" {
		return ""
	}
	text := "pool " + queue.Pool
	if queue.Position > 0 {
		text += fmt.Sprintf(", position %d", queue.Position)
	}
	if queue.ShortBy > 0 {
		text += fmt.Sprintf(", short by %d", queue.ShortBy)
	}
	return text
}

func describeApproval(t *table, approval client.Approval) {
	t.field("Approvals asked", each(approval.Required, func(need client.ApprovalRequirement) string {
		return sentence(fmt.Sprintf("%d from %s, by policy %s", need.Count, commas(need.Approvers), need.Policy), need.Message)
	})...)
	t.field("Approved by", each(approval.Given, func(given client.GivenApproval) string {
		if given.Override {
			given.Subject += " (override)"
		}
		return sentence(given.Subject, given.Comment)
	})...)
	t.field("Edited", each(approval.Changes, changeText)...)
}

func describeChange(t *table, change *client.PendingChange) {
	if change == nil {
		return
	}
	t.field("Pending change", append([]string{
		sentence(fmt.Sprintf("revision %d is %s", change.Revision, stateText(change.State, change.Reason)), change.Message),
	}, each(change.Changes, changeText)...)...)
	approval := change.Approval
	approval.Changes = nil // shown above
	describeApproval(t, approval)
}

func describeDryRun(t *table, r client.Request) {
	t.row("Dry run: nothing was stored.")
	if r.DryRun != nil {
		t.field("Verdict", string(r.DryRun.Verdict), r.Message)
		if reclaims := r.DryRun.Reclaims; reclaims != nil {
			victims := slices.Clone(reclaims.Requests)
			if reclaims.OtherRequests > 0 {
				victims = append(victims, fmt.Sprintf("%d units from %d of other tenants' requests", reclaims.OtherAmount, reclaims.OtherRequests))
			}
			t.field("Would reclaim", victims...)
		}
	}
	describeAsk(t, r)
	explain(t, r)
}

// pairs gives a map's entries in the order of their keys.
func pairs(entries map[string]string, separator string) []string {
	return each(slices.Sorted(maps.Keys(entries)), func(key string) string { return key + separator + entries[key] })
}
